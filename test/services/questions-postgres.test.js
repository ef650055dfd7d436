import { inMemory } from "holdfast";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { APPROVE, codeOf, paying } from "../questions/support.js";
import { inboxContract } from "../server/inbox.js";
import { startPostgres } from "../support/postgres.js";
import { eventually } from "../support/project.js";

const PAY = parse(
  `{ inputs: { order: string }, steps: { pay: { call: pay, with: { order: "\${inputs.order}", amount: 5 } } } }`,
);
let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

inboxContract(() => postgres.database());

async function twoEngines(wait) {
  const [memory, { paid, restart }] = [inMemory(), paying(wait)];
  const options = { store: await postgres.database(), announce: memory, clock: undefined };
  return {
    memory,
    paid,
    store: options.store,
    one: await restart(options),
    other: await restart(options, { keep: true }),
  };
}

test("signals that race with their questions and their own redeliveries are each used once, and announced in order", async () => {
  const { memory, paid, one, other } = await twoEngines({ correlation: ({ order }) => order });
  const orders = Array.from({ length: 50 }, (_, index) => `order-${index}`);
  await Promise.all(
    orders.flatMap((order) => [
      one.run(PAY, { order }, { id: order }),
      ...[one, other].map((engine) => engine.signal(order, APPROVE, { id: "evt" })),
    ]),
  );
  expect(paid.map(({ order }) => order).sort()).toEqual([...orders].sort());
  await eventually(() => memory.events.length === 100);
  for (const order of orders) {
    expect(memory.events.filter(({ thread_id }) => thread_id === order).map(({ type }) => type)).toEqual([
      "wait.created",
      "wait.answered",
    ]);
    expect((await other.run(PAY, { order })).status).toBe("waiting");
  }
});

test("one person on two machines cannot fill a quorum of two", async () => {
  const { paid, one, other } = await twoEngines({ quorum: 2 });
  const [{ id }] = (await one.run(PAY, { order: "A" })).questions;
  const codes = await Promise.all([one, other].map((engine) => codeOf(engine.answer(id, APPROVE, { by: "dana" }))));
  expect([codes.sort(), paid]).toEqual([["accepted", "already_answered"], []]);
});

test("a question is announced before the engine closes, however slow its commit is", async () => {
  const { memory, store, one, other } = await twoEngines({});
  await other.close();
  await postgres.sql(
    `CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.3); RETURN NULL; END';
     CREATE TRIGGER dawdle AFTER INSERT ON holdfast.outbox EXECUTE FUNCTION dawdle()`,
    store,
  );
  await one.run(PAY, { order: "A" });
  await one.close();
  expect(memory.of("created")).toHaveLength(1);
});
