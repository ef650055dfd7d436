import { scriptedModel } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { restarts } from "../flow/support.js";
import { eventsOf, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { bytesOfJournal } from "../support/stored.js";

const range = (length) => Array.from({ length }, (_, index) => index);
const words = (name, count) =>
  range(count)
    .map((n) => `${name}${(n * 7919) % 100_003}`)
    .join(" ");
const DOCUMENTS = {
  words: words("word", 10_000),
  "one line over and over": "All work and no play. ".repeat(4000),
  "no spaces": words("word", 10_000).replaceAll(" ", ""),
  emoji: range(45_000)
    .map((n) => String.fromCodePoint(0x1f400 + ((n * n) % 1009)))
    .join(""),
};
const asking = (count) => ({
  inputs: { document: "string" },
  steps: {
    all: { each: range(count), steps: { ask: { prompt: "Part ${item} of ${inputs.document} Is it part ${item}?" } } },
  },
  output: "${steps.all}",
});
const promptOf = (item, document) => `Part ${item} of ${document} Is it part ${item}?`;
const answering = () => scriptedModel(() => "Yes");
const promptsIn = async (engine, id) =>
  (await eventsOf(engine, id)).filter(({ type }) => type === "model.started").map(({ input }) => input.prompt);

describe.each(Object.entries(DOCUMENTS))("prompts that share a document of %s", (_name, document) => {
  test("store it a few times, and the model, inspect and traces get each prompt whole", async () => {
    const [model, spans, store] = [answering(), [], project().path("runs.db")];
    const engine = await open({ model, store, telemetry: { content: true }, onTrace: (span) => spans.push(span) });
    const { id } = await engine.run(asking(50), { document });
    const prompts = range(50).map((item) => promptOf(item, document));
    const textOf = ({ messages }) => messages[0].content[0].text;
    const inputsOf = (wanted) => spans.filter(({ kind }) => kind === wanted).map(({ input }) => input);
    expect(model.requests.map(textOf)).toEqual(prompts);
    expect((await engine.inspect(id, "")).map(({ sent }) => textOf(sent))).toEqual(prompts);
    expect((await promptsIn(engine, id)).every((prompt) => prompt.isWellFormed())).toBe(true);
    await engine.close();
    expect(inputsOf("model").map(textOf)).toEqual(prompts);
    expect(inputsOf("agent")).toEqual(prompts);
    expect(bytesOfJournal(store)).toBeLessThan(12 * Buffer.byteLength(document));
  });
});

const document = DOCUMENTS.words;

test("an event has what is new in its prompt, and a note for the rest", async () => {
  const engine = await open({ model: answering() });
  const prompts = await promptsIn(engine, (await engine.run(asking(3), { document })).id);
  expect(prompts[0]).toBe(promptOf(0, document));
  expect(prompts[2]).toMatch(/^Part 2 of [^[]+\[… \d+ characters recorded before …\][^[]+ Is it part 2\?$/);
});

test("long prompts that share nothing are whole in their events", async () => {
  const engine = await open({ model: answering() });
  const prompts = ["a", "b", "c"].map((name) => words(name, 5000));
  const { id } = await engine.run({ steps: { all: { each: prompts, steps: { ask: { prompt: "${item}" } } } } });
  expect(await promptsIn(engine, id)).toEqual(prompts);
});

test("a fork reuses their replies, unless one word in the shared part differs", async () => {
  const model = answering();
  const engine = await open({ model });
  const { id } = await engine.run(asking(3), { document });
  const fork = await engine.fork(id);
  expect([fork.status, model.requests.length]).toEqual(["completed", 3]);
  expect(await engine.inspect(fork.id, "")).toMatchObject((await engine.inspect(id, "")).map(({ sent }) => ({ sent })));
  await engine.fork(id, { inputs: { document: document.replace(" word7919 ", " other ") } });
  expect(model.requests).toHaveLength(6);
});

test("prompts of different processes share their text, and a conversation goes on from one of them", async () => {
  const model = answering();
  const restart = restarts({ model });
  const pass = { go: { ask: "Go?" }, ask: { after: "go.approve", prompt: "Part ${index} of ${inputs.document}" } };
  let engine = await restart();
  let run = await engine.run(
    { inputs: { document: "string" }, steps: { all: { loop: 3, steps: pass } } },
    { document },
  );
  while (run.status === "waiting") {
    engine = await restart();
    run = await engine.answer(run.questions[0].id, { action: "approve" });
  }
  expect((await promptsIn(engine, run.id))[2].length).toBeLessThan(5000);
  await engine.run({ steps: { more: { prompt: "And?", history: { run: run.id, step: "all[2]/ask" } } } });
  expect(model.requests[3].messages[0]).toEqual(model.requests[2].messages[0]);
});
