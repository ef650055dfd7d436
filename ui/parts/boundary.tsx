import { Component, type ReactNode, Suspense } from "react";
import { Empty, Skeleton } from "./states.js";

/** Stands in for a page while its code loads, and if that fails, as after an upgrade, or if the page throws. */
export class Boundary extends Component<{ children: ReactNode }, { broken: boolean }> {
  override state = { broken: false };

  static getDerivedStateFromError(): { broken: boolean } {
    return { broken: true };
  }

  override componentDidCatch(error: unknown): void {
    reportError(error);
  }

  override render(): ReactNode {
    if (!this.state.broken) return <Suspense fallback={<Skeleton />}>{this.props.children}</Suspense>;
    return (
      <Empty icon="alert" title="This page could not be shown">
        <button type="button" onClick={() => location.reload()}>
          Reload
        </button>
      </Empty>
    );
  }
}
