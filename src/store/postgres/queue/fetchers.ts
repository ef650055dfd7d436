import { EventEmitter, once } from "node:events";
import type { WorkerEvents } from "graphile-worker";
import type { ClientBase, Pool } from "pg";
import { importPostgres } from "../connection.js";
import { Listener } from "./listener.js";
import { FETCHERS, Pace } from "./pace.js";
import type { Service } from "./service.js";
import { forbiddenFlags, tasksOf } from "./tasks.js";

/** How often a worker looks for a timer that has fallen due. Everything else comes with a wake-up. */
const POLL_INTERVAL = 500;
/** How often it looks when a pooler keeps wake-ups from reaching it. */
const POOLED_POLL_INTERVAL = 250;

/**
 * Runs Graphile Worker until the worker stops or a fetch fails, and then begins to stop it. It is started anew after any
 * failure, because it keeps the failure of its first fetch for good, and reuses a connection that has gone silent.
 */
export async function fetchJobs(service: Service): Promise<{ stopped: Promise<void> }> {
  const { connection, dispatch } = service;
  const { Logger, runTaskList } = await importPostgres("graphile-worker", () => import("graphile-worker"));
  const { pool, direct } = await openPool(service);
  const pace = new Pace(service.capacity, direct ? POLL_INTERVAL : POOLED_POLL_INTERVAL);
  const listener = new Listener(service, direct, () => pace.look());

  const emitter = new EventEmitter();
  const events: WorkerEvents = emitter;
  events.on("pool:listen:success", ({ client }) => listener.takeOver(client));
  events.on("pool:listen:notification", () => listener.notified());
  events.on("job:start", () => pace.fetched(true));
  events.on("job:complete", () => pace.handled());
  events.on("worker:getJob:empty", () => {
    pace.fetched(false);
    listener.idle();
  });
  events.on("worker:getJob:error", ({ error }) => {
    pace.fetched(false);
    service.report(error);
  });

  const stopInOrder: GraphileConfig.Plugin = {
    name: "HoldfastShutdown",
    version: "1.0.0",
    worker: {
      middleware: {
        // Nothing may be under way when Graphile Worker stops. If a fetch fails then, it prints a stack trace.
        // If its LISTEN does, it releases that connection twice, which ends the process.
        async poolGracefulShutdown(next) {
          await pace.drain();
          while (listener.starting) await listener.starting;
          const stopping = next();
          pace.stop();
          listener.stop();
          await stopping;
        },
      },
    },
  };
  const queue = runTaskList(
    {
      schema: `${connection.schema}_queue`,
      concurrency: FETCHERS,
      // A fetcher comes straight back to `forbiddenFlags`, which is awaited before each fetch, and waits there.
      pollInterval: 1,
      async forbiddenFlags() {
        await pace.turn();
        return forbiddenFlags(service);
      },
      noPreparedStatements: !direct,
      noHandleSignals: true,
      logger: new Logger(() => () => {}),
      events,
      preset: { plugins: [stopInOrder], worker: { completeJobBatchDelay: 20, failJobBatchDelay: 20 } },
    },
    tasksOf(service, pace),
    pool,
  );

  const over = new AbortController();
  const signal = AbortSignal.any([dispatch.signal, over.signal]);
  const ends = ["worker:getJob:error", "pool:gracefulShutdown"].map((name) => once(emitter, name, { signal }));
  await Promise.race(ends).catch(() => {});
  over.abort();
  return { stopped: Promise.allSettled([queue.gracefulShutdown(), queue.promise]).then(() => pool.end()) };
}

/** Behind a pooler, a connection's state would pass to other clients, so only a direct one is given any. */
async function openPool({ connection }: Service): Promise<{ pool: Pool; direct: boolean }> {
  let direct = false;
  const onConnect = async (client: ClientBase): Promise<void> => {
    // A pooler greets its client with a made-up process id.
    const greeted = "processID" in client ? client.processID : null;
    // To lock a job and to delete it need not wait for the disk: at worst the job comes again.
    const relax = "SELECT set_config('synchronous_commit', 'off', false) WHERE pg_backend_pid() = $1";
    direct = (await client.query(relax, [greeted])).rowCount === 1;
  };
  // One of them is the listener.
  const pool = connection.pool({ max: FETCHERS, onConnect });
  (await pool.connect()).release();
  return { pool, direct };
}
