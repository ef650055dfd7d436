import { isoTime } from "../kernel/clock.js";
import type { Summary } from "../kernel/commits.js";
import type { Execution } from "../kernel/execution.js";
import type { RunStarted } from "../kernel/journal/entries.js";
import type { QuestionRecord } from "../kernel/journal/journal.js";
import { PLACES_COUNTED, type WaitingFor } from "../kernel/locks.js";
import type { Failure, Question, Run, RunOutcome, RunStatus, RunTags } from "../kernel/run.js";
import { spendOf } from "../kernel/run.js";
import { hasEnded, type Store, type StoredRun } from "../kernel/store.js";
import { copyOf, type Json } from "../plumbing/json.js";
import { cached } from "../plumbing/maps.js";
import { hasQuorum, withVotes } from "../questions/votes.js";

/** Open questions, each as its approvals have left it. */
export async function openQuestions(
  store: Store,
  filter: Parameters<Store["questions"]>[0],
  now: number,
): Promise<Question[]> {
  const questions = await store.questions(filter);
  const addVotes = async (question: Question, index: number): Promise<void> => {
    questions[index] = withVotes(question, (await store.question(question.id))?.decisions ?? [], now);
  };
  await Promise.all(questions.flatMap((question, index) => (hasQuorum(question) ? addVotes(question, index) : [])));
  return questions;
}

/** With `places`, it counts a place in a queue that far, also for a run that has yet to park, or has a question too. */
export async function storedView(stored: StoredRun, store: Store, now: number, places?: number): Promise<Run> {
  const questions = hasEnded(stored.status) ? [] : await openQuestions(store, { run: stored.id }, now);
  return viewOf(stored, questions, store, places);
}

/** The questions of all are read together. */
export async function storedViews(all: readonly StoredRun[], store: Store, now: number): Promise<Run[]> {
  const runs = all.flatMap(({ id, status }) => (hasEnded(status) ? [] : id));
  const asked = new Map<string, Question[]>();
  for (const question of runs.length > 0 ? await openQuestions(store, { runs }, now) : [])
    cached(asked, question.run, () => []).push(question);
  return Promise.all(all.map((stored) => viewOf(stored, asked.get(stored.id) ?? [], store)));
}

async function viewOf(stored: StoredRun, questions: Question[], store: Store, places?: number): Promise<Run> {
  const { id, workflow, status, output, error, usage, undo, user, session, labels, parent, startedAt, updatedAt } =
    stored;
  const mayQueue = places === undefined ? status === "waiting" && questions.length === 0 : !hasEnded(status);
  const wait = mayQueue && stored.mayBeQueued && (await queuedFor(store, id, places ?? PLACES_COUNTED));
  return {
    id,
    workflow,
    ...outcomeOf(status, output, error),
    questions,
    ...(wait && { waitingFor: wait }),
    ...(stored.held && { held: stored.held }),
    ...spendOf(usage),
    ...(undo && { undo }),
    ...(stored.failedItems && { failedItems: stored.failedItems }),
    ...(stored.sources && { sources: stored.sources }),
    user,
    session,
    labels,
    parent,
    startedAt: isoTime(startedAt),
    updatedAt: isoTime(updatedAt),
  };
}

function outcomeOf(status: RunStatus, output: Json, error: Failure | null): RunOutcome {
  if (status === "completed") return { status, output, error: null };
  if (status === "running" || status === "waiting") return { status, output: null, error };
  return { status, output: null, error: error ?? { code: status, message: `The run is ${status}.` } };
}

async function queuedFor(store: Store, run: string, places: number): Promise<WaitingFor | undefined> {
  const lock = await store.locks.waitOf(run, places);
  if (lock) return { type: lock.type, key: lock.key, place: lock.place };
  const line = await store.throttles.waitOf(run, places);
  return line && { type: "throttle", ...line };
}

/** The caller must not be able to change what a parked run will do, nor pay for a copy of every question at every answer. */
function copyOnce(record: QuestionRecord, now: number): Question {
  if (hasQuorum(record.question)) return copyOf(withVotes(record.question, record.votes ?? [], now));
  record.copy ??= copyOf(record.question);
  return record.copy;
}

export function tagsOf({ user, session, labels }: RunStarted, parent?: string): RunTags {
  return {
    user: user ?? null,
    session: parent === undefined ? (session ?? null) : null,
    labels: { ...labels },
    parent: parent ?? null,
  };
}

/** A run that this process has just released, without reading it back. */
export function liveView(
  { id, journal, waitingFor }: Execution,
  { status, output, error, usage, undo, sources }: Summary,
  at: number,
): Run {
  const { workflow, startedAt } = journal.started;
  const questions = [...journal.open].map((record) => copyOnce(record, at));
  return {
    id,
    workflow,
    ...outcomeOf(status, copyOf(output), error),
    questions,
    ...(waitingFor && { waitingFor }),
    ...spendOf(usage),
    ...(undo && { undo }),
    ...(sources && { sources }),
    ...(status === "completed" && journal.failedItems > 0 && { failedItems: journal.failedItems }),
    ...tagsOf(journal.started, journal.parent),
    startedAt,
    updatedAt: isoTime(at),
  };
}
