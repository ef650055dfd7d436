import type { Keyring } from "../encryption/keyring.js";
import type { ReplyStore } from "../events/relay/pieces.js";
import type { Append, Appended, Claim, Claimed } from "../kernel/commits.js";
import type { BackedOff, RunQuery, Store } from "../kernel/store.js";
import type { Backend } from "./backend.js";
import { keepCheckpoint, readCheckpoint } from "./checkpoints.js";
import { setAside } from "./dispatch/set-aside.js";
import type { Moved, Rekey } from "./encryption/rekey.js";
import type { ErasureStore } from "./erasure/erasure.js";
import { readIdState } from "./erasure/ids.js";
import { joinForkGroup, readForkGroup } from "./fork-groups.js";
import { readJournal } from "./generations.js";
import type { Holder } from "./holder.js";
import { awaitGracePeriods, dueRuns, goneAmong } from "./leases.js";
import { locksOn, markAsWorker } from "./locks.js";
import { decideRow, mailOf, messageText, signalRow } from "./messages.js";
import { addNotice, settleNotice, takeNotices } from "./outbox.js";
import {
  readContent,
  readCorrelated,
  readDefinition,
  readJournalSize,
  readOpenQuestions,
  readQuestion,
  readSignals,
  readUnread,
} from "./reads.js";
import { appendRow, columnText, moveRow } from "./rows.js";
import type { QuestionSearch } from "./search/questions.js";
import { countRuns, readLastId, readRun, readRuns } from "./search/runs.js";
import type { Overview } from "./search/summary.js";
import { throttlesOn } from "./throttles.js";

declare module "../kernel/store.js" {
  interface Store {
    /** Moves the store to the first of its keys, and encrypts it if it is in clear. */
    rekey(request: Rekey): Promise<Moved>;
    /** Sums up the runs of a period, in buckets of `step` milliseconds. */
    overview(query: RunQuery & { readonly since: number; readonly until: number }, step: number): Promise<Overview>;
    /** Its code loads on first use. */
    erasure(): Promise<ErasureStore>;
    questionSearch(): Promise<QuestionSearch>;
    replies(): Promise<ReplyStore>;
  }
}

/** All that the two kinds of store have in common. */
export function storeOn(backend: Backend, holder: Holder, cipher: Keyring): Store {
  /** Every write that seals, and every one that must keep its order with those. */
  const sealing =
    <Given extends unknown[], Result>(write: (...given: Given) => Promise<Result>) =>
    (...given: Given): Promise<Result> =>
      cipher.whenCurrent(() => write(...given));
  let replies: Promise<ReplyStore> | undefined;
  return {
    location: backend.location,
    pollInterval: backend.pollInterval,
    database: backend,
    locks: locksOn(backend),
    throttles: throttlesOn(backend, holder),

    append: sealing((take) => append(backend, holder, take)),
    claim: sealing((request) => claim(backend, holder, request)),
    release: sealing((run, status) => backend.release(columnText(run), status)),
    post: sealing((run, message) => backend.post(columnText(run), messageText(cipher, message))),
    decide: sealing((decision) => backend.decide(decideRow(cipher, decision))),
    migrate: sealing((migration) => backend.migrate(moveRow(cipher, migration))),

    joinForkGroup: sealing((run) => joinForkGroup(backend, columnText(run))),
    forkGroup: (run) => readForkGroup(backend, run),

    run: (id) => readRun(backend, id),
    runs: (page) => readRuns(backend, page),
    countRuns: (query = {}) => countRuns(backend, query),
    overview: async (query, step) => (await import("./search/overview.js")).readOverview(backend, query, step),
    idState: (id) => readIdState(backend, id),
    lastId: (from, to) => readLastId(backend, from, to),
    journal: (run, after, limit, generation) => readJournal(backend, run, after, limit, generation),
    journalSize: (run) => readJournalSize(backend, run),
    definition: (hash) => readDefinition(backend, hash),
    question: (id) => readQuestion(backend, id),
    questions: (filter) => readOpenQuestions(backend, filter),
    questionSearch: async () => (await import("./search/questions.js")).questionSearchOn(backend),
    correlated: (filter) => readCorrelated(backend, filter),
    inbox: async (run) => (await import("./inbox.js")).readInbox(backend, run),
    unread: () => readUnread(backend, holder.id),
    async due(now, limit) {
      await awaitGracePeriods(backend, holder);
      return dueRuns(backend, holder, { now, limit });
    },
    setAside: (request, now) => setAside(backend, request, now),
    async dispatch(dispatch) {
      backend.heartbeat.onError = dispatch.onError;
      await markAsWorker(backend, holder);
      const backedOff = (): BackedOff => {
        const { definitions, groups } = dispatch.backedOff();
        return { definitions: definitions.map((hash) => cipher.alias(hash)), groups };
      };
      return backend.dispatch({ ...dispatch, backedOff });
    },

    backlog: async (now) => (await import("./backlog.js")).readBacklog(backend, now),

    keepCheckpoint: sealing((checkpoint) => keepCheckpoint(backend, checkpoint)),
    checkpoint: (run, tag) => readCheckpoint(backend, run, tag),
    keepContent: sealing((run, hash, bytes) => {
      const stored = cipher.hash("content", hash);
      return backend.keepContent(run, stored, cipher.sealBytes("contents.bytes", [stored], bytes));
    }),
    content: (hash) => readContent(backend, hash),
    keepSignal: sealing((signal) => backend.keepSignal(signalRow(cipher, signal))),
    signals: (correlation, limit) => readSignals(backend, correlation, limit),
    addNotice: sealing((notice) => addNotice(backend, notice)),
    takeNotices: (take) => takeNotices(backend, take),
    settleNotice: (id, retryAt) => settleNotice(backend, id, retryAt),

    erasure: async () => (await import("./erasure/erasure.js")).erasureOn(backend),
    replies: () => (replies ??= import("./replies.js").then(({ repliesOn }) => repliesOn(backend, holder.id))),
    prune: async (request) => (await import("./prune.js")).prune(backend, request),
    rekey: async (request) => (await import("./encryption/rekey.js")).rekey(backend, cipher, request),
    close: () => backend.close(),
  };
}

/**
 * Effects begin on the word that their start is committed. After a pause or an outage that word may be older than the
 * lease, and another holder may be asking whether to repeat them, so late word is checked before it is passed on.
 */
function append(backend: Backend, holder: Holder, take: () => Append): Promise<Appended> {
  let run = "";
  let taken: Moment;
  const appended = backend.append(() => {
    const row = appendRow(backend.cipher, take());
    run = row.run;
    taken = moment();
    return row;
  });
  return appended.then((stored) => {
    if (stored.type !== "appended") return stored;
    const { type, released, bytes } = stored;
    const result = { type, released, bytes, mail: stored.mail.map((row) => mailOf(backend.cipher, row)) };
    if (released || since(taken) <= holder.grace) return result;
    return stillHolds(backend, holder, run).then((held): Appended => (held ? result : { type: "stale" }));
  });
}

/** The wall clock can be set back, and the monotonic one stands still while the host is suspended. So this asks both. */
function since({ wall, monotonic }: Moment): number {
  return Math.max(Date.now() - wall, performance.now() - monotonic);
}

const moment = () => ({ wall: Date.now(), monotonic: performance.now() });
type Moment = ReturnType<typeof moment>;

async function stillHolds(backend: Backend, holder: Holder, run: string): Promise<boolean> {
  for (;;) {
    const asked = moment();
    const held = await backend.read("SELECT 1 FROM main.runs WHERE id = ? AND holder = ?", [run, holder.id]);
    // This word may be too old as well. A database that is merely slow must not keep a run here for ever.
    if (held.length === 0 || since(asked) < holder.lease) return held.length > 0;
  }
}

async function claim(backend: Backend, holder: Holder, { run, decision, ...when }: Claim): Promise<Claimed> {
  const { cipher } = backend;
  const request = { ...when, run: columnText(run), decision: decision && decideRow(cipher, decision) };
  let claimed = await backend.claim(request, null);
  // A decision is made by now, and no later fault may hide that.
  if (claimed.type === "held" && !decision) {
    const [gone] = await goneAmong(backend, holder, [claimed.holder]);
    if (gone !== undefined) claimed = await backend.claim(request, gone);
  }
  if (claimed.type !== "claimed") return claimed;
  return { ...claimed, hash: cipher.resolve(claimed.hash), mail: claimed.mail.map((row) => mailOf(cipher, row)) };
}
