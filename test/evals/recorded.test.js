import { readFileSync } from "node:fs";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { open } from "../support/engine.js";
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

test("a recorded run is replayed with its attachments, and one that was steered is left out", async () => {
  const steps = { go: { ask: "Go?" }, said: { after: "go.approve", prompt: "${inputs.text}", history: "session" } };
  const keys = { data: { runs: {} }, scores: { right: "true" } };
  const { here, run } = await evaluated(keys, { "workflows/triage.yaml": { ...TRIAGE, steps } });
  const data = readFileSync(new URL("../../docs/images/evals.png", import.meta.url));
  const engine = await open({ project: here.root, store: undefined });
  for (const id of ["attached", "steered"]) {
    const { questions } = await engine.run(
      "triage",
      { text: id },
      { id, session: id, files: [{ name: "a.png", data }] },
    );
    if (id === "steered") await engine.steer(id, "Say refund.");
    await engine.answer(questions[0].id, { action: "approve" });
  }
  await engine.close();
  const { rows, requests, evals } = await run();
  expect(rows.map(({ run }) => run)).toEqual(["attached"]);
  expect(JSON.stringify(requests[0].body).includes(data.toString("base64"))).toBe(true);
  expect(evals[0].warnings).toEqual(["Steered runs cannot be replayed, so the eval leaves out 1."]);
});
