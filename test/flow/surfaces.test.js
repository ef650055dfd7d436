import { tool, workflow } from "holdfast";
import { createHandler } from "holdfast/server";
import { manualClock, scriptedModel, testEngine } from "holdfast/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { installHoldfast } from "../examples/support.js";
import { blocksOf, filesOf, runTranscripts } from "../support/docs.js";
import { open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { approve, code, logging, restarts } from "./support.js";

const PAGE = "docs/guides/typescript.md";

test("the examples of the manual run as shown", async () => {
  const here = project(filesOf(PAGE));
  installHoldfast(here);
  expect(await runTranscripts(PAGE, here)).toBeGreaterThan(0);
});

test("the reference's reminders go on until the signal comes", async () => {
  const { code: text } = blocksOf("docs/reference/typescript.md").find((block) => block.code.includes('"remind"'));
  const remind = new Function("flow", "order", "email", `return (async () => { ${text} })()`);
  const [clock, sent] = [manualClock(), []];
  const email = ({ order }) => void sent.push(order);
  const engine = await restarts({ clock })(code((flow) => remind(flow, "A-1", email)));
  const { id } = await engine.run("code");
  for (const _ of [1, 2]) {
    await clock.advance("2d");
    await engine.resume(id);
  }
  const { run } = await engine.signal("payment:A-1", { action: "approve" });
  expect([run.status, sent]).toEqual(["completed", ["A-1", "A-1"]]);
});

test("a run is shown, recorded as a case, and passes that case with no step performed", async () => {
  const here = project(filesOf(PAGE));
  const { questions } = (await here.json("run", "order", "--id", "r", "-i", "order=A", "-i", "cents=20000")).json;
  await here.holdfast("answer", questions[0].id, "approve");
  expect((await here.holdfast("show", "r")).stdout).toMatch(/reserve.*review.*pay.*charge/s);
  await here.holdfast("test", "--record", "r");
  here.write({ "tools.ts": here.read("tools.ts").replace("({ cents, key: ctx.key })", "process.exit(9)") });
  expect(await here.holdfast("test")).toMatchObject({ code: 0, stdout: expect.stringContaining("1 passed, 0 failed") });
});

test("check, describe and graph read a workflow's file, and say what is wrong with it", async () => {
  const declared = (keys) => `import { workflow } from "holdfast";\n${keys}`;
  const here = project({
    ...filesOf(PAGE),
    "workflows/empty.workflow.mjs": "export const x = 1;",
    "workflows/slip.workflow.js": declared("export default workflow({ modle: 1, run() {} });"),
    "workflows/cron.workflow.mts": declared('export default workflow({ triggers: { t: { cron: "no" } }, run() {} });'),
    "workflows/two.workflow.ts": declared(
      "export default workflow({ run() {} }); export const b = workflow({ run() {} });",
    ),
  });
  expect((await here.json("check")).json.problems).toMatchObject([
    { file: "workflows/cron.workflow.mts", line: 2, code: "bad_trigger" },
    { code: "bad_code", message: "This file's default export is not a workflow." },
    { code: "bad_code", message: expect.stringContaining('no option "modle"') },
    { code: "bad_code", message: 'The export "b" is also named "two".' },
  ]);
  const { json } = await here.json("graph", "order");
  expect(json).toMatchObject({ name: "order", inputs: { order: { type: "string" }, cents: { type: "integer" } } });
});

test("a run that an application starts from an imported file is finished by the command", async () => {
  const here = project({
    "workflows/ship.workflow.mjs": `
      import { workflow } from "holdfast";
      export default workflow({ run: async (_input, flow) => (await flow.ask("ok", { ask: "Ship?" })).action });`,
    "app.mjs": `
      import { createEngine } from "holdfast";
      import ship from "./workflows/ship.workflow.mjs";
      const engine = await createEngine();
      console.log((await engine.run(ship)).questions[0].id);
      await engine.close();`,
  });
  installHoldfast(here);
  const { stdout } = await here.spawn(process.execPath, ["app.mjs"]).done;
  expect((await here.json("answer", stdout.trim(), "approve")).json).toMatchObject({
    workflow: "ship",
    output: "approve",
  });
});

test("an edit of the file reaches a running engine, and its parked runs", async () => {
  const source = (output) => `
    import { workflow } from "holdfast";
    export default workflow({ run: (_input, flow) => flow.ask("ok", { ask: "Go on?" }).then(() => "${output}") });`;
  const here = project({ "workflows/edited.workflow.ts": source("old") });
  const engine = await open({ project: here.root });
  await engine.run("edited");
  here.write({ "workflows/edited.workflow.ts": source("newer") });
  expect((await approve(engine)).output).toBe("newer");
});

test("the server lists a workflow that the engine is given, starts it, and takes its webhook", async () => {
  const hook = { webhook: "bearer", secret: { $secret: "SHOP" }, id: "${body.id}", with: { n: "${body.n}" } };
  const double = workflow({
    input: z.object({ n: z.number() }),
    triggers: { hook },
    run: ({ n }, flow) => flow.step("double", () => n * 2),
  });
  const here = project({ ".env": "HOLDFAST_TOKEN=the-admin-token\nSHOP=the-shop-secret" });
  const engine = await open({ project: here.root, workflows: { double } });
  const handler = await createHandler(engine);
  const send = async (path, token, body) => {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const init = { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) };
    return (await handler.fetch(new Request(`http://localhost${path}`, init))).json();
  };
  expect(JSON.stringify(await send("/v1/workflows", "the-admin-token"))).toContain('"name":"double"');
  expect((await send("/v1/workflows/double/runs?wait=true", "the-admin-token", { inputs: { n: 2 } })).output).toBe(4);
  const { run } = await send("/signed/hooks/double/hook", "the-shop-secret", { id: "a", n: 5 });
  await engine.resume(run);
  expect(await eventually(async () => (await engine.get(run)).output)).toBe(10);
});

test("a chat goes on with its session's conversation", async () => {
  const model = scriptedModel([{ text: "Noted." }]);
  const helper = workflow({
    name: "helper",
    input: z.object({ message: z.string() }),
    run: ({ message }, flow) => flow.prompt("reply", { prompt: message, history: "session" }),
  });
  const engine = await open({ model, workflows: [helper] });
  await engine.chat("helper", "My name is Ada.", { session: "s" });
  expect((await engine.chat("helper", "Who am I?", { session: "s" })).output).toBe("Noted.");
  expect(JSON.stringify(model.requests[1])).toContain("My name is Ada.");
});

test("a trace has a span for each step", async () => {
  const spans = [];
  const engine = await open({ onTrace: (span) => spans.push(span) });
  await engine.run(code((flow) => flow.each("all", [1], (_item, flow) => flow.step("pay", () => 1))));
  await engine.close();
  expect(spans.map(({ path }) => path)).toEqual(expect.arrayContaining(["", "all", "all[0]/pay"]));
});

test("a fork reuses steps, times and random numbers, and asks before it repeats a step under other inputs", async () => {
  const log = [];
  const paying = workflow({
    name: "paying",
    input: z.object({ cents: z.int() }),
    async run({ cents }, flow) {
      const paid = await flow.step("pay", logging(log, cents));
      return [paid, flow.now(), flow.random(), await flow.step("read", logging(log), { idempotent: true })];
    },
  });
  const engine = await restarts()(paying);
  const { output } = await engine.run(paying, { cents: 5 }, { id: "r" });
  expect([(await engine.fork("r")).output, log]).toEqual([output, ["r/pay", "r/read"]]);
  const other = await engine.fork("r", { inputs: { cents: 6 } });
  expect(other.questions).toMatchObject([{ kind: "unknown-outcome", path: "pay" }]);
});

test("a test engine runs a step or a tool only if it is allowed, and a stand-in takes its place", async () => {
  const log = [];
  const charge = tool({ run: logging(log) });
  const order = code(async (flow) => [
    await flow.step("reserve", logging(log)),
    await flow.call("pay", charge),
    await flow.step("sum", () => 3),
    await flow.step("mail", logging(log)).catch((error) => error.code),
  ]);
  const tools = { reserve: () => "held", pay: () => "paid" };
  const engine = await testEngine({ project: project().root, tools, allow: ["sum"] });
  onTestFinished(() => engine.close());
  expect([(await engine.run(order)).output, log]).toEqual([["held", "paid", 3, "not_stubbed"], []]);
});
