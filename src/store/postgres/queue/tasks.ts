import type { Task, TaskList } from "graphile-worker";
import type { Pace } from "./pace.js";
import type { Service } from "./service.js";

/** What a worker does with each kind of job. */
export function tasksOf(service: Service, pace: Pace): TaskList {
  const drive: Task = (run, { job }) => pace.take(String(run), (limit) => takeJobs(service, job.id, limit));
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

/** Graphile Worker fetches one job at a time. This takes the due jobs that were added after that one, in one statement. */
async function takeJobs(service: Service, after: string, limit: number): Promise<string[]> {
  const values = [after, limit, JSON.stringify(forbiddenFlags(service))];
  const taken = await service.sql
    .write<{ run: string }>("SELECT main.take_jobs(?, ?, ?) AS run", values)
    .catch(service.report);
  return (taken ?? []).map(({ run }) => run);
}

/** The runs that are set aside in a group have one job between them, which comes again for as long as any are left. */
async function takeFromGroup({ sql, capacity }: Service, group: number): Promise<void> {
  if (await capacity.takeFromGroup(sql, group)) await sql.write("SELECT main.enqueue_group(?)", [group]);
}
