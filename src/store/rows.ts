import type { Cipher } from "../encryption/cipher.js";
import type { Append, Definition, Move, NewRun, Notice } from "../kernel/commits.js";
import type { Entry, EntryOf } from "../kernel/journal/entries.js";
import type { Lock, LockKey } from "../kernel/locks.js";
import { type Failure, NO_USAGE, type RunStatus } from "../kernel/run.js";
import { hasEnded } from "../kernel/store.js";
import { batchText, ENTRY_BYTES } from "./batch-text.js";

/** What a batch adds to the tables, with its JSON as text, sealed if the store is encrypted. */
interface BatchRow {
  readonly run: string;
  /** The numbers of its first and last entries. */
  readonly first: number;
  readonly last: number;
  readonly at: number;
  readonly entries: string | undefined;
  /** What it adds to the size of the journal. */
  readonly bytes: number;
  readonly raised: QuestionRow[] | undefined;
  readonly withdrawn: string[] | undefined;
  readonly notices: { announcer: string; subject: string; body: string }[] | undefined;
}

type QuestionRow = ReturnType<typeof questionRow>;

function questionRow(cipher: Cipher, { question, terms = {} }: EntryOf<"question.raised">) {
  const { id, kind, askedAt, expiresAt, remind, correlation } = question;
  const asked = Date.parse(askedAt);
  const expires = expiresAt === null ? null : Date.parse(expiresAt);
  return {
    id,
    kind,
    asked,
    expires,
    overdue: remind === undefined ? expires : Math.min(Math.ceil(asked + remind), expires ?? Infinity),
    correlation: correlation === undefined ? null : storedCorrelation(cipher, correlation),
    question: cipher.seal("questions.question", [id], JSON.stringify(question)),
    terms: cipher.seal("questions.terms", [id], JSON.stringify(terms)),
  };
}

export interface AppendRow extends BatchRow {
  readonly epoch: number;
  readonly read: number;
  readonly create:
    | {
        workflow: string;
        hash: string;
        definition: () => string;
        session: string | null;
        user: string | null;
        family: string | null;
        parent: string | undefined;
        labels: string | undefined;
        locks: LockRow[] | undefined;
      }
    | undefined;
  /** A generation that begins here. Its `start` is a batch of its own after this one, unless the run is new. */
  readonly generation: { number: number; base: number; start: string | undefined } | undefined;
  readonly usage: string | null;
  readonly recoveries: Append["recoveries"];
  /** It applies if the inbox is empty, or if the run has `ended`. */
  readonly release:
    | {
        status: RunStatus;
        ended: boolean;
        wakeAt: number | null;
        /** A failure. For a run that has completed: how many of its items failed, or null. */
        error: string;
        output: string;
        undo: string | undefined;
        sources: string | undefined;
        held: string | undefined;
      }
    | undefined;
}

export interface MoveRow extends Omit<AppendRow, "epoch"> {
  /** The run's journal must end at this entry. */
  readonly after: number;
  readonly hash: string;
  readonly definition: () => string;
}

/** Text as it is kept and looked up outside JSON. No database column holds a NUL or half of a surrogate pair. */
export function columnText(text: string): string {
  return text.replace(/[\0\p{Cs}]/gu, "\ufffd");
}

export function storedCorrelation(cipher: Cipher, correlation: string): string {
  return cipher.hash("correlation", columnText(correlation));
}

export function heldText(cipher: Cipher, run: string, held: Failure | undefined): string | undefined {
  return held && cipher.seal("runs.held", [run], JSON.stringify(held));
}

function columnTextOrNull(text: string | undefined): string | null {
  return text === undefined ? null : columnText(text);
}

export function appendRow(cipher: Cipher, append: Append): AppendRow {
  const { run, epoch, read, seq, at, create, notices, summary, release } = append;
  const continued = release !== undefined && append.entries.at(-2)?.type === "run.continued";
  const entries = continued ? append.entries.slice(0, -1) : append.entries;
  const started = continued ? append.entries.at(-1) : create && entries[0];
  const count = entries.length;
  const last = seq + count - 1;
  const text = count > 0 ? batchText(entries) : undefined;
  let raised: BatchRow["raised"];
  let withdrawn: BatchRow["withdrawn"];
  for (let index = 0; index < count; index++) {
    const entry = entries[index] as Entry;
    const { type } = entry;
    if (type === "question.raised") {
      raised ??= [];
      raised.push(questionRow(cipher, entry));
    } else if (type === "question.withdrawn") {
      withdrawn ??= [];
      withdrawn.push(entry.id);
    }
  }
  return {
    run,
    epoch,
    read,
    first: seq,
    last,
    generation:
      started?.type === "run.started" && started.generation
        ? {
            number: started.generation,
            base: continued ? last : 0,
            start: continued ? cipher.seal("journal.entries", [run, last + 1], batchText([started])) : undefined,
          }
        : undefined,
    at,
    entries: text && cipher.seal("journal.entries", [run, last], text),
    bytes: (text?.length ?? 0) + count * ENTRY_BYTES,
    raised,
    withdrawn,
    notices: notices.length > 0 ? notices.map((notice) => noticeRow(cipher, notice)) : undefined,
    create: create && createRow(cipher, create),
    recoveries: append.recoveries,
    usage: !summary || summary.usage === NO_USAGE ? null : JSON.stringify(summary.usage),
    release: release &&
      summary && {
        status: summary.status,
        ended: hasEnded(summary.status),
        wakeAt: release.wakeAt,
        error: cipher.seal("runs.error", [run], JSON.stringify(summary.error ?? (summary.failedItems || null))),
        output: cipher.seal("runs.output", [run], JSON.stringify(summary.output)),
        undo: summary.undo && cipher.seal("runs.undo", [run], JSON.stringify(summary.undo)),
        sources: summary.sources && cipher.seal("runs.sources", [run], JSON.stringify(summary.sources)),
        held: heldText(cipher, run, release.held),
      },
  };
}

function createRow(cipher: Cipher, create: NewRun): AppendRow["create"] {
  const { hash, definition } = definitionRow(cipher, create.hash, create.definition);
  return {
    workflow: columnText(create.workflow),
    hash,
    definition,
    session: columnTextOrNull(create.session),
    user: columnTextOrNull(create.user),
    family: create.forkGroup ?? null,
    parent: create.parent,
    labels: create.labels && JSON.stringify(create.labels),
    locks: create.locks?.map((lock) => lockRow(cipher, lock)),
  };
}

/** Most runs find their definition stored, so its text is made only when it is asked for. */
function definitionRow(cipher: Cipher, own: string, definition: Definition): Pick<MoveRow, "hash" | "definition"> {
  const hash = cipher.alias(own);
  return { hash, definition: () => cipher.seal("definitions.body", [hash], JSON.stringify(definition)) };
}

export function noticeRow(cipher: Cipher, notice: Notice): { announcer: string; subject: string; body: string } {
  const [announcer, subject] = [notice.announcer, columnText(notice.subject)];
  return { announcer, subject, body: cipher.seal("outbox.body", [announcer, subject], JSON.stringify(notice.body)) };
}

/** A migration takes the run for the length of one append, which leaves it waiting and due. */
export function moveRow(cipher: Cipher, { hash, definition, ...batch }: Move): MoveRow {
  const summary = { status: "waiting", output: null, error: null, usage: NO_USAGE } as const;
  const row = appendRow(cipher, { ...batch, epoch: 0, read: 0, create: undefined, summary, release: { wakeAt: 0 } });
  return { ...row, after: batch.seq - 1, ...definitionRow(cipher, hash, definition) };
}

/** A run that is queued, waits or ends in its first commit is never held, so its store need not become a holder. */
export function takesLease({ create, release }: AppendRow): boolean {
  return create !== undefined && release === undefined;
}

/** A lock as it is stored. The queue is in ascending order of `rank`. */
export interface LockRow extends Pick<Lock, "concurrency" | "busy"> {
  readonly name: string;
  readonly rank: number;
  /** The key, sealed, if the name holds only its hash. */
  readonly key?: string;
}

function lockRow(cipher: Cipher, lock: Lock): LockRow {
  const row = { name: lockName(cipher, lock), concurrency: lock.concurrency, rank: 0 - lock.priority, busy: lock.busy };
  if (!cipher.encrypts || lock.type === "session") return row;
  return { ...row, key: sealedLockKey(cipher, row.name, lock) };
}

export function sealedLockKey(cipher: Cipher, name: string, { key }: LockKey): string {
  return cipher.seal("runs.locks", [name], JSON.stringify(columnText(key)));
}

/** A session's key is its id. A queue's is data. */
export function lockName(cipher: Cipher, { type, scope, key }: LockKey): string {
  return columnText(`${type}\n${scope}\n${type === "session" ? key : cipher.hash("queue", columnText(key))}`);
}

/** What `lockName` was made of. In an encrypted store, a queue's key is its hash. */
export function lockKeyOf(name: string): LockKey {
  const [first, last] = [name.indexOf("\n"), name.lastIndexOf("\n")];
  const type = name.startsWith("session") ? "session" : "queue";
  return { type, scope: name.slice(first + 1, last), key: name.slice(last + 1) };
}
