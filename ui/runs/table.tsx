import type { ReactNode } from "react";
import type { Run } from "../../src/kernel/run.js";
import { clip } from "../../src/plumbing/json.js";
import { safe } from "../../src/plumbing/text.js";
import { titleOf } from "../../src/questions/summary.js";
import { url } from "../api.js";
import { useNow } from "../clock.js";
import { ago, count, duration, moment, tokens } from "../format.js";
import { Badge } from "../parts/states.js";

export function isOpen({ status }: Run): boolean {
  return status === "running" || status === "waiting";
}

export function elapsed(run: Run, now: number): number {
  return (isOpen(run) ? now : Date.parse(run.updatedAt)) - Date.parse(run.startedAt);
}

export function queueText({ type, key, place }: NonNullable<Run["waitingFor"]>): string {
  const what = { session: "its turn in the session", queue: "room in the queue", throttle: "a permit of" }[type];
  return `Waits for ${what} ${key}`.trim() + (place === null ? "" : `, at place ${place.toLocaleString()}`);
}

function RunBadge({ run: { status, failedItems } }: { run: Run }): ReactNode {
  return failedItems ? (
    <Badge status="interrupted">{count(failedItems, "item")} failed</Badge>
  ) : (
    <Badge status={status} />
  );
}

function noteOf({ error, questions: [question], waitingFor, failedItems, held }: Run): string {
  if (held) return `Held with ${held.code}`;
  if (failedItems) return "Completed without them";
  return error?.message ?? (question ? titleOf(question) : waitingFor ? queueText(waitingFor) : "");
}

export function RunTable({ runs }: { runs: readonly Run[] }): ReactNode {
  const now = useNow(1000);
  return (
    <div className="card table">
      <table>
        <thead>
          <tr>
            <th>Run</th>
            <th>Status</th>
            <th className="roomy wide">Details</th>
            <th className="roomy number">Tokens</th>
            <th className="roomy number">Elapsed</th>
            <th className="number">Started</th>
          </tr>
        </thead>
        <tbody>
          {runs.map((run) => (
            <tr key={run.id}>
              <td>
                <a href={url`#/runs/${run.id}`}>
                  <strong>{run.workflow}</strong>
                  <small className="code">{run.id}</small>
                </a>
              </td>
              <td>
                <RunBadge run={run} />
              </td>
              <td className="roomy wide">
                <div>{safe(clip(noteOf(run), 200))}</div>
                <small>
                  {safe(
                    [run.parent && "fork", run.user, ...Object.entries(run.labels).map((pair) => pair.join("="))]
                      .filter(Boolean)
                      .join(" · "),
                  )}
                </small>
              </td>
              <td className="roomy number">{tokens(run.usage)}</td>
              <td className="roomy number">{duration(elapsed(run, now))}</td>
              <td className="number" title={moment(run.startedAt)}>
                {ago(run.startedAt, now)}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
