import { setTimeout as delay } from "node:timers/promises";
import * as z from "zod";
import { demand } from "../../client/access/roles.js";
import { demandFork, demandRun, runFor, startFor } from "../../client/access/rules.js";
import { parentIn } from "../../events/forks.js";
import { newRunId } from "../../kernel/ids.js";
import { isLockKey } from "../../kernel/locks.js";
import type { Run } from "../../kernel/run.js";
import { hasEnded } from "../../kernel/store.js";
import { versionOf } from "../../loader/catalog.js";
import { TRIGGER_USER } from "../../memory/trigger-user.js";
import { ignoring, messageOf } from "../../plumbing/errors.js";
import { mapSchema } from "../../schema/basics.js";
import { admissionOf } from "../auth/admission.js";
import { validated } from "../http/body.js";
import { jsonResponse } from "../http/response.js";
import { type Log, pageKeys, route, waitQuery } from "../http/route.js";
import { eventStream, frame } from "../http/sse.js";
import { filterQuery, labelsSchema, selectorOf } from "./filter.js";
import { countsShape, graphShape, listedRunShape, receiptShape, runShape } from "./shapes.js";
import { findWorkflow } from "./workflows.js";

/** A caller who could take the id of a trigger's next run could keep that run from starting. */
const idSchema = z
  .string()
  .refine((id) => !/^(cron|hook|chat):/.test(id), "cannot start with cron:, hook: or chat:, which the server uses")
  .refine((id) => !/^\.\.?$/.test(id), "cannot be . or .., which a URL cannot hold");

const userSchema = z
  .string()
  .refine(isLockKey, "must be 1 to 300 characters on one line")
  .refine((user) => !user.startsWith(TRIGGER_USER), `cannot start with ${TRIGGER_USER}, which triggers use`);

const seqSchema = z.coerce.number().int().nonnegative();

/** Gives the run once `look` finds that `work` has taken hold, and lets the work go on. A refusal still throws. */
async function begun(work: Promise<Run>, look: () => Promise<Run | undefined>, log: Log): Promise<Run> {
  for (;;) {
    const run = (await Promise.race([work, delay(25)])) ?? (await look());
    if (!run) continue;
    work.catch((error: unknown) => log(`The run ${run.id} stopped: ${messageOf(error)}`));
    return run;
  }
}

export const RUN_ROUTES = [
  route({
    method: "POST",
    path: "/v1/workflows/:name/runs",
    id: "startRun",
    summary: "Start a run",
    needs: "start",
    query: waitQuery,
    body: z.strictObject({
      inputs: mapSchema.optional().describe("A value for each input."),
      id: idSchema.optional().describe("The run's id. Sending it again gives the same run, and starts no other."),
      session: z.string().min(1).max(200).optional().describe("The session that the run belongs to."),
      labels: labelsSchema.optional().describe("What the run is found by. They go over its workflow's own."),
      user: userSchema
        .optional()
        .describe("Whose run it is. Default: yours. Another's needs the role admin or impersonator."),
    }),
    gives: runShape,
    async handle({ engine, caller, param, query, body: { inputs, user, ...given } }) {
      const options = { ...given, ...startFor(caller, user) };
      const version = versionOf(await findWorkflow(engine, param("name")));
      // The run counts towards its user's share.
      const sharer = { ...caller, name: options.user };
      if (query.wait) return admissionOf(engine).start(sharer, () => engine.run(version, inputs, options));
      return jsonResponse(await admissionOf(engine).start(sharer, () => engine.start(version, inputs, options)), 202);
    },
  }),
  route({
    method: "GET",
    path: "/v1/runs",
    id: "listRuns",
    summary: "List runs, newest first",
    needs: "browse",
    query: filterQuery.extend({
      outputs: z
        .stringbool()
        .default(true)
        .describe("False leaves out every output. Large ones may be left out anyway."),
      ...pageKeys,
    }),
    gives: z.array(listedRunShape),
    handle: async ({ engine, caller, query: { outputs, limit, after, ...filter } }) =>
      engine.list({ ...selectorOf(caller, filter), outputs, limit, after }),
  }),
  route({
    method: "GET",
    path: "/v1/run-counts",
    id: "countRuns",
    summary: "Count runs by status",
    needs: "browse",
    query: filterQuery,
    gives: countsShape,
    handle: async ({ engine, caller, query }) => engine.count(selectorOf(caller, query)),
  }),
  route({
    method: "GET",
    path: "/v1/runs/:id",
    id: "getRun",
    summary: "Get a run",
    needs: "browse",
    gives: runShape,
    async handle({ engine, caller, param }) {
      await demandRun(engine, caller, param("id"), "read");
      return engine.get(param("id"));
    },
  }),
  route({
    method: "GET",
    path: "/v1/runs/:id/graph",
    id: "getRunGraph",
    summary: "Get the graph of the definition that a run has",
    needs: "browse",
    gives: graphShape,
    async handle({ engine, caller, param }) {
      await demandRun(engine, caller, param("id"), "read");
      const { id, workflow } = await engine.get(param("id"));
      return engine.describe(workflow, { id });
    },
  }),
  route({
    method: "GET",
    path: "/v1/runs/:id/calls",
    id: "listCalls",
    summary: "Get exactly what each model and tool at or beneath a path was sent, and what it gave",
    needs: "browse",
    query: z.strictObject({ path: z.string().default("").describe("A step or a call. Default: the whole run.") }),
    gives: z.array(z.looseObject({ path: z.string(), kind: z.enum(["model", "tool"]), name: z.string() })),
    async handle({ engine, caller, param, query }) {
      await demandRun(engine, caller, param("id"), "read");
      return engine.inspect(param("id"), query.path);
    },
  }),
  route({
    method: "GET",
    path: "/v1/runs/:id/events",
    id: "streamEvents",
    summary: "Stream a run's events until it ends",
    needs: "browse",
    query: z.strictObject({
      after: seqSchema
        .optional()
        .describe(
          "The `seq` of the last event that you have. Last-Event-ID overrides it. Default: from the start of the current generation.",
        ),
      follow: z.stringbool().default(true).describe("False also ends the stream when the run waits."),
      deltas: z.stringbool().default(true).describe("False leaves out the pieces of replies that are being written."),
    }),
    streams: true,
    empty: { 204: "The run has ended, and you have all of its events." },
    async handle(call) {
      const { engine, caller, request, query } = call;
      const id = call.param("id");
      await demandRun(engine, caller, id, "read");
      const after = validated(
        seqSchema.optional(),
        request.headers.get("last-event-id") ?? query.after,
        "Last-Event-ID",
      );
      if (hasEnded((await engine.get(id)).status) && after) {
        const rest = engine.events(id, { after, live: false });
        const { done } = await rest.next();
        await rest.return(undefined);
        // This alone stops an EventSource from connecting again.
        if (done) return new Response(null, { status: 204 });
      }
      return eventStream(call, async function* (signal) {
        // How soon an EventSource connects again.
        let retry = "retry: 1000\n";
        for await (const event of engine.events(id, { ...query, after, signal })) {
          yield retry + frame(event, "seq" in event ? event.seq : undefined);
          retry = "";
        }
      });
    },
  }),
  route({
    method: "POST",
    path: "/v1/runs/:id/cancel",
    id: "cancelRun",
    summary: "Cancel a run. Whoever may not read it gets only its id, workflow and status",
    needs: "chat",
    body: z.strictObject({
      undo: z.boolean().optional().describe("False skips the undo steps. Only an admin may set it."),
    }),
    gives: z.union([runShape, receiptShape]),
    async handle({ engine, caller, param, body }) {
      await demandRun(engine, caller, param("id"), "manage");
      // Whoever began a run must not be able to keep what its failure or cancel would take back.
      if (body.undo === false) demand(caller, "manage");
      const run = await engine.cancel(param("id"), { by: caller.name, undo: body.undo });
      return runFor(engine, caller, run);
    },
  }),
  route({
    method: "POST",
    path: "/v1/runs/:id/resume",
    id: "resumeRun",
    summary: "Try a failed run again from where it failed",
    needs: "start",
    query: waitQuery,
    gives: runShape,
    async handle({ engine, caller, param, query, log }) {
      const id = param("id");
      await demandRun(engine, caller, id, "manage");
      const work = admissionOf(engine).start(caller, () => engine.resume(id, { by: caller.name }));
      const look = (): Promise<Run | undefined> =>
        engine.get(id).then((run) => (run.status === "failed" ? undefined : run));
      return query.wait ? work : begun(work, look, log);
    },
  }),
  route({
    method: "POST",
    path: "/v1/runs/:id/fork",
    id: "forkRun",
    summary: "Start a run that reuses this one's unchanged work",
    needs: "start",
    query: waitQuery,
    body: z.strictObject({
      from: z.string().optional().describe("The step to rerun, with the steps that depend on it."),
      latest: z.boolean().optional().describe("Uses today's version of the workflow."),
      inputs: mapSchema.optional().describe("Inputs that go over the run's own."),
      id: idSchema.optional().describe("The fork's id. Sending it again gives the same fork."),
    }),
    gives: runShape,
    async handle({ engine, caller, param, query, body: { latest, id = newRunId(), ...options }, log }) {
      const parent = param("id");
      await demandFork(engine, caller, parent);
      const workflow = latest ? versionOf(await findWorkflow(engine, (await engine.get(parent)).workflow)) : undefined;
      const work = admissionOf(engine).start(caller, () =>
        engine.fork(parent, { ...options, id, workflow, forkedBy: caller.name }),
      );
      // The id may be another run's, which the work is about to refuse.
      const look = async (): Promise<Run | undefined> => {
        const found = await parentIn(engine.events(id, { after: 0, live: false })).catch(ignoring("unknown_run"));
        return found === parent ? engine.get(id) : undefined;
      };
      return query.wait ? work : jsonResponse(await begun(work, look, log), 202);
    },
  }),
];
