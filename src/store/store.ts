import type { Keyring } from "../encryption/keyring.js";
import type { ReplyStore } from "../events/relay/pieces.js";
import type { Claim, Claimed } from "../kernel/commits.js";
import type { BackedOff, RunQuery, Store } from "../kernel/store.js";
import { StoredAppend } from "./append.js";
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
import { columnText, heldText, moveRow } from "./rows.js";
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
  const queueAppend: Store["queueAppend"] = (pending) => {
    const stored = new StoredAppend(backend, holder, pending);
    const rereading = cipher.rereading();
    if (rereading) rereading.then(backend.append.bind(backend, stored), stored.reject.bind(stored));
    else backend.append(stored);
  };
  let replies: Promise<ReplyStore> | undefined;
  return {
    location: backend.location,
    pollInterval: backend.pollInterval,
    database: backend,
    locks: locksOn(backend),
    throttles: throttlesOn(backend, holder),

    queueAppend,
    append: (take) => new Promise((resolve, reject) => queueAppend({ take, resolve, reject })),
    claim: sealing((request) => claim(backend, holder, request)),
    release: sealing((run, status, held) => backend.release(columnText(run), status, heldText(cipher, run, held))),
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

async function claim(backend: Backend, holder: Holder, { run, horizon, revive, decision }: Claim): Promise<Claimed> {
  const { cipher } = backend;
  const request = { run: columnText(run), horizon, revive, decision: decision && decideRow(cipher, decision) };
  let claimed = await backend.claim(request, null);
  // A decision is made by now, and no later fault may hide that.
  if (claimed.type === "held" && !decision) {
    const [gone] = await goneAmong(backend, holder, [claimed.holder]);
    if (gone !== undefined) claimed = await backend.claim(request, gone);
  }
  if (claimed.type !== "claimed") return claimed;
  return { ...claimed, hash: cipher.resolve(claimed.hash), mail: claimed.mail.map((row) => mailOf(cipher, row)) };
}
