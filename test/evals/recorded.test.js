import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { recordedContract } from "./recorded-contract.js";
import { evaluated, TRIAGE } from "./support.js";

recordedContract(
  () => "",
  (here, table) => {
    const database = new DatabaseSync(here.path(".holdfast/holdfast.db"), { readOnly: true });
    const rows = database.prepare(`SELECT * FROM ${table}`).all();
    database.close();
    return rows;
  },
);

test("a recorded run of a session is replayed with the conversation that it had, and with its answer to an ask", async () => {
  const steps = {
    said: { prompt: "${inputs.text}", history: "session" },
    review: { ask: "Send ${steps.said}?", actions: ["send", "drop"] },
  };
  const keys = {
    data: { runs: {} },
    where: "row.answers[0].action == 'send'",
    variants: { cheap: { model: "openai/lazy" } },
    scores: { right: "questions[0].action == 'send'" },
  };
  const { here, run } = await evaluated(
    keys,
    { "workflows/triage.yaml": { ...TRIAGE, steps, output: "${steps.said}" } },
    ({ number }) => `reply ${number}`,
  );
  for (const [text, action] of [
    ["first", "drop"],
    ["second", "send"],
  ]) {
    const { json } = await here.json("run", "triage", "-i", `text=${text}`, "--session", "s");
    await here.holdfast("answer", json.questions[0].id, action);
  }
  const { requests, variants } = await run();
  expect(requests.map(({ messages }) => messages.map(({ text }) => text))).toEqual([["first", "reply 0", "second"]]);
  expect(variants[0].scores.right.mean).toBe(1);
});
