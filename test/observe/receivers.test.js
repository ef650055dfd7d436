import { expect, test } from "vitest";
import { project } from "../support/project.js";
import { serve } from "../tools/support.js";

const FLOW = { "flow.json": { steps: { a: { value: 1 } } } };

test("spans that a receiver rejects under status 200 are reported, and not sent again", async () => {
  const server = await serve(() => ({ partialSuccess: { rejectedSpans: "1", errorMessage: "Too old" } }));
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: server.url, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" };
  const { code, stderr } = await project(FLOW, env).holdfast("run", "flow.json");
  expect([code, stderr, server.requests.length]).toEqual([0, expect.stringContaining("rejected 1: Too old"), 1]);
});

test("Langfuse is asked for the ingestion that shows spans at once", async () => {
  const server = await serve(() => ({}));
  const env = { LANGFUSE_BASE_URL: server.url, LANGFUSE_PUBLIC_KEY: "pk", LANGFUSE_SECRET_KEY: "sk" };
  await project(FLOW, env).holdfast("run", "flow.json");
  expect(server.requests[0].headers["x-langfuse-ingestion-version"]).toBe("4");
});

test("no request passes Langfuse's 3.5 MB, though its text takes three bytes a character", async () => {
  const server = await serve(() => ({}));
  const env = { LANGFUSE_BASE_URL: server.url, LANGFUSE_PUBLIC_KEY: "pk", LANGFUSE_SECRET_KEY: "sk" };
  const steps = { all: { each: `[${Array(45).fill(0)}]`, steps: { a: { value: "語".repeat(30_000) } } } };
  await project({ "flow.json": { steps, output: 1 } }, { ...env, HOLDFAST_TRACE_CONTENT: "1" }).holdfast(
    "run",
    "flow.json",
  );
  const spans = server.requests.flatMap(({ body }) => JSON.parse(body).resourceSpans[0].scopeSpans[0].spans);
  expect(spans.filter(({ name }) => name === "step a")).toHaveLength(45);
  expect(Math.max(...server.requests.map(({ body }) => Buffer.byteLength(body)))).toBeLessThan(3_500_000);
});
