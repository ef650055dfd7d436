import type { ReactNode } from "react";
import type { Line } from "../../src/events/outline.js";
import type { RunStatus } from "../../src/kernel/run.js";
import { safe } from "../../src/plumbing/text.js";
import type { Load } from "../data.js";
import { words } from "../format.js";
import { Icon, type IconName } from "./icon.js";

export type Status = RunStatus | Line["status"];

export const STATUS_ICONS: Readonly<Record<Status, IconName>> = {
  running: "spin",
  waiting: "pause",
  completed: "check",
  finished: "check",
  reused: "again",
  failed: "cross",
  cancelled: "dash",
  stopped: "dash",
  interrupted: "alert",
  skipped: "dash",
};

/** Colour is never the only sign of a status. */
export function Badge({ status, children }: { status: Status; children?: ReactNode }): ReactNode {
  return (
    <span className={`badge ${status}`}>
      <Icon name={STATUS_ICONS[status]} />
      {children ?? words(status)}
    </span>
  );
}

export function Empty({ icon, title, children }: { icon: IconName; title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Notice({
  tone,
  children,
}: {
  tone: "failed" | "waiting" | "finished" | "stopped";
  children: ReactNode;
}): ReactNode {
  return (
    <div className={`notice ${tone}`} role={tone === "failed" ? "alert" : "status"}>
      <Icon name={tone === "finished" ? "check" : "alert"} />
      <div>{children}</div>
    </div>
  );
}

export function Fault({ error }: { error: { readonly message: string } | null | undefined }): ReactNode {
  return error && <Notice tone="failed">{safe(error.message)}</Notice>;
}

export function Skeleton(): ReactNode {
  return (
    <div className="skeleton" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

/** Shows what was loaded, or else that it is coming, or why it is not. */
export function Loaded<T>({ load, children }: { load: Load<T>; children(data: T): ReactNode }): ReactNode {
  const { data, error, reload } = load;
  if (data !== undefined) {
    return (
      <>
        {error && <Notice tone="waiting">{error.message} This may be out of date.</Notice>}
        {children(data)}
      </>
    );
  }
  if (!error) return <Skeleton />;
  return (
    <div className="empty failed" role="alert">
      <Icon name="alert" />
      <h2>This could not be loaded</h2>
      <p>{safe(error.message)}</p>
      <button type="button" onClick={reload}>
        Try again
      </button>
    </div>
  );
}
