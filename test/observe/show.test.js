import { manualClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";
import { shop } from "./shop.js";

async function stored(options) {
  const here = project();
  const clock = manualClock();
  return { here, clock, engine: await open({ project: here.root, store: undefined, clock, ...options }) };
}

const squeezed = (text) => text.replace(/(?<=\S) {2,}/g, " | ").split("\n");

test("show gives a tree with status, time, tokens, and who approved what", async () => {
  const { workflow, model, tools } = shop();
  const { here, clock, engine } = await stored({ model, tools });
  const { questions } = await engine.run(workflow, { orders: ["large"] }, { id: "r" });
  expect(squeezed((await here.holdfast("show", "r")).stdout)).toEqual(
    expect.arrayContaining(["handled | each | waiting | 30 tokens in, 6 out", "      turn[1]/tool[0] | pay | waiting"]),
  );
  clock.advance("2h");
  await engine.answer(
    questions[0].id,
    { action: "approve", args: { amount: 800 }, text: "Less \u001b[2Jshipping." },
    { by: "dana" },
  );
  expect(squeezed((await here.holdfast("show", "r")).stdout).slice(0, 13)).toEqual([
    "r | refunds | completed | 2030-01-01T00:00:00.000Z | 2h | 50 tokens in, 10 out",
    "",
    "handled | each | finished | 2h | 40 tokens in, 8 out",
    "  [0] | finished | 2h | 40 tokens in, 8 out",
    "    triage | route | finished | 0ms | → refund, by model: It asks for money.; 10 tokens in, 2 out",
    "      turn[0] | script/test | finished | 0ms | 10 tokens in, 2 out",
    "    refund | prompt | finished | 2h | 30 tokens in, 6 out",
    "      turn[0] | script/test | finished | 0ms | 10 tokens in, 2 out",
    "      turn[0]/tool[0] | look_up | finished | 0ms",
    "      turn[1] | script/test | finished | 0ms | 10 tokens in, 2 out",
    "      turn[1]/tool[0] | pay | finished | 2h | approve by dana at 2030-01-01T02:00:00.000Z with amount from 900 to 800: Less \\u001b[2Jshipping.",
    "      turn[2] | script/test | finished | 0ms | 10 tokens in, 2 out",
    "summary | prompt | finished | 0ms | 10 tokens in, 2 out",
  ]);
});

test("--path gives exactly what each model call was sent, and what it said", async () => {
  const { workflow, model, tools } = shop();
  const { here, engine } = await stored({ model, tools });
  await engine.run(workflow, { orders: ["small"] }, { id: "r" });
  const { calls } = (await here.json("show", "r", "--path", "handled")).json;
  const rebuilt = calls
    .filter(({ kind }) => kind === "model")
    .map(({ path, sent: { system, messages, tools } }) => ({
      path,
      tools,
      messages: [{ role: "system", content: system }, ...messages],
    }));
  expect(rebuilt).toEqual(model.requests.slice(0, 4).map(({ path, messages, tools }) => ({ path, messages, tools })));

  const { stdout } = await here.holdfast("show", "r", "--path", "handled[0]/refund/turn[2]");
  expect(stdout).toMatch(
    /system\n +You settle refunds.\n +user\n +Settle small\n[\s\S]*← pay {"receipt":1}\n +reply \(stop\)\n +Settled small.\n$/,
  );
  expect(await here.json("show", "r", "--path", "sumary")).toMatchObject({
    code: 2,
    json: { error: { code: "unknown_path" } },
  });
});

test("a long run is abridged to what needs a look, and says where it failed", async () => {
  const check = ({ n }) => (n === 250 ? Promise.reject(new Error("Out of stock.")) : n);
  const { here, engine } = await stored({ tools: { check } });
  const workflow = parse(
    `{ inputs: { all: array }, steps: { all: { each: inputs.all, concurrency: 1, steps: { a: { call: check, with: { n: "\${item}" } } } } } }`,
  );
  await engine.run(workflow, { all: [...Array(300).keys()] }, { id: "r" });
  expect(squeezed((await here.holdfast("show", "r")).stdout).slice(9)).toEqual([
    "  … | 247 more; --all lists them",
    "  [250] | failed | 0ms",
    "    a | check | failed | 0ms | check failed: Out of stock.",
    "",
    "Failed at all[250]/a: check failed: Out of stock.",
    "",
  ]);
  expect((await here.holdfast("show", "r", "--all")).stdout.match(/^ {4}a /gm)).toHaveLength(251);
});
