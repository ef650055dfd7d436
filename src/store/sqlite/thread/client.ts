import { Worker } from "node:worker_threads";
import { HoldfastError, messageOf } from "../../../plumbing/errors.js";
import { cached } from "../../../plumbing/maps.js";
import { emitWarning } from "../../../plumbing/text.js";
import { sharedFlag, stopAtExit } from "../../threads.js";
import type { Commit, Connection } from "../connection.js";
import type { Author, Write } from "../operations.js";
import type { Reply, Request, ThreadData } from "./messages.js";

/** The longest that an exit waits for a commit that is under way. */
const STOP_TIMEOUT = 5000;

/** Makes commits, one at a time, on a thread that has its own connection to the same file. */
export class WriterThread {
  /** It has opened the store, and has not ended. */
  ready = false;
  readonly #worker: Worker;
  readonly #ended: Promise<void>;
  #closing = false;
  #pending: { readonly count: number; readonly settle: (commit: Commit) => void } | undefined;

  constructor(
    private readonly connection: Connection,
    author: Author,
  ) {
    const { location: path, file, keys } = connection;
    const workerData: ThreadData = { path, file, keys, author, stop: sharedFlag(), active: sharedFlag() };
    let cause: unknown = "it was stopped";
    this.#worker = new Worker(new URL("../sqlite-writer.js", import.meta.url), { workerData, execArgv: [] })
      .on("message", (reply: Reply) => this.#receive(reply))
      .on("error", (error) => (cause = error));
    this.#worker.unref();
    const unhook = stopAtExit(() => {
      Atomics.store(workerData.stop, 0, 1);
      Atomics.wait(workerData.active, 0, 1, STOP_TIMEOUT);
    });
    this.#ended = new Promise((resolve) =>
      this.#worker.on("exit", () => {
        unhook();
        if (!this.#closing || this.#pending) this.#lost(cause);
        resolve();
      }),
    );
  }

  commit(writes: readonly Write[]): Promise<Commit> {
    const texts = new Map<string, string>();
    this.#worker.ref();
    this.#send({ writes: writes.map((write) => portable(write, texts)), extensions: [...this.connection.extensions] });
    return new Promise((settle) => (this.#pending = { count: writes.length, settle }));
  }

  close(): Promise<void> {
    this.#closing = true;
    this.ready = false;
    this.#worker.ref();
    this.#send("close");
    return this.#ended;
  }

  #send(request: Request): void {
    this.#worker.postMessage(request);
  }

  #receive(reply: Reply): void {
    if (reply === "ready") this.ready = !this.#closing;
    else if (reply.type !== "failed") this.#settle(reply);
    else this.#settle({ ...reply, error: new HoldfastError(reply.error.code, reply.error.message, reply.error) });
  }

  #settle(commit: Commit): void {
    if (!this.#closing) this.#worker.unref();
    this.#pending?.settle(commit);
    this.#pending = undefined;
  }

  /** A commit that was under way may have been made, as when a database's connection is cut. */
  #lost(cause: unknown): void {
    this.ready = false;
    const message = `The thread that commits to ${this.connection.location} has ended (${messageOf(cause)}). Commits now block the event loop.`;
    emitWarning(message);
    const error = new HoldfastError("store_failed", message, { cause });
    this.#settle({ type: "failed", error, first: 0, count: this.#pending?.count ?? 0 });
  }
}

/** A write without its functions. A definition's text is otherwise made only if the store lacks it. */
function portable({ operation, given }: Write, texts: Map<string, string>): Write {
  const withText = <Row extends { hash: string; definition: () => string }>(row: Row) => ({
    ...row,
    definition: cached(texts, row.hash, row.definition),
  });
  let data: unknown = given;
  if (operation === "migrate") data = withText(given);
  else if (operation === "append" && given.create) data = { ...given, create: withText(given.create) };
  return { operation, given: data } as Write;
}
