import { addUsage, NO_USAGE, spendOf } from "../../kernel/run.js";
import type { EvalReport, RowResult, VariantReport } from "../../schema/eval-results.js";
import type { Eval } from "../file/eval-file.js";
import type { Row } from "../running/data.js";
import type { Outcome } from "../running/lane.js";
import { Pairs, rounded, Sample } from "./statistics.js";

/** How many changed rows, and how many failed ones, a report shows. The store has them all. */
const MOST_SHOWN = 10;

class Counts extends Map<string, number> {
  raise(name: string): void {
    this.set(name, (this.get(name) ?? 0) + 1);
  }
}

class VariantTally {
  readonly scores;
  readonly errors = new Counts();
  readonly unscored = new Counts();
  usage = NO_USAGE;
  judges = NO_USAGE;
  modelTime = 0;
  runs = 0;
  failed = 0;
  changed = 0;

  constructor(
    readonly name: string,
    { scores }: Eval,
  ) {
    this.scores = scores.map(({ name }) => ({ name, sample: new Sample(), pairs: new Pairs() }));
  }

  /** Gives the row's scores, each the mean of its repeats. */
  add(outcomes: readonly Outcome[], baseline: Readonly<Record<string, number>> | undefined): Record<string, number> {
    for (const { result, meter, judges } of outcomes) {
      this.runs++;
      this.usage = addUsage(this.usage, meter.usage);
      this.judges = addUsage(this.judges, judges.usage);
      this.modelTime += meter.duration;
      if (result.error) this.failed++;
      if (result.error) this.errors.raise(result.error.code);
      for (const [name, { error }] of Object.entries(result.scores)) if (error !== undefined) this.unscored.raise(name);
    }
    const means = this.scores.map(({ name, sample, pairs }) => {
      const mean = rounded(
        outcomes.reduce((sum, { result }) => sum + (result.scores[name]?.value ?? 0), 0) / outcomes.length,
      );
      sample.add(mean);
      if (baseline) pairs.add(baseline[name] ?? 0, mean);
      return [name, mean] as const;
    });
    if (baseline && means.some(([name, mean]) => mean !== baseline[name])) this.changed++;
    return Object.fromEntries(means);
  }

  report(require: Eval["require"], baseline: string | undefined): VariantReport {
    const scores = Object.fromEntries(this.scores.map(({ name, sample }) => [name, sample.summary()]));
    const differences = () => Object.fromEntries(this.scores.map(({ name, pairs }) => [name, pairs.summary()]));
    return {
      name: this.name,
      scores,
      ...spendOf(this.usage),
      modelTime: Math.round(this.modelTime / this.runs),
      failed: this.failed,
      errors: Object.fromEntries(this.errors),
      unscored: Object.fromEntries(this.unscored),
      missed: Object.entries(require).flatMap(([name, least]) => ((scores[name]?.mean ?? 0) < least ? name : [])),
      judges: spendOf(this.judges),
      comparison: baseline === undefined ? null : { baseline, scores: differences(), changed: this.changed },
    };
  }
}

/** Adds up an eval's rows as they end, and keeps only a few of them. */
export class Tally {
  readonly changedRows: RowResult[] = [];
  readonly failedRows: RowResult[] = [];
  readonly #variants: readonly VariantTally[];
  readonly #calls = { made: 0, reused: 0 };
  #spent = NO_USAGE;
  #rows = 0;

  constructor(private readonly definition: Eval) {
    this.#variants = definition.variants.map(({ name }) => new VariantTally(name, definition));
  }

  /** `outcomes` has all the repeats of the first variant, then those of the second, and so on. */
  add({ number, values, recording }: Row, outcomes: readonly Outcome[]): RowResult {
    const { repeats } = this.definition;
    this.#rows++;
    for (const { made, reused, spent } of outcomes.flatMap(({ meter, judges }) => [meter, judges])) {
      this.#calls.made += made;
      this.#calls.reused += reused;
      this.#spent = addUsage(this.#spent, spent);
    }
    let baseline: Record<string, number> | undefined;
    const variants = this.#variants.map((tally, index) => {
      const own = outcomes.slice(index * repeats, (index + 1) * repeats);
      const scores = tally.add(own, baseline);
      baseline ??= scores;
      return { name: tally.name, scores, repeats: own.map(({ result }) => result) };
    });
    const changed = variants.some(({ scores }) =>
      Object.entries(scores).some(([name, mean]) => mean !== baseline?.[name]),
    );
    const failed = outcomes.some(
      ({ result }) => result.error || Object.values(result.scores).some(({ error }) => error !== undefined),
    );
    const row = { number, run: recording?.id ?? null, row: values, changed, failed, variants };
    if (changed && this.changedRows.length < MOST_SHOWN) this.changedRows.push(row);
    if (failed && this.failedRows.length < MOST_SHOWN) this.failedRows.push(row);
    return row;
  }

  report(): Omit<EvalReport, "id" | "name" | "file" | "startedAt" | "duration"> {
    const { require, repeats } = this.definition;
    const variants = this.#variants.map((tally, index) =>
      tally.report(require, index === 0 ? undefined : this.#variants[0]?.name),
    );
    const ok = variants.every(({ missed }) => missed.length === 0);
    return { ok, rows: this.#rows, repeats, require, calls: this.#calls, spent: spendOf(this.#spent), variants };
  }
}
