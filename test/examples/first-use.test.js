import { expect, test } from "vitest";
import { project } from "../support/project.js";

test.each(["invoice", "../template", ""])("init refuses the unknown example %j, and writes nothing", async (name) => {
  const here = project();
  const { code, json } = await here.json("init", "new", "--example", name);
  expect([code, json.error.code, here.exists("new")]).toEqual([2, "bad_usage", false]);
});

test("check finds a mistake in the script that stands in for the model", async () => {
  const here = project({
    "holdfast.yaml": "model: script/replies.yaml",
    "replies.yaml": "- { txet: Hello }",
    "workflows/a.yaml": "steps: { it: { prompt: Hi } }",
  });
  expect((await here.json("check")).json).toMatchObject({
    ok: false,
    problems: [{ file: "replies.yaml", line: 1, code: "unknown_key" }],
  });
});

test("a gate on a tool of tools.ts is no problem for a workflow that has another module", async () => {
  const here = project({
    "holdfast.yaml": "tools: { pay: { wait: true }, refund: { wait: true } }",
    "tools.mjs": "export const pay = () => 1;",
    "other.mjs": "export const say = () => 1;",
    "workflows/a.yaml": "functions: ../other.mjs\nsteps: { it: { call: say } }",
  });
  const { problems } = (await here.json("check")).json;
  expect(problems.map(({ message }) => message)).toEqual(['There is no tool "refund", so these settings do nothing.']);
});

test("answer and show say who has approved so far, and suggest no one name for a quorum", async () => {
  const here = project({ "a.yaml": "steps: { it: { ask: Pay?, approvers: [first, second], quorum: 2 } }" });
  const { id, questions } = (await here.json("run", "a.yaml")).json;
  for (const args of [
    ["answer", questions[0].id, "approve", "--as", "first"],
    ["show", id],
  ])
    expect((await here.holdfast(...args)).stdout).toMatch(/Approved by: first at .*\n.* approve --as NAME/);
});
