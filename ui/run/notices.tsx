// What someone who opens a run must know first: why it stopped, what may have happened, and what it waits for.
import { type ReactNode, useMemo } from "react";
import type { Run } from "../../src/kernel/run.js";
import { clip } from "../../src/plumbing/json.js";
import { safe } from "../../src/plumbing/text.js";
import { setSearch } from "../address.js";
import { useNow } from "../clock.js";
import { count, duration, moment } from "../format.js";
import { Notice } from "../parts/states.js";
import { queueText } from "../runs/table.js";
import type { Followed } from "./follow.js";
import { StepLink, StepLinks } from "./link.js";

const MOST_TIMERS = 3;

interface Props {
  run: Run;
  followed: Followed;
}

export function Notices({ run, followed }: Props): ReactNode {
  const { status, error, failedItems, waitingFor, held } = run;
  const { story, connected } = followed;
  // Until it has stopped, the run itself repeats such a call or asks about it.
  const cutOff = status === "failed" || status === "cancelled" ? [...story.uncertain] : [];
  return (
    <>
      {!connected && <Notice tone="waiting">The connection was lost. Rejoining…</Notice>}
      {error && status === "cancelled" && <Notice tone="stopped">{safe(error.message)}</Notice>}
      {error && status === "failed" && (
        <Notice tone="failed">
          <strong>
            Failed
            {error.path && (
              <>
                {" "}
                at <StepLink path={error.path} />
              </>
            )}
            .
          </strong>{" "}
          {safe(error.message)}
        </Notice>
      )}
      {held && (
        <Notice tone="failed">
          <strong>Held with {held.code}.</strong> {safe(held.message)}
        </Notice>
      )}
      {cutOff.length > 0 && (
        <Notice tone="waiting">
          <strong>May have taken effect:</strong> <StepLinks paths={cutOff} />. Look in the other system before you make
          the call again.
        </Notice>
      )}
      {failedItems && (
        <Notice tone="waiting">
          It completed without {count(failedItems, "item")} that failed.{" "}
          <button type="button" className="link" onClick={() => setSearch({ view: undefined, find: "failed" })}>
            Show what failed
          </button>
        </Notice>
      )}
      <Undone run={run} />
      {waitingFor && <Notice tone="waiting">{safe(queueText(waitingFor))}.</Notice>}
      <Timers followed={followed} />
    </>
  );
}

/** What a run has undone, and what still stands. */
function Undone({ run: { undo } }: { run: Run }): ReactNode {
  const lists = { Undone: undo?.undone, "Still done": undo?.standing, "Perhaps done": undo?.unknown };
  const filled = Object.entries(lists).filter(([, paths]) => paths?.length);
  if (!undo || filled.length === 0) return null;
  return (
    <Notice tone={undo.standing.length + undo.unknown.length > 0 ? "waiting" : "stopped"}>
      {filled.map(([label, paths = []]) => (
        <div key={label}>
          <strong>{label}:</strong> <StepLinks paths={paths} />
        </div>
      ))}
    </Notice>
  );
}

export function WakeTime({ wake: { at, retry } }: { wake: { at: string; retry: boolean } }): ReactNode {
  const left = Date.parse(at) - useNow(1000);
  return `${retry ? "tries again at" : "waits until"} ${moment(at)}, ${left > 0 ? `in ${duration(left)}` : "which is due"}`;
}

function Timers({ followed: { story, lines } }: { followed: Followed }): ReactNode {
  const waits = useMemo(
    () =>
      lines
        .flatMap((line) => {
          const wake = story.wakeOf(line);
          return wake ? { path: line.path, ...wake } : [];
        })
        .sort((a, b) => (a.at < b.at ? -1 : 1)),
    [story, lines],
  );
  if (waits.length === 0) return null;
  return (
    // It is no live region, or a screen reader would read out each second.
    <div className="notice waiting">
      <div>
        {waits.slice(0, MOST_TIMERS).map(({ path, ...wake }) => (
          <p key={path}>
            <StepLink path={path} /> <WakeTime wake={wake} />.{" "}
            {wake.retry && safe(clip(story.newest(path, "step.retried")?.error.message ?? "", 300))}
          </p>
        ))}
        {waits.length > MOST_TIMERS && <p>{count(waits.length - MOST_TIMERS, "later timer")}.</p>}
      </div>
    </div>
  );
}
