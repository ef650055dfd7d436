import { tool } from "holdfast";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { latch, open } from "../support/engine.js";
import { project } from "../support/project.js";

const TOOLS = `
import { appendFileSync } from "node:fs";
export const act = ({ what }) => { appendFileSync("acts.log", what + "\\n"); return what; };`;
const GATED = `
steps:
  gate: { ask: Pay? }
  pay: { after: gate.approve, call: act, with: { what: original } }`;

async function waiting(files = {}) {
  const here = project({ "tools.mjs": TOOLS, "flow.yaml": GATED, ...files });
  const { code, json } = await here.json("run", "flow.yaml", "--id", "r");
  expect(code).toBe(3);
  return { here, id: json.questions[0].id };
}

test("of twenty simultaneous answers one wins, the rest are told who, and the tool runs once", async () => {
  const { here, id } = await waiting();
  const names = Array.from({ length: 20 }, (_, index) => `person${index}`);
  const results = await Promise.all(names.map((name) => here.json("answer", id, "approve", "--as", name)));
  const winners = names.filter((_, index) => results[index].code === 0);
  expect(winners).toHaveLength(1);
  const losers = results
    .filter(({ code }) => code !== 0)
    .map(({ code, json }) => [code, json.error.code, json.error.message.includes(`by ${winners[0]} `)]);
  expect(losers).toEqual(Array(19).fill([2, "already_answered", true]));
  expect(here.lines("acts.log")).toEqual(["original"]);
});

test("five rounds of act-then-ask, each in a new process, act five times and ask anew", async () => {
  const flow = `
steps:
  act: { again: review.more, call: act, with: { what: "act \${feedback}" } }
  review: { after: act, ask: More?, actions: [more, stop] }`;
  const { here, id } = await waiting({ "flow.yaml": flow });
  const ids = [id];
  for (let round = 2; round <= 5; round++) {
    ids.push((await here.json("answer", ids.at(-1), "more", "--text", String(round))).json.questions[0].id);
  }
  expect((await here.json("answer", id, "stop")).code).toBe(2);
  expect((await here.json("questions")).json).toMatchObject([{ id: ids[4], path: "review@5" }]);
  expect((await here.json("answer", ids[4], "stop")).code).toBe(0);
  expect([new Set(ids).size, here.lines("acts.log")]).toEqual([5, ["act ", "act 2", "act 3", "act 4", "act 5"]]);
});

describe("while a run waits", () => {
  test.each([
    ["editing", (here) => here.write({ "flow.yaml": GATED.replace("original", "edited") })],
    ["breaking", (here) => here.write({ "flow.yaml": "steps: [" })],
    ["deleting", (here) => here.remove("flow.yaml")],
  ])("%s its file changes nothing for it", async (_change, change) => {
    const { here, id } = await waiting();
    change(here);
    expect((await here.json("run", "flow.yaml", "--id", "r")).code).toBe(3);
    expect((await here.json("answer", id, "approve")).json.output).toBe("original");
  });

  test("its agents and sub-workflows stay as they were too", async () => {
    const { here, id } = await waiting({
      "holdfast.yaml": "model: script/replies.yaml",
      "replies.yaml": [{ match: "Be brief.", text: "brief" }],
      "agents/writer.prompt.md": "Be brief.",
      "workflows/part.yaml": "steps: { write: { agent: writer, prompt: Write } }",
      "flow.yaml": "steps: { gate: { ask: Go? }, part: { after: gate.approve, workflow: part } }",
    });
    for (const gone of ["agents", "workflows", "holdfast.yaml"]) here.remove(gone);
    expect((await here.json("answer", id, "approve")).json.output).toBe("brief");
  });

  test.each([
    ["module", (here) => here.remove("tools.mjs"), '"act"'],
    [
      "export",
      (here) => here.write({ "tools.mjs": "export const other = () => 1;" }),
      'no function "act" in tools.mjs',
    ],
    ["import", (here) => here.write({ "tools.mjs": `import "./gone.mjs";${TOOLS}` }), "gone.mjs"],
  ])(
    "if its code's %s goes, the answer is kept and the message says what is missing",
    async (_part, spoil, missing) => {
      const { here, id } = await waiting();
      spoil(here);
      const stalled = await here.json("answer", id, "approve");
      expect(stalled).toMatchObject({ code: 3, json: { status: "waiting", error: { code: "code_missing" } } });
      expect(stalled.json.error.message).toContain(missing);
      expect(await here.json("resume", "r")).toMatchObject({ code: 2, json: { error: { code: "code_missing" } } });
      here.write({ "tools.mjs": TOOLS });
      expect((await here.json("resume")).json).toMatchObject([{ status: "completed", output: "original" }]);
    },
  );

  test("it can be cancelled with its code gone", async () => {
    const { here } = await waiting();
    here.remove("tools.mjs");
    expect((await here.json("cancel", "r")).json).toMatchObject({ status: "cancelled", questions: [] });
  });

  test("changing the run that it was given changes nothing that will run", async () => {
    const engine = await open({ tools: { pay: tool({ wait: true, run: ({ amount }) => amount }) } });
    const { questions } = await engine.run({ steps: { pay: { call: "pay", with: { amount: 1 } } } });
    questions[0].question.args.amount = 1_000_000;
    expect((await engine.answer(questions[0].id, { action: "approve" })).output).toBe(1);
  });
});

describe("three gated calls in one model turn", () => {
  const calls = [
    { tool: "refund", args: { amount: 1 } },
    { tool: "refund", args: { amount: 2 } },
    { tool: "close", args: { amount: 3 } },
  ];
  const orders = [
    [0, 1, 2],
    [0, 2, 1],
    [1, 0, 2],
    [1, 2, 0],
    [2, 0, 1],
    [2, 1, 0],
  ];

  test.each(
    orders.flatMap((order) => [
      [order, "one engine"],
      [order, "new engines"],
    ]),
  )("give three questions, answered in the order %j by %s", async (order, engines) => {
    const { root, path } = project({
      "replies.yaml": [
        { turn: 0, calls },
        { match: "paid 1\nsam rejected the call to refund: too much\npaid 3", text: "Done." },
      ],
    });
    const paid = [];
    const gated = tool({
      description: "Pay",
      input: z.object({ amount: z.number() }),
      wait: true,
      run: ({ amount }) => paid.push(amount) && `paid ${amount}`,
    });
    const options = {
      project: root,
      store: path("runs.db"),
      model: "script/replies.yaml",
      tools: { refund: gated, close: gated },
    };
    const first = await open(options);
    let run = await first.run({ steps: { agent: { prompt: "Settle", tools: ["refund", "close"] } } });
    const { questions } = run;
    expect(questions.map(({ question }) => question)).toEqual(
      calls.map(({ tool, args }) => ({ function: tool, args })),
    );

    for (const [answered, index] of order.entries()) {
      const engine = engines === "one engine" ? first : await open(options);
      run = await engine.answer(
        questions[index].id,
        index === 1 ? { action: "reject", text: "too much" } : { action: "approve" },
        { by: "sam" },
      );
      expect(paid).toEqual(
        order
          .slice(0, answered + 1)
          .filter((done) => done !== 1)
          .map((done) => done + 1),
      );
    }
    expect(run.output).toBe("Done.");
  });
});

test("two engines that take turns on one run each see what the other did", async () => {
  const { root, path } = project();
  const paid = [];
  const options = { project: root, store: path("runs.db"), tools: { pay: ({ n }) => paid.push(n) } };
  const engines = [await open(options), await open(options)];
  const { id, questions } = await engines[0].run({
    steps: { all: { each: [0, 1, 2, 3, 4, 5], steps: { pay: { call: "pay", with: { n: "${item}" }, wait: true } } } },
  });
  for (const [index, question] of questions.entries())
    await engines[(index >> 1) % 2].answer(question.id, { action: "approve" });
  expect([(await engines[1].get(id)).status, paid]).toEqual(["completed", [0, 1, 2, 3, 4, 5]]);
});

test("an answer sent while the run is parking still wakes it", async () => {
  const { root, path } = project();
  const [driver, other] = [
    await open({ project: root, store: path("runs.db") }),
    await open({ project: root, store: path("runs.db") }),
  ];
  for (const answering of [driver, other]) {
    const answers = [];
    const stop = driver.on(
      (event) =>
        event.type === "question.raised" && answers.push(answering.answer(event.question.id, { action: "approve" })),
    );
    await driver.run({
      steps: { gate: { ask: "Go?" }, busy: { sleep: "1ms" }, done: { after: "gate.approve", value: "woken" } },
    });
    stop();
    expect((await answers[0]).output).toBe("woken");
  }
});

test("starting one id many times at once runs it once, and another request under it is refused", async () => {
  let paid = 0;
  const engine = await open({ tools: { pay: () => ++paid } });
  const workflow = {
    name: "pay",
    inputs: { n: "number" },
    steps: { pay: { call: "pay", with: { n: "${inputs.n}" } } },
  };
  const runs = await Promise.all(Array.from({ length: 10 }, () => engine.run(workflow, { n: 1 }, { id: "order-1" })));
  expect([runs.map(({ output }) => output), paid]).toEqual([Array(10).fill(1), 1]);
  await expect(engine.run(workflow, { n: 2 }, { id: "order-1" })).rejects.toMatchObject({ code: "id_conflict" });
  await expect(engine.run({ ...workflow, name: "other" }, { n: 1 }, { id: "order-1" })).rejects.toMatchObject({
    code: "id_conflict",
  });
});

test("an answer that does not wait never gives a run that waits for nothing", async () => {
  const held = latch();
  const engine = await open({ tools: { hold: () => held } });
  const { questions } = await engine.run({
    steps: { gate: { ask: "Go?" }, go: { after: "gate.approve", call: "hold" } },
  });
  const { status } = await engine.answer(questions[0].id, { action: "approve" }, { wait: false });
  held.open();
  expect(status).toBe("running");
});
