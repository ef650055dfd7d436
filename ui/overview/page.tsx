import type { ReactNode } from "react";
import { RUN_STATUSES, type RunStatus } from "../../src/kernel/run.js";
import { costText } from "../../src/models/cost-text.js";
import type { Overview, Span } from "../../src/store/search/summary.js";
import { withSearch } from "../address.js";
import { useNow } from "../clock.js";
import { useLoad } from "../data.js";
import { count, duration, moment, words } from "../format.js";
import { useRight } from "../me.js";
import { Page } from "../parts/page.js";
import { Empty, Loaded, Notice } from "../parts/states.js";
import { Chips, PeriodSelect, WorkflowSelect } from "../runs/controls.js";
import { type Filter, runsAt, useFilter } from "../runs/filter.js";
import { Troubles } from "../workflows/troubles.js";
import { Chart, type Series } from "./chart.js";
import { Figure } from "./figure.js";
import { Now } from "./now.js";
import { periodOf } from "./period.js";
import { Causes, Outliers, sizeOf, spentText, Workflows } from "./tables.js";

const LOOK_AGAIN = 15_000;

export function OverviewPage(): ReactNode {
  const { since = "1d", ...rest } = useFilter();
  const period = periodOf(since, rest.until, useNow(LOOK_AGAIN));
  const load = useLoad<Overview>(withSearch("v1/overview", { ...rest, ...period }), { every: LOOK_AGAIN, keep: true });
  const monitors = useRight("monitor");
  return (
    <Page
      title="Overview"
      lead={
        load.data && `Runs started from ${moment(load.data.since)} to ${rest.until ? moment(load.data.until) : "now"}.`
      }
      actions={
        <div className="filters">
          <Chips />
          <WorkflowSelect />
          <PeriodSelect usual="1d" />
        </div>
      }
    >
      <Troubles />
      {monitors && <Now />}
      <Loaded load={load}>
        {(overview) =>
          sizeOf(overview) === 0 ? (
            <Empty icon="runs" title="No run started in this period">
              <a href="#/runs">Show all runs</a>
            </Empty>
          ) : (
            <Period overview={overview} filter={{ ...rest, since: overview.since }} />
          )
        }
      </Loaded>
    </Page>
  );
}

/** Failures lie on the axis, where their heights can be compared. */
const STATUSES = (["failed", "cancelled", "completed", "waiting", "running"] as const).map(
  (status): Series => ({ name: status, tone: status, value: ({ runs }) => runs[status] }),
);
const DURATIONS: readonly Series[] = [
  { name: "95th percentile", tone: "plain pale", value: ({ duration }) => duration?.p95 ?? 0 },
  { name: "median", tone: "plain", value: ({ duration }) => duration?.median ?? 0 },
];
const TOKENS: readonly Series[] = [{ name: "tokens", tone: "plain", value: ({ tokens }) => tokens }];
const COST: readonly Series[] = [{ name: "at known prices", tone: "plain", value: ({ cost }) => cost }];

const compact = new Intl.NumberFormat(undefined, { notation: "compact" }).format;
const percent = new Intl.NumberFormat(undefined, { style: "percent", maximumFractionDigits: 1 }).format;

function Period({ overview, filter }: { overview: Overview; filter: Filter }): ReactNode {
  const { runs, tokens, cost, unpriced, whole, slowest, heaviest } = overview;
  const size = sizeOf(overview);
  // A status that the filter rules out has no runs, and its link would lead to others.
  const runsWith = (status: RunStatus) => (runs[status] > 0 ? runsAt({ ...filter, status }) : undefined);
  const linkOf = (span: Span): string => runsAt({ ...filter, ...span });
  return (
    <>
      {!whole && (
        <Notice tone="waiting">
          This period has too many runs. These figures are of the newest {size.toLocaleString()}.
        </Notice>
      )}
      <div className="card figure-row">
        {RUN_STATUSES.map((status) => (
          <Figure
            key={status}
            name={words(status)}
            value={runs[status]}
            note={percent(runs[status] / size)}
            tone={status}
            href={runsWith(status)}
          />
        ))}
        <Figure
          name="Median time"
          value={overview.duration ? duration(overview.duration.median) : "–"}
          note={overview.duration && `p95 ${duration(overview.duration.p95)}`}
          href={runsWith("completed")}
        />
        <Figure name="Tokens" value={compact(tokens)} href={runsAt(filter)} />
        <Figure
          name="Cost"
          value={spentText(overview)}
          note={unpriced > 0 && `${count(unpriced, "run")} unpriced`}
          href={runsAt(filter)}
        />
      </div>
      <div className="halves">
        <Chart
          title="Runs by status"
          overview={overview}
          series={STATUSES}
          format={(runs) => runs.toLocaleString()}
          linkOf={linkOf}
        />
        <Causes overview={overview} filter={filter} />
        <Chart
          title="Time to complete"
          overview={overview}
          series={DURATIONS}
          overlaid
          format={duration}
          linkOf={(span) => runsAt({ ...filter, ...span, status: "completed" })}
        />
        <Outliers title="Slowest runs" runs={slowest} text={(run) => duration(run.duration)} />
        {tokens > 0 && <Chart title="Tokens" overview={overview} series={TOKENS} format={compact} linkOf={linkOf} />}
        <Outliers
          title="Most tokens"
          runs={heaviest}
          text={({ tokens, cost }) => tokens.toLocaleString() + (cost ? ` · cost ${costText(cost)}` : "")}
        />
      </div>
      {cost > 0 && <Chart title="Cost" overview={overview} series={COST} format={costText} linkOf={linkOf} />}
      <Workflows overview={overview} filter={filter} />
    </>
  );
}
