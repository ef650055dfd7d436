import { type ReactNode, useEffect, useState } from "react";
import { RUN_STATUSES, type Run, type RunCounts } from "../../src/kernel/run.js";
import { usePlace, withSearch } from "../address.js";
import { useLoad } from "../data.js";
import { words } from "../format.js";
import { useRight } from "../me.js";
import { Choice, Page } from "../parts/page.js";
import { Pager } from "../parts/pager.js";
import { Empty, Loaded, Notice } from "../parts/states.js";
import { BulkButton } from "./bulk.js";
import { Chips, narrow, PeriodSelect, WorkflowSelect } from "./controls.js";
import { type Filter, rememberList, runsAt, useFilter } from "./filter.js";
import { SearchBox } from "./search.js";
import { RunTable } from "./table.js";

const PAGE = 50;

export function RunsPage(): ReactNode {
  const filter = useFilter();
  const cursors = usePlace().search.getAll("after");
  const address = runsAt({ ...filter, after: cursors });
  useEffect(() => rememberList(location.hash));
  // One more than a page tells whether another follows.
  const query = { ...filter, after: cursors.at(-1), limit: PAGE + 1, outputs: "false" };
  const runs = useLoad<Run[]>(withSearch("v1/runs", query), { every: 2000 });
  const [begun, setBegun] = useState<{ address: string; text: string }>();
  const acts = useRight("manage") && !!runs.data?.length;
  return (
    <Page
      title="Runs"
      lead="Newest first."
      actions={acts && <BulkButton filter={filter} onBegun={(text) => setBegun({ address, text })} />}
    >
      <div className="filters">
        <SearchBox />
        <WorkflowSelect />
        <PeriodSelect />
      </div>
      <div className="filters">
        <Statuses filter={filter} />
        <Chips />
      </div>
      {begun?.address === address && <Notice tone="finished">{begun.text}</Notice>}
      <Loaded load={runs}>
        {(found) => (
          <>
            {found.length > 0 ? <RunTable runs={found.slice(0, PAGE)} /> : <Nothing filtered={address !== "#/runs"} />}
            <Pager next={found.length > PAGE ? found[PAGE - 1]?.id : undefined} back="Newer" on="Older" />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Statuses({ filter: { status = "", ...rest } }: { filter: Filter }): ReactNode {
  const { data: counts } = useLoad<RunCounts>(withSearch("v1/run-counts", rest), { every: 5000 });
  const all = counts && Object.values(counts).reduce((sum, runs) => sum + runs, 0);
  const option = (value: string, runs: number | undefined) =>
    [value, `${words(value || "all")} ${runs?.toLocaleString() ?? ""}`.trim()] as const;
  const options = [option("", all), ...RUN_STATUSES.map((name) => option(name, counts?.[name]))];
  // Only a failed run has a cause.
  const choose = (status: string): void => narrow({ status, ...(status !== "failed" && { cause: undefined }) });
  return <Choice label="Status" options={options} value={status} onChange={choose} />;
}

function Nothing({ filtered }: { filtered: boolean }): ReactNode {
  return (
    <Empty icon="runs" title={filtered ? "No run matches" : "No runs yet"}>
      {filtered ? <a href="#/runs">Show all runs</a> : <a href="#/workflows">Start one from a workflow</a>}
    </Empty>
  );
}
