// Runs share commits and ticks. An application keeps a request's tenant or trace in an AsyncLocalStorage.
import { AsyncLocalStorage } from "node:async_hooks";
import { workflow } from "holdfast";
import { expect, test } from "vitest";
import { z } from "zod";
import { latch, open } from "../support/engine.js";

const TENANTS = ["acme", "globex", "initech"];
const tenant = new AsyncLocalStorage();
const tools = { whose: () => tenant.getStore() ?? null };
const sideBySide = (engine, subject) =>
  Promise.all(TENANTS.map((id) => tenant.run(id, () => engine.run(subject, {}, { id }))));

test("a tool and a listener see the context of the call that drives their run", async () => {
  const engine = await open({ tools });
  const heard = new Set();
  engine.on(({ run }) => heard.add(`${run} in ${tenant.getStore()}`));
  const steps = { first: { call: "whose" }, second: { after: "first", call: "whose" } };
  expect((await sideBySide(engine, { steps })).map(({ output }) => output)).toEqual(TENANTS);
  expect([...heard].sort()).toEqual(TENANTS.map((id) => `${id} in ${id}`));
});

test("a tool that hears of a cancel sees it too", async () => {
  const [started, heard] = [new Map(TENANTS.map((id) => [id, latch()])), []];
  const hang = (_args, { runId, signal }) => {
    signal.addEventListener("abort", () => heard.push(`${runId} in ${tenant.getStore()}`));
    started.get(runId).open();
    return latch();
  };
  const engine = await open({ tools: { hang } });
  const runs = sideBySide(engine, { steps: { hang: { call: "hang" } } });
  await Promise.all(started.values());
  await Promise.all([runs, ...TENANTS.map((id) => tenant.run(id, () => engine.cancel(id)))]);
  expect(heard.sort()).toEqual(TENANTS.map((id) => `${id} in ${id}`));
});

test("the items of a workflow in code see it too", async () => {
  const item = async (_item, flow) => [tenant.getStore() ?? null, await flow.call("whose", tools.whose)];
  const subject = workflow({
    name: "items",
    input: z.object({}),
    run: (_input, flow) => flow.each("items", [1, 2, 3], item, { concurrency: 2 }),
  });
  const runs = await sideBySide(await open({ tools }), subject);
  expect(runs.map(({ output }) => output.flat())).toEqual(TENANTS.map((id) => Array(6).fill(id)));
});
