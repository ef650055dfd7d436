import { finishWithin } from "../../cleanup/boundaries.js";
import { owesFinally } from "../../cleanup/pending.js";
import { errorOf, HALTED } from "../../kernel/journal/failure.js";
import type { StepRecord } from "../../kernel/journal/journal.js";
import { valueBefore, versionBefore } from "../../kernel/journal/versions.js";
import { failStep } from "../../kernel/program/step.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { isList, type Json } from "../../plumbing/json.js";
import { type Block, type Condition, regionOf, type Step } from "../check/plan.js";
import { planDeferred } from "./deferred.js";
import { Frame, type Neighbours, type StepRun } from "./frame.js";
import { runStep } from "./step.js";

/** One step of a running block, in its current visit. */
interface Place {
  readonly step: Step<StepRun>;
  visit: number;
  path: string;
  /** How many of its needs have not settled. */
  unmet: number;
  feedback: string | undefined;
  /** How it ended. While a new visit is under way, calls left over from the old one still read this. */
  end: StepRecord["end"];
  settled: boolean;
  running: { readonly frame: Frame; readonly done: Promise<void> } | undefined;
}

function isReady({ unmet, settled }: Place): boolean {
  return unmet === 0 && !settled;
}

/**
 * Runs a block in `frame`, which becomes the block's own: afterwards, expressions evaluated there see its steps.
 * Gives the block's result.
 */
export function runBlock(block: Block<StepRun>, frame: Frame): Promise<Json> {
  // A loop of blocks with no effects would otherwise never let a commit or a cancel through.
  if (frame.execution.batcher.full) return frame.execution.yieldToCommit().then(() => runBlock(block, frame));
  const result = new Promise<Json>((resolve, reject) => {
    if (block.finally && !frame.stopped) planDeferred(block.finally, frame);
    new Scheduler(block, frame, resolve, reject).start();
  });
  // The run's own `finally` waits for its detached calls. After a failure, each waits until no `retry` is left.
  if (!block.finally || frame.path === "") return result;
  return result.then((output) => finishWithin(frame).then(() => output));
}

/** Lets the expressions in `frame` see the steps of a block at its path, as far as they got. It starts none. */
export function seeSteps(block: Block<StepRun>, frame: Frame): void {
  const ignore = (): void => {};
  new Scheduler(block, frame, ignore, ignore).recall();
}

/**
 * Starts each step the moment that its needs are settled. It learns how a step ended from the journal alone, so a fresh
 * run and a replay take the same path through this code.
 */
class Scheduler implements Neighbours {
  readonly #places: Place[];
  readonly #outer: Neighbours | undefined;
  readonly #prefix: string;
  /** Steps whose needs are settled. */
  #ready: Place[] = [];
  #running = 0;
  #unsettled: number;
  #lastEnd: number;
  /** The paths of earlier visits that owe a `finally`. */
  #abandoned: string[] | undefined;
  #failure: { readonly seq: number; readonly error: HoldfastError } | undefined;

  constructor(
    private readonly block: Block<StepRun>,
    private readonly frame: Frame,
    private readonly resolve: (result: Json) => void,
    private readonly reject: (error: unknown) => void,
  ) {
    this.#prefix = frame.path === "" ? "" : `${frame.path}/`;
    this.#places = block.steps.map((step) => ({
      step,
      visit: 1,
      path: this.#prefix + step.name,
      unmet: step.needs.length,
      feedback: undefined,
      end: undefined,
      settled: false,
      running: undefined,
    }));
    this.#unsettled = block.steps.length;
    this.#lastEnd = frame.asOf;
    this.#outer = frame.neighbours;
    frame.neighbours = this;
  }

  start(): void {
    if (this.frame.execution.journal.cycles.size > 0) this.#replayCycles();
    this.#ready = this.#places.filter(isReady);
    if (this.#abandoned) void this.#finishAbandoned().then(() => this.#advance());
    else this.#advance();
  }

  /** Takes in the end of the newest visit of each step. One that failed the block has none. */
  recall(): void {
    const take = (): void => {
      for (const place of this.#places) {
        const record = this.frame.execution.journal.steps.get(place.path);
        if (record) place.end = record.end?.type === "step.failed" && !record.end.handled ? undefined : record.end;
      }
    };
    this.#replayCycles(take);
    take();
  }

  #replayCycles(beforeEach?: () => void): void {
    for (const { steps, feedback } of this.frame.execution.journal.cycles.get(this.frame.path) ?? []) {
      beforeEach?.();
      const targets = steps.flatMap((name) => this.block.positions.get(name) ?? []);
      this.#renew(targets, feedback);
    }
  }

  /** Runs the `finally` of each block that an `again` cut short. If one fails, that stops the run. */
  async #finishAbandoned(): Promise<void> {
    for (const path of this.#abandoned?.splice(0) ?? []) await finishWithin(this.frame.at(path)).catch(() => {});
  }

  /** Every end that the journal holds is taken in before anything starts: one of them may stop or renew the rest. */
  #advance(): void {
    const ready = this.#ready;
    for (let next = 0; next < ready.length; ) {
      // Settling one adds its dependants to the list, and renewing one gives it unmet needs again.
      for (let index = next; index < ready.length; index++) {
        const place = ready[index] as Place;
        if (isReady(place)) this.#settle(place);
      }
      for (const end = ready.length; next < end; next++) {
        const place = ready[next] as Place;
        if (isReady(place) && !place.running && !this.frame.stopped) this.#begin(place);
      }
    }
    while (ready.length > 0) ready.pop();
    if (this.#running === 0) this.#finish();
  }

  #begin(place: Place): void {
    const { step, visit, path, feedback } = place;
    const { execution } = this.frame;
    const frame = new Frame(this.frame, path);
    if (feedback !== undefined) frame.define({ feedback });
    const start = execution.journal.steps.get(path)?.start;
    frame.asOf = start || execution.journal.seq + 1;
    frame.lineage = `${this.frame.lineage}/${step.name}`;
    frame.idempotent = step.idempotent ?? frame.idempotent;
    frame.resultRead = step.read || (step.givesResult && frame.resultRead);
    if (!start && !this.#admit(step, frame)) {
      this.#settle(place);
      return;
    }
    this.#running++;
    const ended = (): void => {
      this.#running--;
      place.running = undefined;
      if (place.visit === visit) this.#settle(place);
      this.#advance();
    };
    place.running = { frame, done: runStep(step, frame).then(ended, ended) };
  }

  /** Whether the step is to start. If not, it records why. A failed `if` leaves no start, so a resume tests it again. */
  #admit(step: Step<StepRun>, frame: Frame): boolean {
    const { execution, path } = frame;
    try {
      const wanted = step.after ? this.#holds(step.after) : step.reads.length === 0 || step.reads.some(this.#ran, this);
      const runs = wanted && step.if?.evaluate(frame) !== false;
      if (!runs) execution.record({ type: "step.skipped", path });
      return runs;
    } catch (thrown) {
      failStep(frame, thrown, step.continueOnError);
      return false;
    }
  }

  /** Takes in a step's end, if the journal has one that stands. */
  #settle(place: Place): void {
    const record = this.frame.execution.journal.steps.get(place.path);
    if (!record?.end) return;
    const { end, endSeq } = record;
    if (end.type === "step.failed" && !end.handled) {
      if (endSeq >= this.frame.since) this.#fail(errorOf(end), endSeq);
      return;
    }
    place.end = end;
    place.settled = true;
    this.#unsettled--;
    this.#lastEnd = Math.max(this.#lastEnd, endSeq);
    const { fires, dependants } = place.step;
    if (fires.length > 0 && this.#fire(place)) return;
    for (let index = 0; index < dependants.length; index++) this.#meet(this.#at(dependants[index] as number));
  }

  /** Whether the step's outcome has started a cycle. */
  #fire(place: Place): boolean {
    const fired = place.step.fires.filter(({ outcome }) => this.#ended(place, outcome));
    if (fired.length > 0) this.#again(place, [...new Set(fired.map(({ target }) => target))]);
    return fired.length > 0;
  }

  #meet(place: Place): void {
    if (--place.unmet === 0) this.#ready.push(place);
  }

  #fail(error: HoldfastError, seq: number): void {
    if (seq < (this.#failure?.seq ?? Infinity)) this.#failure = { seq, error };
    this.frame.stop();
  }

  /** The region winds down, and its first steps start afresh once its calls in flight have finished. */
  #again(source: Place, targets: readonly number[]): void {
    const { execution, limits, path: block } = this.frame;
    const { path } = source;
    const spent = targets.map((position) => this.#at(position)).find(({ visit }) => visit >= limits.visits);
    if (spent) {
      const message = `"${spent.step.name}" would run more often than limits.visits (${limits.visits}). End the cycle sooner, or raise the limit.`;
      this.#fail(new HoldfastError("limit_visits", message, { final: true, path }), this.#lastEnd);
      return;
    }
    const feedback = source.step.feedbackOf?.(this.#resultOf(source)) ?? "";
    execution.record({
      type: "step.again",
      path,
      block,
      steps: targets.map((position) => this.#at(position).step.name),
      feedback,
    });
    const region = this.#renew(targets, feedback);
    const winding = region.flatMap(({ running }) => running ?? []);
    for (const { frame } of winding) frame.stop();
    const first = region.filter(({ unmet }) => unmet === 0).map((place) => [place, place.visit] as const);
    for (const [place] of first) place.unmet++;
    this.#running++;
    // A cycle of steps with no effects would otherwise never let a commit or a cancel through.
    const woundDown = Promise.all([
      ...winding.map(({ done }) => done),
      execution.batcher.full && execution.yieldToCommit(),
    ]);
    void (this.#abandoned ? woundDown.then(() => this.#finishAbandoned()) : woundDown).then(() => {
      this.#running--;
      for (const [place, visit] of first) if (place.visit === visit) this.#meet(place);
      this.#advance();
    });
  }

  #renew(targets: readonly number[], feedback: string): Place[] {
    const region = [...regionOf(this.block, targets)].map((position) => this.#at(position));
    for (const place of region) {
      if (place.settled) this.#unsettled++;
      const visit = place.visit + 1;
      if (owesFinally(this.frame.execution.journal, place.path))
        this.#abandoned = [...(this.#abandoned ?? []), place.path];
      Object.assign(place, { visit, path: `${this.#prefix}${place.step.name}@${visit}`, settled: false, feedback });
    }
    for (const place of region) place.unmet = place.step.needs.filter((need) => !this.#at(need).settled).length;
    return region;
  }

  #finish(): void {
    try {
      if (this.#failure) throw this.#failure.error;
      if (this.#unsettled > 0) throw HALTED;
      this.frame.asOf = this.#lastEnd + 1;
      const last = this.#places.findLast(({ end }) => end?.type !== "step.skipped");
      this.resolve(this.block.output ? this.block.output.evaluate(this.frame) : this.#resultOf(last));
    } catch (error) {
      this.reject(error);
    }
  }

  member(root: string, name: string, asOf: number): Json {
    const place = this.#named(name);
    if (!place) return this.#outer?.member(root, name, asOf) ?? null;
    if (root === "steps") return this.#resultOf(place);
    if (root === "outcomes") return this.#outcomesOf(place);
    if (root === "last" || root === "ended") {
      const { results } = this.frame.execution.journal;
      const lineage = `${this.frame.lineage}/${name}`;
      return root === "last"
        ? (valueBefore(results, lineage, asOf) ?? null)
        : (versionBefore(results, lineage, asOf)?.seq ?? 0);
    }
    const { end } = place;
    if (end?.type === "step.failed") return { code: end.error.code, message: end.error.message, items: [] };
    return (end?.type === "step.finished" && end.errors) || null;
  }

  #holds(condition: Condition): boolean {
    if ("all" in condition) return condition.all.every((inner) => this.#holds(inner));
    if ("any" in condition) return condition.any.some((inner) => this.#holds(inner));
    const place = this.#named(condition.step);
    if (place) return this.#ended(place, condition.outcome);
    const outcomes = this.member("outcomes", condition.step, 0);
    return isList(outcomes) && outcomes.includes(condition.outcome ?? null);
  }

  /** Null among them stands for success. */
  #outcomesOf(place: Place): Json {
    const { end, step } = place;
    if (end?.type !== "step.finished") return end?.type === "step.failed" ? ["failed"] : null;
    return end.expired ? ["expired"] : [null, step.outcomeOf?.(this.#resultOf(place)) ?? null];
  }

  /** Whether the step ended in this outcome, or succeeded if none is given. */
  #ended(place: Place, outcome: string | undefined): boolean {
    const { end, step } = place;
    if (end?.type === "step.failed") return outcome === "failed";
    if (end?.type !== "step.finished") return false;
    if (end.expired) return outcome === "expired";
    return outcome === undefined || outcome === step.outcomeOf?.(this.#resultOf(place));
  }

  #ran(name: string): boolean {
    const place = this.#named(name);
    return place ? place.end?.type !== "step.skipped" : this.member("outcomes", name, 0) !== null;
  }

  #resultOf(place: Place | undefined): Json {
    return place?.end?.type === "step.finished" ? this.frame.execution.journal.outputOf(place.end) : null;
  }

  #named(name: string): Place | undefined {
    const position = this.block.positions.get(name);
    return position === undefined ? undefined : this.#places[position];
  }

  #at(position: number): Place {
    return this.#places[position] as Place;
  }
}
