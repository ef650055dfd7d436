import * as z from "zod";
import type { Engine } from "../../client/engine.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { type EvalReport, evalReportSchema, evalRowSchema } from "../../schema/eval-results.js";
import { pageKeys, route } from "../http/route.js";

const reportShape = evalReportSchema.meta({ id: "Eval" });

async function reportOf(engine: Engine, id: string): Promise<EvalReport> {
  const report = await (await engine.internal.evals()).get(id);
  if (report) return report;
  throw new HoldfastError("unknown_eval", "There is no such eval. It may have been pruned.");
}

/** Rows may come from anyone's runs, so these need the right to read all runs. */
export const EVAL_ROUTES = [
  route({
    method: "GET",
    path: "/v1/evals",
    id: "listEvals",
    summary: "List the results of `holdfast eval`, newest first",
    needs: "read",
    query: z.strictObject(pageKeys),
    gives: z.array(reportShape),
    handle: async ({ engine, query }) => (await engine.internal.evals()).list(query.limit, query.after),
  }),
  route({
    method: "GET",
    path: "/v1/evals/:id",
    id: "getEval",
    summary: "Get an eval's scores and comparisons",
    needs: "read",
    gives: reportShape,
    handle: ({ engine, param }) => reportOf(engine, param("id")),
  }),
  route({
    method: "GET",
    path: "/v1/evals/:id/rows",
    id: "listEvalRows",
    summary: "List an eval's rows, each with what every variant made of it",
    needs: "read",
    query: z.strictObject({
      only: z.enum(["changed", "failed"]).optional().describe("Only the rows that changed, or those with a failure."),
      limit: pageKeys.limit,
      after: z.coerce
        .number()
        .int()
        .min(0)
        .max(2 ** 31 - 1)
        .optional()
        .describe("The number of the last row of the page before."),
    }),
    gives: z.array(evalRowSchema.meta({ id: "EvalRow" })),
    handle: async ({ engine, param, query }) =>
      (await engine.internal.evals()).rows((await reportOf(engine, param("id"))).id, query),
  }),
];
