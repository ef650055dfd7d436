import * as z from "zod";
import type { Stats } from "../../metrics/metrics.js";
import { type Route, route } from "../http/route.js";

const count = z.int().nonnegative();
const seconds = z.number().nonnegative();
const questionCounts = z.object({ open: count, overdue: count, unknownOutcomes: count, oldestSeconds: seconds });

const statsShape = z.object({
  runs: z.object({ running: count, waiting: count, completed: count, failed: count, cancelled: count }),
  queue: z.object({ depth: count, setAside: count, oldestSeconds: seconds }),
  waiting: z.object({ inQueues: count, forPermits: count }),
  questions: questionCounts.describe("With those past their deadline that no worker has closed yet."),
  answerable: questionCounts.describe("Without those, as in the inbox."),
  undelivered: z.record(z.string(), count),
  workers: count,
}) satisfies z.ZodType<Stats>;

export const MONITORING_ROUTES: readonly Route[] = [
  route({
    method: "GET",
    path: "/v1/stats",
    id: "getStats",
    summary: "Count the store's runs, and all that waits in it",
    needs: "monitor",
    gives: statsShape,
    handle: ({ engine }) => engine.stats(),
  }),
  route({
    method: "GET",
    path: "/metrics",
    id: "getMetrics",
    summary: "Get metrics in Prometheus's text format",
    needs: "monitor",
    givesText: true,
    async handle({ engine }) {
      const { contentType, text } = await engine.metrics();
      return new Response(await text(), { headers: { "content-type": contentType, "cache-control": "no-store" } });
    },
  }),
];
