import * as z from "zod";
import { type BulkOptions, type BulkResult, type BulkRun, resultOf } from "../../client/bulk/bulk.js";
import { messageOf } from "../../plumbing/errors.js";
import { jsonResponse } from "../http/response.js";
import { type Exchange, route, waitQuery } from "../http/route.js";
import { filterBody } from "./filter.js";
import { countsShape, runShape } from "./shapes.js";

/** A reply counts all runs, and lists this many. */
const MOST_LISTED = 1000;

const bulkBody = filterBody.extend({
  dryRun: z.boolean().default(false).describe("Only finds the runs."),
  ids: z.array(z.string()).optional().describe("Of the runs that match, only these. Give the `ids` of a dry run."),
  concurrency: z.int().min(1).max(1000).optional().describe("The most runs to execute at once. Default: 20."),
});

const bulkShape = z
  .object({
    dryRun: z.boolean(),
    found: z.int(),
    done: countsShape.describe("The runs that were processed, by their new status."),
    refused: z.int(),
    left: z.int().describe("The runs that were still to do when this reply was made."),
    runs: z
      .array(
        runShape
          .pick({ id: true, workflow: true, status: true, error: true })
          .extend({ outcome: z.enum(["done", "refused", "left"]) }),
      )
      .describe(`The first ${MOST_LISTED} of those that were found.`),
    ids: z.array(z.string()).optional().describe("For a dry run: the ids of all that were found."),
  } satisfies Record<keyof BulkResult | "ids", z.ZodType>)
  .meta({ id: "BulkResult" });

/** Unless the caller waits, it replies once the runs have been found, and the action goes on until the server stops. */
async function answer(
  { closing, log }: Exchange,
  wait: boolean,
  act: (options: BulkOptions) => Promise<BulkResult>,
): Promise<Response> {
  const reply = ({ runs, ...result }: BulkResult, status: number): Response => {
    const ids = result.dryRun ? runs.map(({ id }) => id) : undefined;
    return jsonResponse({ ...result, runs: runs.slice(0, MOST_LISTED), ids }, status);
  };
  if (wait) return reply(await act({ signal: closing }), 200);
  return new Promise((resolve, reject) => {
    let fail: (error: unknown) => void = reject;
    const confirm = (runs: readonly BulkRun[]): boolean => {
      resolve(reply(resultOf(runs, false), 202));
      fail = (error) => log(`A bulk action stopped: ${messageOf(error)}`);
      return true;
    };
    const onProgress = ({ id, outcome, error }: BulkRun): void => {
      if (outcome === "refused") log(`A bulk action passed over the run ${id}: ${error?.message}`);
    };
    act({ signal: closing, confirm, onProgress }).then(
      (result) => resolve(reply(result, 200)),
      (error: unknown) => fail(error),
    );
  });
}

export const BULK_ROUTES = [
  route({
    method: "POST",
    path: "/v1/bulk/resume",
    id: "resumeRuns",
    summary: "Resume every failed, interrupted or due run that matches",
    needs: "manage",
    query: waitQuery,
    body: bulkBody,
    gives: bulkShape,
    handle({ caller, query, body: { dryRun, ids, concurrency, ...selector }, ...exchange }) {
      return answer(exchange, query.wait, (options) =>
        exchange.engine.resumeAll(selector, { ...options, dryRun, ids, concurrency, by: caller.name }),
      );
    },
  }),
  route({
    method: "POST",
    path: "/v1/bulk/cancel",
    id: "cancelRuns",
    summary: "Cancel every unfinished run that matches",
    needs: "manage",
    query: waitQuery,
    body: bulkBody.extend({ undo: z.boolean().optional().describe("False leaves done what the runs have done.") }),
    gives: bulkShape,
    handle({ caller, query, body: { dryRun, ids, concurrency, undo, ...selector }, ...exchange }) {
      return answer(exchange, query.wait, (options) =>
        exchange.engine.cancelAll(selector, { ...options, dryRun, ids, concurrency, undo, by: caller.name }),
      );
    },
  }),
];
