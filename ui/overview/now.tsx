import type { ReactNode } from "react";
import type { Stats } from "../../src/metrics/metrics.js";
import { useLoad } from "../data.js";
import { count, duration } from "../format.js";
import { Panel } from "../parts/page.js";
import { Loaded, Notice } from "../parts/states.js";
import { runsAt } from "../runs/filter.js";
import { Figure } from "./figure.js";

/** What waits in the whole store, whenever it began. */
export function Now(): ReactNode {
  const load = useLoad<Stats>("v1/stats", { every: 5000 });
  const oldest = (seconds: number): string | false => seconds >= 1 && `oldest ${duration(seconds * 1000)}`;
  return (
    <Loaded load={load}>
      {({ queue, waiting, questions, answerable, workers, undelivered }) => (
        <>
          {workers === 0 && queue.depth > 0 && (
            <Notice tone="failed">
              No worker is running, so {count(queue.depth, "run")} cannot go on. Start <code>holdfast worker</code>.
            </Notice>
          )}
          {workers === 0 && questions.open > answerable.open && (
            <Notice tone="waiting">
              The figures leave out {count(questions.open - answerable.open, "expired question")}, which a worker will
              close.
            </Notice>
          )}
          {Object.entries(undelivered).map(([announcer, notices]) => (
            <Notice key={announcer} tone="waiting">
              The announcer {announcer} has {count(notices, "message")} still to deliver.
            </Notice>
          ))}
          <Panel title="Right now" aside={<small>All workflows · {count(workers, "worker")}</small>}>
            <div className="figure-row">
              <Figure
                name="Queue depth"
                value={queue.depth}
                note={oldest(queue.oldestSeconds) || "due for a worker"}
                tone="running"
                href={runsAt({ waitsFor: "worker" })}
              />
              <Figure
                name="Queued runs"
                value={waiting.inQueues}
                note="in queues and sessions"
                href={runsAt({ waitsFor: "queue" })}
              />
              <Figure
                name="Throttled calls"
                value={waiting.forPermits}
                note="wait for a permit"
                href={runsAt({ waitsFor: "throttle" })}
              />
              <Figure
                name="Open questions"
                value={answerable.open}
                note={oldest(answerable.oldestSeconds)}
                href="#/inbox?whose=all"
              />
              <Figure
                name="Overdue questions"
                value={answerable.overdue}
                note="past a reminder"
                tone="failed"
                href="#/inbox?whose=all&due=overdue"
              />
              <Figure
                name="Unknown outcomes"
                value={answerable.unknownOutcomes}
                note="calls that were cut off"
                tone="waiting"
                href="#/inbox?whose=all&kind=unknown-outcome"
              />
            </div>
          </Panel>
        </>
      )}
    </Loaded>
  );
}
