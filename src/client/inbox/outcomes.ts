// What became of the call that a question was about, for someone who may not read its run.
import { LRUCache } from "lru-cache";
import { eventsOf, type RunEvent } from "../../events/event.js";
import { UndoStates } from "../../events/undo-states.js";
import { outwards } from "../../kernel/journal/paths.js";
import type { Store } from "../../kernel/store.js";
import { isObject, type JsonObject, sameJson } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import { shownArguments } from "../../questions/answer-form.js";
import type { QuestionStatus } from "../../questions/answers.js";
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
    if (event.type === "question.raised" && event.question.kind !== "ask") {
      const { id, kind } = event.question;
      const call = cached(this.#byPath, event.path, (): Call => ({ status: "pending", asked: id }));
      Object.assign(call, { status: kind === "gate" ? "asked_again" : "unknown", asked: id, error: undefined });
      this.#byQuestion.set(id, call);
    }
    const call = this.#byPath.get(event.path);
    if (call) Object.assign(call, changeBy(event, call));
  }

  of({ id, path, kind, decisions }: QuestionStatus): CallOutcome {
    const call = this.#byQuestion.get(id);
    if (!call) return { status: "pending" };
    const { error, args } = call;
    // The run has yet to read the answer.
    const unread = call.asked === id && call.status === (kind === "gate" ? "asked_again" : "unknown") && !call.answered;
    const status = unread ? statusAfter(decisions.at(-1)?.action) : call.status;
    if (
      status === "succeeded" &&
      [...outwards(path)].some((outer) => this.#undos.of({ path: outer }).undo === "undone")
    )
      return { status: "undone", args };
    if (this.#ended && status === "running") return { status: "unknown", args };
    if (this.#ended && (status === "pending" || status === "asked_again"))
      return { status: kind === "gate" ? "not_made" : "unknown" };
    return { status, error, args };
  }
}

interface Call extends CallOutcome {
  /** Its newest question, and whether the run has had the end of that. */
  readonly asked: string;
  readonly answered?: boolean;
}

/** To fail a call whose outcome is unknown says nothing of whether it happened. */
function statusAfter(action: string | undefined): Call["status"] {
  return action === "reject" ? "not_made" : action === "fail" ? "unknown" : "pending";
}

function changeBy(event: RunEvent, { status }: Call): Partial<Call> {
  switch (event.type) {
    case "question.raised":
      return { answered: false };
    case "question.answered":
      return { status: statusAfter(event.decision.action), answered: true };
    case "question.expired":
    case "question.withdrawn":
      return { status: status === "unknown" ? status : "not_made", answered: true };
    case "tool.started":
      return { status: "running", error: undefined, ...(isObject(event.input) && { args: event.input }) };
    case "tool.finished":
      return { status: "succeeded", error: undefined };
    case "tool.interrupted":
      return { status: "unknown" };
    case "tool.abandoned":
      return { status: "pending" };
    case "tool.failed":
      // A refusal is recorded as a failure too, of a call that never began.
      if (status === "not_made" || status === "unknown") return {};
      return { status: event.uncertain ? "unknown" : "failed", error: event.error.message };
    case "step.retried":
      return status === "failed" ? { status: "pending" } : {};
    case "step.failed":
      return status === "pending" ? { status: "not_made", error: event.error.message } : {};
    default:
      return {};
  }
}

const MOST_RUNS = 500;
const BATCHES_AT_ONCE = 200;
const followed = new WeakMap<Store, LRUCache<string, Calls>>();

/** Undefined for an ask, and while a question is open. Each look at a run reads only what it has added since the last. */
export async function outcomeOf(store: Store, question: QuestionStatus): Promise<CallOutcome | undefined> {
  const { id, run, kind, state, decisions } = question;
  const origin = kind !== "ask" && state !== "open" && (await (await store.questionSearch()).origin(id));
  if (!origin) return undefined;
  const runs = cached(followed, store, () => new LRUCache({ max: MOST_RUNS }));
  const calls = cached<string, Calls>(runs, JSON.stringify([run, origin]), () => new Calls());
  for (let full = true; full; ) {
    const batches = await store.journal(run, calls.seq, BATCHES_AT_ONCE, origin.generation);
    for (const batch of batches) {
      // Another reader may have gone ahead meanwhile.
      for (const event of eventsOf(run, batch, calls.seq)) calls.hear(event);
      calls.seq = Math.max(calls.seq, batch.seq + batch.entries.length - 1);
    }
    full = batches.length === BATCHES_AT_ONCE;
  }
  const { args, ...outcome } = calls.of(question);
  const decided = shownArguments(withEdits(question, decisions));
  return args && kind === "gate" && !sameJson(args, decided) ? { ...outcome, args } : outcome;
}
