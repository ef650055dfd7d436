import type { Task, TaskList } from "graphile-worker";
import type { Pace } from "./pace.js";
import type { Service } from "./service.js";

/** What a worker does with each kind of job. */
export function tasksOf(service: Service, pace: Pace): TaskList {
  const drive: Task = (run, { job }) => {
    service.capacity.take(String(run));
    return takeNext(service, pace, job.id).catch(service.report);
  };
  return {
    drive,
    // The name of such jobs under format 1. Under that name, a released worker would fetch today's too, and drop them.
    run: drive,
    group: (id) => takeFromGroup(service, Number(id)).catch(service.report),
  };
}

/** The flags of the jobs that a worker leaves to others for now. */
export function forbiddenFlags({ dispatch }: Service): string[] {
  const { definitions, groups } = dispatch.backedOff();
  return [...definitions, ...groups.map(String)];
}

/**
 * Graphile Worker fetches one job at a time. In a backlog, those that were added next are taken with it, in one statement.
 * A worker takes only as many as it has just found in a row, so a short burst is still spread over the idle workers.
 */
async function takeNext(service: Service, pace: Pace, after: string): Promise<void> {
  const filled = await service.capacity.fill(pace.foundInARow - 1, async (limit) => {
    const taken = await service.sql.write<{ run: string }>("SELECT main.take_jobs(?, ?, ?) AS run", [
      after,
      limit,
      JSON.stringify(forbiddenFlags(service)),
    ]);
    pace.foundInARow += taken.length;
    return taken.map(({ run }) => run);
  });
  if (!filled) pace.foundInARow >>= 1;
}

/** The runs that are set aside in a group have one job between them, which comes again for as long as any are left. */
async function takeFromGroup({ sql, capacity }: Service, group: number): Promise<void> {
  if (await capacity.takeFromGroup(sql, group)) await sql.write("SELECT main.enqueue_group(?)", [group]);
}
