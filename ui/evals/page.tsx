import type { ReactNode } from "react";
import { safe } from "../../src/plumbing/text.js";
import type { EvalReport, RowResult } from "../../src/schema/eval-results.js";
import { setSearch, usePlace, withSearch } from "../address.js";
import { url } from "../api.js";
import { useLoad } from "../data.js";
import { count, duration, moment } from "../format.js";
import { Choice, Page } from "../parts/page.js";
import { Pager } from "../parts/pager.js";
import { Empty, Loaded } from "../parts/states.js";
import { Row } from "./row.js";
import { Required, Summary } from "./summary.js";

const PAGE = 20;
const VIEWS = [
  ["changed", "Changed"],
  ["failed", "Failed"],
  ["all", "All rows"],
] as const;

export function EvalPage({ name: id }: { name: string }): ReactNode {
  const load = useLoad<EvalReport>(url`v1/evals/${id}`);
  const report = load.data;
  return (
    <Page
      title={safe(report?.name ?? "Eval")}
      within={["#/evals", "Evals"]}
      badge={report && <Required report={report} />}
      lead={report && leadOf(report)}
    >
      <Loaded load={load}>
        {(found) => (
          <>
            <Summary report={found} />
            <Rows report={found} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function leadOf({ rows, repeats, startedAt, duration: took, calls }: EvalReport): string {
  const size = count(rows, "row") + (repeats > 1 ? `, each run ${repeats} times` : "");
  const made = `${count(calls.made, "model call")} made and ${calls.reused.toLocaleString()} reused`;
  return `${size}, on ${moment(startedAt)}. ${made}, in ${duration(took)}. Intervals are 95%.`;
}

function Rows({ report: { id, variants } }: { report: EvalReport }): ReactNode {
  const { search } = usePlace();
  const usual = variants.some(({ comparison }) => comparison?.changed) ? "changed" : "all";
  const view = VIEWS.find(([name]) => name === search.get("rows"))?.[0] ?? usual;
  const query = { only: view === "all" ? undefined : view, after: search.getAll("after").at(-1), limit: PAGE + 1 };
  const load = useLoad<RowResult[]>(withSearch(url`v1/evals/${id}/rows`, query));
  return (
    <>
      <div className="buttons">
        <Choice label="Rows" options={VIEWS} value={view} onChange={(rows) => setSearch({ rows, after: undefined })} />
      </div>
      <Loaded load={load}>
        {(rows) => (
          <>
            {rows.length === 0 && <Empty icon="evals" title={view === "all" ? "No rows are left" : `No row ${view}`} />}
            {rows.slice(0, PAGE).map((row) => (
              <Row key={row.number} result={row} />
            ))}
            <Pager next={rows.length > PAGE ? String(rows[PAGE - 1]?.number) : undefined} />
          </>
        )}
      </Loaded>
    </>
  );
}
