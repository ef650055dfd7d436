import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { approve, REFUNDS, shop } from "../observe/shop.js";
import { eventsOf, open } from "../support/engine.js";
import { startPostgres } from "../support/postgres.js";

const server = await startPostgres();
afterAll(server.stop);

test("on PostgreSQL, a run is migrated by one engine, finished by another, and forked without paying again", async () => {
  const { workflow, model, tools, paid } = shop();
  const options = { store: await server.database(), model, tools };
  const [engine, other] = [await open(options), await open(options)];
  const run = await engine.run(workflow, { orders: ["large"] });

  const today = parse(REFUNDS.replace("Summarise", "Report"));
  expect(await other.migrate({ workflow: today })).toMatchObject([{ run: run.id, status: "migrated" }]);
  expect((await approve(engine, run)).status).toBe("completed");
  expect(model.requests.at(-1).text).toMatch(/^Report/);

  const fork = await other.fork(run.id, { from: "summary" });
  expect([fork.status, await engine.questions()]).toEqual(["completed", []]);
  expect((await eventsOf(engine, fork.id)).filter(({ type }) => type === "question.reused")).toHaveLength(1);
  const again = await approve(other, await other.fork(fork.id, { from: "handled" }));
  expect([again.questions[0].kind, paid]).toEqual(["unknown-outcome", ["large 900"]]);
});

test("on PostgreSQL, of relatives in several engines that come to one payment at once, one makes it", async () => {
  let paid = 0;
  const options = { store: await server.database(), tools: { pay: () => ++paid } };
  const engines = [await open(options), await open(options), await open(options)];
  const workflow = parse("steps: { ok: { ask: Pay? }, a: { after: ok.approve, call: pay } }");
  for (let round = 1; round <= 10; round++) {
    const parent = await engines[0].run(workflow);
    const runs = [parent, await engines[1].fork(parent.id), await engines[2].fork(parent.id)];
    const ends = await Promise.all(runs.map((run, index) => approve(engines[index], run)));
    expect([ends.map(({ status }) => status).sort(), paid]).toEqual([["completed", "waiting", "waiting"], round]);
  }
  expect(await engines[0].prune({ olderThan: "1ms" })).toMatchObject({ completed: 0 });
});
