import { describe, expect, test } from "vitest";
import { installHoldfast } from "../examples/support.js";
import { filesOf, runTranscripts } from "../support/docs.js";
import { eventually, project } from "../support/project.js";
import { MODELS, vendor } from "../support/vendor.js";

test("the example of the manual runs as shown", async () => {
  const here = project(filesOf("docs/guides/ai-sdk.md"));
  installHoldfast(here, "ai");
  expect(await runTranscripts("docs/guides/ai-sdk.md", here)).toBe(2);
});

const source = (loop) => `
  import { appendFileSync, existsSync } from "node:fs";
  import { ${loop}, stepCountIs, tool } from "ai";
  import { workflow } from "holdfast";
  import { z } from "zod";

  const pay = tool({
    inputSchema: z.object({ to: z.string() }),
    async execute({ to }) {
      appendFileSync("paid", to + "\\n");
      if (existsSync("hang-" + to)) await new Promise(() => setInterval(() => {}, 1000));
      return "paid " + to;
    },
  });

  export default workflow({
    model: "${MODELS[0]}",
    async run(_input, flow) {
      const result = await ${loop}({ model: flow.model(), tools: flow.tools({ pay }), prompt: "Pay", stopWhen: stepCountIs(9) });
      return await result.text;
    },
  });`;

const pay = (...names) => ({ thinking: `Pay ${names}.`, calls: names.map((to) => ({ name: "pay", args: { to } })) });

describe.each(["generateText", "streamText"])("%s", (loop) => {
  test("killed in a request and then in a tool, it repeats only that request, and asks about that call", async () => {
    const server = await vendor(({ number, turn }) =>
      number === 1 ? new Promise(() => {}) : [pay("ann", "bob"), pay("cy"), "All paid."][turn],
    );
    const here = server.project({ "workflows/pay.workflow.mjs": source(loop), "hang-cy": "" });
    installHoldfast(here, "ai");
    const killWhen = async (args, condition) => {
      const { child, done } = here.start(args);
      await eventually(condition);
      child.kill("SIGKILL");
      await done;
    };
    await killWhen(["run", "pay", "--id", "r"], () => server.requests.length === 2);
    await killWhen(["resume", "r"], () => here.lines("paid").includes("cy"));

    const { questions } = (await here.json("resume", "r")).json;
    expect(questions).toMatchObject([
      { path: "ai/turn[1]/tool[0]", actions: expect.arrayContaining(["done", "retry"]) },
    ]);
    const { json } = await here.json("answer", questions[0].id, "done", "--value", '"paid cy"');
    expect(json).toMatchObject({ output: "All paid.", usage: { input: 30, output: 15 } });
    expect(here.lines("paid")).toEqual(["ann", "bob", "cy"]);
    expect(server.requests.map(({ turn }) => turn)).toEqual([0, 1, 1, 2]);
    expect(server.requests[3].messages.flatMap(({ signature }) => signature ?? [])).toEqual(["sig+0/ü==", "sig+2/ü=="]);
  });
});

test("a loop is recorded as a case, which pins what it sends, and calls no model and no tool", async () => {
  const server = await vendor([pay("ann", "bob"), "All paid."]);
  const here = server.project({ "workflows/pay.workflow.mjs": source("streamText") });
  installHoldfast(here, "ai");
  await here.holdfast("run", "pay", "--id", "r");
  await here.holdfast("test", "--record", "r");
  expect(await here.holdfast("test")).toMatchObject({ code: 0, stdout: expect.stringContaining("1 passed, 0 failed") });
  expect([server.requests.length, here.lines("paid")]).toEqual([2, ["ann", "bob"]]);
  here.write({ "workflows/pay.workflow.mjs": source("streamText").replace('"Pay"', '"Pay twice"') });
  expect(await here.holdfast("test")).toMatchObject({ code: 1, stdout: expect.stringContaining("Pay twice") });
});

test("a loop that is parked at a gate is let go of with its run", async () => {
  const server = await vendor([pay("ann")]);
  const here = server.project({
    "app.mjs": `
      import { generateText, streamText } from "ai";
      import { createEngine, workflow } from "holdfast";
      import { z } from "zod";

      const held = [];
      const parking = (loop) => workflow({
        name: loop.name,
        async run(_input, flow) {
          const state = {};
          held.push(new WeakRef(state));
          const pay = { inputSchema: z.object({ to: z.string() }), needsApproval: true, execute: () => state };
          return (await loop({ model: flow.model("${MODELS[0]}"), tools: flow.tools({ pay }), prompt: "Pay" })).text;
        },
      });
      const engine = await createEngine();
      const statuses = new Set();
      const workflows = [parking(generateText), parking(streamText)];
      for (const each of workflows)
        for (let count = 0; count < 10; count++) statuses.add((await engine.run(each)).status);
      // An engine keeps its newest parked runs. Nothing else may hold on to them.
      for (const { run } of await engine.questions()) await engine.cancel(run);
      await new Promise(setImmediate);
      gc();
      console.log(JSON.stringify({ statuses: [...statuses], held: held.filter((state) => state.deref()).length }));
      await engine.close();`,
  });
  installHoldfast(here, "ai");
  const { statuses, held } = JSON.parse((await here.spawn(process.execPath, ["--expose-gc", "app.mjs"]).done).stdout);
  expect(statuses).toEqual(["waiting"]);
  // A kept-alive connection, and the last promise that was awaited, may each hold on to one.
  expect(held).toBeLessThanOrEqual(2);
});

test("check knows the names that a flow gives to its tools and steps, and still finds one that is misspelt", async () => {
  const here = project({
    "holdfast.yaml": "tools:\n  pay: { wait: true }\n  reserve: { wait: true }\n  paym: { wait: true }\n",
    // One letter from "pay", which is no misspelling of it.
    "tools.mjs": "export const pays = () => {};",
    "workflows/pay.workflow.mjs": source("generateText").replace(
      "const result",
      'await flow.step("reserve", () => {}); $&',
    ),
    "workflows/other.yaml": "steps: { one: { call: pays } }",
  });
  installHoldfast(here, "ai");
  const { problems } = (await here.json("check")).json;
  expect(problems).toMatchObject([{ code: "unknown_setting", message: expect.stringContaining('"paym"') }]);
});
