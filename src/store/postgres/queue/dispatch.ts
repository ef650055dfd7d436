import { pause } from "../../../kernel/clock.js";
import type { Dispatch } from "../../../kernel/store.js";
import type { Sql } from "../../backend.js";
import { Capacity } from "../../dispatch/capacity.js";
import type { Holder } from "../../holder.js";
import type { Connection } from "../connection.js";
import { fetchJobs } from "./fetchers.js";
import { repair } from "./repair.js";
import type { Service } from "./service.js";

/** How long a worker waits to start the queue again after a failure. */
const RESTART_DELAY = 300;

/**
 * Hands a worker the runs that Graphile Worker's queue names. A job is only a hint, and the claim decides, so one that
 * comes twice does no harm. One that is lost is added again by `repair`.
 */
export async function serve(connection: Connection, sql: Sql, holder: Holder, dispatch: Dispatch): Promise<void> {
  const capacity = new Capacity(dispatch);
  const report = (error: unknown): void => dispatch.onError(connection.failure(error));
  const service: Service = { connection, sql, holder, dispatch, capacity, report };
  const repeat = async (task: () => Promise<void>, interval: number): Promise<void> => {
    while (!dispatch.signal.aborted) {
      await task().catch(report);
      await pause(interval, dispatch.signal);
    }
  };
  // A queue whose server has gone silent is slow to stop, so the next one does not wait for it.
  let stopped: Promise<unknown> = Promise.resolve();
  const fetchUntilFailure = async (): Promise<void> => {
    const queue = await fetchJobs(service);
    stopped = Promise.all([stopped, queue.stopped]).then(() => {});
  };
  await Promise.all([repeat(fetchUntilFailure, RESTART_DELAY), repeat(() => repair(service), holder.beat / 3)]);
  await stopped;
  await capacity.drained();
}
