import { type ReactNode, useCallback } from "react";
import { safe } from "../../src/plumbing/text.js";
import { setSearch } from "../address.js";
import { Icon } from "./icon.js";
import { Panel } from "./page.js";

/** Holds what the address has chosen with `at`. On a narrow screen it is a sheet over the page. */
export function Inspector({ path, children }: { path: string; children: ReactNode }): ReactNode {
  // It is the first in a column that may have been scrolled past it.
  const shown = useCallback((element: HTMLElement | null) => void element?.parentElement?.scrollTo(0, 0), []);
  const close = (
    <button type="button" className="quiet" aria-label="Close the step" onClick={() => setSearch({ at: undefined })}>
      <Icon name="cross" />
    </button>
  );
  return (
    <div key={path} ref={shown} className="inspector">
      <Panel title={<span className="code">{safe(path)}</span>} aside={close}>
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which the keyboard must be able to do */}
        <div className="stack padded" tabIndex={0}>
          {children}
        </div>
      </Panel>
    </div>
  );
}
