import { expect, test } from "vitest";
import { eventsOf } from "../support/engine.js";
import { ask, modelContract, WINDOW } from "./contract.js";
import { startOllama } from "./servers.js";

const engineOn = modelContract(startOllama);

/** The warnings of the last of two exchanges of a session, and what Ollama read of it. */
async function secondExchange(first, second) {
  const engine = await engineOn();
  const workflow = { inputs: { message: "string" }, ...ask("${inputs.message}", { history: "session" }) };
  const say = (text) => engine.run(workflow, { message: `${text}\nReply with the one word OK.` }, { session: "s" });
  await say(first);
  const run = await say(second);
  const events = await eventsOf(engine, run.id);
  return { error: run.error, warnings: events.flatMap((event) => (event.type === "warning" ? event.code : [])) };
}

test("a dropped message is noticed in text of one byte a token", async () => {
  const digits = (tokens) => "1 2 3 4 5 ".repeat(tokens / 10);
  expect(await secondExchange(digits(500), digits(WINDOW / 2))).toEqual({
    error: null,
    warnings: ["context_compacted"],
  });
});

test("a conversation that fits is left whole in text of many bytes a token", async () => {
  const rules = `${"-".repeat(79)}\n`.repeat(40);
  expect(await secondExchange(rules, rules)).toEqual({ error: null, warnings: [] });
});
