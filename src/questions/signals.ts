import type { Decide } from "../kernel/commits.js";
import { digestOf } from "../kernel/journal/digest.js";
import type { Identity, Question, Run } from "../kernel/run.js";
import type { CorrelatedFilter, Signal, StoredQuestion } from "../kernel/store.js";
import { HoldfastError } from "../plumbing/errors.js";
import { describe, toJson } from "../plumbing/json.js";
import { parseAnswer } from "./answer-form.js";
import { type AnswerContext, isOpen, judge, type Submission } from "./answers.js";
import { startersOf } from "./approvers.js";

export interface SignalOptions extends Identity {
  /** The sender's own id for the event. A second signal with the same correlation and id does nothing. */
  readonly id?: string | undefined;
  /** Only a run of this user takes it. `""` means a run that has no user. */
  readonly user?: string | undefined;
}

/** What is stored of a signal. */
type Kept = Submission & Pick<SignalOptions, "user">;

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
export async function sendSignal(
  context: AnswerContext,
  name: unknown,
  given: unknown,
  options: SignalOptions,
): Promise<Sent> {
  const { store, clock, limit } = context;
  const correlation = signalName(name, "A correlation");
  const { by, roles, remote } = options;
  const user =
    options.user === undefined || options.user === "" ? options.user : signalName(options.user, "A signal's user");
  const answer = parseAnswer(given, limit);
  const named = options.id !== undefined;
  const id = named
    ? JSON.stringify([correlation, signalName(options.id, "A signal's id")])
    : `s_${digestOf([correlation, user, by, answer])}`;
  const submission: Kept = { user, answer, by, roles, remote, at: clock.now(), signal: id };

  const filter = { correlation, user };
  const waiting = await oldestOpen(context, filter);
  if (named && waiting?.decisions.some(({ signal }) => signal === id)) return { status: "duplicate", others: [] };
  if (waiting) await judgeSignal(context, waiting, waiting.user, submission);
  const fresh = await store.keepSignal({ id, correlation, body: toJson(submission, "The signal") });
  if (!fresh && !named) return answerOpen(context, filter, submission);

  // A duplicate looks too: the first sender may have died between keeping it and using it.
  const others: string[] = [];
  for (let open = await oldestOpen(context, filter); open; open = await oldestOpen(context, filter)) {
    const { used, settled } = await useKeptSignals(context, open.question);
    if (used.includes(id)) return { status: "used", run: open.question.run, others };
    if (used.length > 0) others.push(open.question.run);
    if (!settled) break;
  }
  if (!fresh) return { status: "duplicate", others };
  const taken = waiting && !(await store.signals(correlation)).some((signal) => signal.id === id);
  return { status: taken ? "used" : "kept", others };
}

/** With no id, a repeat of an earlier signal may be a redelivery. It answers a question that is open, and is never kept. */
async function answerOpen(context: AnswerContext, filter: CorrelatedFilter, signal: Kept): Promise<Sent> {
  for (let open = await oldestOpen(context, filter); open; open = await oldestOpen(context, filter)) {
    const change = await judgeSignal(context, open, open.user, signal);
    if (await context.store.decide({ ...change, signal: undefined }))
      return { status: "used", run: open.question.run, others: [] };
  }
  return { status: "duplicate", others: [] };
}

async function oldestOpen(
  { store, clock }: AnswerContext,
  filter: CorrelatedFilter,
): Promise<(StoredQuestion & { user: string }) | undefined> {
  for (
    let found = await store.correlated(filter);
    found;
    found = await store.correlated({ ...filter, after: found.id })
  ) {
    const stored = await store.question(found.id);
    if (stored && isOpen(stored, clock.now())) return { ...stored, user: found.user };
  }
  return undefined;
}

/** A correlation often comes from an input, so one user can wait under another's. The sender must then say whom it means. */
async function judgeSignal(
  context: AnswerContext,
  stored: StoredQuestion,
  user: string,
  signal: Kept,
): Promise<Decide> {
  const { correlation = "" } = stored.question;
  if (signal.user === undefined && (await oldestOpen(context, { correlation, notUser: user }))) {
    const fix = 'Say whose it is with "user" (--user in the command).';
    throw new HoldfastError("ambiguous_signal", `Runs of several users wait for the signal ${correlation}. ${fix}`);
  }
  return judge(context, stored, signal);
}

/**
 * Gives a question the kept signals of its correlation, oldest first, until it is settled. Those that it refuses stay
 * kept, for a question that they fit, and so do those that are for another user.
 */
export async function useKeptSignals(
  context: AnswerContext,
  { id, run, correlation = "" }: Question,
): Promise<{ used: string[]; refusals: string[]; settled: boolean }> {
  const used: string[] = [];
  const refusals: string[] = [];
  const passed = new Set<string>();
  let user: string | undefined;
  for (;;) {
    // Each page is twice what has been passed over, so the reading stays linear.
    const page = (await context.store.signals(correlation, 2 * passed.size + 1)).filter((kept) => !passed.has(kept.id));
    if (page.length === 0) return { used, refusals, settled: false };
    user ??= (await startersOf(context.store, run)).user ?? "";
    for (const kept of page) {
      const signal = keptOf(kept);
      passed.add(kept.id);
      if ((signal.user ?? user) !== user) continue;
      const stored = await context.store.question(id);
      if (!stored || !isOpen(stored, context.clock.now())) return { used, refusals, settled: true };
      const change = await judgeSignal(context, stored, user, signal).catch((error: unknown) => {
        if (!isRefusal(error)) throw error;
        refusals.push(`A signal that was kept for ${correlation} was not used: ${error.message}`);
      });
      if (!change) continue;
      // It is gone now, or it lost a race and is to be tried again.
      passed.delete(kept.id);
      if (await context.store.decide(change)) used.push(kept.id);
      break;
    }
  }
}

const REFUSALS = [
  "bad_answer",
  "not_approver",
  "already_answered",
  "answer_lapsed",
  "question_changed",
  "ambiguous_signal",
  "question_expired",
];

function isRefusal(error: unknown): error is HoldfastError {
  return error instanceof HoldfastError && REFUSALS.includes(error.code);
}

/** The body is what `sendSignal` wrote. */
function keptOf({ body }: Signal): Kept {
  return body as Kept & Signal["body"];
}
