import { Component, lazy, memo, type ReactNode, Suspense, useDeferredValue } from "react";
import { safe } from "../../src/plumbing/text.js";

const Rendered = lazy(async () => ({ default: memo((await import("./markdown-rendered.js")).Rendered) }));

const LONGEST = 30_000;
const MOST_MARKS = 3000;
const DEEPLY_NESTED = /^(?:[ \t]*(?:>|[-+*][ \t]|\d+[.)][ \t])){20}/m;
/** Every row of a table is filled up to the width of its head. */
const TOO_WIDE = /(?:\|[^|\n]*){32}/;

/** Parsing takes the page's only thread. Its cost can be the square of the number of marks, or of the depth of nesting. */
function isQuickToParse(text: string): boolean {
  if (text.length > LONGEST || text.split(/[*_~[\]\r\n]/).length > MOST_MARKS) return false;
  return !DEEPLY_NESTED.test(text) && !TOO_WIDE.test(text);
}

/** A model's or a user's Markdown. HTML in it stays text, and it loads nothing. */
export function Markdown({ text }: { text: string }): ReactNode {
  // While a reply streams in, typing and scrolling go first.
  const shown = useDeferredValue(text);
  const plain = <p className="verbatim">{safe(shown)}</p>;
  return (
    <div className="markdown">
      <OrElse fallback={plain}>{isQuickToParse(shown) ? <Rendered text={shown} /> : plain}</OrElse>
    </div>
  );
}

/** Shows `fallback` while the parser loads, and if it cannot be loaded, or throws. */
class OrElse extends Component<{ fallback: ReactNode; children: ReactNode }, { failed: boolean }> {
  override state = { failed: false };

  static getDerivedStateFromError(): { failed: boolean } {
    return { failed: true };
  }

  override render(): ReactNode {
    const { fallback, children } = this.props;
    return this.state.failed ? fallback : <Suspense fallback={fallback}>{children}</Suspense>;
  }
}
