import { Worker } from "node:worker_threads";

/** Opens a connection to renew a holder on. It is sent to the thread as source text, so it can use only its arguments. */
export type Connect<Orders> = (
  orders: Orders,
  require: NodeJS.Require,
) => Promise<{ renew(): unknown; close(): unknown }>;

interface Rhythm<Orders> {
  readonly orders: Orders;
  readonly from: string;
  readonly beat: number;
  /** Set when the thread is to end. */
  readonly stop: Int32Array;
  /** Set from the thread's first beat until it has closed its connection. */
  readonly active: Int32Array;
}

/** The longest that stopping waits for a beat that is under way. */
const LONGEST_WAIT = 2000;

/** The whole of the thread. It too is sent as source text. */
async function beating<Orders>(rhythm: Rhythm<Orders>, connect: Connect<Orders>): Promise<void> {
  const { orders, from, beat, stop, active } = rhythm;
  const load = process.getBuiltinModule("node:module").createRequire(from);
  let connection: Awaited<ReturnType<Connect<Orders>>> | undefined;
  for (let pause = beat; Atomics.wait(stop, 0, 0, pause) === "timed-out"; ) {
    Atomics.store(active, 0, 1);
    if (Atomics.load(stop, 0) === 1) break;
    try {
      connection ??= await connect(orders, load);
      await connection.renew();
      pause = beat;
    } catch {
      // If every try fails, the lease expires, and its epoch keeps this process out.
      connection?.close();
      connection = undefined;
      pause = beat / 10;
    }
  }
  connection?.close();
  Atomics.store(active, 0, 0);
  Atomics.notify(active, 0);
}

const running = new Set<() => void>();

function stopAll(): void {
  for (const stop of running) stop();
}

/**
 * Renews a holder from a thread of its own, so that user code which blocks the event loop does not lose the leases.
 * The result stops it.
 */
export function startHeartbeat<Orders>(beat: number, orders: Orders, connect: Connect<Orders>): () => void {
  const [stop, active] = [new Int32Array(new SharedArrayBuffer(4)), new Int32Array(new SharedArrayBuffer(4))];
  const workerData: Rhythm<Orders> = { orders, from: import.meta.url, beat, stop, active };
  const source = `(${beating})(process.getBuiltinModule("node:worker_threads").workerData, ${connect})`;
  new Worker(source, { eval: true, workerData, execArgv: [] }).unref();
  // A thread that is torn down inside SQLite's native code aborts the process, so even an exit waits for it to get out.
  const end = (): void => {
    if (running.delete(end) && running.size === 0) process.off("exit", stopAll);
    Atomics.store(stop, 0, 1);
    Atomics.notify(stop, 0);
    Atomics.wait(active, 0, 1, LONGEST_WAIT);
  };
  if (running.add(end).size === 1) process.on("exit", stopAll);
  return end;
}
