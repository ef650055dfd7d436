import { Worker } from "node:worker_threads";
import { HEARTBEAT_INTERVAL, type Holder, LEASE_PERIOD } from "../holder.js";
import { driverPath } from "./driver.js";

export const RENEW = "INSERT OR REPLACE INTO holders (id, host, pid, expires_at) VALUES (?, ?, ?, ?)";

interface Orders {
  readonly driver: string;
  readonly path: string;
  readonly sql: string;
  readonly holder: Holder;
  readonly interval: number;
  readonly period: number;
  readonly stop: Int32Array;
}

/** The whole of the thread. It is sent as source text, so it can use nothing from outside itself. */
function beat({ driver, path, sql, holder, interval, period, stop }: Orders): void {
  const { createRequire } = process.getBuiltinModule("node:module");
  let database: import("./driver.js").Database | undefined;
  while (Atomics.wait(stop, 0, 0, interval) === "timed-out") {
    try {
      database ??= new (createRequire(driver)(driver).DatabaseSync)(path, { timeout: interval });
      database?.prepare(sql).run(holder.id, holder.host, holder.pid, Date.now() + period);
    } catch {
      // The next beat tries again. If they all fail, the lease expires, and its epoch keeps this process out.
    }
  }
  database?.close();
}

/** Renews a holder from a thread of its own, so that user code which blocks the event loop does not lose the leases. */
export function startHeartbeat(path: string, holder: Holder): () => void {
  const stop = new Int32Array(new SharedArrayBuffer(4));
  const workerData: Orders = {
    driver: driverPath(),
    path,
    sql: RENEW,
    holder,
    interval: HEARTBEAT_INTERVAL,
    period: LEASE_PERIOD,
    stop,
  };
  const source = `(${beat})(process.getBuiltinModule("node:worker_threads").workerData)`;
  new Worker(source, { eval: true, workerData, execArgv: [], env: {} }).unref();
  return () => {
    Atomics.store(stop, 0, 1);
    Atomics.notify(stop, 0);
  };
}
