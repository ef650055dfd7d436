import { SmallSet } from "../plumbing/collections.js";
import type { HoldfastError } from "../plumbing/errors.js";
import type { Json, JsonObject } from "../plumbing/json.js";
import { Alarms } from "./alarms.js";
import { Batcher } from "./batcher.js";
import type { Clock } from "./clock.js";
import type { Entry } from "./journal/entries.js";
import type { Journal } from "./journal/journal.js";
import type { WaitingFor } from "./locks.js";
import type { Delta, Question } from "./run.js";
import type { Store } from "./store.js";

/** What a run gets from the process that it is in. */
export interface Services {
  readonly store: Store;
  readonly clock: Clock;
  /** Those in this process who read replies as they are written. */
  readonly listeners: {
    wantDeltas(run: string): boolean;
    /** `after` numbers the entry that started the call. */
    tellDelta(run: string, delta: Delta, at: number, after: number): void;
  };
  /** The names of the announcers that want a new question. */
  announcers(question: Question): readonly string[];
}

/** Takes an execution's entries: a lease commits them, and a dry run only keeps them. */
export interface Committer {
  /** The run stays in memory for a timer that is at most this many milliseconds off. */
  readonly horizon?: number;
  /** There are entries to take, or the run may have gone idle. */
  flush(): void;
  /** The store has failed, so this process cannot go on with the run. */
  fail(error: unknown): void;
  /** The program has gone on by itself, and the run may have parked meanwhile. */
  wake(): void;
}

/**
 * One run in the memory of one process: its journal, and a count of its work in flight.
 *
 * All code between effects runs in microtasks, and each batch is taken from a fresh turn of the event loop. So if the run
 * is `idle` at that moment, it has gone as far as it can. Any other await must go through `inFlight`.
 */
export class Execution {
  readonly clock: Clock;
  readonly store: Store;
  readonly alarms: Alarms;
  readonly batcher = new Batcher(this);
  /** Wakes whoever waits for each open question. */
  readonly awaited = new Map<string, () => void>();
  /** The scopes of the undos that are under way, for a cancel that waives them to stop. */
  readonly undoing = new SmallSet<{ stop(stop: { abort: HoldfastError }): void }>();
  committer: Committer | undefined;
  /** No effect starts any more, and the run is released when those in flight have finished. */
  leaving = false;
  /** Set once there is work that this process leaves to another. `obstacle` is why it cannot do that work itself. */
  handedOver: { readonly obstacle: unknown } | undefined;
  /** One of its scopes has been stopped. Until then, none has to look at those around it. */
  hasStopped = false;
  /** How many pieces of code have yet to catch up with the journal. A new holder stores nothing until they have. */
  replays = 0;
  /** The inputs of the next generation, if the program is to start again when it has returned. */
  nextInputs: JsonObject | undefined;
  /** Set while the run is in a queue. */
  waitingFor: WaitingFor | undefined;
  readonly #locals = new Map<object, unknown>();
  #inFlight = 0;

  constructor(
    readonly id: string,
    readonly journal: Journal,
    readonly services: Services,
  ) {
    this.clock = services.clock;
    this.store = services.store;
    this.alarms = new Alarms(this.clock, this);
  }

  /** Adds an entry to the journal, and gives its number. It is durable with the next commit. */
  record(entry: Entry): number {
    const seq = this.journal.apply(entry);
    this.batcher.add(entry);
    return seq;
  }

  /** Asks for a commit. */
  flush(): void {
    this.committer?.flush();
  }

  /** Records a value that entries name by its hash, unless the run has it. Gives the hash. */
  keep(hash: string, value: Json): string {
    if (!this.journal.kept.has(hash)) this.record({ type: "value.kept", hash, value });
    return hash;
  }

  get idle(): boolean {
    return this.#inFlight === 0;
  }

  /** From here until `end`, the run cannot park. */
  begin(): void {
    this.#inFlight++;
  }

  end(): void {
    if (--this.#inFlight === 0) this.flush();
  }

  async inFlight<T>(work: Promise<T>): Promise<T> {
    this.begin();
    try {
      return await work;
    } finally {
      this.end();
    }
  }

  /** Lets a commit go first. Work that would record more does this for as long as the batch is full. */
  yieldToCommit(): Promise<void> {
    return this.inFlight(this.batcher.committed());
  }

  /**
   * Uses the store once all that the run has recorded is durable, and reads the inbox afterwards. A store that fails
   * drops the run and fails no step, so the result then never settles.
   */
  withStore<T>(use: (store: Store) => Promise<T>): Promise<T> {
    return new Promise((resolve) => {
      const work = async (): Promise<void> => {
        await this.batcher.committed();
        resolve(await use(this.store));
        await this.batcher.committed();
      };
      this.inFlight(work()).catch((error: unknown) => this.committer?.fail(error));
    });
  }

  /** Starts no more effects. The run itself stays as it is. */
  leave(): void {
    this.leaving = true;
    this.flush();
  }

  /** Withdraws the open questions that nothing waits for any more. */
  withdrawUnawaited(): void {
    if (this.journal.open.size === 0) return;
    for (const { question } of this.journal.open) {
      if (!this.awaited.has(question.id))
        this.record({ type: "question.withdrawn", path: question.path, id: question.id });
    }
  }

  /** What `make` gives for this run, made once. A WeakMap of such things would keep every run until a full collection. */
  local<T>(make: (execution: Execution) => T): T {
    const known = this.#locals.get(make) as T | undefined;
    if (known !== undefined) return known;
    const made = make(this);
    this.#locals.set(make, made);
    return made;
  }
}
