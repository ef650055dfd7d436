import * as z from "zod";
import type { Engine } from "../../client/engine.js";
import { isoTime } from "../../kernel/clock.js";
import type { Listed } from "../../loader/catalog.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { isError } from "../../plumbing/problem.js";
import { suggest } from "../../plumbing/suggest.js";
import { graphOf } from "../../workflow/check/graph.js";
import type { Trigger } from "../../workflow/check/plan.js";
import { route } from "../http/route.js";
import { scheduleFault } from "../triggers/cron.js";
import { checkShape, workflowShape } from "./shapes.js";
import type { TriggerView, WorkflowView } from "./views.js";

/** A client's name is only ever a key of the catalog, so it cannot lead to a file. */
export async function findWorkflow(engine: Engine, name: string): Promise<Listed> {
  const { workflows } = await engine.internal.catalog();
  const found = workflows.get(name);
  if (found) return found;
  const hint = suggest(name, [...workflows.keys()], "The project has none.");
  throw new HoldfastError("unknown_workflow", `There is no workflow "${name}". ${hint}`);
}

export async function workflowViews(engine: Engine): Promise<WorkflowView[]> {
  return Promise.all(
    Array.from((await engine.internal.catalog()).workflows.values(), (found) => workflowView(engine, found)),
  );
}

async function workflowView(engine: Engine, { name, file, problems, version }: Listed): Promise<WorkflowView> {
  const plan = version?.program.plan;
  const graph = plan ? graphOf(plan) : { name, description: null, inputs: {}, nodes: [], edges: [] };
  const triggers = plan?.triggers.map((trigger) => triggerView(engine, trigger, name)) ?? [];
  const blocked = (await version?.program.preflight().catch(messageOf)) ?? null;
  return { ...graph, file, runnable: plan !== undefined, problems, blocked, triggers };
}

function triggerView(engine: Engine, trigger: Trigger, workflow: string): TriggerView {
  const { kind, name } = trigger;
  if (kind === "webhook")
    return { name, kind, scheme: trigger.scheme, path: `/signed/hooks/${encodeURIComponent(workflow)}/${name}` };
  const next = trigger.next(engine.clock.now());
  return {
    name,
    kind,
    cron: trigger.cron,
    timezone: trigger.timezone,
    next: next === undefined ? null : isoTime(next),
    fault: scheduleFault(engine, workflow, trigger),
  };
}

export const WORKFLOW_ROUTES = [
  route({
    method: "GET",
    path: "/v1/workflows",
    id: "listWorkflows",
    summary: "List the project's workflows",
    needs: "browse",
    gives: z.array(workflowShape),
    handle: ({ engine }) => workflowViews(engine),
  }),
  route({
    method: "GET",
    path: "/v1/workflows/:name",
    id: "getWorkflow",
    summary: "Get a workflow's inputs, graph, triggers and problems",
    needs: "browse",
    gives: workflowShape,
    handle: async ({ engine, param }) => workflowView(engine, await findWorkflow(engine, param("name"))),
  }),
  route({
    method: "GET",
    path: "/v1/workflows/:name/check",
    id: "checkWorkflow",
    summary: "Check a workflow's files as they are now",
    needs: "browse",
    gives: checkShape,
    async handle({ engine, param }) {
      const { problems } = await findWorkflow(engine, param("name"));
      return { ok: !problems.some(isError), problems };
    },
  }),
];
