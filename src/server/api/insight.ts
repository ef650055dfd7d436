// What the console needs to explain a period, a run and a workflow.
import * as z from "zod";
import { has } from "../../client/access/roles.js";
import { demandRun } from "../../client/access/rules.js";
import { versionOf } from "../../loader/catalog.js";
import type { Cause, Outlier, Overview, Totals } from "../../store/search/summary.js";
import { explain } from "../../workflow/check/explain.js";
import { route } from "../http/route.js";
import { filterQuery, selectorOf } from "./filter.js";
import { checkShape, countsShape, graphShape, keysOf, listedRunShape } from "./shapes.js";
import type { AgentView, RunSteps } from "./views.js";
import { findWorkflow } from "./workflows.js";

const span = { since: z.iso.datetime(), until: z.iso.datetime() };

const totalsShape = keysOf<Totals>({
  runs: countsShape,
  tokens: z.int().describe("Input and output together."),
  cost: z.number().describe("Of the runs whose cost is known."),
  unpriced: z.int().describe("The runs that used a model with no price."),
  duration: z
    .object({ median: z.number(), p95: z.number(), longest: z.number() })
    .nullable()
    .describe("Milliseconds from start to end of the runs that completed, waits included."),
});

const outlierShape = keysOf<Outlier>({
  id: z.string(),
  workflow: z.string(),
  duration: z.number(),
  tokens: z.int(),
  cost: z.number().nullable(),
});

const causeShape = keysOf<Cause>({
  workflow: z.string(),
  cause: z.string().describe("The value of the filter `cause` that finds these runs."),
  count: z.int(),
  message: z.string().describe("That of the newest."),
});

const overviewShape = totalsShape
  .extend({
    ...span,
    whole: z.boolean().describe("False if only the newest 250,000 runs were counted. `since` then says from when."),
    buckets: z.array(totalsShape.extend(span)),
    workflows: z.array(totalsShape.extend({ workflow: z.string() })),
    causes: z.array(causeShape).describe("The 20 commonest causes of failure."),
    slowest: z.array(outlierShape),
    heaviest: z.array(outlierShape).describe("The runs that used the most tokens."),
  } satisfies Record<Exclude<keyof Overview, keyof Totals>, z.ZodType>)
  .meta({ id: "Overview" });

const stepsShape = graphShape.describe(
  "It includes the steps of sub-workflows. For an admin or a viewer, a node also has its `definition`, `file` and `line`.",
);

export const INSIGHT_ROUTES = [
  route({
    method: "GET",
    path: "/v1/overview",
    id: "getOverview",
    summary: "Sum up the runs that started in a period, by default the last day",
    needs: "browse",
    query: filterQuery.extend({
      bucket: z.string().optional().describe("The length of each bucket, such as `1h`. Default: a 24th of the period."),
    }),
    gives: overviewShape,
    handle: ({ engine, caller, query: { bucket, ...filter } }) =>
      engine.internal.overview(selectorOf(caller, filter), bucket),
  }),
  route({
    method: "GET",
    path: "/v1/runs/:id/forks",
    id: "listForks",
    summary: "List the forks of a run, oldest first",
    needs: "browse",
    gives: z.array(listedRunShape.pick({ id: true, status: true })),
    async handle({ engine, caller, param }) {
      await demandRun(engine, caller, param("id"), "read");
      return engine.internal.forks(param("id"));
    },
  }),
  route({
    method: "GET",
    path: "/v1/runs/:id/steps",
    id: "getRunSteps",
    summary: "Get the steps of the definition that a run has",
    needs: "browse",
    gives: stepsShape.extend({ outdated: z.boolean().describe("Today's version of the workflow is another.") }),
    async handle({ engine, caller, param }): Promise<RunSteps> {
      await demandRun(engine, caller, param("id"), "read");
      const { id, workflow } = await engine.get(param("id"));
      const { plan, hash, definition } =
        (await engine.internal.programOf(id)) ?? (await engine.internal.program(workflow));
      const today = (await engine.internal.catalog()).workflows.get(plan.name)?.version?.program;
      // Only today's version knows the lines of its files.
      const same = today?.hash === hash;
      const outdated = !same && today?.definition.entry === definition.entry;
      return { ...explain(same ? today.plan : plan, has(caller, "read")), outdated };
    },
  }),
  route({
    method: "GET",
    path: "/v1/workflows/:name/steps",
    id: "getWorkflowSteps",
    summary: "Get a workflow's steps",
    needs: "browse",
    gives: stepsShape,
    handle: async ({ engine, caller, param }) =>
      explain(versionOf(await findWorkflow(engine, param("name"))).program.plan, has(caller, "read")),
  }),
  route({
    method: "GET",
    path: "/v1/agents",
    id: "listAgents",
    summary: "List the project's agents, with the problems of their files",
    needs: "browse",
    gives: z.array(
      keysOf<AgentView>({
        name: z.string(),
        file: z.string(),
        runnable: z.boolean().describe("Some version of it has had no error."),
        problems: checkShape.shape.problems,
      }),
    ),
    handle: async ({ engine }): Promise<AgentView[]> =>
      Array.from((await engine.internal.catalog()).agents.values(), ({ version, ...agent }) => ({
        ...agent,
        runnable: version !== undefined,
      })),
  }),
];
