// An eval keeps no record of how far it has got. Its model calls are saved by their requests, and all else is cheap, so
// to go on after a crash, or after a change, is to run it again.
import type { Engine } from "../client/engine.js";
import { isoTime } from "../kernel/clock.js";
import { randomId } from "../kernel/ids.js";
import type { Models } from "../models/models.js";
import { HoldfastError } from "../plumbing/errors.js";
import type { EvalReport, RowResult } from "../schema/eval-results.js";
import { type CheckedEval, wallsOf } from "./check.js";
import type { Eval } from "./file/eval-file.js";
import { Tally } from "./results/tally.js";
import { type Data, type Row, recordedData } from "./running/data.js";
import { Lane, type Outcome, type Trial } from "./running/lane.js";
import { ModelCalls } from "./running/model-calls.js";

/** Rows are stored this many at a time. A crash loses nothing that was paid for. */
const ROWS_AT_ONCE = 100;

export interface Progress {
  readonly done: number;
  readonly total: number;
  readonly failed: number;
}

export interface RunEvalOptions {
  /** The most recorded runs to take. */
  readonly limit: number;
  /** Makes every model call again. */
  readonly fresh: boolean;
  /** Starts no more runs once it aborts. */
  readonly signal: AbortSignal;
  onProgress(progress: Progress): void;
  /** Hears each row, in the order of the data. */
  onRow(row: RowResult): void;
}

export interface EvalResult extends EvalReport, Pick<Tally, "changedRows" | "failedRows"> {
  readonly warnings: readonly string[];
}

/** A row whose trials are under way. */
interface Open {
  readonly row: Row;
  readonly outcomes: Outcome[];
  left: number;
}

export async function runEval(checked: CheckedEval, engine: Engine, options: RunEvalOptions): Promise<EvalResult> {
  const { definition, tools: named } = checked;
  const { name, file, variants, repeats, concurrency, data: source } = definition;
  const [startedAt, began] = [Date.now(), performance.now()];
  const data =
    "runs" in source ? await recordedData(definition, source.runs, engine, options.limit, named) : checked.data;
  const leftOut = data?.steered ? [`Steered runs cannot be replayed, so the eval leaves out ${data.steered}.`] : [];
  if (!data?.count)
    throw new HoldfastError(
      "no_rows",
      [`${file} has no rows to run. Check its "data"${definition.where ? ' and its "where"' : ""}.`, ...leftOut].join(
        " ",
      ),
    );

  await requireModels(definition, engine.internal.parts.models);
  const id = `ev_${randomId()}`;
  const store = await engine.internal.evals();
  await store.begin(id, startedAt);
  const calls = new ModelCalls(engine.internal.parts, store, options.fresh ? startedAt : 0);
  const tools = [...new Set([...named, ...data.tools])];
  const tally = new Tally(definition);
  const progress = { done: 0, total: data.count * variants.length * repeats, failed: 0 };
  const unreached = variants.flatMap((variant) =>
    Object.keys(variant.models).map((path) => ({ variant, path, reached: false })),
  );
  const open: Open[] = [];
  const unsaved: RowResult[] = [];
  const trials = trialsOf(definition, data, open);

  const work = async (lane: Lane): Promise<void> => {
    for (let next = await trials.next(); !next.done; next = await trials.next()) {
      if (options.signal.aborted || calls.obstacle) return;
      const { trial, place, within } = next.value;
      const outcome = await lane.run(trial, calls, tools);
      if (calls.obstacle) return;
      within.outcomes[place] = outcome;
      within.left--;
      for (const step of unreached) step.reached ||= step.variant === trial.variant && outcome.reached.has(step.path);
      progress.done++;
      if (outcome.result.error) progress.failed++;
      options.onProgress(progress);
      for (let first = open[0]; first?.left === 0; first = open[0]) {
        open.shift();
        const row = tally.add(first.row, first.outcomes);
        options.onRow(row);
        unsaved.push(row);
      }
      if (unsaved.length >= ROWS_AT_ONCE) await store.addRows(id, unsaved.splice(0));
    }
  };
  const walls = wallsOf(definition, engine, data.tools);
  const lanes = Array.from({ length: Math.min(concurrency, progress.total) }, () => new Lane(definition, walls));
  options.onProgress(progress);
  const stop = (error: unknown): void => {
    calls.obstacle ??= error;
  };
  await Promise.all(
    lanes.map((lane) =>
      work(lane)
        .catch(stop)
        .finally(() => lane.close()),
    ),
  );
  if (calls.obstacle) throw calls.obstacle;
  if (progress.done < progress.total) {
    const message = `The eval stopped after ${progress.done} of ${progress.total} runs. Its model calls are saved: run it again to go on.`;
    throw new HoldfastError("run_interrupted", message);
  }

  await store.addRows(id, unsaved);
  const report = {
    id,
    name,
    file,
    startedAt: isoTime(startedAt),
    duration: Math.round(performance.now() - began),
    ...tally.report(),
  };
  await store.finish(report);
  const warnings = unreached
    .filter(({ reached }) => !reached)
    .map(
      ({ variant, path }) => `No run of ${variant.name} called a model at ${path}, so its model there was never tried.`,
    );
  return {
    ...report,
    changedRows: tally.changedRows,
    failedRows: tally.failedRows,
    warnings: [...leftOut, ...warnings],
  };
}

/** Refuses, before anything is paid for, an eval that names a model which cannot be called. */
async function requireModels({ file, variants, scores }: Eval, models: Models): Promise<void> {
  const named = variants.flatMap(({ model, models }) => [model ?? [], Object.values(models)].flat());
  for (const model of named) await models.choose({ model }, {});
  for (const { name, judge } of scores) {
    if (judge && !models.isChosen(judge.model, {}))
      throw new HoldfastError(
        "no_model",
        `In ${file}, the judge "${name}" has no model, and nor has the project. Give it "model".`,
      );
    if (judge) await models.choose({ model: judge.model }, {});
  }
}

/** A row's variants run side by side, so a provider that drifts over an hour favours none of them. */
async function* trialsOf(
  { variants, repeats }: Eval,
  data: Data,
  open: Open[],
): AsyncGenerator<{ trial: Trial; place: number; within: Open }> {
  for await (const row of data.rows()) {
    const within = { row, outcomes: [], left: variants.length * repeats };
    open.push(within);
    let place = 0;
    for (const variant of variants)
      for (let repeat = 0; repeat < repeats; repeat++)
        yield { trial: { row, variant, repeat }, place: place++, within };
  }
}
