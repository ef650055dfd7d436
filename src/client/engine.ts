import type { Undelivered } from "../announce/outbox-sender.js";
import type { DeltaEvent, RunEvent } from "../events/event.js";
import type { EventOptions, Listener } from "../events/listeners.js";
import { openQuestions } from "../events/run-view.js";
import type { SteeringMessage } from "../events/steering.js";
import type { Workflow } from "../flow/types.js";
import type { Clock } from "../kernel/clock.js";
import { PLACES_COUNTED } from "../kernel/locks.js";
import type { Question, Run, RunCounts } from "../kernel/run.js";
import type { Page, Pruned, QuestionFilter } from "../kernel/store.js";
import type { AgentSummary, Conversation } from "../loader/chat-targets.js";
import type { CheckResult } from "../loader/check.js";
import type { Conversion, ConvertOptions } from "../loader/convert.js";
import type { WorkflowReference } from "../loader/programs.js";
import type { Project } from "../loader/project/project.js";
import type { Metrics, Stats } from "../metrics/metrics.js";
import type { Json } from "../plumbing/json.js";
import { checkOptions } from "../plumbing/options.js";
import type { Problem } from "../plumbing/problem.js";
import type { AnswerMessage } from "../questions/answer-message.js";
import type { QuestionStatus } from "../questions/answers.js";
import { loadAnswering } from "../questions/load.js";
import type { Signalled, SignalOptions } from "../questions/signals.js";
import type { Then } from "../schema/inferred.js";
import type { Answer } from "../schema/policy.js";
import type { ErasureRecord } from "../store/erasure/records.js";
import type { WorkOptions } from "../worker/worker.js";
import { graphOf, type WorkflowGraph } from "../workflow/check/graph.js";
import type { InputsOf, OutputOf, WorkflowObject } from "../workflow/syntax/typed.js";
import type { BulkOptions, BulkResult } from "./bulk/bulk.js";
import type { EraseOptions, Erasure } from "./erasure/erase.js";
import type { EraseTarget } from "./erasure/plan.js";
import { Internals } from "./internals.js";
import { EngineArtifacts, EngineMemory } from "./memory.js";
import {
  ANSWER_KEYS,
  BULK_KEYS,
  CANCEL_KEYS,
  CONVERT_KEYS,
  DESCRIBE_KEYS,
  ENGINE_KEYS,
  ERASE_KEYS,
  EVENTS_KEYS,
  FORK_KEYS,
  LIST_KEYS,
  MIGRATE_KEYS,
  ON_KEYS,
  PAGE_KEYS,
  PRUNE_KEYS,
  QUESTIONS_KEYS,
  REKEY_KEYS,
  RESUME_KEYS,
  RUN_KEYS,
  SELECTOR_KEYS,
  SIGNAL_KEYS,
  WORK_KEYS,
} from "./option-keys.js";
import type {
  AnswerOptions,
  EngineOptions,
  PruneOptions,
  Rekeyed,
  RekeyOptions,
  ResumeOptions,
  RunOptions,
  ToolsByName,
} from "./options.js";
import type { ForkOptions } from "./repair/fork.js";
import type { MigrateOptions, Migration } from "./repair/migrate.js";
import { answerCorrelated, answerMessage, answerQuestion } from "./runs/answering.js";
import { type CancelOptions, cancelRun } from "./runs/cancel.js";
import { queryOf, type RunFilter, type RunSelector } from "./runs/filter.js";
import type { Call } from "./runs/inspect.js";
import { checkId, launch, untilStarted } from "./runs/launch.js";
import { eventsOf, type ListedRun, listRuns, streamReplies } from "./runs/reading.js";
import type { SteerOptions } from "./runs/steer.js";
import type { Tasks, TeamOptions, TeamPlan, TeamRun } from "./runs/teams.js";
import type { Sessions } from "./sessions.js";
import { prune, workUntil } from "./upkeep.js";
import { EngineParts } from "./wiring/parts.js";

/** A definition holds its inputs to their types. Whatever may be a name takes any. */
export type InputsFor<Reference, Tools> = Reference extends WorkflowObject
  ? InputsOf<Reference, Tools>
  : Reference extends Workflow<infer Input>
    ? Input
    : Readonly<Record<string, unknown>>;

export type OutputFor<Reference, Tools> = Reference extends WorkflowObject
  ? OutputOf<Reference, Tools>
  : Reference extends Workflow<unknown, infer Output>
    ? Output
    : Json;

/** Opens a project. Close the engine when you are done with it. */
export function createEngine<Tools extends ToolsByName = ToolsByName>(
  options: EngineOptions<Tools> = {},
): Promise<Engine<Tools>> {
  return Engine.open(options);
}

/** `Tools` is the type of its `tools`, which types the steps that name them. */
export class Engine<Tools = unknown> {
  readonly sessions: Sessions;
  readonly memory: EngineMemory;
  readonly artifacts: EngineArtifacts;
  /** @internal */
  readonly internal: Internals;
  readonly #parts: EngineParts;
  #closed: Promise<void> | undefined;
  #working: AbortController | undefined;

  /** @internal */
  static async open<Tools>(options: EngineOptions): Promise<Engine<Tools>> {
    checkOptions("createEngine", options, ENGINE_KEYS);
    return new Engine(await EngineParts.open(options));
  }

  private constructor(parts: EngineParts) {
    this.#parts = parts;
    this.internal = new Internals(parts);
    this.sessions = parts.sessions;
    this.memory = new EngineMemory(parts.project.root, parts.memoryStores, parts.programs, parts.use);
    this.artifacts = new EngineArtifacts(parts.memoryStores, parts.use);
  }

  /** @internal */
  get project(): Project {
    return this.#parts.project;
  }

  /** @internal */
  get clock(): Clock {
    return this.#parts.clock;
  }

  /** Checks workflows, agent files and folders, or with no argument the whole project. It calls no model. */
  async check(...targets: WorkflowReference[]): Promise<CheckResult> {
    const { checkAll } = await import("../loader/check.js");
    return checkAll(targets.length > 0 ? targets : [this.project.root], this.#parts.programs, this.#parts.models);
  }

  /** A workflow's inputs and steps: today's, or those that the run `id` began with, if there is such a run. */
  async describe(
    workflow: WorkflowReference,
    options: Pick<RunOptions, "id"> = {},
  ): Promise<WorkflowGraph & { file: string; warnings: readonly Problem[] }> {
    checkOptions("engine.describe", options, DESCRIBE_KEYS);
    const { id } = options;
    const stored = id === undefined ? undefined : await this.internal.programOf(id);
    if (stored) return { ...graphOf(stored.plan), file: stored.definition.entry, warnings: [] };
    const { plan, definition, warnings } = await this.#parts.programs.current(workflow);
    return { ...graphOf(plan), file: definition.entry, warnings };
  }

  /** A CrewAI, AgentFlow or Neurosurfer file in its native form. */
  async convert(file: string, options: ConvertOptions = {}): Promise<Conversion> {
    checkOptions("engine.convert", options, CONVERT_KEYS);
    return (await import("../loader/convert.js")).convert(file, options, this.#parts.programs, this.project);
  }

  /** Starts a run, and drives it until it ends or waits. A run that fails is a result; a refusal throws. */
  run<Input, Output>(
    workflow: Workflow<Input, Output>,
    inputs: NoInfer<Input>,
    options?: RunOptions,
  ): Promise<Run<Output>>;
  run<Definition extends WorkflowObject>(
    workflow: Definition,
    inputs: InputsOf<Definition, Tools>,
    options?: RunOptions,
  ): Promise<Run<OutputOf<Definition, Tools>>>;
  run<Reference extends WorkflowReference>(
    workflow: Reference,
    ...rest: Then<InputsFor<Reference, Tools>, RunOptions>
  ): Promise<Run<OutputFor<Reference, Tools>>>;
  async run(workflow: WorkflowReference, inputs: unknown = {}, options: RunOptions = {}): Promise<Run<unknown>> {
    checkOptions("engine.run", options, RUN_KEYS);
    return (await launch(this.#parts, workflow, inputs, options)).settled;
  }

  /** `run` without the waiting: it gives the run as soon as its start is durable. */
  start<Input, Output>(
    workflow: Workflow<Input, Output>,
    inputs: NoInfer<Input>,
    options?: RunOptions,
  ): Promise<Run<Output>>;
  start<Definition extends WorkflowObject>(
    workflow: Definition,
    inputs: InputsOf<Definition, Tools>,
    options?: RunOptions,
  ): Promise<Run<OutputOf<Definition, Tools>>>;
  start<Reference extends WorkflowReference>(
    workflow: Reference,
    ...rest: Then<InputsFor<Reference, Tools>, RunOptions>
  ): Promise<Run<OutputFor<Reference, Tools>>>;
  async start(workflow: WorkflowReference, inputs: unknown = {}, options: RunOptions = {}): Promise<Run<unknown>> {
    checkOptions("engine.start", options, RUN_KEYS);
    const launched = await launch(this.#parts, workflow, inputs, options, { waits: false });
    await untilStarted(launched);
    return this.#parts.use(false, (runner) => runner.get(launched.id, launched.hasLocks ? PLACES_COUNTED : undefined));
  }

  /** Sends a message to a workflow, the router or an agent. */
  async chat(target: WorkflowReference, message: string, options: RunOptions = {}): Promise<Run> {
    checkOptions("engine.chat", options, RUN_KEYS);
    const { workflow, input } = await this.conversation(target);
    return (await launch(this.#parts, workflow, { [input]: message }, options)).settled;
  }

  /** What `chat` runs for a target, and the input that takes the message. */
  async conversation(target: WorkflowReference): Promise<Conversation> {
    return (await import("../loader/chat-targets.js")).conversationWith(target, this.#parts.programs);
  }

  async agents(): Promise<AgentSummary[]> {
    return (await import("../loader/chat-targets.js")).listAgents(this.#parts.programs);
  }

  /** Has a coordinator plan a goal, and the team carry it out. */
  async runTeam(goal: string, team: TeamOptions, options: RunOptions = {}): Promise<TeamRun> {
    checkOptions("engine.runTeam", options, RUN_KEYS);
    return (await import("./runs/teams.js")).runTeam(this.#parts, goal, undefined, team, options);
  }

  /** Has a team carry out these tasks, each once those that it needs are done. */
  async runTasks(
    tasks: Tasks,
    { goal = "", ...team }: TeamOptions & { goal?: string },
    options: RunOptions = {},
  ): Promise<TeamRun> {
    checkOptions("engine.runTasks", options, RUN_KEYS);
    return (await import("./runs/teams.js")).runTeam(this.#parts, goal, tasks, team, options);
  }

  /** The plans of a run's team steps, with how each task stands. */
  async plans(id: string): Promise<TeamPlan[]> {
    return (await import("./runs/teams.js")).plansOf(this.#parts, id);
  }

  /** Answers a question, then drives its run until it ends or waits. The first valid answer wins; any other throws. */
  answer(id: string, answer: Answer, options?: AnswerOptions): Promise<Run>;
  answer(message: AnswerMessage, options?: AnswerOptions): Promise<Run>;
  async answer(to: string | AnswerMessage, second?: Answer & AnswerOptions, third?: AnswerOptions): Promise<Run> {
    const options = typeof to === "string" ? third : second;
    checkOptions("engine.answer", options, ANSWER_KEYS);
    return typeof to === "string"
      ? answerQuestion(this.#parts, to, second, options)
      : answerMessage(this.#parts, to, options);
  }

  /**
   * Answers the oldest open question with this correlation, and drives its run. With none open, the answer is kept for
   * the next. If runs of several users wait for it, `user` must say whose it is. `run` is null unless this call used it.
   */
  async signal(
    correlation: string | number,
    answer: Answer,
    options: SignalOptions & AnswerOptions = {},
  ): Promise<Signalled> {
    checkOptions("engine.signal", options, SIGNAL_KEYS);
    return answerCorrelated(this.#parts, correlation, answer, options);
  }

  /** Gives a run's agents a message before their next turn, wherever the run is driven. It approves nothing. */
  async steer(id: string, text: string, options: SteerOptions = {}): Promise<SteeringMessage> {
    return (await import("./runs/steer.js")).steerRun(this.#parts, id, text, options);
  }

  /** A run's steering messages, oldest first, with what became of each. */
  steering(id: string): Promise<SteeringMessage[]> {
    return this.#parts.use(false, async (runner) => {
      await runner.stored(id);
      return (await import("../events/steering.js")).steeringOf(runner.store, id);
    });
  }

  /** One question, open or not, with the answers that it has had. */
  question(id: string): Promise<QuestionStatus> {
    return this.#parts.use(false, async ({ store }) =>
      (await loadAnswering()).questionStatus(store, id, this.#parts.clock.now()),
    );
  }

  /** Attempts every announcement that is due, and gives those that have failed since the last call. They stay queued. */
  deliver(): Promise<Undelivered[]> {
    return this.#parts.use(false, (runner) =>
      this.#parts.runner.stored ? this.#parts.announcing.deliver(runner.store) : Promise.resolve([]),
    );
  }

  /** Drives a run that was interrupted or is due, and unless `failed` is false, tries a failed one again from where it failed. */
  async resume(id: string, options: ResumeOptions = {}): Promise<Run> {
    checkOptions("engine.resume", options, RESUME_KEYS);
    const { failed = true, by } = options;
    return this.#parts.use(false, (runner) => {
      if (this.#parts.runner.stored) this.#parts.announcing.wake(runner.store);
      return runner.drive(id, { revive: failed && { resumedBy: by } });
    });
  }

  /** Makes this process a worker: it takes queued runs, recovers interrupted ones and fires timers, until it is closed. */
  async work(options: WorkOptions = {}): Promise<void> {
    checkOptions("engine.work", options, WORK_KEYS);
    this.#working ??= new AbortController();
    return workUntil(this.#parts, options, this.#working.signal);
  }

  /** Deletes the runs that ended longer ago than a duration, such as `30d`, and counts them. */
  async prune(options: PruneOptions): Promise<Pruned> {
    checkOptions("engine.prune", options, PRUNE_KEYS);
    return prune(this.#parts, options);
  }

  /** Moves the store to the first key of `HOLDFAST_ENCRYPTION_KEY`, and encrypts it if it is in clear. It is safe to repeat. */
  async rekey(options: RekeyOptions = {}): Promise<Rekeyed> {
    checkOptions("engine.rekey", options, REKEY_KEYS);
    this.#working ??= new AbortController();
    const { signal } = this.#working;
    return (await import("./rekey.js")).rekey(this.#parts, options, signal);
  }

  /** Removes all that is kept of a run, a user, or the runs with some labels, and of those runs' forks and sessions. */
  async erase(target: string | EraseTarget, options: EraseOptions = {}): Promise<Erasure> {
    checkOptions("engine.erase", options, ERASE_KEYS);
    return (await import("./erasure/erase.js")).erase(this.#parts, target, options);
  }

  /** Who erased, when and how much, newest first. Default: the first 100. */
  async erasures(page: Page = {}): Promise<ErasureRecord[]> {
    checkOptions("engine.erasures", page, PAGE_KEYS);
    const { after, limit = 100 } = page;
    return this.#parts.use(false, async ({ store }) => (await store.erasure()).records({ after, limit }));
  }

  /** Stops a run wherever it is driven, and drives its clean-up until that ends or waits. One that has ended and owes none stays as it is. */
  async cancel(id: string, options: CancelOptions = {}): Promise<Run> {
    checkOptions("engine.cancel", options, CANCEL_KEYS);
    return this.#parts.use(false, (runner) => cancelRun(runner, id, options));
  }

  /** Resumes every run that matches and has failed, was interrupted or is due. */
  async resumeAll(selector: RunSelector, options: BulkOptions & Pick<ResumeOptions, "by"> = {}): Promise<BulkResult> {
    checkOptions("engine.resumeAll", selector ?? null, SELECTOR_KEYS);
    checkOptions("engine.resumeAll", options, { ...BULK_KEYS, by: true });
    return (await import("./bulk/actions.js")).resumeAll(this.#parts, selector, options);
  }

  /** Cancels every unfinished run that matches. */
  async cancelAll(selector: RunSelector, options: BulkOptions & CancelOptions = {}): Promise<BulkResult> {
    checkOptions("engine.cancelAll", selector ?? null, SELECTOR_KEYS);
    checkOptions("engine.cancelAll", options, { ...BULK_KEYS, ...CANCEL_KEYS });
    return (await import("./bulk/actions.js")).cancelAll(this.#parts, selector, options);
  }

  /** Starts a new run that reuses this one's unchanged work, and drives it until it ends or waits. */
  async fork(id: string, options: ForkOptions = {}): Promise<Run> {
    checkOptions("engine.fork", options, FORK_KEYS);
    if (options.id !== undefined) checkId(options.id);
    return this.#parts.use(false, async (runner) =>
      (await import("./repair/fork.js")).fork(this.#parts.repairContext(runner), id, options),
    );
  }

  /** Moves waiting runs to today's version of their workflow, if that would have led them to where they are. */
  async migrate(options: MigrateOptions = {}): Promise<Migration[]> {
    checkOptions("engine.migrate", options, MIGRATE_KEYS);
    return this.#parts.use(false, async (runner) =>
      (await import("./repair/migrate.js")).migrate(this.#parts.repairContext(runner), options),
    );
  }

  get(id: string): Promise<Run> {
    return this.#parts.use(false, (runner) => runner.get(id, Number.MAX_SAFE_INTEGER));
  }

  /** Runs, newest first. Default: the first 100. */
  async list(filter: RunFilter = {}): Promise<ListedRun[]> {
    checkOptions("engine.list", filter, LIST_KEYS);
    return listRuns(this.#parts, filter);
  }

  /** How many of the runs that match have each status. */
  async count(selector: RunSelector = {}): Promise<RunCounts> {
    checkOptions("engine.count", selector, SELECTOR_KEYS);
    return this.#parts.use(false, ({ store }) => store.countRuns(queryOf(selector, this.clock.now())));
  }

  /** Counts the store's runs by status, and all that waits in it. */
  stats(): Promise<Stats> {
    return this.#parts.monitoring.stats();
  }

  /** Prometheus metrics of the store, and of what this engine does from the first call on. It needs `prom-client`. */
  metrics(): Promise<Metrics> {
    return this.#parts.monitoring.metrics();
  }

  /** Open questions, oldest first. Default: all. */
  async questions(filter: QuestionFilter = {}): Promise<Question[]> {
    checkOptions("engine.questions", filter, QUESTIONS_KEYS);
    return this.#parts.use(false, ({ store }) => openQuestions(store, filter, this.#parts.clock.now()));
  }

  /** A run's events from the journal, then live, until it ends or waits. Any process can read them. */
  events(id: string, options?: EventOptions & { readonly deltas?: false }): AsyncGenerator<RunEvent>;
  events(id: string, options: EventOptions): AsyncGenerator<RunEvent | DeltaEvent>;
  async *events(id: string, options: EventOptions = {}): AsyncGenerator<RunEvent | DeltaEvent> {
    checkOptions("engine.events", options, EVENTS_KEYS);
    yield* eventsOf(this.#parts, id, options);
  }

  /** Hears the events of every run that this engine drives or follows. The result stops it. */
  on(listener: Listener): () => void;
  on(listener: Listener<RunEvent | DeltaEvent>, options: Pick<EventOptions, "deltas">): () => void;
  on(listener: Listener, options: Pick<EventOptions, "deltas"> = {}): () => void {
    checkOptions("engine.on", options, ON_KEYS);
    return this.#parts.listeners.add(
      listener,
      options.deltas ? (listener as Listener<RunEvent | DeltaEvent>) : undefined,
    );
  }

  /** Streams every reply on this store, so that a reader who joins in the middle of one gets its text so far. The result stops it. */
  streamReplies(): () => void {
    return streamReplies(this.#parts);
  }

  /** The model and tool calls at or beneath a path of a run: what each was sent, and what came of it. */
  inspect(id: string, path: string): Promise<Call[]> {
    return this.#parts.use(false, async (runner) => (await import("./runs/inspect.js")).inspect(runner, id, path));
  }

  /** Lets calls in flight finish, releases every run for another process to resume, and closes the store. */
  close(): Promise<void> {
    this.#working?.abort();
    this.#closed ??= this.#parts.close();
    return this.#closed;
  }
}
