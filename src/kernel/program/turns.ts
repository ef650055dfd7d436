import { AsyncResource } from "node:async_hooks";
import Heap from "tinyqueue";
import { Queue } from "../../plumbing/collections.js";

export interface Turn {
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
  /** Those that wait for a tick which is not queued yet. Ticks would run back to back, so one serves them all. */
  static #waiting: Turns[] | undefined;

  /** True from the start of a turn until all that follows from it has run. Code that runs at any other time was woken from outside. */
  active = false;
  /** The turns that were offered in order, as live ones are, and the others. */
  readonly #inOrder = new Queue<Turn>();
  #others: Heap<Turn> | undefined;
  #latest = 0;
  /** Runs share a tick, and each one's code must still see its own async context. */
  readonly #context = new AsyncResource("Holdfast");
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

  offer(turn: Turn): void {
    if (turn.seq >= this.#latest) {
      this.#latest = turn.seq;
      this.#inOrder.add(turn);
    } else {
      this.#others ??= new Heap([], bySeq);
      this.#others.push(turn);
    }
    this.schedule();
  }

  /** Begins a turn, which the caller takes now. */
  begin(): void {
    this.active = true;
    this.schedule();
  }

  /** Looks for the next turn once the code has gone as far as it can. */
  schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    if (Turns.#waiting) Turns.#waiting.push(this);
    else {
      Turns.#waiting = [this];
      void SETTLED.then(Turns.#queueTick);
    }
  }

  static #queueTick(): void {
    process.nextTick(Turns.#tick, Turns.#waiting);
    Turns.#waiting = undefined;
  }

  static #tick(waiting: readonly Turns[]): void {
    for (let index = 0; index < waiting.length; index++) {
      const turns = waiting[index] as Turns;
      turns.#context.runInAsyncScope(turns.#next, turns);
    }
  }

  #next(): void {
    this.#scheduled = false;
    this.active = false;
    this.listener.turnEnded();
    if (this.#scheduled) return;
    const { due } = this;
    const { first } = this.#inOrder;
    const other = this.#others?.peek();
    const next = other && !(first && first.seq <= other.seq) ? other : first;
    if (next === undefined || (due !== undefined && next.seq > due)) this.listener.idle();
    else {
      if (next === first) this.#inOrder.shift();
      else this.#others?.pop();
      if (next.seq === due) this.#replayed++;
      this.begin();
      next.take();
    }
  }
}
