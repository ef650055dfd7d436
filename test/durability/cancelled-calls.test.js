import { tool, UnknownOutcome } from "holdfast";
import { expect, test } from "vitest";
import { eventsOf, latch, open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";

const ends = async (engine, id) =>
  (await eventsOf(engine, id)).filter(({ type }) => /^tool\.(?!started)|failed/.test(type)).map(({ type }) => type);

test.each([false, true])("a call that a cancel cut off may have taken effect (idempotent: %s)", async (idempotent) => {
  const begun = latch();
  const engine = await open({ tools: { pay: tool({ idempotent, run: () => new Promise(begun.open) }) } });
  const running = engine.run({ steps: { a: { call: "pay" } } }, {}, { id: "r" });
  await begun;
  await engine.cancel("r", { by: "dana" });
  const message = "The run was cancelled by dana. A call was cut off, and may have taken effect: pay at a.";
  expect([(await running).error.message, (await engine.get("r")).error.message]).toEqual([message, message]);
  expect(await ends(engine, "r")).toEqual(["tool.interrupted"]);
});

test("a cancel does not hide a call whose outcome was being asked about", async () => {
  const pay = () => Promise.reject(new UnknownOutcome("No reply."));
  const engine = await open({ tools: { pay } });
  const { id, questions } = await engine.run({ steps: { a: { call: "pay", retry: { times: 1, delay: "0s" } } } });
  expect(questions).toMatchObject([{ kind: "unknown-outcome" }]);
  expect((await engine.cancel(id)).error.message).toContain("may have taken effect: pay at a.");
  expect((await ends(engine, id)).at(-1)).toBe("tool.interrupted");
});

test("a cancel says nothing of calls that finished, failed plainly or never began", async () => {
  const tools = { ok: () => 1, bad: () => Promise.reject(new Error("Declined.")) };
  const engine = await open({ tools });
  const steps = { a: { call: "ok" }, b: { call: "bad", on_error: "continue" }, c: { call: "ok", wait: true } };
  const { id } = await engine.run({ steps });
  expect((await engine.cancel(id)).error.message).toBe("The run was cancelled.");
});

test.each(["is still running", "was killed"])("cancel and show name the call of a process that %s", async (fate) => {
  const here = project({
    "w.yaml": "steps: { a: { call: pay } }",
    "tools.mjs": `import fs from "node:fs";
      export const pay = () => new Promise(() => fs.appendFileSync("ledger", "paid\\n"));`,
  });
  const { child, done } = here.start(["run", "w.yaml", "--id", "r"]);
  await eventually(() => here.exists("ledger"));
  if (fate === "was killed" && child.kill("SIGKILL")) await done;
  expect((await here.holdfast("cancel", "r")).stderr).toContain("may have taken effect: pay at a.");
  const { stdout } = await here.holdfast("show", "r");
  expect(stdout).toMatch(/^a +pay +interrupted .*may have taken effect/m);
  expect(stdout).not.toMatch(/failed/i);
});
