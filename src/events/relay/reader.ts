// One reader's deltas from other processes, put in order with the events that it reads from the journal.
import type { Entry } from "../../kernel/journal/entries.js";
import { hasEnded, type StoredRun } from "../../kernel/store.js";
import { batchesOf } from "../batches.js";
import type { DeltaEvent, RunEvent } from "../event.js";
import { type Piece, passagesAfter } from "./pieces.js";
import type { ReplyReceiver, Subscriber } from "./receiver.js";

/** A model call that has started and not ended, as far as the reader has read, and how much of it the reader has had. */
interface Call {
  readonly seq: number;
  draft: number | undefined;
  length: number;
}

export class RelayedDeltas implements Subscriber {
  cursor = 0;
  readonly #calls = new Map<string, Call>();
  #pieces: Piece[] = [];
  /** It knows the calls in flight that started after this entry. */
  #knownAfter: number;
  #read: number;
  #unsubscribe: (() => void) | undefined;

  /** `after` is the last event that the reader had when it joined. `wake` is told whether the journal is about to grow. */
  constructor(
    private readonly receiver: ReplyReceiver,
    private readonly run: string,
    private readonly after: number,
    private readonly wake: (journalGrows: boolean) => void,
  ) {
    this.#knownAfter = this.#read = after;
  }

  get expecting(): boolean {
    return this.#calls.size > 0;
  }

  receive(piece: Piece): void {
    this.#pieces.push(piece);
    this.wake(piece.last || piece.seq > this.#read);
  }

  /**
   * Call after each read of the journal, before its events are given out. A call's pieces are all written before its end,
   * so the reader then has them. `grew` says that the read found something, and `local` that this process committed it.
   */
  async catchUp({ status }: StoredRun, grew: boolean, local: boolean): Promise<void> {
    if (!this.#unsubscribe) {
      // Many readers leave as soon as their run waits.
      if (local || hasEnded(status) || (status === "waiting" && grew)) return;
      if (await this.receiver.withStore(async (store) => (await store.replies()).holds(this.run))) return;
      this.#unsubscribe = this.receiver.subscribe(this.run, this);
    } else if (!grew) return;
    await this.receiver.poll();
  }

  /** The deltas that come before an event. */
  async *before(event: RunEvent): AsyncGenerator<DeltaEvent> {
    const { type, run, path, at, seq } = event;
    if (this.#pieces.length > 0) yield* this.upTo(seq - 1);
    if (type === "run.recovered") await this.#learnCallsAfter(0);
    this.#read = seq;
    if (!type.startsWith("model.")) return;
    // The process that was making it has died.
    if (this.#calls.delete(path) && type === "model.started") yield { type: "model.discarded", run, path, at };
    if (type === "model.started") this.#calls.set(path, { seq, draft: undefined, length: 0 });
  }

  /** Whether `upTo` has any. */
  has(seq: number): boolean {
    return this.#pieces.some((piece) => piece.seq <= seq);
  }

  /** The deltas of the calls that started by this entry. */
  async *upTo(seq: number): AsyncGenerator<DeltaEvent> {
    const due = this.#pieces.filter((piece) => piece.seq <= seq);
    this.#pieces = this.#pieces.filter((piece) => piece.seq > seq);
    for (const piece of due) {
      await this.#learnCallsAfter(piece.seq - 1);
      const call = this.#calls.get(piece.path);
      if (call?.seq === piece.seq) yield* this.#deltasOf(piece, call);
    }
  }

  close(): void {
    this.#unsubscribe?.();
  }

  *#deltasOf({ run, path, at, draft, offset, passages }: Piece, call: Call): Generator<DeltaEvent> {
    if (draft > (call.draft ?? -1)) {
      // A reader that is joining again may have some of this text already.
      if (call.length > 0 || (call.draft === undefined && call.seq <= this.after))
        yield { type: "model.discarded", run, path, at };
      Object.assign(call, { draft, length: 0 });
    }
    // Past a gap it gives nothing, so that what it has given is always the start of the reply.
    if (draft !== call.draft || offset > call.length) return;
    for (const { kind, text } of passagesAfter(passages, call.length - offset)) {
      call.length += text.length;
      yield { type: "model.delta", run, path, at, kind, text };
    }
  }

  /** A reader that joined again has not read the start of a call that was in flight then. */
  async #learnCallsAfter(from: number): Promise<void> {
    if (from >= this.#knownAfter) return;
    const started = new Map<string, number>();
    const note = (entry: Entry, seq: number): void => {
      if (seq <= from || seq > this.#read || !entry.type.startsWith("effect.") || !("path" in entry)) return;
      if (entry.type === "effect.started" && entry.kind === "model") started.set(entry.path, seq);
      else started.delete(entry.path);
    };
    await this.receiver.withStore(async (store) => {
      for await (const { seq, entries } of batchesOf(store, this.run, from)) {
        for (const [index, entry] of entries.entries()) note(entry, seq + index);
        if (seq + entries.length > this.#read) break;
      }
    });
    for (const [path, seq] of started)
      if (!this.#calls.has(path)) this.#calls.set(path, { seq, draft: undefined, length: 0 });
    this.#knownAfter = from;
  }
}
