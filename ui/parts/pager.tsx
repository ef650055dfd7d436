import type { ReactNode } from "react";
import { usePlace, withSearch } from "../address.js";

/** The address has an `after` for each page before this one, which is what leads back. */
export function Pager({
  next,
  back = "Previous",
  on = "Next",
}: {
  next: string | undefined;
  back?: string;
  on?: string;
}): ReactNode {
  const cursors = usePlace().search.getAll("after");
  return (
    <div className="buttons">
      {cursors.length > 0 && (
        <a className="button" href={withSearch(location.hash, { after: cursors.slice(0, -1) })}>
          {back}
        </a>
      )}
      {next !== undefined && (
        <a className="button" href={withSearch(location.hash, { after: [...cursors, next] })}>
          {on}
        </a>
      )}
    </div>
  );
}
