// What became of the call that a question was about, for someone who may not read its run.
import { LRUCache } from "lru-cache";
import { batchesOf } from "../../events/batches.js";
import { eventsOf, type RunEvent } from "../../events/event.js";
import { UndoStates } from "../../events/undo-states.js";
import { outwards } from "../../kernel/journal/paths.js";
import type { Store } from "../../kernel/store.js";
import { isObject, type JsonObject, sameJson } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import { shownArguments } from "../../questions/answer-form.js";
import type { QuestionStatus } from "../../questions/answers.js";
import { doubtOf } from "../../questions/doubt.js";
import { withEdits } from "../../questions/votes.js";

export const CALL_STATUSES = [
  "pending",
  "asked_again",
  "running",
  "succeeded",
  "failed",
  "unknown",
  "not_made",
  "undone",
] as const;

export interface CallOutcome {
  readonly status: (typeof CALL_STATUSES)[number];
  /** Why it failed. Only those who may read the run are told. */
  readonly error?: string | undefined;
  /** The arguments that it ran with, if an approver edited them at a later question. */
  readonly args?: JsonObject | undefined;
}

/** Follows the calls of one generation of a run that anyone was asked about. */
class Calls {
  seq = 0;
  readonly #byQuestion = new Map<string, Call>();
  readonly #byPath = new Map<string, Call>();
  readonly #undos = new UndoStates();
  #ended = false;

  hear(event: RunEvent): void {
    this.#undos.hear(event);
    if (/^run\.(completed|failed|cancelled|continued|resumed)$/.test(event.type))
      this.#ended = event.type !== "run.resumed";
    if (event.type === "question.raised" && event.question.kind !== "ask")
      this.#byQuestion.set(
        event.question.id,
        cached(this.#byPath, event.path, (): Call => ({ status: "pending" })),
      );
    const call = this.#byPath.get(event.path);
    if (call) Object.assign(call, changeBy(event, call));
  }

  of({ id, path, decisions }: QuestionStatus): CallOutcome | undefined {
    const known = this.#byQuestion.get(id);
    // The run may have yet to read the answer.
    const call = known?.waitsFor === id ? { ...known, ...changeByAnswer(decisions.at(-1)?.action, known) } : known;
    if (!call || call.toldOfRejection) return undefined;
    const { error, args, doubted } = call;
    const stopped = this.#ended && (call.status === "pending" || call.status === "asked_again");
    const status = stopped ? "not_made" : call.status;
    if (status === "succeeded") {
      const undone = [...outwards(path)].some((outer) => this.#undos.of({ path: outer }).undo === "undone");
      return { status: undone ? "undone" : status, args };
    }
    const unknown = status === "running" ? this.#ended : doubted && status !== "pending";
    return { status: unknown ? "unknown" : status, error, args };
  }
}

interface Call extends CallOutcome {
  /** Its open question. */
  readonly waitsFor?: string | undefined;
  /** An attempt may have taken effect, whatever became of later ones. */
  readonly doubted?: boolean;
  /** A fork asks whether another call has done this one's job. */
  readonly other?: boolean;
  /** Its gate `decides`, so it ran on a rejection, and only its own code knows what it did. */
  readonly toldOfRejection?: boolean;
}

/** To fail a call whose outcome is unknown says nothing of whether it happened. */
function changeByAnswer(action: string | undefined, { other }: Call): Partial<Call> {
  if (action === "retry") return { status: "pending", doubted: false };
  return { status: action === "reject" || action === "fail" || (action === "done" && other) ? "not_made" : "pending" };
}

function changeBy(event: RunEvent, call: Call): Partial<Call> {
  const { status, doubted = false } = call;
  switch (event.type) {
    case "question.raised": {
      const { id, kind } = event.question;
      const doubt = kind === "unknown-outcome" && doubtOf(event.question);
      const other = doubt === "other";
      return { status: "asked_again", waitsFor: id, error: undefined, other, doubted: doubted || doubt === "lost" };
    }
    case "question.answered":
      return { ...changeByAnswer(event.decision.action, call), waitsFor: undefined };
    case "question.expired":
    case "question.withdrawn":
      return { status: "not_made", waitsFor: undefined };
    case "tool.started":
      return {
        status: "running",
        error: undefined,
        doubted: doubted || status === "running",
        toldOfRejection: status === "not_made",
        ...(isObject(event.input) && { args: event.input }),
      };
    case "tool.reconciled":
      return event.found === "retry" ? { status: "pending", doubted: false } : {};
    case "tool.finished":
      return status === "not_made" ? {} : { status: "succeeded", error: undefined };
    case "tool.interrupted":
      return { status: "failed", doubted: true };
    case "tool.abandoned":
      return { status: "pending" };
    case "tool.failed":
      // A refusal is recorded as a failure too, of a call that never began.
      if (status === "not_made") return {};
      return { status: "failed", error: event.error.message, doubted: doubted || event.uncertain === true };
    case "step.retried":
      return status === "failed" ? { status: "pending" } : {};
    case "step.failed":
      return status === "pending" ? { status: "not_made", error: event.error.message } : {};
    default:
      return {};
  }
}

const MOST_RUNS = 500;
const followed = new WeakMap<Store, LRUCache<string, Calls>>();

/** Undefined for an ask, and while a question is open. Each look at a run reads only what it has added since the last. */
export async function outcomeOf(store: Store, question: QuestionStatus): Promise<CallOutcome | undefined> {
  const { id, run, kind, state, decisions } = question;
  const origin = kind !== "ask" && state !== "open" && (await (await store.questionSearch()).origin(id));
  if (!origin) return undefined;
  const runs = cached(followed, store, () => new LRUCache({ max: MOST_RUNS }));
  const calls = cached<string, Calls>(runs, JSON.stringify([run, origin]), () => new Calls());
  for await (const batch of batchesOf(store, run, calls.seq, origin.generation)) {
    // Another reader may have gone ahead meanwhile.
    for (const event of eventsOf(run, batch, calls.seq)) calls.hear(event);
    calls.seq = Math.max(calls.seq, batch.seq + batch.entries.length - 1);
  }
  const found = calls.of(question);
  if (!found) return undefined;
  const { args, ...outcome } = found;
  const decided = shownArguments(withEdits(question, decisions));
  return args && kind === "gate" && !sameJson(args, decided) ? { ...outcome, args } : outcome;
}
