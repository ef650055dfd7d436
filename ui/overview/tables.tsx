import type { ReactNode } from "react";
import { RUN_STATUSES } from "../../src/kernel/run.js";
import { costText } from "../../src/models/cost-text.js";
import { safe } from "../../src/plumbing/text.js";
import type { Outlier, Overview, Totals } from "../../src/store/search/summary.js";
import { url } from "../api.js";
import { duration } from "../format.js";
import { Panel } from "../parts/page.js";
import { type Filter, runsAt } from "../runs/filter.js";

interface Props {
  overview: Overview;
  /** Finds the runs that the overview counted. */
  filter: Filter;
}

export function sizeOf({ runs }: Totals): number {
  return RUN_STATUSES.reduce((sum, status) => sum + runs[status], 0);
}

/** Tokens with no price are never free. */
export function spentText({ cost, unpriced }: Totals): string {
  if (unpriced === 0) return costText(cost);
  return cost > 0 ? `over ${costText(cost)}` : costText(null);
}

export function Causes({ overview: { causes, runs }, filter }: Props): ReactNode {
  const others = runs.failed - causes.reduce((sum, { count }) => sum + count, 0);
  return (
    <Panel title="Failures by cause">
      {causes.length === 0 && <p className="lead padded">No run of this period has failed.</p>}
      <ul className="ranking">
        {causes.map(({ workflow, cause, count, message }) => (
          <li key={`${workflow} ${cause}`}>
            <a href={runsAt({ ...filter, status: "failed", workflow, cause })}>
              <span>
                <strong>{workflow}</strong>{" "}
                <span className="code">{safe(cause.replace(/@$/, "").replace("@", " at "))}</span>
              </span>
              <strong className="number">{count.toLocaleString()}</strong>
              <small>{safe(message)}</small>
              <span className="share failed" style={{ width: `${(100 * count) / runs.failed}%` }} />
            </a>
          </li>
        ))}
      </ul>
      {others > 0 && (
        <p className="lead padded">
          {others.toLocaleString()} of the{" "}
          <a href={runsAt({ ...filter, status: "failed" })}>{runs.failed.toLocaleString()} failed runs</a> have other
          causes.
        </p>
      )}
    </Panel>
  );
}

export function Outliers({
  title,
  runs,
  text,
}: {
  title: string;
  runs: readonly Outlier[];
  text(run: Outlier): string;
}): ReactNode {
  if (runs.length === 0) return null;
  return (
    <Panel title={title}>
      <ul className="ranking">
        {runs.map((run) => (
          <li key={run.id}>
            <a href={url`#/runs/${run.id}`}>
              <span>
                <strong>{run.workflow}</strong> <small className="code">{run.id}</small>
              </span>
              <span className="number">{text(run)}</span>
            </a>
          </li>
        ))}
      </ul>
    </Panel>
  );
}

export function Workflows({ overview: { workflows }, filter }: Props): ReactNode {
  return (
    <div className="card table">
      <table>
        <thead>
          <tr>
            <th>Workflow</th>
            <th className="number">Runs</th>
            <th className="number">Failed</th>
            <th className="number">Median</th>
            <th className="roomy number">95th percentile</th>
            <th className="roomy number">Tokens</th>
            <th className="roomy number">Cost</th>
          </tr>
        </thead>
        <tbody>
          {workflows.map(({ workflow, ...totals }) => (
            <tr key={workflow}>
              <td>
                <a href={runsAt({ ...filter, workflow })}>
                  <strong>{workflow}</strong>
                </a>
              </td>
              <td className="number">{sizeOf(totals).toLocaleString()}</td>
              <td className="number">
                {totals.runs.failed === 0 ? (
                  "0"
                ) : (
                  <a
                    className="inner"
                    href={runsAt({ ...filter, workflow, status: "failed" })}
                    aria-label={`${totals.runs.failed} failed runs of ${workflow}`}
                  >
                    {totals.runs.failed.toLocaleString()}
                  </a>
                )}
              </td>
              <td className="number">{totals.duration ? duration(totals.duration.median) : "–"}</td>
              <td className="roomy number">{totals.duration ? duration(totals.duration.p95) : "–"}</td>
              <td className="roomy number">{totals.tokens > 0 ? totals.tokens.toLocaleString() : "–"}</td>
              <td className="roomy number">{totals.tokens > 0 ? spentText(totals) : "–"}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
