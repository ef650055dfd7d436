import { scriptedModel } from "holdfast/testing";
import { expect, test } from "vitest";
import { open } from "../support/engine.js";

const OPTION = "Refill my prescription";
const INVENTED = "refill_for_ada_lovelace";

/** The spans of a run in which a model makes up a tool, and offers options that a step then offers too. */
async function spansWith(content) {
  const spans = [];
  const model = scriptedModel([
    { turn: 0, calls: [{ tool: INVENTED, args: {} }] },
    { turn: 1, calls: [{ tool: "ask_user", args: { question: "Which?", options: [OPTION] } }] },
    { text: OPTION },
  ]);
  const engine = await open({ model, telemetry: { content }, onTrace: (span) => spans.push(span) });
  const steps = {
    talk: { prompt: "Help.", tools: ["ask_user"] },
    again: { call: "ask_user", with: { question: "Sure?", options: ["${steps.talk}"] } },
    review: { after: "again", ask: "Ship it?", actions: ["ship"] },
  };
  let run = await engine.run({ steps });
  for (const action of [OPTION, OPTION, "ship"]) run = await engine.answer(run.questions[0].id, { action });
  await engine.close();
  return spans;
}

const outcomesOf = (spans) => spans.filter(({ kind }) => kind === "question").map(({ outcome }) => outcome);

test("without content, a span has an author's action, and no option or name that a model wrote", async () => {
  const spans = await spansWith(false);
  expect(outcomesOf(spans)).toEqual([undefined, undefined, "ship"]);
  // A listener is given an error's message, and an exporter only its code.
  expect(JSON.stringify(spans.map((span) => ({ ...span, error: span.error?.code })))).not.toMatch(/refill/i);
});

test("with content, it has them", async () => {
  const spans = await spansWith(true);
  expect(outcomesOf(spans)).toEqual([OPTION, OPTION, "ship"]);
  expect(spans.map(({ name }) => name)).toContain(INVENTED);
});
