import { Worker } from "node:worker_threads";
import { HoldfastError, messageOf } from "../plumbing/errors.js";
import { emitWarning } from "../plumbing/text.js";
import { isFenced } from "./schema/fence.js";
import { sharedFlag, stopAtExit } from "./threads.js";

export interface Statement {
  readonly text: string;
  readonly values: (string | number)[];
}

/** `renewal` is sent at each beat, and `crash` if the process exits with an error. */
export type Statements = Readonly<Record<"renewal" | "crash", Statement>>;

/** Opens a connection to renew a holder on. It is sent to the thread as source text, so it can use only its arguments. */
export type Connect<Settings> = (
  settings: Settings,
  require: NodeJS.Require,
) => Promise<{ run(statement: Statement): unknown; close(): unknown }>;

interface ThreadData<Settings> {
  readonly settings: Settings;
  readonly statements: Statements;
  readonly from: string;
  readonly beat: number;
  /** 1 when the thread is to end, and 2 when the process has crashed. */
  readonly stop: Int32Array;
  /** Set from the thread's first beat until it has closed its connection. */
  readonly active: Int32Array;
  /** Set by each renewal, and cleared by the main thread. */
  readonly renewed: Int32Array;
}

/** The longest that stopping waits for a beat that is under way. */
const STOP_TIMEOUT = 2000;
/** The half beats of silence after which the main thread renews. */
const STAND_IN_AFTER = 3;

/** The whole of the thread. It too is sent as source text. */
async function beating<Settings>(connect: Connect<Settings>): Promise<void> {
  const { workerData, parentPort } = process.getBuiltinModule("node:worker_threads");
  const { settings, statements, from, beat, stop, active, renewed }: ThreadData<Settings> = workerData;
  const load = process.getBuiltinModule("node:module").createRequire(from);
  let connection: Awaited<ReturnType<Connect<Settings>>> | undefined;
  for (let pause = beat; Atomics.wait(stop, 0, 0, pause) === "timed-out"; ) {
    Atomics.store(active, 0, 1);
    if (Atomics.load(stop, 0) > 0) break;
    try {
      connection ??= await connect(settings, load);
      await connection.run(statements.renewal);
      Atomics.store(renewed, 0, 1);
      pause = beat;
    } catch (error) {
      parentPort?.postMessage(String(error instanceof AggregateError ? error.errors[0] : error));
      connection?.close();
      connection = undefined;
      pause = beat / 10;
    }
  }
  try {
    if (Atomics.load(stop, 0) !== 2) return;
    connection ??= await connect(settings, load);
    await connection.run(statements.crash);
  } finally {
    connection?.close();
    Atomics.store(active, 0, 0);
    Atomics.notify(active, 0);
  }
}

/**
 * Renews a holder from a thread of its own, so that user code which blocks the event loop does not lose the leases.
 * While that thread cannot, the main thread does, by `renew`, over the connections that it already has.
 */
export class Heartbeat {
  /** Told when the thread keeps failing, and when the store turns out to refuse this process. */
  onError: (error: unknown) => void = (error) => emitWarning(messageOf(error));
  #stop: ((crashed: boolean) => void) | undefined;
  #cause: string | undefined;
  /** Half beats since the thread last renewed. They are counted, not timed, so a jump of the clock changes nothing. */
  #silence = 0;
  #renewing = false;

  constructor(
    private readonly location: string,
    private readonly beat: number,
    private readonly renew: () => Promise<unknown>,
  ) {}

  /** Later calls do nothing. */
  start<Settings>(settings: Settings, statements: Statements, connect: Connect<Settings>): void {
    if (this.#stop) return;
    const [stop, active, renewed] = [sharedFlag(), sharedFlag(), sharedFlag()];
    const { beat } = this;
    const workerData: ThreadData<Settings> = {
      settings,
      statements,
      from: import.meta.url,
      beat,
      stop,
      active,
      renewed,
    };
    const failed = (error: unknown): void => {
      this.#cause = messageOf(error);
      // To wait for SQLite's write lock is no fault, however long it takes. Its driver does not always give a code.
      if (this.#cause.endsWith("database is locked")) this.#silence = Math.min(this.#silence, STAND_IN_AFTER);
    };
    new Worker(`(${beating})(${connect})`, { eval: true, workerData, execArgv: [] })
      .on("message", failed)
      .on("error", failed)
      .unref();
    const timer = setInterval(() => this.#check(Atomics.exchange(renewed, 0, 0) === 1), beat / 2).unref();
    // Codes above 128 stand for signals, such as an operator's second SIGTERM.
    const unhook = stopAtExit((code) => this.stop({ crashed: code > 0 && code < 128 }));
    this.#stop = (crashed) => {
      unhook();
      clearInterval(timer);
      if (crashed) Atomics.store(active, 0, 1);
      Atomics.store(stop, 0, crashed ? 2 : 1);
      Atomics.notify(stop, 0);
      Atomics.wait(active, 0, 1, STOP_TIMEOUT);
    };
  }

  stop({ crashed = false } = {}): void {
    this.#stop?.(crashed);
  }

  #check(renewed: boolean): void {
    this.#silence = renewed ? 0 : this.#silence + 1;
    if (renewed) this.#cause = undefined;
    if (this.#silence >= STAND_IN_AFTER && !this.#renewing) void this.#standIn();
    if (this.#silence !== 8) return;
    const message = `The heartbeat cannot renew this process's leases in ${this.location} (${this.#cause ?? "no reply"}). Until it can, they last only while the process's other connections work and its event loop is free.`;
    this.onError(new HoldfastError("store_failed", message));
  }

  async #standIn(): Promise<void> {
    this.#renewing = true;
    try {
      await this.renew();
    } catch (error) {
      if (!isFenced(error)) return;
      this.stop();
      this.onError(error);
    } finally {
      this.#renewing = false;
    }
  }
}
