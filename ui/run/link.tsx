import type { ReactNode } from "react";
import { safe } from "../../src/plumbing/text.js";
import { usePlace, withSearch } from "../address.js";

/** Chooses a step of the run on show. */
export function StepLink({ path, children }: { path: string; children?: ReactNode }): ReactNode {
  // It keeps the rest of the address, and so changes with it.
  usePlace();
  return <a href={withSearch(location.hash, { at: path })}>{children ?? safe(path)}</a>;
}

const MOST_NAMED = 10;

export function StepLinks({ paths }: { paths: readonly string[] }): ReactNode {
  return (
    <>
      {paths.slice(0, MOST_NAMED).map((path, index) => (
        <span key={path}>
          {index > 0 && ", "}
          <StepLink path={path} />
        </span>
      ))}
      {paths.length > MOST_NAMED && " and more"}
    </>
  );
}
