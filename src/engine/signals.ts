import { HoldfastError } from "../workflow/errors.js";
import { describe, toJson } from "../workflow/json.js";
import { parseAnswer } from "./answer-form.js";
import { type Desk, isOpen, judge, type Submission } from "./answers.js";
import { randomId } from "./ids.js";
import type { Identity, Question, Run } from "./run.js";
import type { Signal, StoredQuestion } from "./store.js";

export interface SignalOptions extends Identity {
  /** The sender's own id for the event. A second signal with the same correlation and id does nothing. */
  readonly id?: string | undefined;
}

export interface Signalled {
  /** `used` by a question, `kept` for the next one to take, or the `duplicate` of an earlier signal. */
  readonly status: "used" | "kept" | "duplicate";
  /** The run that used it. Null too if another sender or process handed it over. */
  readonly run: Run | null;
}

interface Sent extends Pick<Signalled, "status"> {
  readonly run?: string;
  /** Runs that were given earlier signals on the way. Their senders may not know, so the caller drives these too. */
  readonly others: readonly string[];
}

/** Both are indexed, and PostgreSQL refuses a long index key, or text with a NUL. */
const LONGEST_NAME = 500;

/** A correlation, or a signal's id, as text. */
export function signalName(given: unknown, what: string): string {
  const text = typeof given === "number" ? String(given) : given;
  if (
    typeof text === "string" &&
    Buffer.byteLength(text) <= LONGEST_NAME &&
    /\S/.test(text) &&
    !/[\p{Cc}\p{Cs}]/u.test(text)
  )
    return text;
  const found = describe(toJson(given, what));
  throw new HoldfastError(
    "bad_correlation",
    `${what} must be one line of text, of up to ${LONGEST_NAME} bytes, not ${found}.`,
    {
      final: true,
    },
  );
}

/** Answers the oldest open question of a correlation, or keeps the answer for the next. One that the open question refuses is not kept. */
export async function sendSignal(desk: Desk, name: unknown, given: unknown, options: SignalOptions): Promise<Sent> {
  const { store, clock, limit } = desk;
  const correlation = signalName(name, "A correlation");
  const { by, roles } = options;
  const id =
    options.id === undefined
      ? `s_${randomId()}`
      : JSON.stringify([correlation, signalName(options.id, "A signal's id")]);
  const submission: Submission = { answer: parseAnswer(given, limit), by, roles, at: clock.now(), signal: id };

  const waiting = await oldestOpen(desk, correlation);
  if (waiting?.decisions.some(({ signal }) => signal === id)) return { status: "duplicate", others: [] };
  if (waiting) await judge(desk, waiting, submission);
  const fresh = await store.keepSignal({ id, correlation, body: toJson(submission, "The signal") });

  // A duplicate looks too: the first sender may have died between keeping it and using it.
  const others: string[] = [];
  for (let open = await oldestOpen(desk, correlation); open; open = await oldestOpen(desk, correlation)) {
    const { used, settled } = await useKeptSignals(desk, open.question);
    if (used.includes(id)) return { status: "used", run: open.question.run, others };
    if (used.length > 0) others.push(open.question.run);
    if (!settled) break;
  }
  if (!fresh) return { status: "duplicate", others };
  const taken = waiting && !(await store.signals(correlation)).some((signal) => signal.id === id);
  return { status: taken ? "used" : "kept", others };
}

async function oldestOpen({ store, clock }: Desk, correlation: string): Promise<StoredQuestion | undefined> {
  for (let after: string | undefined; ; ) {
    after = (await store.questions({ correlation, after, limit: 1 }))[0]?.id;
    if (after === undefined) return undefined;
    const stored = await store.question(after);
    if (stored && isOpen(stored, clock.now())) return stored;
  }
}

/**
 * Gives a question the kept signals of its correlation, oldest first, until it is settled. Those that it refuses stay
 * kept, for a question that they fit.
 */
export async function useKeptSignals(
  desk: Desk,
  { id, correlation = "" }: Question,
): Promise<{ used: string[]; refusals: string[]; settled: boolean }> {
  const used: string[] = [];
  const refusals = new Map<string, string>();
  for (;;) {
    const signal = (await desk.store.signals(correlation, refusals.size + 1)).find((kept) => !refusals.has(kept.id));
    const stored = signal && (await desk.store.question(id));
    if (!signal || !stored || !isOpen(stored, desk.clock.now()))
      return { used, refusals: [...refusals.values()], settled: signal !== undefined };
    const change = await judge(desk, stored, submissionOf(signal)).catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
      refusals.set(signal.id, `A signal that was kept for ${correlation} was not used: ${error.message}`);
    });
    if (change && (await desk.store.decide(change))) used.push(signal.id);
  }
}

const REFUSALS = ["bad_answer", "not_approver", "already_answered", "answer_lapsed", "question_expired"];

function isRefusal(error: unknown): error is HoldfastError {
  return error instanceof HoldfastError && REFUSALS.includes(error.code);
}

/** The body is what `sendSignal` wrote. */
function submissionOf({ body }: Signal): Submission {
  return body as Submission & Signal["body"];
}
