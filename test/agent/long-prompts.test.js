import { dirname } from "node:path";
import { generateText } from "ai";
import { scriptedModel } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { bytesBeneath } from "../encryption/workload.js";
import { code, restarts } from "../flow/support.js";
import { eventsOf, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { bytesOfJournal } from "../support/stored.js";
import { longPromptsContract, promptsSent, textOf } from "./long-prompts-contract.js";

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

longPromptsContract(
  () => project().path("runs.db"),
  (store) => bytesBeneath(dirname(store)),
);

test("a fork's events have the text that is new in it, and it stores no prompt that it did not reuse", async () => {
  const store = project().path("runs.db");
  const [engine, other] = [await open({ model: answering(), store }), words("other", 10_000)];
  const { id } = await engine.run(asking(3), { document });
  const parent = bytesOfJournal(store);
  const fork = await engine.fork(id, { inputs: { document: other } });
  const prompts = await promptsIn(engine, fork.id);
  expect(prompts[0]).toBe(promptOf(0, other));
  expect(prompts[2]).toMatch(/^Part 2 of .* Is it part 2\?$/);
  expect((bytesOfJournal(store) - parent) / parent).toBeLessThan(other.length / document.length + 0.05);
});

test("a prompt that was refused before it was sent is whole in the event of the call that sends it", async () => {
  const engine = await open({ model: scriptedModel(() => ({ text: "Yes", usage: { input: 10, output: 0 } })) });
  const steps = { first: { prompt: "Hello" }, long: { after: "first", prompt: document } };
  const { id, error } = await engine.run({ limits: { tokens: 5 }, steps });
  expect(error.code).toBe("limit_tokens");
  await engine.resume(id);
  const fork = await engine.fork(id, { workflow: { steps } });
  expect(await promptsIn(engine, fork.id)).toEqual([document]);
});

describe.each([
  ["flow.prompt", (flow, prompt) => flow.prompt("ask", { prompt })],
  ["flow.model", (flow, prompt) => generateText({ model: flow.model(), prompt })],
  ["a file"],
])("a reply to a long prompt of %s", (_name, ask) => {
  const reading = (texts) =>
    ask
      ? code(async (flow) => {
          for (const text of texts) await ask(flow, text);
          await flow.ask("go", { ask: "Go?" });
        })
      : {
          steps: {
            ...Object.fromEntries(texts.map((prompt, n) => [`ask${n}`, { prompt }])),
            go: { after: texts.map((_, n) => `ask${n}`), ask: "Go?" },
          },
        };
  const texts = range(3).map((item) => promptOf(item, document.slice(0, 20_000)));

  test.each([
    ["nothing", texts, "compatible"],
    ["one word of a repeat", texts.with(2, texts[2].replace(" word18763 ", " word18764 ")), "incompatible"],
  ])("stands in a migration and a fork only if it is unchanged, when %s changes", async (_what, today, status) => {
    const model = answering();
    const restart = restarts({ model });
    const { id } = await (await restart()).run(reading(texts));
    const [engine, workflow] = [await restart(), { ...reading(today), ...(!ask && { description: "Edited" }) }];
    const [migration] = await engine.migrate({ workflow, dryRun: true });
    expect(migration.status.replace("current", "compatible")).toBe(status);
    const fork = await engine.fork(id, { workflow });
    expect(model.requests.slice(3).map(textOf)).toEqual(today.filter((text) => !texts.includes(text)));
    expect(await promptsSent(engine, fork.id)).toEqual(today);
  });
});

test("a recorded case pins long prompts whole, and no view has a part of a secret that a tool put in them", async () => {
  const SECRET = "open sesame, said the 40 thieves";
  const here = project(
    {
      "holdfast.yaml": { model: "script/replies.yaml" },
      "replies.yaml": [{ text: "Yes" }],
      // A piece may end at any space or comma, so many of these would lie across a cut.
      "tools.mjs": `export const read = (_, ctx) =>
        Array.from({ length: 1000 }, (_, n) => n + " " + ctx.secret("PHRASE")).join(" ");`,
    },
    { PHRASE: SECRET },
  );
  const write = (end) => {
    const all = { each: [0, 1, 2], steps: { ask: { prompt: `Part \${item} of \${steps.read}${end}` } } };
    here.write({ "workflows/read.yaml": { steps: { read: { call: "read" }, all } } });
  };
  write("");
  await here.holdfast("run", "read", "--id", "r");
  await here.holdfast("test", "--record", "r");
  const [recorded, { stdout }] = [here.read("tests/r.test.yaml"), await here.holdfast("show", "r", "--path", "all")];
  expect(stdout.match(/\[secret PHRASE]/g).length).toBeGreaterThanOrEqual(3000);
  expect(recorded + stdout).not.toContain("recorded before");
  expect(bytesBeneath(here.root).toString()).not.toMatch(/sesame|thieves/);
  expect((await here.holdfast("test")).code).toBe(0);
  write(".");
  expect((await here.holdfast("test")).code).toBe(1);
});
