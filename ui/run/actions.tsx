import { type ReactNode, useState } from "react";
import type { Run } from "../../src/kernel/run.js";
import { safe } from "../../src/plumbing/text.js";
import type { RunSteps } from "../../src/server/api/views.js";
import { api, url } from "../api.js";
import { refresh } from "../data.js";
import { count } from "../format.js";
import { Confirm } from "../parts/confirm.js";
import { Icon } from "../parts/icon.js";
import { Notice } from "../parts/states.js";
import { isOpen } from "../runs/table.js";
import type { Followed } from "./follow.js";
import { Fork } from "./fork.js";

const MOST_NAMED = 3;

interface Props {
  run: Run;
  followed: Followed;
  /** There are none if the run's code has gone. */
  steps: RunSteps | undefined;
}

export function Actions({ run, followed, steps }: Props): ReactNode {
  const [open, setOpen] = useState<"cancel" | "resume" | "fork" | "fork latest">();
  const close = (): void => setOpen(undefined);
  const post = (action: string) => (): Promise<void> =>
    api(url`v1/runs/${run.id}/${action}`, {}).then(() => void refresh(url`v1/runs/${run.id}`));
  // A run that stopped at a limit has undone nothing, and a cancel does that.
  const owesUndos = run.status === "failed" && run.undo && run.undo.standing.length + run.undo.unknown.length > 0;
  return (
    <>
      {run.status === "failed" && (
        <button type="button" className="primary" onClick={() => setOpen("resume")}>
          <Icon name="again" />
          Retry
        </button>
      )}
      <button type="button" onClick={() => setOpen("fork")}>
        <Icon name="fork" />
        Fork
      </button>
      {(isOpen(run) || owesUndos) && (
        <button type="button" className="danger" onClick={() => setOpen("cancel")}>
          Cancel
        </button>
      )}
      {open?.startsWith("fork") && (
        <Fork run={run} story={followed.story} steps={steps} latest={open === "fork latest"} onClose={close} />
      )}
      {open === "resume" && (
        <Confirm
          title="Retry this run?"
          text="It goes on from where it failed. No call that succeeded is made again. If it has begun to undo its work, it only finishes that: to go again, fork it."
          verb="Retry"
          act={post("resume")}
          onClose={close}
        >
          {steps?.outdated && (
            <Notice tone="waiting">
              The workflow has been edited since this run began. A retry uses the old version, with today's tools and
              limits.{" "}
              <button type="button" className="link" onClick={() => setOpen("fork latest")}>
                Fork it with today's version
              </button>
            </Notice>
          )}
        </Confirm>
      )}
      {open === "cancel" && (
        <Confirm
          title="Cancel this run?"
          text="It stops for good, and its questions are withdrawn. Each step that has an undo is undone, and the rest stay done."
          verb="Cancel the run"
          act={post("cancel")}
          onClose={close}
        >
          <UnderWay followed={followed} />
        </Confirm>
      )}
    </>
  );
}

function UnderWay({ followed: { story, lines } }: { followed: Followed }): ReactNode {
  const calls = lines.filter(
    ({ path, status }) =>
      status === "running" &&
      story.newest(path, "tool.started", "tool.finished", "tool.failed")?.type === "tool.started",
  );
  if (calls.length === 0) return null;
  const named = calls.slice(0, MOST_NAMED).map(({ name, path }) => `${name} at ${path}`);
  return (
    <Notice tone="waiting">
      <strong>{count(calls.length, "call")} under way may still take effect:</strong> {safe(named.join(", "))}
      {calls.length > MOST_NAMED && " and more"}. A cancel cannot take a call back.
    </Notice>
  );
}
