import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { latch, open, run } from "../support/engine.js";
import { project } from "../support/project.js";

const turn = () => new Promise((resolve) => setImmediate(resolve));

/** A function that counts how many of its calls overlap. */
function crowd() {
  const seen = { now: 0, most: 0 };
  const work = async ({ n }) => {
    seen.most = Math.max(seen.most, ++seen.now);
    for (let turns = 0; turns < 3 + (n % 4); turns++) await turn();
    seen.now--;
    return n;
  };
  return { seen, work };
}

const scripted = (replies, files = {}) => ({
  project: project({ "replies.yaml": replies, ...files }).root,
  model: "script/replies.yaml",
});

describe("each", () => {
  const numbers = Array.from({ length: 30 }, (_, n) => n);

  test.each([
    [undefined, 8],
    [3, 3],
    [1, 1],
  ])("with concurrency %s keeps item order and runs %i at once", async (concurrency, most) => {
    const { seen, work } = crowd();
    const steps = {
      all: {
        each: numbers,
        as: "n",
        concurrency,
        steps: { one: { call: "work", with: { n: "${n}" } } },
        output: "${[index, steps.one]}",
      },
    };
    const result = await (await open({ tools: { work } })).run({ steps });
    expect([result.output, seen.most]).toEqual([numbers.map((n) => [n, n]), most]);
  });

  test("gives an empty list for an empty list, and fails on anything but a list", async () => {
    const yaml = "{ inputs: { x: any }, steps: { all: { each: inputs.x, steps: { one: { value: 1 } } } } }";
    expect((await run(yaml, { x: [] })).output).toEqual([]);
    expect((await run(yaml, { x: null })).error.message).toBe('"each" gave null, not a list.');
  });

  const gated = (concurrency) => ({
    steps: {
      all: {
        each: numbers,
        concurrency,
        steps: { gate: { ask: "Pay ${item}?" }, pay: { after: "gate.approve", call: "work", with: { n: "${item}" } } },
      },
    },
  });

  test("an item that waits frees its slot, and approving one item releases only that item", async () => {
    const paid = [];
    const engine = await open({ tools: { work: ({ n }) => paid.push(n) } });
    const { questions } = await engine.run(gated(2));
    expect(questions.map(({ path }) => path)).toEqual(numbers.map((n) => `all[${n}]/gate`));
    const after = await engine.answer(questions[17].id, { action: "approve" });
    expect([paid, after.status, after.questions.length]).toEqual([[17], "waiting", 29]);
  });

  test("items that are all answered at once still keep to the concurrency", async () => {
    const { seen, work } = crowd();
    const engine = await open({ tools: { work } });
    const { id, questions } = await engine.run(gated(3));
    await Promise.all(questions.map((question) => engine.answer(question.id, { action: "approve" })));
    expect([(await engine.get(id)).output, seen.most]).toEqual([numbers, 3]);
  });

  test("nested waits free the slots of every enclosing each", async () => {
    const { seen, work } = crowd();
    const engine = await open({ tools: { work } });
    const { id, questions } = await engine.run({
      steps: { outer: { each: [1, 2, 3, 4], concurrency: 2, ...gated(2) } },
    });
    expect(questions).toHaveLength(120);
    await Promise.all(questions.map((question) => engine.answer(question.id, { action: "approve" })));
    expect((await engine.get(id)).output).toEqual([numbers, numbers, numbers, numbers]);
    expect(seen.most).toBeLessThanOrEqual(4);
  });

  test("with concurrency 1 an item that waits holds up the next", async () => {
    const engine = await open({ tools: { work: () => 1 } });
    const first = await engine.run(gated(1));
    const second = await engine.answer(first.questions[0].id, { action: "reject" });
    expect([first, second].map(({ questions }) => questions.map(({ question }) => question))).toEqual([
      ["Pay 0?"],
      ["Pay 1?"],
    ]);
  });

  test("with concurrency 1 an item sees `earlier` and `last`", async () => {
    const result = await run(`
steps:
  all:
    each: [1, 2, 3]
    concurrency: 1
    steps:
      total: { value: "\${item + (last.total == null ? 0 : last.total)}" }
    output: { total: "\${steps.total}", before: "\${earlier.map(e, e.total)}" }`);
    expect(result.output).toEqual([
      { total: 1, before: [] },
      { total: 3, before: [1] },
      { total: 6, before: [1, 3] },
    ]);
  });

  const failing = (calls) => ({
    tools: { work: ({ n }) => calls.push(n) && (n % 2 ? Promise.reject(new Error(`odd ${n}`)) : n) },
  });

  test("a failed item starts no more items", async () => {
    const calls = [];
    const steps = { all: { each: numbers, concurrency: 2, steps: { one: { call: "work", with: { n: "${item}" } } } } };
    const result = await (await open(failing(calls))).run({ steps });
    expect([result.error.path, calls]).toEqual(["all[1]/one", [0, 1]]);
  });

  test("on_item_error: continue gives null for the item and lists it under errors", async () => {
    const result = await run(
      `
steps:
  all: { each: [0, 1, 2, 3], on_item_error: continue, steps: { one: { call: work, with: { n: "\${item}" } } } }
output: ["\${steps.all}", "\${errors.all.items}"]`,
      {},
      failing([]),
    );
    const failure = (index) => ({ index, code: "tool_failed", message: `work failed: odd ${index}` });
    expect(result.output).toEqual([
      [0, null, 2, null],
      [failure(1), failure(3)],
    ]);
  });

  test("more items than the limit are refused before any runs", async () => {
    const calls = [];
    const result = await run(
      "{ limits: { items: 2 }, steps: { all: { each: [0, 2, 4], steps: { one: { call: work } } } } }",
      {},
      failing(calls),
    );
    expect([result.error.code, calls]).toEqual(["limit_items", []]);
  });
});

describe("loop", () => {
  const counting = (keys) => ({
    steps: {
      count: { loop: 5, steps: { n: { value: "${[index, size(earlier), feedback, last.n == null]}" } }, ...keys },
    },
  });

  test.each([
    [{}, { output: [4, 4, "", false] }],
    [{ until: "steps.n[0] == 0" }, { output: [0, 0, "", true] }],
    [{ until: "${index == 2}" }, { output: [2, 2, "", false] }],
    [{ until: "index > 9" }, { status: "failed", error: { code: "loop_exhausted", path: "count" } }],
    [{ until: "index > 9", on_max: "continue" }, { output: [4, 4, "", false] }],
    [{ until: { call: "reason" } }, { output: [2, 2, "pass 1 is too early", false] }],
    [{ until: { call: "object", with: { n: "${steps.n[0]}" } } }, { output: [1, 1, "again", false] }],
    [{ until: { call: "nothing" } }, { error: { code: "bad_result" } }],
    [{ loop: "${1 + 1}" }, { output: [1, 1, "", false] }],
  ])("with %j", async (keys, expected) => {
    const tools = {
      reason: ({ result, index }) => result[0] === 2 || `pass ${index} is too early`,
      object: ({ n }) => ({ done: n === 1, reason: "again" }),
      nothing: () => {},
    };
    expect(await (await open({ tools })).run(counting(keys))).toMatchObject(expected);
  });

  test("a judge's reason is the next pass's feedback", async () => {
    const options = scripted([
      { match: "Work:\nlong", text: '{"choice": "continue", "reason": "Cut it down."}' },
      { match: "Work:\nshort", text: '{"choice": "stop", "reason": "Good."}' },
      { match: "Slogan. Cut it down.", text: "short" },
      { match: "Slogan.", text: "long" },
    ]);
    const yaml =
      'steps: { polish: { loop: 3, until: { judge: It is brief }, steps: { draft: { prompt: "Slogan. ${feedback}" } } } }';
    expect((await run(yaml, {}, options)).output).toBe("short");
  });

  test("a judge that gives no verdict never ends the loop as if it had passed", async () => {
    const yaml = "steps: { polish: { loop: 3, until: { judge: It is brief }, steps: { draft: { value: text } } } }";
    expect((await run(yaml, {}, scripted([{ text: "I would not stop here." }]))).error.code).toBe("bad_reply");
  });
});

describe("route", () => {
  const route = (keys, value, options) =>
    open(options).then((engine) =>
      engine.run({ inputs: { x: "any" }, steps: { pick: { route: "${inputs.x}", ...keys } } }, { x: value }),
    );
  const rules = [
    { if: "inputs.x == 'low'", to: "high" },
    { if: "size(inputs.x) > 2", to: "low" },
  ];
  const described = { to: { urgent: "Needs help now", calm: "Can wait" } };

  test.each([
    [{ to: ["low", "high"] }, "high", { output: "high" }],
    [{ to: [true, false] }, true, { output: "true" }],
    [{ to: ["low", "high"], rules }, "low", { output: "high" }],
    [{ to: ["low", "high"], rules }, "high", { output: "low" }],
    [{ to: ["low", "high"], rules, default: "high" }, "", { output: "high" }],
    [{ to: ["low", "high"], default: "low" }, "very high", { output: "low" }],
    [{ to: ["low", "high"] }, "very high", { error: { code: "no_route" } }],
    [described, "calm", { output: "calm" }],
  ])("%j on %j needs no model", async (keys, value, expected) => {
    expect(await route(keys, value)).toMatchObject(expected);
  });

  test.each([
    ['{"choice": "urgent", "reason": "fire"}', {}, { output: "urgent" }],
    ["urgent", {}, { output: "urgent" }],
    ["not urgent", {}, { error: { code: "no_route" } }],
    ["not urgent", { default: "calm" }, { output: "calm" }],
  ])("a model that says %j, with %j", async (text, keys, expected) => {
    expect(await route({ ...described, ...keys }, "Help", scripted([{ text }]))).toMatchObject(expected);
  });

  test("a model that fails is an error, and not a reason to take the default", async () => {
    expect((await route({ ...described, default: "calm" }, "Help", scripted([]))).status).toBe("failed");
  });
});

describe("workflow", () => {
  const double =
    'name: twice\ninputs: { n: number, by: { type: number, default: 2 } }\nstate: { who: inner }\nsteps: { n: { value: "${inputs.n * inputs.by}", set: { who: changed } } }';

  test("runs by name, by file or inline, and only an inline block shares the state", async () => {
    const { root } = project({
      "workflows/parts/double.yaml": double,
      "workflows/main.workflow.md": `---
state: { who: outer, inline: false }
steps:
  named: { workflow: twice, with: { n: 1 } }
  filed: { workflow: parts/double.yaml, with: { n: "\${steps.named}", by: 5 } }
  block: { steps: { add: { value: "\${steps.filed + 1}", set: { inline: true } } } }
output: ["\${steps.block}", "\${state}"]
---
# Documentation, with \${nothing} evaluated.`,
    });
    expect((await (await open({ project: root })).run("main")).output).toEqual([11, { who: "outer", inline: true }]);
  });

  test("checks a sub-workflow's inputs when it runs, too", async () => {
    const { root } = project({ "workflows/double.yaml": double });
    const result = await run(
      '{ inputs: { x: any }, steps: { a: { workflow: twice, with: { n: "${inputs.x}" } } } }',
      { x: "1" },
      { project: root },
    );
    expect(result.error).toMatchObject({ code: "bad_inputs", path: "a" });
  });

  test("a question in a sub-workflow shows on the run, with its path", async () => {
    const { root } = project({
      "workflows/gate.json": { steps: { ok: { ask: "Name?", actions: [] } }, output: "${steps.ok.text}" },
    });
    const engine = await open({ project: root });
    const { questions } = await engine.run({ steps: { sub: { workflow: "gate" } } });
    expect(questions[0].path).toBe("sub/ok");
    expect((await engine.answer(questions[0].id, { text: "Ada" })).output).toBe("Ada");
  });
});

describe("script", () => {
  const yaml = `
inputs: { n: number }
state: { runs: 0 }
steps:
  code:
    script: |
      state.runs += 1;
      const errors = [];
      return await Promise.resolve([inputs.n, steps.later.length, args.extra, errors.length, typeof ctx.key]);
    with: { extra: "\${inputs.n + 1}" }
  later: { value: abc }
output: ["\${steps.code}", "\${state.runs}"]`;

  test("is refused unless scripts are allowed", async () => {
    await expect(run(yaml, { n: 1 })).rejects.toMatchObject({ problems: [{ code: "scripts_disabled" }] });
  });

  test("sees the roots that it mentions, and waits for the steps that it reads", async () => {
    const { root } = project({ ".env": "HOLDFAST_ALLOW_SCRIPTS=1" });
    expect((await run(yaml, { n: 1 }, { project: root })).output).toEqual([[1, 3, 2, 0, "string"], 1]);
    const { problems } = await (await open({ project: root })).check({ steps: { a: { script: "return (" } } });
    expect(problems).toMatchObject([{ code: "bad_script" }]);
  });
});

describe("again", () => {
  const reviewed = parse(`
steps:
  outside: { call: note, with: { what: outside } }
  draft: { again: [legal.revise, brand.revise], after: outside, call: note, with: { what: "draft \${feedback}|\${last.draft}" } }
  legal: { ask: Legal?, show: "\${steps.draft}", actions: [approve, revise] }
  brand: { ask: Brand?, show: "\${steps.draft}", actions: [approve, revise] }
  send: { after: [legal.approve, brand.approve], call: note, with: { what: "send \${steps.draft}" } }`);

  test("a revise withdraws the other reviewer's question, and no old approval releases the next draft", async () => {
    const notes = [];
    const engine = await open({ tools: { note: ({ what }) => notes.push(what) } });
    const answer = (question, action, text) => engine.answer(question.id, { action, text });
    const [legal1, brand1] = (await engine.run(reviewed)).questions;
    const [legal2, brand2] = (await answer(legal1, "revise", "shorter")).questions;
    await expect(answer(brand1, "approve")).rejects.toMatchObject({ code: "question_withdrawn" });
    expect([legal2.path, brand2.path]).toEqual(["legal@2", "brand@2"]);

    await answer(brand2, "approve");
    const [legal3, brand3] = (await answer(legal2, "revise", "warmer")).questions;
    expect((await answer(legal3, "approve")).status).toBe("waiting");
    expect((await answer(brand3, "approve")).status).toBe("completed");
    expect(notes).toEqual(["outside", "draft |", "draft shorter|2", "draft warmer|3", "send 4"]);
  });

  test("an approval that races with a revise never releases the next draft", async () => {
    for (const order of [
      [0, 1],
      [1, 0],
    ]) {
      const notes = [];
      const engine = await open({ tools: { note: ({ what }) => notes.push(what) } });
      const { id, questions } = await engine.run(reviewed);
      await Promise.allSettled(
        order.map((index) => engine.answer(questions[index].id, { action: ["revise", "approve"][index] })),
      );
      expect((await engine.get(id)).questions.map(({ path }) => path)).toEqual(["legal@2", "brand@2"]);
      expect(notes).toEqual(["outside", "draft |", "draft |2"]);
    }
  });

  test("the region lets its calls finish before it runs afresh", async () => {
    const slow = latch();
    const log = [];
    const tools = {
      start: () => log.push("start"),
      slow: () => slow.then(() => log.push("slow")),
      next: () => log.push("next"),
    };
    const engine = await open({ tools });
    engine.on((event) => event.type === "step.again" && setImmediate(slow.open));
    const result = await engine.run(
      parse(`
steps:
  start: { again: check.redo, call: start }
  slow: { after: start, call: slow }
  next: { after: slow, call: next }
  quick: { after: start, call: start }
  check: { route: "\${steps.quick == 2 ? 'redo' : 'done'}", to: [redo, done] }`),
    );
    expect([result.status, log]).toEqual(["completed", ["start", "start", "slow", "start", "start", "slow", "next"]]);
  });

  test("a cycle that never ends fails at limits.visits", async () => {
    let visits = 0;
    const result = await run(
      "{ limits: { visits: 7 }, steps: { a: { again: b, call: count }, b: { after: a, value: 1 } } }",
      {},
      { tools: { count: () => ++visits } },
    );
    expect([result.error.code, visits]).toEqual(["limit_visits", 7]);
  });
});
