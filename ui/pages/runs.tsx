import type { ReactNode } from "react";
import { RUN_STATUSES, type Run } from "../../src/kernel/run.js";
import { clip } from "../../src/plumbing/json.js";
import { safe } from "../../src/plumbing/text.js";
import { titleOf } from "../../src/questions/summary.js";
import type { WorkflowView } from "../../src/server/api/views.js";
import { go, usePlace } from "../address.js";
import { url } from "../api.js";
import { useNow } from "../clock.js";
import { useLoad } from "../data.js";
import { ago, duration, moment, tokens, words } from "../format.js";
import { Choice, Page } from "../parts/page.js";
import { Badge, Empty, Loaded } from "../parts/states.js";

const PAGE = 50;
const STATUSES = [["", "All"] as const, ...RUN_STATUSES.map((status) => [status, words(status)] as const)];

export function RunsPage(): ReactNode {
  const { search } = usePlace();
  const [status, workflow, after] = ["status", "workflow", "after"].map((key) => search.get(key) ?? "");
  const query = (changes: object): string =>
    String(
      new URLSearchParams(
        Object.entries({ status, workflow, ...changes }).flatMap(([key, value]) => (value ? [[key, value]] : [])),
      ),
    );
  const runs = useLoad<Run[]>(`v1/runs?${query({ after, limit: String(PAGE), outputs: "false" })}`, { every: 2000 });
  const names = useLoad<WorkflowView[]>("v1/workflows").data?.map(({ name }) => name) ?? [];
  return (
    <Page title="Runs" lead="Newest first.">
      <div className="filters">
        <Choice
          label="Status"
          options={STATUSES}
          value={status}
          onChange={(status) => go(`#/runs?${query({ status })}`)}
        />
        <select
          aria-label="Workflow"
          value={workflow}
          onChange={({ target }) => go(`#/runs?${query({ workflow: target.value })}`)}
        >
          <option value="">Every workflow</option>
          {[...new Set([...names, workflow])].filter(Boolean).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <form action={(form) => go(url`#/runs/${String(form.get("id")).trim()}`)}>
          <input name="id" aria-label="Go to a run by its id" placeholder="Go to a run's id" autoComplete="off" />
        </form>
      </div>
      <Loaded load={runs}>
        {(page) => (
          <>
            {page.length > 0 ? (
              <RunTable runs={page} />
            ) : (
              <Empty icon="runs" title={search.size > 0 ? "No run matches" : "No runs yet"}>
                {search.size > 0 ? (
                  <a href="#/runs">Show all runs</a>
                ) : (
                  <a href="#/workflows">Start one from a workflow</a>
                )}
              </Empty>
            )}
            <div className="buttons">
              {after && (
                <a className="button" href={`#/runs?${query({})}`}>
                  Newest
                </a>
              )}
              {page.length === PAGE && (
                <a className="button" href={`#/runs?${query({ after: page.at(-1)?.id })}`}>
                  Older
                </a>
              )}
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

export function elapsed({ status, startedAt, updatedAt }: Run, now: number): string {
  return duration((status === "running" || status === "waiting" ? now : Date.parse(updatedAt)) - Date.parse(startedAt));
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
            <th className="roomy wide">Note</th>
            <th className="roomy number">Tokens</th>
            <th className="roomy number">Duration</th>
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
                <Badge status={run.status} />
              </td>
              <td className="roomy wide">
                {safe(clip(run.error?.message ?? (run.questions[0] ? titleOf(run.questions[0]) : ""), 200))}
              </td>
              <td className="roomy number">{tokens(run.usage)}</td>
              <td className="roomy number">{elapsed(run, now)}</td>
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
