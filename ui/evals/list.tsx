import type { ReactNode } from "react";
import { scoreText } from "../../src/plumbing/score-text.js";
import { safe } from "../../src/plumbing/text.js";
import type { EvalReport } from "../../src/schema/eval-results.js";
import { usePlace, withSearch } from "../address.js";
import { url } from "../api.js";
import { useNow } from "../clock.js";
import { useLoad } from "../data.js";
import { ago, moment } from "../format.js";
import { Page } from "../parts/page.js";
import { Pager } from "../parts/pager.js";
import { Empty, Loaded } from "../parts/states.js";
import { Required } from "./summary.js";

const PAGE = 50;

export function EvalsPage(): ReactNode {
  const after = usePlace().search.getAll("after").at(-1);
  // One more than a page tells whether another follows.
  const load = useLoad<EvalReport[]>(withSearch("v1/evals", { after, limit: PAGE + 1 }), { every: 5000 });
  return (
    <Page title="Evals" lead="Newest first.">
      <Loaded load={load}>
        {(reports) =>
          reports.length === 0 ? (
            <Empty icon="evals" title="No evals yet">
              Write a file in <code>evals/</code>, and run <code>holdfast eval</code>.
            </Empty>
          ) : (
            <>
              <Reports reports={reports.slice(0, PAGE)} />
              <Pager next={reports.length > PAGE ? reports[PAGE - 1]?.id : undefined} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

function Reports({ reports }: { reports: readonly EvalReport[] }): ReactNode {
  const now = useNow(30_000);
  return (
    <div className="card table">
      <table>
        <thead>
          <tr>
            <th>Eval</th>
            <th>Result</th>
            <th className="roomy wide">Scores</th>
            <th className="roomy number">Rows</th>
            <th className="number">Started</th>
          </tr>
        </thead>
        <tbody>
          {reports.map((report) => (
            <tr key={report.id}>
              <td>
                <a href={url`#/evals/${report.id}`}>
                  <strong>{safe(report.name)}</strong>
                </a>
              </td>
              <td>
                <Required report={report} />
              </td>
              <td className="roomy wide">
                <div>{scoresOf(report)}</div>
              </td>
              <td className="roomy number">{report.rows.toLocaleString()}</td>
              <td className="number" title={moment(report.startedAt)}>
                {ago(report.startedAt, now)}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function scoresOf({ variants }: EvalReport): string {
  const means = (score: string): string =>
    variants.map(({ name, scores }) => `${name} ${scoreText(scores[score]?.mean ?? 0)}`).join(", ");
  return Object.keys(variants[0]?.scores ?? {})
    .map((score) => `${score}: ${means(score)}`)
    .join(" · ");
}
