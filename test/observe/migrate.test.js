import { tool } from "holdfast";
import { manualClock, scriptedModel } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { eventsOf, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { approve } from "./shop.js";

const BEFORE = `inputs: { order: string }
steps:
  limit: { value: 100 }
  found: { call: note, with: { order: "\${inputs.order}" } }
  never: { if: inputs.order == "none", call: note }
  draft: { prompt: "Write about \${steps.found}" }
  agreed: { ask: Is this right?, show: "\${steps.draft}" }
  paid: { after: agreed.approve, call: pay, with: { amount: 10 }, wait: { timeout: 2d } }
  told: { after: paid, value: "done within \${steps.limit}" }
`;

/** A run of BEFORE that waits at its gate. */
async function waiting() {
  const here = project({ "workflows/w.yaml": BEFORE });
  const paid = [];
  const note = tool({ idempotent: true, run: (args) => args });
  const tools = { note, other: note, pay: ({ amount }) => paid.push(amount) };
  const options = {
    project: here.root,
    store: undefined,
    tools,
    model: scriptedModel([{ text: "A draft." }]),
    clock: manualClock(),
  };
  const engine = await open(options);
  const run = await approve(engine, await engine.run("w", { order: "A" }));
  const edit = (...pairs) =>
    here.write({ "workflows/w.yaml": pairs.reduce((text, [from, to]) => text.replace(from, () => to), BEFORE) });
  return { engine, run, paid, edit, another: () => open(options) };
}

test("a run moves to a definition that differs only in what is yet to happen, and keeps its question", async () => {
  const { engine, run, paid, edit } = await waiting();
  expect(await engine.migrate()).toMatchObject([{ run: run.id, status: "current" }]);
  edit(["done within", "${inputs.word} within"], ["order: string", "order: string, word: { default: settled }"]);
  expect(await engine.migrate()).toEqual([{ run: run.id, workflow: "w", status: "migrated", fault: null, voided: [] }]);
  expect((await engine.get(run.id)).questions).toEqual(run.questions);
  expect([(await approve(engine, run)).output, paid]).toEqual(["settled within 100", [10]]);
});

test("a dry run changes nothing", async () => {
  const { engine, run, edit } = await waiting();
  const before = await eventsOf(engine, run.id);
  edit(["amount: 10", "amount: 20"]);
  expect(await engine.migrate({ dryRun: true })).toMatchObject([{ status: "compatible", voided: run.questions }]);
  expect(await eventsOf(engine, run.id)).toEqual(before);
  expect((await approve(engine, run)).output).toBe("done within 100");
});

test("changed arguments void a pending approval, even for an engine that has the run in memory", async () => {
  const { engine, run, paid, edit, another } = await waiting();
  edit(["amount: 10", "amount: 20"]);
  expect(await (await another()).migrate()).toMatchObject([{ status: "migrated", voided: run.questions }]);
  await expect(approve(engine, run)).rejects.toMatchObject({ code: "question_withdrawn" });
  const moved = await engine.get(run.id);
  expect(moved.questions).toMatchObject([{ question: { args: { amount: 20 } } }]);
  await approve(engine, moved);
  expect(paid).toEqual([20]);
});

test("an engine that has the run in memory goes on with the new definition", async () => {
  const { engine, run, edit, another } = await waiting();
  edit(["done within", "settled within"]);
  await (await another()).migrate();
  expect((await approve(engine, run)).output).toBe("settled within 100");
});

test("other approvers void it too", async () => {
  const { engine, run, edit } = await waiting();
  edit(["timeout: 2d", "timeout: 2d, approvers: [finance]"]);
  await engine.migrate();
  expect((await engine.get(run.id)).questions).toMatchObject([{ approvers: ["finance"] }]);
});

test("changed arguments void an approval that was given, while the call waits at its second gate", async () => {
  const paid = [];
  const engine = await open({ tools: { pay: tool({ wait: true, run: ({ n }) => paid.push(n) }) } });
  const workflow = (n) => ({ name: "w", steps: { a: { call: "pay", with: { n }, wait: true } } });
  const { id } = await approve(engine, await engine.run(workflow(1)));
  expect((await engine.migrate({ workflow: workflow(2) }))[0].voided).toHaveLength(2);
  const half = await approve(engine, await engine.get(id));
  expect([half.status, paid]).toEqual(["waiting", []]);
  await approve(engine, half);
  expect(paid).toEqual([2]);
});

test("an answer that races a migration pays the old amount or none, never the new one unapproved", async () => {
  for (let turns = 0; turns < 8; turns++) {
    const { engine, run, paid, edit, another } = await waiting();
    const other = await another();
    edit(["amount: 10", "amount: 20"]);
    await other.describe("w");
    const late = async () => {
      for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
      return approve(engine, run).catch(({ code }) => code);
    };
    const [[{ status }], answered] = await Promise.all([other.migrate({ runs: [run.id] }), late()]);
    expect([status, paid]).toEqual(answered === "question_withdrawn" ? ["migrated", []] : ["incompatible", [10]]);
  }
});

describe("a run stays as it is, and the step at fault is named, if", () => {
  test.each([
    [
      "a step that made a call is renamed",
      [
        ["found:", "looked:"],
        ["steps.found", "steps.looked"],
      ],
      "found",
      "no longer",
    ],
    [
      "the step that waits is removed",
      [
        [/ {2}paid.*\n/, ""],
        ["after: paid", "after: agreed.approve"],
      ],
      "paid",
      "under way",
    ],
    [
      "a call that was made has other arguments",
      [['" } }\n  never', '", more: 1 } }\n  never']],
      "found",
      "other arguments",
    ],
    [
      "another tool is called in its place",
      [["found: { call: note", "found: { call: other"]],
      "found",
      "something else",
    ],
    ["a value that was used has changed", [["100", "200"]], "limit", "another result"],
    ["a skipped step would run", [['"none"', '"A"']], "never", "would now run"],
    ["a step that has begun would be skipped", [["paid: {", "paid: { if: inputs.order == 'B',"]], "paid", "skipped"],
    [
      "a new call comes before one that has begun",
      [["paid: { after: agreed.approve", "check: { call: note }\n  paid: { after: [check, agreed.approve]"]],
      "paid",
      "not be reached",
    ],
    ["a prompt that was answered has changed", [["Write about", "Say"]], "draft/turn[0]", "--keep-answers"],
    ["a question that was answered has changed", [["Is this right", "Agreed"]], "agreed", "--keep-answers"],
    [
      "a new input has no default",
      [
        ["order: string", "order: string, by: string"],
        ["done", "${inputs.by}"],
      ],
      "",
      '"by"',
    ],
    ["the file has errors", [["steps.limit", "steps.limt"]], "", "limt"],
  ])("%s", async (_name, edits, path, message) => {
    const { engine, run, edit } = await waiting();
    edit(...edits);
    const [{ status, fault }] = await engine.migrate();
    expect([status, fault]).toEqual(["incompatible", { path, message: expect.stringContaining(message) }]);
    expect((await approve(engine, run)).output).toBe("done within 100");
  });
});

test("keepAnswers lets replies and answers stand, but never a call that was made with other arguments", async () => {
  const { engine, run, edit } = await waiting();
  edit(['" } }\n  never', '", more: 1 } }\n  never']);
  expect(await engine.migrate({ keepAnswers: true })).toMatchObject([{ status: "incompatible" }]);
  edit(["Write about", "Say"], ["Is this right", "Agreed"], ["done", "settled"], [/ {2}never.*\n/, ""]);
  expect(await engine.migrate({ keepAnswers: true })).toMatchObject([{ status: "migrated", voided: [] }]);
  expect((await approve(engine, run)).output).toBe("settled within 100");
});

test("a detached call keeps its question, and cannot move to other arguments once its step has ended", async () => {
  const paid = [];
  const engine = await open({ tools: { pay: ({ n }) => paid.push(n) } });
  const workflow = (n, description) => ({
    name: "w",
    description,
    steps: { a: { call: "pay", with: { n }, wait: { detach: true } } },
  });
  const run = await engine.run(workflow(1, "Old."));
  expect(await engine.migrate({ workflow: workflow(2, "Old.") })).toMatchObject([{ status: "incompatible" }]);
  expect(await engine.migrate({ workflow: workflow(1, "New.") })).toMatchObject([{ status: "migrated", voided: [] }]);
  expect([(await approve(engine, run)).status, paid]).toEqual(["completed", [1]]);
});

test("a sleep keeps its time, and a new step that needs nothing runs at once", async () => {
  const [clock, noted] = [manualClock(), []];
  const engine = await open({ clock, tools: { note: () => noted.push(1) } });
  const { id } = await engine.run({ name: "w", steps: { rest: { sleep: "2d" } } });
  clock.advance("1d");
  await engine.migrate({ workflow: { name: "w", steps: { rest: { sleep: "2d" }, fresh: { call: "note" } } } });
  clock.advance("1d");
  expect([noted.length, (await engine.resume(id)).status]).toEqual([1, "completed"]);
});

test("holdfast migrate lists each waiting run, and fails if one cannot move", async () => {
  const workflow = (limit) => `inputs: { n: number }
steps:
  big: { value: "\${inputs.n > ${limit}}" }
  ok: { ask: Go on?, show: "\${steps.big}" }`;
  const here = project({ "w.yaml": workflow(5) });
  for (const n of [1, 7]) await here.json("run", "w.yaml", "-i", `n=${n}`, "--id", `run-${n}`);
  here.write({ "w.yaml": workflow(9) });
  const { code, stdout } = await here.holdfast("migrate", "--dry-run");
  expect(code).toBe(1);
  expect(stdout).toMatch(/^run-7 +w +incompatible +big: This step has ended.*\nrun-1 +w +compatible\n$/);
  expect(await here.json("migrate", "run-1")).toMatchObject({ code: 0, json: [{ status: "migrated" }] });
  await here.json("cancel", "run-7");
  expect(await here.json("migrate", "run-7")).toMatchObject({ code: 2, json: { error: { code: "not_waiting" } } });
});
