import { answerQuestion } from "../../client/runs/answering.js";
import { launch } from "../../client/runs/launch.js";
import { EngineParts } from "../../client/wiring/parts.js";
import type { RunEvent } from "../../events/event.js";
import type { Question, Run } from "../../kernel/run.js";
import { hasEnded } from "../../kernel/store.js";
import { Version, type WorkflowReference } from "../../loader/programs.js";
import type { SearchDocuments } from "../../memory/stores.js";
import type { Model } from "../../models/model.js";
import type { ModelPreference } from "../../models/models.js";
import { HoldfastError } from "../../plumbing/errors.js";
import type { Json } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import { OWNER, parseApprover } from "../../questions/approvers.js";
import { exchangeWorkflow } from "../../testing/cases/history.js";
import { CaseStubs } from "../../testing/cases/stubs.js";
import { isAmong } from "../../testing/placement.js";
import { scriptedModel } from "../../testing/scripted-model.js";
import type { Recording } from "./recorded.js";
import { RowClock } from "./row-clock.js";

/** A workflow that waits or continues in a cycle would otherwise never end. */
const MOST_ROUNDS = 1000;

/** All that a run can leave behind for the next. Triggers delete what belongs to each run. */
const TABLES = ["runs", "locks", "scopes", "signals", "memories", "artifacts", "contents"];

const NO_STUBS = new CaseStubs({});
const NO_MODEL = scriptedModel([]);

export interface Walls {
  readonly root: string;
  /** The tools that have stubs. */
  readonly stubbed: readonly string[];
  /** The tools whose recorded calls can be replayed. */
  readonly replayed: readonly string[];
  readonly allow: readonly string[];
  /** The project's collections, which are all that a run reads of its store. */
  readonly documents: SearchDocuments;
}

/** One run, and the world that it meets. */
export interface Script extends Partial<Pick<Recording, "session" | "user" | "history" | "trusted" | "files">> {
  readonly id: string;
  readonly inputs: Json;
  readonly now: number;
  readonly stubs?: CaseStubs;
  model(preference: ModelPreference, path: string): Promise<Model>;
  /** Throws if it has no answer. */
  answer?(question: Question): Json | "expire";
}

/**
 * An engine for one run at a time. Its store is in memory and is emptied after each run, so no row sees another's
 * memories, and nothing reaches the project's inbox, metrics, announcers or traces.
 */
export class Sandbox {
  readonly #clock = new RowClock();
  readonly #parts: Promise<EngineParts>;
  readonly #versions = new Map<string, Promise<Version>>();
  #script: Script | undefined;
  #events: RunEvent[] = [];
  #rounds = 0;

  constructor({ root, stubbed, replayed, allow, documents }: Walls, agentFiles: Readonly<Record<string, string>>) {
    const current = (): CaseStubs => this.#script?.stubs ?? NO_STUBS;
    const stubs = {
      names: [...new Set([...stubbed, ...replayed, ...allow])],
      real: (name: string) => !stubbed.includes(name) && isAmong(allow, name),
      run: (...call: Parameters<CaseStubs["run"]>) => current().run(...call),
      recalled: (...read: Parameters<CaseStubs["recalled"]>) => current().recalled(...read),
      documents,
    };
    const model = async (preference: ModelPreference, path: string | undefined): Promise<Model> =>
      path === undefined || !this.#script ? NO_MODEL : this.#script.model(preference, path);
    const options = {
      project: root,
      store: ":memory:",
      clock: this.#clock,
      announce: [],
      telemetry: { exporters: [] },
      stubs,
    };
    this.#parts = EngineParts.open(options, { model, agentFiles }).then((parts) => {
      parts.listeners.add((event) => this.#hear(parts, event));
      return parts;
    });
  }

  /** The workflow as it is now. An edit while the eval runs changes nothing. */
  version(workflow: WorkflowReference): Promise<Version> {
    const build = async () => new Version(await (await this.#parts).programs.current(workflow));
    return cached(this.#versions, JSON.stringify(workflow), build);
  }

  /** Takes a run to its end. Its events are added to `events`, even if this throws. */
  async play(workflow: WorkflowReference, script: Script, events: RunEvent[]): Promise<Run> {
    const parts = await this.#parts;
    const version = await this.version(workflow);
    const { id, inputs, session, user, trusted, files } = script;
    this.#clock.time = script.now;
    this.#events = events;
    this.#rounds = 0;
    try {
      await this.#sayHistory(parts, script);
      this.#script = script;
      let run = await (await launch(parts, version, inputs, { id, session, user, trusted, files })).settled;
      while (!hasEnded(run.status) && ++this.#rounds < MOST_ROUNDS) run = await this.#moveOn(parts, run, script);
      if (this.#rounds < MOST_ROUNDS) return run;
      throw new HoldfastError("never_ended", `The run waited or continued ${MOST_ROUNDS} times, and had not ended.`);
    } finally {
      this.#script = undefined;
      await parts.use(true, ({ store }) =>
        Promise.all(TABLES.map((table) => store.database.write(`DELETE FROM main.${table} WHERE true`, []))),
      );
    }
  }

  async close(): Promise<void> {
    await (await this.#parts).close();
  }

  #hear(parts: EngineParts, event: RunEvent): unknown {
    if (event.run !== this.#script?.id) return;
    this.#events.push(event);
    const endless = event.type === "run.continued" && ++this.#rounds === MOST_ROUNDS;
    return endless && parts.use(false, (runner) => runner.cancel(event.run));
  }

  async #sayHistory(parts: EngineParts, { history = [], session, user, now }: Script): Promise<void> {
    for (const exchange of history) {
      const { message, reply } = exchange;
      const model = scriptedModel(reply === undefined ? [] : [reply || "…"]);
      this.#script = { id: "", inputs: null, now, model: async () => model };
      const version = await this.version(exchangeWorkflow(exchange));
      await (await launch(parts, version, { message, reply: reply ?? "" }, { session, user })).settled;
    }
  }

  /** Answers the first question that has an answer, or else moves the clock to when something is next due. */
  async #moveOn(parts: EngineParts, run: Run, script: Script): Promise<Run> {
    let due = Infinity;
    for (const question of run.questions) {
      const answer = script.answer?.(question);
      if (answer !== "expire") return answerInFull(parts, question, answer);
      if (question.expiresAt === null)
        throw new HoldfastError(
          "not_answered",
          `The question at ${question.path} has no timeout, so it cannot expire.`,
        );
      due = Math.min(due, Date.parse(question.expiresAt));
    }
    for (const event of this.#events)
      if (event.type === "timer.set" && event.until > this.#clock.time) due = Math.min(due, event.until);
    if (due === Infinity)
      throw new HoldfastError("never_ended", "The run waits for something that an eval cannot give it.");
    this.#clock.time = due;
    return parts.use(false, (runner) => runner.drive(run.id));
  }
}

/** Answers as one approver after another, until the question's quorum is reached. */
async function answerInFull(parts: EngineParts, question: Question, answer: unknown): Promise<Run> {
  const approvers = (question.approvers ?? []).map(parseApprover);
  const roles = approvers.flatMap(({ role }) => role ?? []);
  // An `owner` may edit less than any other role.
  const others = roles.filter((role) => role !== OWNER);
  const named = approvers.flatMap(({ user, role }) => (role === undefined && user) || []);
  for (let count = 0; ; count++) {
    const identity = { by: named[count] ?? `approver ${count + 1}`, roles: others.length > 0 ? others : roles };
    const run = await answerQuestion(parts, question.id, answer, identity);
    if (count + 1 >= (question.quorum ?? 1) || !run.questions.some(({ id }) => id === question.id)) return run;
  }
}
