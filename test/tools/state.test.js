import { expect, test } from "vitest";
import { eventsOf, open } from "../support/engine.js";

async function count(concurrency, pause) {
  async function add(_args, { state }) {
    state.total += 1;
    await pause();
  }
  const engine = await open({ tools: { add } });
  const steps = { all: { each: "[1, 2]", concurrency, steps: { one: { call: "add" } } } };
  const { id } = await engine.run({ state: { total: 0 }, steps });
  return (await eventsOf(engine, id)).filter(({ code }) => code === "state_race").map(({ message }) => message);
}

test("a call that overwrites what another has written to ctx.state meanwhile gets a warning", async () => {
  const pause = () => new Promise(setImmediate);
  expect(await count(2, pause)).toEqual([expect.stringMatching(/"total".*"set"/)]);
  expect(await count(1, pause)).toEqual([]);
});

test("so does one that ends in the same instant as the other", async () => {
  let shared;
  expect(await count(2, () => (shared ??= new Promise(setImmediate)))).toHaveLength(1);
});
