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
  readonly stop: Int32Array;
}

/** The whole of the thread. It too is sent as source text. */
async function beating<Orders>({ orders, from, beat, stop }: Rhythm<Orders>, connect: Connect<Orders>): Promise<void> {
  const load = process.getBuiltinModule("node:module").createRequire(from);
  let connection: Awaited<ReturnType<Connect<Orders>>> | undefined;
  for (let pause = beat; Atomics.wait(stop, 0, 0, pause) === "timed-out"; ) {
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
}

/**
 * Renews a holder from a thread of its own, so that user code which blocks the event loop does not lose the leases.
 * The result stops it.
 */
export function startHeartbeat<Orders>(beat: number, orders: Orders, connect: Connect<Orders>): () => void {
  const stop = new Int32Array(new SharedArrayBuffer(4));
  const workerData: Rhythm<Orders> = { orders, from: import.meta.url, beat, stop };
  const source = `(${beating})(process.getBuiltinModule("node:worker_threads").workerData, ${connect})`;
  new Worker(source, { eval: true, workerData, execArgv: [] }).unref();
  return () => {
    Atomics.store(stop, 0, 1);
    Atomics.notify(stop, 0);
  };
}
