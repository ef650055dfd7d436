import { tool } from "holdfast";
import { expect, test } from "vitest";
import { open } from "../support/engine.js";

const FINANCE = ["dana", "kim"].map((by) => ({ by, roles: ["finance"] }));

/** A run whose payment was approved, and gave a result that cannot be recorded. */
async function inDoubt(wait, amount = 900) {
  const paid = [];
  const pay = tool({ wait, run: () => (paid.push(amount) === 1 ? Number.NaN : "paid") });
  const engine = await open({ tools: { pay } });
  let run = await engine.run({ steps: { a: { call: "pay", with: { amount } } } });
  for (const who of FINANCE)
    if (run.status === "waiting") run = await engine.answer(run.questions[0].id, { action: "approve" }, who);
  const [question] = (await engine.resume(run.id)).questions;
  const say = (action, who) =>
    engine.answer(question.id, { action }, who).then(
      ({ status }) => status,
      ({ code }) => code,
    );
  return { question, say, paid };
}

test.each(["retry", "done", "fail"])(
  "only a gate's approvers may answer %s for its call's unknown outcome",
  async (action) => {
    const { question, say, paid } = await inDoubt({ approvers: ["finance"] });
    expect(question).toMatchObject({ kind: "unknown-outcome", approvers: ["finance"] });
    expect([await say(action), await say(action, { by: "eve" }), paid.length]).toEqual([
      "not_approver",
      "not_approver",
      1,
    ]);
    expect(await say(action, FINANCE[0])).toBe(action === "fail" ? "failed" : "completed");
  },
);

test("to repeat a call takes as many people as to approve it, and to call it done takes one", async () => {
  const wait = { approvers: ["finance"], quorum: 2 };
  const { say, paid } = await inDoubt(wait);
  expect([await say("retry", FINANCE[0]), await say("retry", FINANCE[0]), paid.length]).toEqual([
    "waiting",
    "already_answered",
    1,
  ]);
  expect([await say("retry", FINANCE[1]), paid.length]).toEqual(["completed", 2]);
  expect(await (await inDoubt(wait)).say("done", FINANCE[0])).toBe("completed");
});

test("a call that needed nobody's approval needs none for its unknown outcome", async () => {
  const { say } = await inDoubt({ when: ({ amount }) => amount > 500, approvers: ["finance"] }, 5);
  expect(await say("done")).toBe("completed");
});
