import { expect, test } from "vitest";
import { project } from "../support/project.js";
import { inboxContract, payments } from "./inbox.js";

inboxContract(() => project().path("runs.db"));

test("an inbox holds only what its reader may answer, and finds nothing by what they may not see", async () => {
  const { ask, inbox, get, engine } = await payments({ wait: { approvers: ["finance", "owner"], reason: "Suspect" } });
  await engine.run("pay", { order: "A", cents: 1 }, { user: "cleo" });
  await ask("B", 2, {}, "rita");
  const totals = async (query) => {
    const names = ["dana", "cleo", "rita", "rolf", "vera"];
    return Promise.all(names.map(async (as) => (await inbox(query, as)).total));
  };
  expect(await totals("")).toEqual([2, 1, 1, 0, 0]);
  expect(await totals("search=suspect")).toEqual([2, 0, 1, 0, 0]);
  expect(await inbox("everyones=true", "vera")).toMatchObject({ total: 2, yours: 0 });
  const refused = { "?everyones=true": 403, "?after=x": 400, "?due=soon": 400, "/history?after=1:x": 400 };
  for (const [query, status] of Object.entries(refused))
    expect((await get(`/v1/inbox${query}`, "dana")).status).toBe(status);
});

test("whoever started a run does not find its question by their role", async () => {
  const { inbox, engine } = await payments();
  await engine.run("pay", { order: "A", cents: 1 }, { user: "dana" });
  expect([(await inbox()).total, (await inbox("", "erik")).total]).toEqual([0, 1]);
});

test("a closed question says what became of its call, and its error only to those who may read the run", async () => {
  const { ask, answer, get, post, engine } = await payments({ steps: { more: { after: "sent", ask: "Keep it?" } } });
  const outcomeOf = async ({ id }, as = "dana") => (await get(`/v1/questions/${id}`, as)).body.outcome;
  const [good, broken, lost, rejected, left] = await Promise.all(
    ["A", "BROKEN", "LOST", "B", "C"].map((order) => ask(order, 5)),
  );
  expect(await outcomeOf(good)).toBeUndefined();
  for (const question of [good, broken, lost]) await answer(question, "dana");
  await answer(rejected, "dana", { action: "reject" });
  await post(`/v1/runs/${left.run}/cancel`);
  const outcomes = await Promise.all([good, broken, lost, rejected, left].map((question) => outcomeOf(question)));
  expect(outcomes).toEqual(["succeeded", "failed", "unknown", "not_made", "not_made"].map((status) => ({ status })));
  expect((await outcomeOf(broken, "vera")).error).toContain("bank.internal");

  const [doubt] = (await engine.resume(lost.run)).questions;
  expect((await answer(doubt, "dana", { action: "done", value: 1 })).body).not.toHaveProperty("error");
  await engine.cancel(good.run);
  expect([await outcomeOf(lost), await outcomeOf(doubt), await outcomeOf(good)]).toEqual(
    Array(3).fill({ status: "undone" }),
  );
});

test("an approval that a later gate holds up or edits is not said to have been carried out as it was", async () => {
  const files = { "holdfast.yaml": { users: {}, tools: { send: { wait: { approvers: ["admin"] } } } } };
  const { ask, answer, get, engine } = await payments({ files, wait: { approvers: ["admin"] } });
  const first = await ask("A", 500);
  const outcome = async () => (await get(`/v1/questions/${first.id}`)).body.outcome;
  await answer(first, "admin");
  expect(await outcome()).toEqual({ status: "asked_again" });
  await answer((await engine.questions())[0], "admin", { action: "approve", args: { cents: 300 } });
  await answer((await engine.questions())[0], "admin");
  expect(await outcome()).toEqual({ status: "succeeded", args: { order: "A", cents: 300 } });
});

test("a call that is told of its rejection is not said to have been carried out", async () => {
  const { ask, answer, get } = await payments({ wait: { decides: true } });
  const question = await ask("A", 5);
  await answer(question, "dana", { action: "reject" });
  expect((await get(`/v1/questions/${question.id}`, "dana")).body).not.toHaveProperty("outcome");
});

test("an answer is refused under another name than its sender expects, and a bad one says which part is wrong", async () => {
  const { ask, post, paid } = await payments();
  const path = `/v1/questions/${(await ask("A", 5)).id}/answer`;
  expect((await post(`${path}?as=dana`, { action: "approve" }, "erik")).body.error).toEqual({
    code: "forbidden",
    message: "You are signed in as erik now, and not as dana.",
  });
  const { body } = await post(`${path}?as=dana`, { action: "approve", args: { cents: 0 } }, "dana");
  expect(body.error.issues).toEqual([{ trail: ["cents"], message: "0 is less than 1" }]);
  expect(paid).toEqual([]);
});
