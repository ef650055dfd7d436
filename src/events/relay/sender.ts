// The side of the process that makes a call. It writes nothing for a run that nobody reads from another process.
import { setTimeout as delay } from "node:timers/promises";
import type { Scope } from "../../kernel/program/scope.js";
import type { Store } from "../../kernel/store.js";
import { cached } from "../../plumbing/maps.js";
import type { DeltaEvent } from "../event.js";
import { Listeners } from "../listeners.js";
import { Demand } from "./demand.js";
import { type Passage, PIECE_LIFETIME, type Piece, passagesAfter } from "./pieces.js";

/** The least time between two writes, which all of a process's replies share. */
const WRITE_INTERVAL = 30;

/** A streamed call in flight. It holds text only once its run has had a reader. */
interface Call {
  readonly run: string;
  readonly path: string;
  readonly seq: number;
  at: string;
  draft: number;
  passages: Passage[];
  length: number;
  /** How much of which draft the store has, and since when. */
  sent: { readonly draft: number; readonly length: number; readonly at: number } | undefined;
  last: boolean;
}

interface Streaming {
  readonly calls: Map<string, Call>;
  watched: boolean;
  unfollow?: (() => void) | undefined;
}

const senders = new WeakMap<Store, ReplySender>();

export function senderOf({ execution: { store, services } }: Scope): ReplySender | undefined {
  const { listeners } = services;
  if (!(listeners instanceof Listeners) || store.location === ":memory:") return undefined;
  return cached(senders, store, () => new ReplySender(store, listeners));
}

export class ReplySender {
  readonly #runs = new Map<string, Streaming>();
  readonly #changed = new Set<Call>();
  readonly #demand: Demand;
  #looking = false;
  #writing: Promise<void> = Promise.resolve();
  #pacing = false;

  constructor(
    private readonly store: Store,
    private readonly listeners: Listeners,
  ) {
    this.#demand = new Demand(store);
  }

  /**
   * Makes the call at this scope, and relays its deltas. `respond` is told whether to stream the reply, as it must if that
   * is `wantedHere`. The outcome is given once readers can have all of the deltas.
   */
  async relay<T>(
    { execution: { id, journal }, path }: Scope,
    signal: AbortSignal,
    wantedHere: boolean,
    respond: (streams: boolean) => Promise<T>,
  ): Promise<T> {
    const release = wantedHere ? () => {} : await this.#demand.claim(id, journal.started.session !== undefined);
    if (!release) return respond(false);
    const end = this.#begin(id, path, journal.effects.get(path)?.seq ?? 0);
    let ended = false;
    const finish = (): Promise<void> | undefined => {
      if (ended) return undefined;
      ended = true;
      release();
      return end();
    };
    // A model that ignores its signal may never respond.
    signal.addEventListener("abort", finish);
    try {
      signal.throwIfAborted();
      return await respond(true);
    } finally {
      signal.removeEventListener("abort", finish);
      await finish();
    }
  }

  #begin(run: string, path: string, seq: number): () => Promise<void> | undefined {
    const streaming = cached(this.#runs, run, (): Streaming => ({ calls: new Map(), watched: false }));
    const call: Call = { run, path, seq, at: "", draft: 0, passages: [], length: 0, sent: undefined, last: false };
    streaming.calls.set(path, call);
    if (!this.#looking) void this.#lookForReaders();
    return () => {
      if (streaming.calls.get(path) === call) streaming.calls.delete(path);
      if (streaming.calls.size === 0 && this.#runs.get(run) === streaming) {
        streaming.unfollow?.();
        this.#runs.delete(run);
      }
      if (!streaming.watched || call.at === "") return undefined;
      call.last = true;
      this.#changed.add(call);
      return this.#write();
    };
  }

  async #lookForReaders(): Promise<void> {
    this.#looking = true;
    while (this.#runs.size > 0) {
      const runs = [...this.#runs];
      const asked = this.store.replies().then((replies) => replies.watched(runs.map(([run]) => run)));
      const watched = await asked.then((found) => new Set(found)).catch(() => undefined);
      for (const [run, streaming] of runs)
        if (watched && this.#runs.get(run) === streaming) this.#setWatched(run, streaming, watched.has(run));
      await delay(this.store.pollInterval / 2, undefined, { ref: false });
    }
    this.#looking = false;
  }

  #setWatched(run: string, streaming: Streaming, watched: boolean): void {
    streaming.watched = watched;
    if (!watched) return;
    // A new follower is first given the text so far.
    streaming.unfollow ??= this.listeners.follow(run, {
      committed: () => {},
      delta: (event, seq) => this.#hear(streaming, event, seq),
    });
    for (const call of streaming.calls.values())
      if (call.at !== "" && (keptOf(call) < call.length || call.sent?.draft !== call.draft)) this.#change(call);
  }

  #hear({ calls, watched }: Streaming, event: DeltaEvent, seq: number): void {
    const call = calls.get(event.path);
    if (call?.seq !== seq) return;
    call.at = event.at;
    if (event.type === "model.discarded") Object.assign(call, { draft: call.draft + 1, passages: [], length: 0 });
    else {
      const { kind, text } = event;
      const before = call.passages.at(-1)?.kind === kind ? call.passages.pop()?.text : "";
      call.passages.push({ kind, text: before + text });
      call.length += text.length;
    }
    if (watched) this.#change(call);
  }

  #change(call: Call): void {
    this.#changed.add(call);
    if (!this.#pacing) void this.#writeWhileChanged();
  }

  async #writeWhileChanged(): Promise<void> {
    this.#pacing = true;
    while (this.#changed.size > 0) await Promise.all([this.#write(), delay(WRITE_INTERVAL, undefined, { ref: false })]);
    this.#pacing = false;
  }

  /** One write at a time, so that a run's keys rise in the order in which readers can see them. */
  #write(): Promise<void> {
    const write = async (): Promise<void> => {
      const replies = await this.store.replies();
      const at = performance.now();
      const taken = [...this.#changed].map((call) => ({ call, piece: pieceOf(call), length: call.length }));
      this.#changed.clear();
      if (taken.length > 0) await replies.write(taken.map(({ piece }) => piece));
      for (const { call, piece, length } of taken) call.sent = { draft: piece.draft, length, at };
    };
    // What a failed write held goes with the next.
    this.#writing = this.#writing.then(write).catch(() => {});
    return this.#writing;
  }
}

/** How much of its text the store is sure to have still. */
function keptOf({ sent, draft }: Call): number {
  return sent?.draft === draft && performance.now() - sent.at < PIECE_LIFETIME / 2 ? sent.length : 0;
}

function pieceOf(call: Call): Piece {
  const { run, seq, path, at, draft, last } = call;
  const offset = keptOf(call);
  return { run, seq, path, at, draft, offset, passages: passagesAfter(call.passages, offset), last };
}
