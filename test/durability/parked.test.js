import { manualClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

const APPROVE = { action: "approve" };
const PAY = {
  inputs: { amount: "number" },
  steps: { gate: { ask: "Pay?" }, paid: { after: "gate.approve", value: "${inputs.amount}" } },
};

test("a run that is parked in memory is not mistaken for a later one with its id", async () => {
  const clock = manualClock();
  const options = { store: project().path("runs.db"), clock };
  const [one, other] = [await open(options), await open(options)];
  await other.answer((await one.run(PAY, { amount: 1 }, { id: "order" })).questions[0].id, APPROVE);
  await clock.advance("2d");
  expect(await other.prune({ olderThan: "1d" })).toMatchObject({ completed: 1 });

  const [{ id }] = (await other.run(PAY, { amount: 2 }, { id: "order" })).questions;
  expect(await one.answer(id, APPROVE)).toMatchObject({ status: "completed", output: 2 });
});
