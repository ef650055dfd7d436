import { isoTime } from "../kernel/clock.js";
import type { Decide } from "../kernel/commits.js";
import type { Message } from "../kernel/journal/entries.js";
import type { QuestionRecord } from "../kernel/journal/journal.js";
import type { Scope } from "../kernel/program/scope.js";
import type { Decision, Question } from "../kernel/run.js";
import type { Validators } from "./answers.js";
import { loadAnswering } from "./load.js";
import { hasQuorum, revisionsOf } from "./votes.js";

/** Waits until an open question is answered or expires. Meanwhile it sends the reminders. */
export function waitForAnswer(scope: Scope, record: QuestionRecord, validators: Validators): Promise<void> {
  const { execution, path } = scope;
  const { id, expiresAt, correlation, remind } = record.question;
  return scope.wait((wake) => {
    execution.awaited.set(id, wake);
    if (correlation !== undefined) lookForSignals(record, scope, validators);
    const cancelDeadline =
      expiresAt === null ? undefined : execution.alarms.add(Date.parse(expiresAt), false, () => expire(record, scope));
    const cancelReminders = remind === undefined ? undefined : remindEvery(remind, record, scope);
    return (stopped) => {
      execution.awaited.delete(id);
      cancelDeadline?.();
      cancelReminders?.();
      if (stopped) execution.record({ type: "question.withdrawn", path, id });
    };
  });
}

/** It looks after the question's commit, and a signal's sender after the signal's, so one of them sees the other. */
function lookForSignals({ question, seq }: QuestionRecord, scope: Scope, validators: Validators): void {
  const { execution, limits } = scope;
  const fresh = seq === execution.journal.seq;
  void execution.withStore(async (store) => {
    const context = { store, clock: execution.clock, limit: limits.question, validatorsOf: async () => validators };
    const { refusals } = await (await loadAnswering()).useKeptSignals(context, question);
    if (fresh) for (const refusal of refusals) scope.warn("signal_refused", refusal);
  });
}

/** Reminders keep to the times that the question began with. Those that fell in downtime become one. */
function remindEvery(interval: number, record: QuestionRecord, { execution, path }: Scope): () => void {
  const { id, askedAt, expiresAt } = record.question;
  const start = Date.parse(askedAt);
  const remind = (): void => {
    const now = execution.clock.now();
    if (expiresAt !== null && Date.parse(expiresAt) <= now) return;
    execution.record({ type: "question.reminded", path, id, count: Math.floor((now - start) / interval) });
    cancel = next();
  };
  const next = (): (() => void) => execution.alarms.add(start + ((record.reminded ?? 0) + 1) * interval, false, remind);
  let cancel = next();
  return () => cancel();
}

/** An expiry races with answers from other processes, so it takes the same way in as they do. */
function expire({ question }: QuestionRecord, { execution }: Scope): void {
  void execution.withStore(async (store) => {
    if (!hasQuorum(question)) return store.decide(expiryOf(question, undefined));
    for (;;) {
      const stored = await store.question(question.id);
      if (stored?.state !== "open" || (await store.decide(expiryOf(question, stored.decisions)))) return;
    }
  });
}

/** A default of `approve` is for the call as it was asked about. An approver who has edited it has objected to that. */
function expiryOf(question: Question, votes: readonly Decision[] | undefined): Decide {
  const { id, path, answerTtl } = question;
  const at = question.expiresAt ?? question.askedAt;
  const edited = revisionsOf(question, votes ?? []).all.length > 1;
  const fallback = edited && question.default?.action === "approve" ? undefined : question.default;
  const decision: Decision | undefined = fallback && {
    ...fallback,
    by: null,
    at,
    assumed: true,
    ...(answerTtl && { validUntil: isoTime(Date.parse(at) + answerTtl) }),
  };
  const message: Message = decision
    ? { type: "question.answered", path, id, decision }
    : { type: "question.expired", path, id };
  return { id, seen: votes?.length, state: "expired", decision, message };
}
