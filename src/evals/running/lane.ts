import type { RunEvent } from "../../events/event.js";
import { type Failure, spendOf } from "../../kernel/run.js";
import type { ReadyProgram } from "../../loader/programs.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { hashOf } from "../../plumbing/hash.js";
import { isObject, type JsonObject, own } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import { gatedCall } from "../../questions/summary.js";
import type { ScoreResult, TrialResult } from "../../schema/eval-results.js";
import { activityOf } from "../../testing/cases/activity.js";
import type { Stub } from "../../testing/cases/case.js";
import { isQuestion } from "../../testing/cases/record.js";
import { CaseStubs } from "../../testing/cases/stubs.js";
import { START_OF_TESTS } from "../../testing/manual-clock.js";
import { spellingsOf } from "../../testing/placement.js";
import { OTHER_INPUTS } from "../../workflow/check/inputs.js";
import type { Eval, Variant } from "../file/eval-file.js";
import type { AskJudge, Judging } from "../file/scores.js";
import { answering } from "./answers.js";
import type { Row } from "./data.js";
import { Meter, type ModelCalls } from "./model-calls.js";
import { answerFacts, byTool, closedIn } from "./recorded.js";
import { Sandbox, type Walls } from "./sandbox.js";

const USUAL_START = Date.parse(START_OF_TESTS);

/** One run of one row by one variant. */
export interface Trial {
  readonly row: Row;
  readonly variant: Variant;
  /** From 0. */
  readonly repeat: number;
}

export interface Outcome {
  readonly result: TrialResult;
  readonly meter: Meter;
  readonly judges: Meter;
  /** The paths under its variant's `models` at which a model was called. */
  readonly reached: ReadonlySet<string>;
}

/** Runs and scores trials, one at a time. An eval has as many lanes as its `concurrency`. */
export class Lane {
  readonly #sandboxes = new Map<string, Sandbox>();

  constructor(
    private readonly definition: Eval,
    private readonly walls: Walls,
  ) {}

  async program(variant: Variant): Promise<ReadyProgram> {
    return (await this.#sandbox(variant).version(variant.workflow)).program;
  }

  /** `tools` are all that scores may ask about. A run that fails, or cannot start, scores 0 throughout. */
  async run(trial: Trial, calls: ModelCalls, tools: readonly string[]): Promise<Outcome> {
    const { row, variant, repeat } = trial;
    const [meter, judges] = [new Meter(repeat, row.recording?.id), new Meter(repeat, row.recording?.id)];
    const reached = new Set<string>();
    const events: RunEvent[] = [];
    const { inputs, output, error } = await this.#play(trial, events, (preference, path) => {
      const step = stepOf(variant, path);
      if (step !== undefined) reached.add(step);
      return calls.open(preference, own(variant.models, step ?? "") ?? variant.model, meter);
    });
    const gated = events.filter(isQuestion).flatMap(({ question }) => gatedCall(question) ?? []);
    const facts = {
      row: row.values,
      inputs,
      output,
      ...activityOf(events, tools),
      asked: byTool(tools, gated),
      questions: closedIn(events).map(answerFacts),
      ...spendOf(meter.usage),
    };
    const ask: AskJudge = (judging) => this.#judge(judging, trial, calls, judges);
    const scores: [string, ScoreResult][] = [];
    for (const score of this.definition.scores) {
      const failed = (thrown: unknown): ScoreResult => ({ value: 0, error: messageOf(thrown) });
      scores.push([score.name, error ? { value: 0 } : await score.of(facts, ask).catch(failed)]);
    }
    const made = events.flatMap((event) =>
      event.type === "tool.started" ? { tool: event.name, args: event.input ?? null } : [],
    );
    return { result: { output, error, calls: made, scores: Object.fromEntries(scores) }, meter, judges, reached };
  }

  async close(): Promise<void> {
    await Promise.all([...this.#sandboxes.values()].map((sandbox) => sandbox.close()));
  }

  #sandbox({ agentFiles }: Variant): Sandbox {
    return cached(this.#sandboxes, JSON.stringify(agentFiles), () => new Sandbox(this.walls, agentFiles));
  }

  async #play(trial: Trial, events: RunEvent[], model: Parameters<Sandbox["play"]>[1]["model"]) {
    const { row, variant } = trial;
    const { answers, now = row.recording?.now ?? USUAL_START } = this.definition;
    let inputs: JsonObject = {};
    let stubs: CaseStubs | undefined;
    let error: Failure | null = null;
    let output: TrialResult["output"] = null;
    try {
      inputs = await this.#inputs(trial);
      stubs = this.#stubs(row);
      const { session, user, history = [], files = [], trusted } = row.recording ?? { trusted: true };
      const script = {
        id: this.#id(trial, inputs),
        inputs,
        now,
        session,
        user,
        history,
        files,
        trusted,
        stubs,
        model,
        answer: answering(answers, row),
      };
      ({ output, error } = await this.#sandbox(variant).play(variant.workflow, script, events));
    } catch (thrown) {
      if (!(thrown instanceof HoldfastError)) throw thrown;
      error = { code: thrown.code, message: thrown.message };
    }
    // A call with no stub fails the row, even if a model went on from it.
    const [fault] = stubs?.faults ?? [];
    return { inputs, output, error: fault === undefined ? error : { code: "not_stubbed", message: fault } };
  }

  async #inputs({ row, variant }: Trial): Promise<JsonObject> {
    const roots = { row: row.values };
    const declared = (await this.program(variant)).plan.inputs;
    const isInput = ([name]: [string, unknown]): boolean => Object.hasOwn(declared, name) || OTHER_INPUTS in declared;
    // An empty cell leaves its input to its default.
    const columns = () =>
      Object.fromEntries(Object.entries(row.values).filter((cell) => isInput(cell) && cell[1] !== null));
    const layers = [
      row.recording?.inputs,
      this.definition.inputs?.(roots) ?? (row.recording ? {} : columns()),
      variant.inputs(roots),
    ];
    return Object.fromEntries(layers.filter((layer): layer is JsonObject => isObject(layer)).flatMap(Object.entries));
  }

  /** The eval's own stubs answer what the recorded run's calls do not. */
  #stubs({ values, recording }: Row): CaseStubs {
    // Its shape was checked when the file was read, and a template changes only the values in it.
    const written = this.definition.tools({ row: values }) as Readonly<Record<string, readonly Stub[]>>;
    const names = Object.keys({ ...recording?.stubs, ...written });
    const tools = names.map((name) => [name, [...(own(recording?.stubs, name) ?? []), ...(own(written, name) ?? [])]]);
    return new CaseStubs({ tools: Object.fromEntries(tools) });
  }

  /** It is the same in every eval, and so is the `ctx.key` of a tool that really runs. */
  #id({ row, variant, repeat }: Trial, inputs: JsonObject): string {
    return `eval-${hashOf(JSON.stringify([this.definition.name, variant.name, inputs]), 12)}-${row.number}-${repeat + 1}`;
  }

  /** A judge is a `route` step, so it gives a reason, and is asked again if it names no choice. */
  async #judge(
    { question, shown, choices, model }: Judging,
    trial: Trial,
    calls: ModelCalls,
    meter: Meter,
  ): ReturnType<AskJudge> {
    const instructions = "You grade the work of a program. The user's message is that work.";
    const to = Object.fromEntries(choices.map((choice, index) => [choice, `\${inputs.meanings[${index}]}`]));
    const workflow = {
      name: "judge",
      inputs: { shown: "string", meanings: "array" },
      steps: { verdict: { route: "The work: ${inputs.shown}", instructions, to } },
    };
    const meanings = choices.map((choice) => `"${choice}" is your answer to this: ${question}`);
    const script = {
      id: "judge",
      inputs: { shown, meanings },
      now: USUAL_START,
      model: () => calls.open({ model }, undefined, meter),
    };
    const events: RunEvent[] = [];
    const { error } = await this.#sandbox(trial.variant).play(workflow, script, events);
    const verdict = events.find((event) => event.type === "route.chosen");
    if (verdict) return { choice: verdict.outcome, reason: verdict.reason };
    throw new Error(error?.code === "no_route" ? `The judge answered none of ${choices.join(", ")}.` : error?.message);
  }
}

/** The innermost of a variant's `models` that a call is in. */
function stepOf({ models }: Variant, path: string): string | undefined {
  return [...spellingsOf(path)].find((outer) => Object.hasOwn(models, outer));
}
