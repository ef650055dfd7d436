import Heap from "tinyqueue";

interface Turn {
  /** The entry that it follows from. */
  readonly seq: number;
  take(): void;
}

const SETTLED = Promise.resolve();

const bySeq = (a: Turn, b: Turn): number => a.seq - b.seq;

/**
 * Hands results to code one at a time, in the order of their entries. The next is handed over only when the code has
 * gone as far as it can with the last. So a race has the same winner, and branches interleave in the same way, live and
 * on every replay.
 *
 * A tick that is queued from a microtask runs once no microtask is left, and before the next commit. A turn therefore
 * costs no round of the event loop, and what the code starts in it shares a commit with the result that it was given.
 */
export class Turns {
  /** True from the start of a turn until all that follows from it has run. Code that runs at any other time was woken from outside. */
  active = false;
  readonly #ready = new Heap<Turn>([], bySeq);
  readonly #queueTick = process.nextTick.bind(process, this.#next.bind(this));
  #replayed = 0;
  #scheduled = false;

  constructor(
    /** The entries of the turns that the journal already holds, in order. Each is waited for, however late it is offered. */
    private readonly recorded: readonly number[],
    private readonly listener: { turnEnded(): void; idle(): void },
  ) {}

  /** The entry of the recorded turn that is due, if any is left. */
  get due(): number | undefined {
    return this.recorded[this.#replayed];
  }

  offer(seq: number, take: () => void): void {
    this.#ready.push({ seq, take });
    this.schedule();
  }

  /** Takes a turn now. */
  take(turn: () => void): void {
    this.active = true;
    this.schedule();
    turn();
  }

  /** Looks for the next turn once the code has gone as far as it can. */
  schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    void SETTLED.then(this.#queueTick);
  }

  #next(): void {
    this.#scheduled = false;
    this.active = false;
    this.listener.turnEnded();
    const { due } = this;
    const next = this.#ready.peek();
    if (this.#scheduled) return;
    if (!next || (due !== undefined && next.seq > due)) this.listener.idle();
    else {
      this.#ready.pop();
      if (next.seq === due) this.#replayed++;
      this.take(next.take);
    }
  }
}
