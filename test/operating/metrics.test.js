import { ToolError } from "holdfast";
import { expect, test } from "vitest";
import { mounted, served, shop } from "../server/support.js";
import { filesOf, runTranscripts } from "../support/docs.js";
import { open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { samplesOf, statsContract } from "./metrics-contract.js";

statsContract(() => project().path("store.db"));

const counting = {
  specificationVersion: "v3",
  provider: "lab",
  modelId: "small",
  doGenerate: async () => ({
    content: [{ type: "text", text: "Hello." }],
    finishReason: { unified: "stop" },
    usage: { inputTokens: { total: 12, cacheRead: 2 }, outputTokens: { total: 5 } },
  }),
};

test("counters follow what this process commits, and count no work twice for a fork", async () => {
  const decline = ({ code }) => Promise.reject(new ToolError("Declined.", { code }));
  const engine = await open({ model: counting, tools: { decline } });
  const { text } = await engine.metrics();
  const { id } = await engine.run({ name: "greet", steps: { a: { prompt: "Hi" } } });
  await engine.fork(id);
  const declining = {
    name: 'a "b"',
    inputs: { code: "string" },
    steps: { a: { call: "decline", with: { code: "${inputs.code}" } } },
  };
  await Promise.all(Array.from({ length: 150 }, (_, n) => engine.run(declining, { code: `declined_${n}` })));
  const samples = samplesOf(await text());
  expect(samples).toMatchObject({
    'runs_started_total{workflow="greet"}': 2,
    'runs_ended_total{workflow="greet",status="completed",code=""}': 2,
    'tokens_total{workflow="greet",model="lab/small",type="input"}': 12,
    'tokens_total{workflow="greet",model="lab/small",type="cache_read"}': 2,
    'tokens_total{workflow="greet",model="lab/small",type="output"}': 5,
    'call_duration_seconds_count{kind="model",name="lab/small",outcome="finished"}': 1,
    'call_duration_seconds_count{kind="tool",name="decline",outcome="failed"}': 150,
    'runs_ended_total{workflow="a \\"b\\"",status="failed",code="other"}': 50,
  });
});

test("the role monitor reads metrics and stats, and nothing else; a runner reads neither", async () => {
  const files = shop();
  files["holdfast.yaml"].users.dana.roles = ["monitor"];
  const { get, run } = await mounted(files);
  await run("echo", { text: "private" });
  const { body, headers } = await get("/metrics", "dana");
  expect(headers.get("content-type")).toMatch(/^text\/plain; version=0\.0\.4/);
  expect([samplesOf(body)['runs_started_total{workflow="echo"}'], body.includes("private")]).toEqual([1, false]);
  expect((await get("/v1/stats", "dana")).body.runs.completed).toBe(1);
  const statuses = [get("/v1/runs", "dana"), get("/metrics", "rita"), get("/v1/stats", "rita"), get("/metrics", null)];
  expect((await Promise.all(statuses)).map(({ status }) => status)).toEqual([403, 403, 403, 401]);
});

test("a worker serves its metrics, with the recovery and the unknown outcome of a killed process, and logs JSON", async () => {
  const home = project({
    "tools.mjs": `export const pay = () => process.kill(process.pid, "SIGKILL");
      export function talk() { console.log("two\\nlines"); process.emitWarning("Careful."); throw new Error("No funds"); }`,
    "workflows/pay.yaml": { steps: { a: { call: "pay" } } },
    "workflows/talk.yaml": { steps: { a: { call: "talk" } } },
  });
  await home.holdfast("run", "pay");
  await home.holdfast("run", "talk", "--detach", "--id", "t");
  const worker = home.start(["worker", "--metrics-port", "0", "--log", "json"]);
  await eventually(() => /run\.waiting/.test(worker.seen.stderr) && /run\.failed/.test(worker.seen.stderr));
  const { url } = JSON.parse(worker.seen.stderr.split("\n")[0]);
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/metrics$/);
  expect(samplesOf(await (await fetch(url)).text())).toMatchObject({
    'recoveries_total{workflow="pay"}': 1,
    'unknown_outcomes_total{workflow="pay"}': 1,
    unknown_outcomes_open: 1,
    workers: 1,
  });
  worker.child.kill("SIGTERM");
  const { code, stderr } = await worker.done;
  const lines = stderr
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect([code, lines.at(-1).event]).toEqual([0, "stopped"]);
  for (const line of [
    { level: "error", event: "run.failed", run: "t", code: "tool_failed", msg: expect.stringContaining("No funds") },
    { level: "info", event: "output", msg: "two\nlines" },
    { level: "warn", event: "warning", msg: "Careful." },
  ])
    expect(lines).toContainEqual({ time: expect.stringMatching(/Z$/), ...line });
});

test("a server logs JSON from its first line to the error that stops it", async () => {
  const home = project(shop());
  const { url } = await served(home);
  const { code, stdout, stderr } = await home.holdfast("serve", "--log", "json", "--port", new URL(url).port);
  expect([code, stdout, JSON.parse(stderr)]).toMatchObject([
    2,
    "",
    { level: "error", msg: /another program has that port/ },
  ]);
  const second = home.start(["serve", "--log", "json", "--port", "0"]);
  const line = await eventually(() => second.seen.stderr.endsWith("\n") && JSON.parse(second.seen.stderr));
  expect([line.event, (await fetch(`${line.url}/health`)).status, second.seen.stdout]).toEqual(["serving", 200, ""]);
});

test.each([
  [["--log", "xml"], /--log must be text or json/],
  [["--metrics-host", "127.0.0.1"], /needs --metrics-port/],
])("worker %j is refused", async (flags, message) => {
  expect(await project().holdfast("worker", ...flags)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});

test("the example of docs/guides/metrics.md runs as shown", async () => {
  expect(await runTranscripts("docs/guides/metrics.md", project(filesOf("docs/guides/metrics.md")))).toBe(2);
});
