import { ToolError, UnknownOutcome, workflow } from "holdfast";
import { scriptedModel } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { codeShop, main, wait } from "./code-shop.js";
import { made, noted } from "./shop.js";

describe("undo in a workflow in code", () => {
  test("runs newest first when the code throws, and a resume tries nothing again", async () => {
    const { log, start, engine } = codeShop((make) => [
      main(async (flow) => {
        for (const _ of [1, 2]) await make(flow, "a");
        throw new ToolError("Declined", { code: "declined" });
      }),
    ]);
    const { id, error, undo } = await start();
    expect([error.code, undo.undone]).toEqual(["declined", ["a@2", "a"]]);
    expect((await (await engine()).resume(id)).error.code).toBe("declined");
    expect(log).toEqual(["make a", "make a", "unmake a#2", "unmake a#1"]);
  });

  test("follows flow.cleanup on a cancel, and finds its functions again after a gate", async () => {
    const { log, start, engine, answer } = codeShop((make, { act, tools }) => [
      main(async (flow) => {
        try {
          await flow.each("all", ["p", "q"], (item, flow) => make(flow, item), { concurrency: 1 });
          await make(flow, "b", { undo: { wait: true, run: (made) => tools.unmake(made) } });
          await wait(flow);
        } finally {
          await flow.cleanup(() => flow.step("close", () => act("close")));
        }
      }),
    ]);
    const waiting = await (await engine()).cancel((await start()).id);
    expect(waiting.questions).toMatchObject([{ path: "b/(undo)", question: { function: "b.undo" } }]);
    expect((await answer(waiting, { action: "approve" })).status).toBe("cancelled");
    expect(log.slice(3)).toEqual(["close", "unmake b#1", "unmake q#1", "unmake p#1"]);
  });

  test("covers finished sub-workflows of both forms, at any depth, after a restart", async () => {
    const files = {
      "workflows/top.yaml": "steps: { sub: { workflow: outer, with: { n: x } }, wait: { after: sub, ask: Go? } }",
      "workflows/middle.yaml": `inputs: { n: string }\nsteps: { m: ${made("m")}, sub: { after: m, workflow: inner, with: { n: "\${inputs.n}" } } }`,
    };
    const input = z.object({ n: z.string() });
    const { log, engine } = codeShop(
      (make, { act }) => [
        workflow({
          name: "outer",
          input,
          run: ({ n }, flow) => flow.workflow("sub", "middle", { n: `${n}y` }, { undo: () => act(`undo ${n}`) }),
        }),
        workflow({ name: "inner", input, run: ({ n }, flow) => make(flow, n) }),
      ],
      { files },
    );
    const { id } = await (await engine()).run("top");
    expect((await (await engine()).cancel(id)).undo.undone).toEqual(["sub/sub", "sub/sub/sub/xy", "sub/sub/m"]);
    expect(log).toEqual(["make m", "make xy", "undo x", "unmake xy#1", "unmake m#1"]);
  });

  test("undoes a sub-workflow whose failure the code catches, before the next call, also across a restart", async () => {
    const child = parse(`
steps: { x: ${made("x", "", "wait: true")}, no: { after: x, fail: No } }
finally: { end: ${noted("end")} }`);
    const { log, start, answer } = codeShop((make) => [
      main(async (flow) => {
        await make(flow, "a");
        await flow.workflow("try", child).catch(() => make(flow, "instead"));
      }),
    ]);
    const { status, undo } = await answer(await start(), { action: "approve" });
    expect([status, undo.undone]).toEqual(["completed", ["try/x"]]);
    expect(log).toEqual(["make a", "make x", "unmake x#1", "end", "make instead"]);
  });

  test("undoes a failed item that its each goes on from, before the next", async () => {
    const { log, start, answer } = codeShop((make, { tools }) => [
      main((flow) => {
        const item = async (what, flow) => {
          await make(flow, what, { undo: { wait: true, run: (made) => tools.unmake(made) } });
          if (what === "p") throw new Error("No");
        };
        return flow.each("all", ["p", "q"], item, { concurrency: 1, on_item_error: "continue" });
      }),
    ]);
    expect((await answer(await start(), { action: "approve" })).status).toBe("completed");
    expect(log).toEqual(["make p", "unmake p#1", "make q"]);
  });

  test("asks about a step whose outcome is unknown", async () => {
    const { log, start, answer } = codeShop((_, { tools }) => [
      main((flow) => flow.step("a", () => Promise.reject(new UnknownOutcome("Lost")), { undo: tools.unmake })),
    ]);
    await answer(await start(), { action: "done", value: { id: "found" } });
    expect(log).toEqual(["unmake found"]);
  });

  test("undo: true uses the tool's own, for a call and for a model's calls", async () => {
    const model = scriptedModel([
      { turn: 0, calls: [{ tool: "book", args: { seat: "2B" } }] },
      { turn: 1, text: "Booked." },
    ]);
    const { log, start, engine } = codeShop(
      (_, { tools: { book } }) => [
        main(async (flow) => {
          await flow.call("one", book, { seat: "1A" }, { undo: true });
          await flow.prompt("two", { prompt: "Book", tools: { book }, undo: true });
          await wait(flow);
        }),
      ],
      { model },
    );
    await (await engine()).cancel((await start()).id);
    expect(log.slice(2)).toEqual(["unbook 2B T-2B", "unbook 1A T-1A"]);
  });

  test("code that has lost the undo of a finished step holds the run, and a dry migration says so first", async () => {
    const version = (make, options) => main((flow) => make(flow, "a", options).then(() => wait(flow)));
    let without;
    const { log, start, engine } = codeShop((make) => {
      without = version(make, { undo: undefined });
      return [version(make)];
    });
    const { id } = await start();
    const changed = await engine({ workflows: [without] });
    expect(await changed.migrate({ dryRun: true })).toMatchObject([{ status: "incompatible", fault: { path: "a" } }]);
    await expect(changed.cancel(id)).rejects.toMatchObject({ code: "code_changed" });
    expect((await (await engine()).resume(id)).status).toBe("cancelled");
    expect(log).toEqual(["make a", "unmake a#1"]);
  });

  test("a fault of the code undoes nothing", async () => {
    const { log, start } = codeShop((make) => [
      main(async (flow) => {
        await make(flow, "a");
        await flow.call("b", "note", { text: "b" }, { undo: true });
      }),
    ]);
    expect([(await start()).error.code, log]).toEqual(["bad_call", ["make a"]]);
  });

  test.each([
    ["the step", (flow) => wait(flow)],
    ["its undo", (flow) => flow.step("a", () => {}).then(() => wait(flow))],
  ])("is held if the code has lost %s, until the cancel waives it", async (_, run) => {
    const { log, start, engine } = codeShop((make) => [main((flow) => make(flow, "a").then(() => wait(flow)))]);
    const { id } = await start();
    const changed = await engine({ workflows: [main(run)] });
    await expect(changed.cancel(id)).rejects.toMatchObject({ code: "code_changed" });
    expect(await changed.cancel(id, { undo: false })).toMatchObject({ status: "cancelled", undo: { standing: ["a"] } });
    expect(log).toEqual(["make a"]);
  });

  test("a fork makes an undone step again", async () => {
    const { log, start, engine } = codeShop((make) => [main((flow) => make(flow, "a").then(() => wait(flow)))]);
    const { id } = await start();
    await (await engine()).cancel(id);
    expect((await (await engine()).fork(id)).questions).toMatchObject([{ kind: "ask" }]);
    expect(log).toEqual(["make a", "unmake a#1", "make a"]);
  });
});
