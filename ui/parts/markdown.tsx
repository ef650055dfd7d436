import { Component, lazy, memo, type ReactNode, Suspense, useDeferredValue } from "react";
import { safe } from "../../src/plumbing/text.js";

const Rendered = lazy(async () => ({ default: memo((await import("./markdown-rendered.js")).Rendered) }));

/** Parsing takes the page's only thread, and some texts cost the square of their length. */
const LONGEST = 30_000;

/** A model's or a user's Markdown. HTML in it stays text, and it loads nothing. */
export function Markdown({ text }: { text: string }): ReactNode {
  // While a reply streams in, typing and scrolling go first.
  const shown = useDeferredValue(text);
  const plain = <p className="verbatim">{safe(shown)}</p>;
  return (
    <div className="markdown">
      <OrElse fallback={plain}>{shown.length > LONGEST ? plain : <Rendered text={shown} />}</OrElse>
    </div>
  );
}

/** Shows `fallback` while the parser loads, and if that fails, or a text is nested too deeply for it. */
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
