import { deepEqual } from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { manualClock } from "holdfast/testing";

// The runs in the stored databases, and what a later version must make of them. A released fixture is never rewritten.

export const FIXTURES = join(import.meta.dirname, "fixtures");
export const STALE =
  "A store of this format has another schema. Add a migration, or before a release run: node scripts/store-fixtures.js";

export function fixtures(extension) {
  return readdirSync(FIXTURES).filter((name) => name.endsWith(extension));
}

const REFUND = {
  name: "refund",
  inputs: { amounts: "array" },
  steps: {
    reserved: { each: "inputs.amounts", steps: { one: { call: "reserve", with: { amount: "${item}" } } } },
    paid: { call: "pay", with: { total: "${sum(steps.reserved)}" }, wait: { approvers: ["finance"] } },
  },
};
const REMINDER = { name: "reminder", steps: { nap: { sleep: "30d" }, sent: { after: "nap", value: "sent" } } };

/** `calls` gets the name of each call that is made. */
export function settingsFor(store, date, calls = []) {
  const tools = {
    reserve: ({ amount }) => calls.push("reserve") && amount,
    pay: ({ total }) => calls.push("pay") && `paid ${total} €`,
  };
  return { store, tools, clock: manualClock(Date.parse(date)) };
}

const approve = async (engine, id) =>
  engine.answer((await engine.get(id)).questions[0].id, { action: "approve" }, { by: "finance" });

export async function fill(engine) {
  await engine.run(REFUND, { amounts: [1] }, { id: "done" });
  await approve(engine, "done");
  await engine.run(REFUND, { amounts: [20, 22] }, { id: "parked" });
  await engine.run(REMINDER, {}, { id: "asleep" });
  await engine.run(REFUND, { amounts: [5] }, { id: "queued", detach: true });
}

/** Finishes a stored database's runs, repeating none of their calls. */
export async function finish(open, store, eventually) {
  const calls = [];
  const engine = await open(settingsFor(store, "2026-03-01", calls));
  deepEqual((await approve(engine, "parked")).output, "paid 42 €");
  deepEqual(calls, ["pay"]);
  void engine.work();
  await eventually(
    async () => (await engine.get("queued")).status === "waiting" && (await engine.get("asleep")).output,
  );
  await approve(engine, "queued");
  deepEqual(Object.fromEntries((await engine.list()).map(({ id, output }) => [id, output])), {
    done: "paid 1 €",
    parked: "paid 42 €",
    asleep: "sent",
    queued: "paid 5 €",
  });
}
