import type { ReactNode } from "react";
import { usePlace, withSearch } from "../address.js";

/** The address has an `after` for each page before this one, which is what leads back. */
export function Pager({ next }: { next: string | undefined }): ReactNode {
  const cursors = usePlace().search.getAll("after");
  return (
    <div className="buttons">
      {cursors.length > 0 && (
        <a className="button" href={withSearch(location.hash, { after: cursors.slice(0, -1) })}>
          Previous
        </a>
      )}
      {next !== undefined && (
        <a className="button" href={withSearch(location.hash, { after: [...cursors, next] })}>
          Next
        </a>
      )}
    </div>
  );
}
