import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

test("a run that is parked on timers names the nearest, and its time", async () => {
  const home = project({
    "w.yaml": `
steps:
  brief: { sleep: 1ms }
  late: { after: brief, sleep: "2999-01-01T00:00:00Z" }
  soon: { after: brief, sleep: "2998-01-01T00:00:00Z" }`,
  });
  const { code, stderr } = await home.holdfast("run", "w.yaml", "--id", "one");
  expect(code).toBe(3);
  expect(stderr).toContain("waiting one for a timer at soon, until 2998-01-01T00:00:00.000Z. Continue it with");
});

test("a queued run names the run ahead of it, and its own timer once its turn has come", async () => {
  const home = project({
    "ask.yaml": "steps: { a: { ask: Go on? } }",
    "nap.yaml": 'steps: { nap: { sleep: "2999-01-01T00:00:00Z" } }',
  });
  const [{ id }] = (await home.json("run", "ask.yaml", "--id", "one", "--session", "s")).json.questions;
  const queued = await home.holdfast("run", "nap.yaml", "--id", "two", "--session", "s");
  expect(queued.stderr).toContain("waiting two for an earlier run of its session, one. Continue it with");
  await home.holdfast("answer", id, "approve");
  expect((await home.holdfast("resume", "two")).stderr).toContain("waiting two for a timer at nap, until 2999");
});

test("resume with no id shows the approvals that a quorum has had", async () => {
  const home = project({
    "w.yaml": "steps: { nap: { sleep: 2h }, a: { ask: Go on?, approvers: [dana, kim], quorum: 2 } }",
    // It lives a day ago, so the run's timer is due by now.
    "vote.mjs": `
      import { createEngine } from ${JSON.stringify(new URL("../../dist/index.js", import.meta.url))};
      const engine = await createEngine({ clock: { now: () => Date.now() - 86_400_000, at: () => () => {} } });
      const { questions } = await engine.run("w.yaml");
      await engine.answer(questions[0].id, { action: "approve" }, { by: "dana" });
      await engine.close();`,
  });
  expect(await home.spawn(process.execPath, ["vote.mjs"]).done).toMatchObject({ code: 0, stderr: "" });
  expect((await home.holdfast("resume")).stdout).toContain("Approved by: dana at ");
});

test("a run parks again after a reminder that it finds due before its timer has fired", async () => {
  let now = Date.now();
  const engine = await open({ clock: { now: () => now, at: () => () => {} } });
  const { id } = await engine.run({ steps: { go: { ask: "Go?", remind: "1h" } } });
  now += 2 * 3_600_000;
  expect(await engine.resume(id)).toMatchObject({ status: "waiting" });
  const types = [];
  for await (const { type } of engine.events(id, { live: false })) types.push(type);
  expect(types.filter((type) => type === "question.reminded")).toHaveLength(1);
});
