import { ToolError, tool, workflow } from "holdfast";
import { manualClock, scriptedModel } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eventsOf, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { approve, code, logging, restarts, runCode } from "./support.js";

describe("flow.step", () => {
  test("runs once, under its path, and a name that is used again is numbered", async () => {
    const log = [];
    const counting = code(async (flow) => {
      for (let pass = 0; pass < 3; pass++) await flow.step("pay", logging(log));
      await flow.ask("ok", { ask: "Go on?" });
      return flow.step("pay", logging(log, "done"));
    });
    const restart = restarts();
    await (await restart()).run(counting, {}, { id: "r" });
    expect((await approve(await restart(counting))).output).toBe("done");
    expect(log).toEqual(["r/pay", "r/pay@2", "r/pay@3", "r/pay@4"]);
  });

  test("gives a copy of JSON, the same live and on replay", async () => {
    const seen = [];
    const values = code(async (flow) => {
      const value = await flow.step("read", () => ({ at: new Date(0), gone: undefined, list: [undefined] }));
      seen.push(structuredClone(value), await flow.step("nothing", () => {}));
      value.list.push("changed");
      await flow.ask("ok", { ask: "Go on?" });
    });
    const restart = restarts();
    await (await restart()).run(values);
    await approve(await restart(values));
    const read = { at: "1970-01-01T00:00:00.000Z", list: [null] };
    expect(seen).toStrictEqual([read, null, read, null]);
  });

  test("retries, times out, and keeps a ToolError's code", async () => {
    let attempts = 0;
    const { output } = await runCode(async (flow) => {
      const flaky = () => (++attempts < 3 ? Promise.reject(new Error("Not yet")) : attempts);
      const declined = () => Promise.reject(new ToolError("No", { code: "declined", permanent: true }));
      const codeOf = (error) => `${error.code} at ${error.path}`;
      return [
        await flow.step("flaky", flaky, { retry: { times: 2, delay: "1ms" } }),
        await flow.step("slow", () => new Promise(() => {}), { timeout: "20ms", idempotent: true }).catch(codeOf),
        await flow.step("pay", declined, { retry: 3 }).catch(codeOf),
      ];
    });
    expect(output).toEqual([3, "timeout at slow", "declined at pay"]);
  });

  test("a chain takes one commit for each step", async () => {
    const engine = await open();
    const times = new Set();
    let batch = 0;
    engine.on(() => {
      times.add(batch);
      queueMicrotask(() => batch++);
    });
    await engine.run(
      code(async (flow) => {
        for (let n = 0; n < 20; n++) await flow.step(`s${n}`, () => n);
      }),
    );
    expect(times.size).toBe(21);
  });
});

describe("flow.call", () => {
  const charge = tool({
    description: "Charge a card",
    input: z.object({ cents: z.int().positive(), currency: z.string().default("EUR") }),
    wait: { when: ({ cents }) => cents > 100 },
    run: (args) => args,
  });

  test("validates, gates, and takes an approver's edit in a process that has not replayed", async () => {
    const paying = code(async (flow) => [
      await flow.call("small", charge, { cents: 5 }),
      await flow.call("bad", charge, { cents: -1 }).catch((error) => error.code),
      await flow.call("large", charge, { cents: 500 }),
    ]);
    const restart = restarts({ tools: { charge } });
    const [question] = (await (await restart()).run(paying)).questions;
    expect(question).toMatchObject({ kind: "gate", path: "large", question: { function: "charge" } });
    const engine = await restart(paying);
    await expect(engine.answer(question.id, { action: "approve", args: { cents: 0 } })).rejects.toThrow(/cents/);
    const { output } = await engine.answer(question.id, { action: "approve", args: { cents: 400 } });
    expect(output).toEqual([{ cents: 5, currency: "EUR" }, "bad_arguments", { cents: 400, currency: "EUR" }]);
  });

  test("takes a gate of its own, whose rejection can be caught", async () => {
    const engine = await open();
    const wait = { when: ({ n }) => n > 1, reason: "Too ${many}" };
    const gated = code((flow) => flow.call("add", ({ n }) => n, { n: 2 }, { wait }).catch((error) => error.code));
    const [question] = (await engine.run(gated)).questions;
    expect(question.reason).toBe("Too ${many}");
    expect((await engine.answer(question.id, { action: "reject" })).output).toBe("rejected");
  });

  test("the settings gate a tool that the application has imported by itself", async () => {
    const here = project({
      "holdfast.yaml": "tools:\n  refund: { wait: true }",
      "tools.mjs": `import { tool } from "holdfast"; export const refund = tool({ description: "Refund", run: () => 1 });`,
    });
    const copy = tool({ description: "Refund", run: () => 1 });
    const { questions } = await runCode((flow) => flow.call("pay", copy), { project: here.root });
    expect(questions).toMatchObject([{ question: { function: "refund" } }]);
  });

  test("calls a built-in by name, and what the code passes counts as a stranger's", async () => {
    const here = project({ "a.txt": "hello" });
    const engine = await open({ project: here.root });
    const reading = code(async (flow) => [
      await flow.call("read", "read_file", { path: "a.txt" }),
      await flow.call("get", "http", { url: "http://127.0.0.1:1/" }).catch((error) => error.message),
    ]);
    const { output } = await engine.run(reading, {}, { trusted: true });
    expect(output).toEqual([expect.stringContaining("hello"), expect.stringMatching(/private/)]);
  });
});

describe("flow.prompt", () => {
  test("gives text or a schema's value, and sends the code's text as it is", async () => {
    const model = scriptedModel([
      { match: "Rate", text: '{"risky": true}' },
      { match: "${inputs.x}", text: "Plain" },
    ]);
    const { output } = await runCode(
      async (flow) => [
        await flow.prompt("risk", { prompt: "Rate it", schema: z.object({ risky: z.boolean() }) }),
        await flow.prompt("text", { prompt: "Say ${inputs.x}", agent: { instructions: "Keep ${this}." } }),
      ],
      { model },
    );
    expect(output).toEqual([{ risky: true }, "Plain"]);
    expect(JSON.stringify(model.requests[1])).toContain("Keep ${this}.");
  });

  test("an agent of the project waits at a tool's gate across a restart", async () => {
    const paid = [];
    const pay = tool({ description: "Pay", input: z.object({ n: z.int() }), wait: true, run: ({ n }) => paid.push(n) });
    const here = project({ "agents/clerk.prompt.md": "You are a clerk." });
    const model = scriptedModel([
      { turn: 0, calls: [{ tool: "pay", args: { n: 7 } }] },
      { turn: 1, text: "Paid" },
    ]);
    const agentic = code((flow) => flow.prompt("work", { agent: "clerk", prompt: "Pay 7", tools: { pay } }));
    const restart = restarts({ model }, here);
    const [question] = (await (await restart()).run(agentic)).questions;
    const run = await (await restart(agentic)).answer(question.id, { action: "approve", args: { n: 6 } });
    expect([run.output, paid, model.requests.length]).toEqual(["Paid", [6], 2]);
  });
});

describe("flow.ask and flow.sleep", () => {
  test("an answer is held to all of its schema, in any process", async () => {
    const schema = z.object({ n: z.int() }).refine(({ n }) => n % 2 === 0, "must be even");
    const asking = code(async (flow) => (await flow.ask("n", { ask: "How ${many}?", actions: [], schema })).value);
    const restart = restarts();
    const [question] = (await (await restart()).run(asking)).questions;
    expect(question.question).toBe("How ${many}?");
    const engine = await restart(asking);
    await expect(engine.answer(question.id, { value: { n: 1 } })).rejects.toThrow("must be even");
    expect((await engine.answer(question.id, { value: { n: 2 } })).output).toEqual({ n: 2 });
  });

  test("a signal that came first answers its question", async () => {
    const engine = await open();
    await engine.signal("paid-1", { action: "approve", value: { id: "p" } });
    const schema = z.object({ id: z.string() });
    const run = await engine.run(code((flow) => flow.ask("paid", { ask: "Paid?", correlation: "paid-1", schema })));
    expect(run.output.value).toEqual({ id: "p" });
  });

  test("a deadline throws, sleeps outlast a restart, and the time and random numbers replay", async () => {
    const clock = manualClock();
    const seen = [];
    const waiting = code(async (flow) => {
      const start = flow.now();
      seen.push([start, flow.random(), flow.random()]);
      const late = await flow.ask("ok", { ask: "Now?", timeout: "1h" }).catch((error) => error.code);
      await flow.sleep("nap", "2d");
      await flow.sleep("until", new Date(start + 100 * 3_600_000));
      return [late, (flow.now() - start) / 3_600_000];
    });
    const restart = restarts({ clock });
    let run = await (await restart()).run(waiting);
    for (const duration of ["1h", "2d", "51h"]) {
      expect(run.status).toBe("waiting");
      await clock.advance(duration);
      run = await (await restart(waiting)).resume(run.id);
    }
    expect(run.output).toEqual(["expired", 100]);
    expect(new Set(seen.map(String)).size).toBe(1);
    expect(seen[0][1]).not.toBe(seen[0][2]);
  });
});

describe("flow.each", () => {
  test("bounds its items, and one that waits makes room", async () => {
    let [active, most] = [0, 0];
    const work = async () => {
      most = Math.max(most, ++active);
      await new Promise(setImmediate);
      active--;
    };
    const many = code((flow) =>
      flow.each(
        "all",
        [1, 2, 3, 4, 5, 6],
        async (n, flow, index) => {
          await flow.step("before", work);
          await flow.ask("ok", { ask: `Item ${n}?` });
          await flow.step("after", work);
          return n * 10 + index;
        },
        { concurrency: 2 },
      ),
    );
    const restart = restarts();
    const { questions } = await (await restart()).run(many);
    expect(questions).toHaveLength(6);
    const engine = await restart(many);
    const runs = await Promise.all(questions.map(({ id }) => engine.answer(id, { action: "approve" })));
    expect([(await engine.get(runs[0].id)).output, most]).toEqual([[10, 21, 32, 43, 54, 65], 2]);
  });

  test("replays its items' code, which may have changed the variables around it", async () => {
    const summing = code(async (flow) => {
      const order = [];
      await flow.each("all", [30, 1, 15], async (time, flow) => {
        order.push(await flow.step("nap", () => new Promise((wake) => setTimeout(wake, time, time))));
      });
      await flow.call("note", ({ order }) => order, { order });
      await flow.ask("ok", { ask: "Go on?" });
      return order;
    });
    const restart = restarts();
    const { id } = await (await restart()).run(summing);
    const engine = await restart(summing);
    const noted = (await eventsOf(engine, id)).find(({ type, path }) => type === "tool.finished" && path === "note");
    expect((await approve(engine)).output).toEqual(noted.output);
  });

  test("a failed item stops the rest, and a resume goes on from there", async () => {
    const log = [];
    let broken = true;
    const pay = (n) => (ctx) => (n === 1 && broken ? Promise.reject(new Error("Down")) : logging(log, n)(ctx));
    const engine = await open();
    const all = code((flow) => flow.each("all", [0, 1, 2], (n, flow) => flow.step("pay", pay(n)), { concurrency: 1 }));
    expect((await engine.run(all, {}, { id: "r" })).error).toMatchObject({ path: "all[1]/pay" });
    broken = false;
    expect((await engine.resume("r")).output).toEqual([0, 1, 2]);
    expect(log).toEqual(["r/all[0]/pay", "r/all[1]/pay", "r/all[2]/pay"]);
  });

  test("on_item_error: continue gives null", async () => {
    const half = (n, flow) => flow.step("half", () => (n % 2 ? Promise.reject(new Error("Odd")) : n / 2));
    const { output } = await runCode((flow) => flow.each("all", [2, 3, 4], half, { on_item_error: "continue" }));
    expect(output).toEqual([1, null, 2]);
  });
});

describe("flow.workflow", () => {
  test("code calls code and YAML, YAML calls code, and a begun YAML child keeps its definition", async () => {
    const here = project({
      "workflows/outer.yaml": "steps:\n  inner: { workflow: middle, with: { n: 2 } }",
      "workflows/middle.workflow.ts": `
        import { workflow } from "holdfast";
        import { z } from "zod";
        const double = workflow({ input: z.object({ n: z.int() }), run: ({ n }, flow) => flow.step("d", () => n * 2) });
        export default workflow({
          input: z.object({ n: z.int() }),
          async run({ n }: { n: number }, flow) {
            return flow.workflow("leaf", "leaf", { n: await flow.workflow("twice", double, { n }) });
          },
        });`,
      "workflows/leaf.yaml":
        "inputs: { n: number }\nsteps:\n  ok: { ask: 'Is ${inputs.n} fine?' }\noutput: ${steps.ok.action}",
    });
    const { json } = await here.json("run", "outer");
    expect(json.questions).toMatchObject([{ path: "inner/leaf/ok", question: "Is 4 fine?" }]);
    here.write({ "workflows/leaf.yaml": "inputs: { n: number }\nsteps:\n  other: { value: '${inputs.n}' }" });
    expect((await here.json("answer", json.questions[0].id, "approve")).json.output).toBe("approve");
  });

  test("a retry of a child repeats only what failed in it", async () => {
    const log = [];
    const child = code(async (flow) => {
      await flow.step("pay", logging(log));
      return flow.step("ship", () => (log.push("ship") < 3 ? Promise.reject(new Error("Down")) : "shipped"));
    }, "child");
    const { output } = await runCode((flow) => flow.workflow("sub", child, {}, { retry: { times: 1, delay: "1ms" } }));
    expect([output, log]).toEqual(["shipped", ["r/sub/pay", "ship", "ship"]]);
  });

  test("endless recursion meets limits.nesting", async () => {
    const endless = code((flow) => flow.workflow("again", endless));
    expect((await (await open()).run(endless)).error.code).toBe("limit_nesting");
  });
});

describe("inputs", () => {
  const input = z.object({
    order: z.string().refine((order) => order.startsWith("o"), "must start with o"),
    note: z.string().optional(),
    token: z.string().default(() => String(Math.random())),
  });

  test("are refused before a run starts", async () => {
    const engine = await open();
    const order = workflow({ name: "order", input, run: () => 1 });
    await expect(engine.run(order, {})).rejects.toThrow('order needs the input "order"');
    await expect(engine.run(order, { order: "x" })).rejects.toThrow("must start with o");
    await expect(engine.run(order, { order: "o", nope: 1 })).rejects.toThrow('no input "nope"');
    expect(await engine.list()).toEqual([]);
  });

  test("are parsed once by a run that starts in this process", async () => {
    let parses = 0;
    const counted = z.object({ order: z.string().transform((order) => `${order}-${++parses}`) });
    const order = workflow({ name: "order", input: counted, run: (given) => given.order });
    const engine = await open();
    const inputs = { order: "o" };
    expect([(await engine.run(order, inputs)).output, (await engine.run(order, inputs)).output]).toEqual([
      "o-1",
      "o-2",
    ]);
  });

  test("a random default is drawn once, and an input that is added later gets its default", async () => {
    const seen = [];
    const run = async (given, flow) => {
      seen.push(given);
      await flow.ask("ok", { ask: "Go on?" });
    };
    const restart = restarts();
    await (await restart()).run(workflow({ name: "order", input, run }), { order: "o" });
    await approve(await restart(workflow({ name: "order", input: input.extend({ rush: z.int().default(3) }), run })));
    expect(seen).toStrictEqual([
      { order: "o", token: seen[0].token },
      { order: "o", token: seen[0].token, rush: 3 },
    ]);
  });
});

describe("a mistake in the use of the flow fails the run, and no catch hides it", () => {
  const nothing = () => {};
  test.each([
    ["bad_call", /"retries" is not a key here/, (flow) => flow.step("a", nothing, { retries: 1 })],
    ["bad_call", /no option "timout".*"timeout"/, (flow) => flow.ask("a", { ask: "Yes?", timout: "1h" })],
    ["bad_call", /no option "system"/, (flow) => flow.prompt("a", { prompt: "Hi", system: "Be kind" })],
    ["bad_call", /no agent "nobody"/, (flow) => flow.prompt("a", { prompt: "Hi", agent: "nobody" })],
    ["bad_call", /default.*deadline/, (flow) => flow.ask("a", { ask: "Yes?", default: "approve" })],
    ["bad_call", /no function "chrage"/, (flow) => flow.call("a", "chrage")],
    ["bad_call", /no workflow "nowhere"/, (flow) => flow.workflow("a", "nowhere")],
    ["bad_call", /cannot detach/, (flow) => flow.call("a", tool({ wait: { detach: true }, run: nothing }))],
    ["bad_call", /"a\/b" cannot name a step/, (flow) => flow.step("a/b", nothing)],
    ["bad_call", /Give it a function/, (flow) => flow.step("a", Promise.resolve())],
    ["bad_call", /neither a duration nor a time/, (flow) => flow.sleep("a", "soon")],
    ["bad_call", /is a Map/, (flow) => flow.call("a", nothing, { map: new Map() })],
    ["duplicate_step", /"a" is still under way/, (flow) => Promise.all([1, 2].map(() => flow.step("a", nothing)))],
    [
      "duplicate_step",
      /flow that it gives each item/,
      (flow) => flow.each("all", [1, 2], () => flow.step("a", nothing)),
    ],
    ["not_awaited", /"a" was never awaited/, (flow) => void flow.step("a", nothing)],
    ["bad_call", /flow.step: Give it the step's name/, (flow) => flow.step(undefined, nothing)],
    ["bad_call", /flow.step: Give it a function/, (flow) => flow.step(nothing)],
    ["bad_call", /"\(undo\)" cannot name a step/, (flow) => flow.step("(undo)", nothing)],
    ["bad_call", /name of the change/, (flow) => flow.patched()],
    ["bad_call", /neither a duration nor a time/, (flow) => flow.sleep("a", 1e300)],
    [
      "not_awaited",
      /"a1" was never awaited.*forEach/,
      (flow) => [1, 2].forEach(async (n) => void (await flow.step(`a${n}`, nothing))),
    ],
    [
      "nested_call",
      /"a" is awaited inside a step/,
      (flow, a = flow.ask("a", { ask: "Yes?" })) => flow.step("b", () => a),
    ],
    ["nested_call", /flow.sleep was called inside a step/, (flow) => flow.step("a", () => flow.sleep("b", "1s"))],
    [
      "nested_call",
      /flow.step was called inside a step/,
      (flow) => flow.step("a", () => new Promise(setImmediate).then(() => flow.step("b", nothing))),
    ],
  ])("%s: %s", async (code, message, mistake) => {
    const { error } = await runCode(async (flow) => {
      try {
        await mistake(flow);
      } catch {
        return "caught";
      }
    });
    expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
  });

  test("a call that is never awaited is not performed if the code ends at once", async () => {
    const log = [];
    await runCode((flow) => void flow.step("pay", logging(log)));
    expect(log).toEqual([]);
  });

  test("promises in the result are calls that were never awaited", async () => {
    expect((await runCode((flow) => [flow.step("a", nothing)])).error.code).toBe("not_awaited");
  });

  test("an async function that is left waiting gets a warning, and a race's own loser gets none", async () => {
    const engine = await open();
    const leaving = code(async (flow) => {
      void (async () => [await flow.ask("left", { ask: "Pay?" }), await flow.step("pay", nothing)])();
      await Promise.race([flow.ask("lost", { ask: "Stop?" }), flow.step("won", nothing)]);
    });
    expect((await engine.run(leaving, {}, { id: "r" })).status).toBe("completed");
    const warnings = (await eventsOf(engine, "r")).filter(({ type }) => type === "warning");
    expect(warnings).toMatchObject([{ code: "not_awaited", path: "left" }]);
  });

  test("a flow can be destructured, and a bug in the code is given its line", async () => {
    const { error } = await runCode(async ({ step, now }) => (await step("a", nothing))[now()]);
    expect(error.message).toMatch(/^Cannot read properties of null.* \(at calls\.test\.js:\d+\)$/);
  });

  test("an unknown key of the workflow is refused", () => {
    expect(() => workflow({ inputs: {}, run: nothing })).toThrow('no option "inputs". Did you mean "input"?');
  });
});
