import { copyOf } from "../workflow/json.js";
import { isoTime } from "./clock.js";
import type { Execution } from "./execution.js";
import type { QuestionRecord } from "./journal.js";
import type { Question, Run } from "./run.js";
import { hasEnded, type Store, type StoredRun, type Summary } from "./store.js";

export async function storedView(stored: StoredRun, store: Store): Promise<Run> {
  const { id, workflow, status, output, error, usage, startedAt, updatedAt } = stored;
  const questions = hasEnded(status) ? [] : await store.questions({ run: id });
  return {
    id,
    workflow,
    status,
    output,
    error,
    questions,
    usage,
    startedAt: isoTime(startedAt),
    updatedAt: isoTime(updatedAt),
  };
}

/** The caller must not be able to change what a parked run will do, nor pay for a copy of every question at every answer. */
function copyOnce(record: QuestionRecord): Question {
  record.copy ??= copyOf(record.question);
  return record.copy;
}

/** A run that this process has just released, without reading it back. */
export function liveView({ id, journal }: Execution, { status, output, error, usage }: Summary, at: number): Run {
  const { workflow, startedAt } = journal.started;
  const questions = [...journal.open].map(copyOnce);
  return {
    id,
    workflow,
    status,
    output: copyOf(output),
    error,
    questions,
    usage: { ...usage },
    startedAt,
    updatedAt: isoTime(at),
  };
}
