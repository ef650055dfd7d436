import { structuredPatch } from "diff";
import type { ToolsByName } from "../../client/options.js";
import type { RunEvent } from "../../events/event.js";
import { SHORT_TIMER } from "../../kernel/clock.js";
import type { Question, Run } from "../../kernel/run.js";
import type { Project } from "../../loader/project/project.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { sameJson } from "../../plumbing/json.js";
import { formatProblem } from "../../plumbing/problem.js";
import type { WorkflowGraph } from "../../workflow/check/graph.js";
import { manualClock } from "../manual-clock.js";
import { spellingsOf } from "../placement.js";
import { type TestEngine, testEngine } from "../test-engine.js";
import { activityOf } from "./activity.js";
import type { Case } from "./case-files.js";
import type { Expectation, Facts } from "./expectation.js";
import { exchangeWorkflow } from "./history.js";
import { sentTexts } from "./sent.js";
import { CaseStubs } from "./stubs.js";

export interface CaseFailure {
  readonly line: number;
  readonly message: string;
}

export interface CaseResult {
  readonly name: string;
  readonly file: string;
  readonly line: number;
  /** In milliseconds. */
  readonly duration: number;
  /** None if it passed. */
  readonly failures: readonly CaseFailure[];
}

/** What a case did, for coverage. */
export interface CaseTrace {
  readonly graph: WorkflowGraph;
  readonly events: readonly RunEvent[];
}

/** Ends a case that cannot go on. */
class Stuck extends Error {
  constructor(readonly failure: CaseFailure) {
    super(failure.message);
  }
}

export async function runCase(
  test: Case,
  project: Project,
  /** Tools that the project does not have yet. */
  tools?: ToolsByName,
): Promise<{ result: CaseResult; trace: CaseTrace | undefined }> {
  const began = performance.now();
  const stubs = new CaseStubs(test);
  const clock = manualClock(test.now);
  const engine = await testEngine({ project: project.root, model: stubs.model, stubs, clock, tools });
  const player = new Player(test, engine, stubs);
  let graph: WorkflowGraph | undefined;
  try {
    graph = await engine.describe(test.workflow);
    await player.play();
  } catch (error) {
    const problems = error instanceof HoldfastError ? error.problems?.map(formatProblem).join("\n") : undefined;
    player.failures.push(
      error instanceof Stuck ? error.failure : { line: test.line, message: problems ?? messageOf(error) },
    );
  }
  // A changed request, or a call with no stub, is the cause of whatever else went wrong.
  const causes = [...(await player.changedRequests()), ...stubs.faults].map((message) => ({
    line: test.line,
    message,
  }));
  await engine.close();
  const { name, file, line } = test;
  const failures = stubs.faults.size > 0 ? causes : [...causes, ...player.failures];
  const result = { name, file, line, duration: performance.now() - began, failures };
  return { result, trace: graph && { graph, events: player.events } };
}

/** A workflow that sleeps in a cycle would otherwise never let its case end. */
const MOST_SHORT_WAITS = 10_000;

class Player {
  readonly failures: CaseFailure[] = [];
  readonly events: RunEvent[] = [];
  readonly #id: string;
  /** How many of the model's requests were the history's. */
  #earlier = 0;
  /** When each timer that is set is due, by path. */
  readonly #timers = new Map<string, number>();

  constructor(
    private readonly test: Case,
    private readonly engine: TestEngine,
    private readonly stubs: CaseStubs,
  ) {
    this.#id = test.id ?? "test";
    engine.on((event) => {
      if (event.run !== this.#id) return;
      this.events.push(event);
      if (event.type === "timer.set") this.#timers.set(event.path, event.until);
      if (event.type === "timer.fired") this.#timers.delete(event.path);
    });
  }

  async play(): Promise<void> {
    const { workflow, inputs, history, user, moves, line, status = "completed", output, expect } = this.test;
    const { session = history && "test" } = this.test;
    for (const exchange of history ?? []) {
      const { message, reply } = exchange;
      this.stubs.replyOverride =
        reply === undefined ? { error: { message: "It failed.", code: undefined } } : { text: reply || "…" };
      await this.engine.run(exchangeWorkflow(exchange), { message, reply: reply ?? "" }, { session, user });
    }
    this.stubs.replyOverride = undefined;
    this.#earlier = this.stubs.model.requests.length;
    await this.engine.run(workflow, inputs, { id: this.#id, session, user, trusted: true });
    let run = await this.#settle();
    for (const move of moves) {
      if (move.advance !== undefined) await this.engine.clock.advance(move.advance);
      if (move.cancel) await this.engine.cancel(this.#id);
      if (move.answer) await this.#answer(move, run);
      run = await this.#settle();
      this.#check(move.expect, run);
    }
    if (run.status !== status) throw new Stuck({ line, message: `The run must be ${status}, but ${standing(run)}` });
    if (output !== undefined && !sameJson(output, run.output)) {
      const changes = difference(JSON.stringify(output, null, 2), JSON.stringify(run.output, null, 2));
      this.failures.push({ line, message: `The output has changed:\n${changes}` });
    }
    this.#check(expect, run);
  }

  async changedRequests(): Promise<string[]> {
    const { pinned, replies } = this.stubs;
    const sent = pinned.size > 0 ? sentTexts(await this.engine.inspect(this.#id, "")) : new Map<string, string>();
    const changed = [...pinned].flatMap(([path, before]) => {
      const changes = difference(before.trimEnd(), sent.get(path)?.trimEnd() ?? "");
      return changes === "" ? [] : [`What the model is sent at ${path} has changed:\n${changes}`];
    });
    const missed = replies.unused().find(({ sent }) => sent !== undefined);
    if (changed.length > 0 || !missed || this.failures.length + this.stubs.faults.size > 0) return changed;
    return [`The model is no longer called${missed.path ? ` at ${missed.path}` : ""} with:\n${missed.sent}`];
  }

  /** Sits out near timers, such as a retry's delay, as a real run does. */
  async #settle(): Promise<Run> {
    const { engine } = this;
    for (let waits = 0; ; waits++) {
      const run = await engine.get(this.#id);
      let next = Infinity;
      for (const time of this.#timers.values()) if (time > engine.clock.now()) next = Math.min(next, time);
      if (run.status !== "waiting" || next > engine.clock.now() + SHORT_TIMER || waits === MOST_SHORT_WAITS) return run;
      await engine.clock.advance(new Date(next));
    }
  }

  async #answer(
    { answer = {}, at, signal, as: by, roles, refused, line }: Case["moves"][number],
    run: Run,
  ): Promise<void> {
    const stuck = (message: string): Stuck => new Stuck({ line, message });
    const open = run.questions.filter(({ path }) => at === undefined || spellingsOf(path).has(at));
    // A question that has closed can still be answered, to see the answer refused.
    const closed = refused === undefined ? undefined : this.#lastQuestion(at);
    const question = open.find(({ path }) => path === at) ?? open[0] ?? closed;
    if (signal === undefined && at === undefined && open.length > 1)
      throw stuck(`Say with "at" which question this answers: ${open.map(({ path }) => path).join(", ")}.`);
    try {
      if (signal !== undefined) await this.engine.signal(signal, answer, { by, roles });
      else if (question) await this.engine.answer(question.id, answer, { by, roles });
      else throw stuck(`There is no question to answer${at ? ` at ${at}` : ""}: ${standing(run)}`);
    } catch (error) {
      if (!(error instanceof HoldfastError)) throw error;
      if (error.code === refused) return;
      throw stuck(`The answer was refused (${error.code}): ${error.message}`);
    }
    if (refused !== undefined) throw stuck(`The answer was accepted, and must be refused as ${refused}.`);
  }

  #lastQuestion(at: string | undefined): Question | undefined {
    const raised = this.events.filter((event) => event.type === "question.raised");
    return raised.findLast(({ path }) => at === undefined || spellingsOf(path).has(at))?.question;
  }

  #check(expectations: readonly Expectation[], run: Run): void {
    if (expectations.length === 0) return;
    const facts = this.#facts(run);
    for (const { line, check } of expectations) {
      const message = check(facts, this.engine.project.limits);
      if (message !== undefined) this.failures.push({ line, message });
    }
  }

  #facts({ status, output, error, questions, usage, undo }: Run): Facts {
    const requests = this.stubs.model.requests.slice(this.#earlier).map(({ path, text, tools }) => ({
      path,
      text,
      tools: tools.map(({ name }) => name),
    }));
    const plain = JSON.parse(
      JSON.stringify({ error, questions, undo: undo ?? { undone: [], standing: [], unknown: [] } }),
    );
    return { status, output, ...activityOf(this.events, this.stubs.names), requests, usage, ...plain };
  }
}

function standing({ status, error, questions }: Run): string {
  if (error)
    return `it ${status === "failed" ? "failed" : "was cancelled"}${error.path ? ` at ${error.path}` : ""}: ${error.message}`;
  if (status !== "waiting") return `it has ${status}.`;
  if (questions.length === 0) return 'it waits for a timer. Add "advance" under "when_waiting".';
  return `it waits for an answer at ${questions.map(({ path }) => path).join(", ")}.`;
}

const MOST_EDITS = 2000;

/** The lines that differ, with a little around them. Empty if none do. */
function difference(before: string, after: string): string {
  if (before === after) return "";
  // The search is quadratic in the number of changes, so it gives up on texts that have little in common.
  const patch = structuredPatch("", "", `${before}\n`, `${after}\n`, "", "", { context: 2, maxEditLength: MOST_EDITS });
  return patch?.hunks.map(({ lines }) => lines.join("\n")).join("\n …\n") ?? `More than ${MOST_EDITS} lines differ.`;
}
