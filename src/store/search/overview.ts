import { isoTime } from "../../kernel/clock.js";
import { costOf, NO_USAGE, type RunStatus, roundCost, type Usage } from "../../kernel/run.js";
import type { RunQuery } from "../../kernel/store.js";
import { clip } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import type { Sql } from "../backend.js";
import { causeOf, failureIn } from "./causes.js";
import type { Cause, Outlier, Overview, Totals } from "./summary.js";
import { windowsOf } from "./windows.js";

/** Every run is read, since errors may be sealed and neither database has percentiles that the other has. */
const MOST_RUNS = 250_000;
const MOST_CAUSES = 20;
const MOST_OUTLIERS = 5;

interface Row {
  readonly id: string;
  readonly workflow: string;
  readonly status: RunStatus;
  readonly started_at: number;
  readonly updated_at: number;
  readonly usage: string | null;
  readonly error: string | null;
}

/** `step` is the length of a bucket, in milliseconds. */
export async function readOverview(
  sql: Sql,
  query: RunQuery & { readonly since: number; readonly until: number },
  step: number,
): Promise<Overview> {
  const { since, until } = query;
  const all = new Tally();
  const buckets = Array.from({ length: Math.ceil((until - since) / step) }, () => new Tally());
  const workflows = new Map<string, Tally>();
  const causes = new Map<string, Cause>();
  const [slowest, heaviest]: [Outlier[], Outlier[]] = [[], []];
  let [read, oldest] = [0, until];

  const add = (row: Row): void => {
    const { id, workflow, status, started_at: startedAt } = row;
    const usage: Usage = row.usage === null ? NO_USAGE : JSON.parse(row.usage);
    const duration = row.updated_at - startedAt;
    const run = { id, workflow, duration, tokens: usage.input + usage.output, cost: costOf(usage) };
    all.add(status, run);
    buckets[Math.floor((startedAt - since) / step)]?.add(status, run);
    cached(workflows, workflow, () => new Tally()).add(status, run);
    if (status === "completed") rank(slowest, run, "duration");
    if (run.tokens > 0) rank(heaviest, run, "tokens");
    oldest = Math.min(oldest, startedAt);
    const failure = status === "failed" && failureIn(sql, row);
    if (!failure) return;
    const cause = causeOf(failure);
    const key = `${workflow}\n${cause}`;
    const known = causes.get(key) ?? { workflow, cause, count: 0, message: clip(failure.message, 500) };
    causes.set(key, { ...known, count: known.count + 1 });
  };

  for await (const { text, values } of windowsOf(sql, query)) {
    const rows = await sql.read<Row>(
      `SELECT id, workflow, status, started_at, updated_at, usage, CASE WHEN status = 'failed' THEN error END AS error
       ${text} ORDER BY key DESC`,
      values,
    );
    for (const row of rows) if (++read <= MOST_RUNS) add(row);
    if (read > MOST_RUNS) break;
  }

  const whole = read <= MOST_RUNS;
  const startOf = (bucket: number): string => isoTime(Math.min(until, since + bucket * step));
  return {
    since: isoTime(whole ? since : oldest),
    until: isoTime(until),
    whole,
    ...all.totals(),
    buckets: buckets.map((tally, index) => ({ since: startOf(index), until: startOf(index + 1), ...tally.totals() })),
    workflows: [...workflows]
      .sort(([, a], [, b]) => b.size - a.size)
      .map(([workflow, tally]) => ({ workflow, ...tally.totals() })),
    causes: [...causes.values()].sort((a, b) => b.count - a.count).slice(0, MOST_CAUSES),
    slowest,
    heaviest,
  };
}

/** Keeps the few that have the most of something. */
function rank(top: Outlier[], run: Outlier, by: "duration" | "tokens"): void {
  if (run[by] <= (top[MOST_OUTLIERS - 1]?.[by] ?? -1)) return;
  top.push(run);
  top.sort((a, b) => b[by] - a[by]).splice(MOST_OUTLIERS);
}

class Tally {
  size = 0;
  readonly #runs = { running: 0, waiting: 0, completed: 0, failed: 0, cancelled: 0 };
  readonly #spent = { tokens: 0, cost: 0, unpriced: 0 };
  readonly #durations: number[] = [];

  add(status: RunStatus, { duration, tokens, cost }: Outlier): void {
    this.size++;
    this.#runs[status]++;
    this.#spent.tokens += tokens;
    if (cost === null) this.#spent.unpriced++;
    else this.#spent.cost += cost;
    // The clocks of a fleet differ.
    if (status === "completed") this.#durations.push(Math.max(0, duration));
  }

  totals(): Totals {
    const sorted = Float64Array.from(this.#durations).sort();
    const at = (share: number): number => sorted[Math.ceil(share * sorted.length) - 1] ?? 0;
    const duration = sorted.length > 0 ? { median: at(0.5), p95: at(0.95), longest: at(1) } : null;
    return { runs: this.#runs, ...this.#spent, cost: roundCost(this.#spent.cost), duration };
  }
}
