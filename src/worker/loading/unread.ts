import type { Mail } from "../../kernel/commits.js";
import { Execution } from "../../kernel/execution.js";
import { Journal } from "../../kernel/journal/journal.js";
import type { Failure } from "../../kernel/run.js";
import { Lease } from "../lease.js";
import { NO_RECOVERIES } from "../recovery/real-progress.js";
import type { WorkerServices } from "../services.js";

const WARNING =
  "The run was ended without reading its journal. Nothing was undone, and calls that were in flight may have taken effect.";

/**
 * A lease that only ends a run, for one whose journal may be what kills its process. It reads the run's first entry and
 * its questions, which is all that an ending needs. It fails the run with `error`, or else acts on the cancel in `mail`.
 */
export async function endUnread(
  id: string,
  mail: readonly Mail[],
  services: WorkerServices,
  error?: Failure,
): Promise<Lease> {
  const { store } = services;
  const [[first], { seq, bytes }, stored, open] = await Promise.all([
    store.journal(id, 0, 1),
    store.journalSize(id),
    store.run(id),
    store.questions({ run: id }),
  ]);
  const journal = new Journal();
  for (const entry of first?.entries.slice(0, 1) ?? []) journal.apply(entry);
  const answered = mail.flatMap(({ message }) => ("id" in message ? [message.id] : []));
  for (const questionId of new Set([...open.map((question) => question.id), ...answered])) {
    const { question, terms } = (await store.question(questionId)) ?? {};
    if (question) journal.apply({ type: "question.raised", path: question.path, key: questionId, question, terms });
  }
  journal.seq = seq;
  journal.usage = stored?.usage ?? journal.usage;

  const lease = new Lease(new Execution(id, journal, services), undefined, services);
  lease.sizes.stored = bytes;
  lease.execution.record({ type: "warning", path: "", code: "journal_unread", message: WARNING });
  lease.lifecycle.receive(mail);
  lease.lifecycle.end(error && { type: "run.failed", error });
  if (!error && journal.error) journal.error = { ...journal.error, message: `${journal.error.message} ${WARNING}` };
  lease.recoveries = { after: () => NO_RECOVERIES, committed() {} };
  return lease;
}
