import type { PendingWrite } from "../../kernel/commits.js";
import { messageOf } from "../../plumbing/errors.js";
import { emitWarning } from "../../plumbing/text.js";
import { type Commit, type Connection, IN_MEMORY, storeError } from "./connection.js";
import { type Author, type Operations, operationsOn, perform, type Write } from "./operations.js";
import type { WriterThread } from "./thread/client.js";

/** A commit takes no more writes once it holds this much of their journals. */
const MOST_BYTES = 16_000_000;

/**
 * A sync blocks the thread that asks for it, and to hand a commit to another takes about 0.2 ms. So commits move to a thread
 * once they take this many milliseconds on average, and come back at half of that.
 */
const SLOW_COMMIT = 2;
/** The average is of about this many commits. One that is very slow counts for no more than twice `SLOW_COMMIT`. */
const AVERAGED = 16;

type Given<Name extends keyof Operations> = Parameters<Operations[Name]>[0];
type Result<Name extends keyof Operations> = ReturnType<Operations[Name]>;

const UNTAKEN = Symbol();

interface Queued {
  readonly operation: keyof Operations;
  given: unknown;
  readonly pending: PendingWrite<unknown, never>;
}

/** Makes one commit of all the writes that have gathered since the last. */
export class Writer {
  /** Something has been committed. */
  wrote = false;
  readonly #operations: Operations;
  #queue: Queued[] = [];
  /** A commit is under way, or about to be. */
  #busy = false;
  #average = 0;
  #slow = false;
  #starting: Promise<unknown> | undefined;
  #thread: WriterThread | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly author: Author,
  ) {
    this.#operations = operationsOn(connection, author);
  }

  /** Gives the result once it is durable. If the database refuses the write, only this one fails. */
  write<Name extends keyof Operations>(operation: Name, given: Given<Name>): Promise<Result<Name>> {
    return new Promise((resolve, reject) => this.queue(operation, { take: () => given, resolve, reject }));
  }

  /** The same, for a write that is taken at the last moment. */
  queue<Name extends keyof Operations>(operation: Name, pending: PendingWrite<Given<Name>, Result<Name>>): void {
    this.#queue.push({ operation, given: UNTAKEN, pending });
    if (!this.#busy) setImmediate(this.#commit);
    this.#busy = true;
  }

  readonly #commit = (): void => {
    const writes = this.#take();
    const thread = this.#slow ? this.#thread : undefined;
    if (thread?.ready) void thread.commit(writes as Write[]).then((commit) => this.#settle(writes, commit));
    else this.#settle(writes, this.connection.commit(writes as Write[], this.#perform));
  };

  readonly #perform = (write: Write): unknown => perform(this.#operations, write);

  #take(): Queued[] {
    const writes: Queued[] = [];
    let taken = 0;
    for (let [bytes, count] = [0, this.#queue.length]; taken < count && bytes <= MOST_BYTES; taken++) {
      const write = this.#queue[taken] as Queued;
      try {
        if (write.given === UNTAKEN) write.given = write.pending.take();
        if (write.operation === "append") bytes += (write.given as Given<"append">).entries?.length ?? 0;
        writes.push(write);
      } catch (error) {
        write.pending.reject(storeError(error, this.connection.location, true));
      }
    }
    this.#queue.splice(0, taken);
    return writes;
  }

  #settle(writes: Queued[], commit: Commit): void {
    if (commit.type === "committed") {
      this.wrote = true;
      for (let index = 0; index < writes.length; index++)
        writes[index]?.pending.resolve(commit.results[index] as never);
      this.#judge(commit.milliseconds);
    } else {
      if (commit.type === "failed")
        for (const { pending } of writes.splice(commit.first, commit.count)) pending.reject(commit.error);
      this.#queue = [...writes, ...this.#queue];
    }
    this.#busy = this.#queue.length > 0;
    if (commit.type === "busy" && this.#busy) setTimeout(this.#commit, 1);
    else if (this.#busy) setImmediate(this.#commit);
  }

  #judge(milliseconds: number): void {
    this.#average += (Math.min(milliseconds, 2 * SLOW_COMMIT) - this.#average) / AVERAGED;
    this.#slow = this.#average > (this.#slow ? SLOW_COMMIT / 2 : SLOW_COMMIT);
    if (!this.#slow || this.connection.location === IN_MEMORY) return;
    this.#starting ??= import("./thread/client.js")
      .then(({ WriterThread }) => (this.#thread = new WriterThread(this.connection, this.author)))
      .catch((error: unknown) => emitWarning(`Commits go on blocking the event loop: ${messageOf(error)}`));
  }

  async close(): Promise<void> {
    await this.#starting;
    this.#starting = Promise.resolve();
    await this.#thread?.close();
  }
}
