import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { DatabaseSync } from "@photostructure/sqlite";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";
import { artifactContract, embed, memoryContract, vectorContract } from "./memory-contract.js";
import { model, obedient } from "./model.js";

const ann = { agent: "clerk", user: "ann" };
const AS_FILES = { "holdfast.yaml": "memory: { folder: memories }" };

describe("on SQLite", () => {
  memoryContract(async () => ({ store: project().path("runs.db") }));
  vectorContract(async () => project().path("runs.db"));

  test("an old memory with a rare word is found among thousands with common ones", async () => {
    const app = project({ "all.md": `# A\norder zebra\n${"# B\norder late\n# C\nparcel late\n".repeat(3500)}` });
    const { memory } = await open({ project: app.root });
    await memory.ingest("all.md", ann);
    expect((await memory.search("late order zebra", ann))[0].line).toBe(1);
    expect((await memory.search("late order", ann)).map(({ text }) => text)).toEqual(Array(5).fill("# B\norder late"));
    expect(await memory.search("parcel order", ann)).toHaveLength(5);
  });
});

describe("as Markdown files", () => {
  memoryContract(async () => ({ store: ":memory:", files: AS_FILES }));

  test("a file that a person adds, edits or deletes counts at once", async () => {
    const app = project(AS_FILES);
    const { memory } = await open({ project: app.root });
    const { id } = await memory.add("likes tea", ann);
    const file = `memories/clerk/users/ann/${id}.md`;
    app.write({ [file]: app.read(file).replace("tea", "coffee"), "memories/clerk/shared/Menu.md": "Coffee is free." });
    expect((await memory.search("coffee", ann)).map((hit) => hit.id).sort()).toEqual([id, "Menu"].sort());
    app.remove("memories/clerk/shared");
    expect(await memory.forget({ ...ann, id })).toBe(1);
    expect([await memory.search("coffee tea", ann), app.exists(file)]).toEqual([[], false]);
  });
});

describe("artifacts in the store", () => artifactContract(async () => ({})));

describe("artifacts on disk", () => {
  artifactContract(async () => ({ artifacts: project().path("kept") }));

  test("content is stored once, and damage to it is an error", async () => {
    const app = project();
    const { artifacts } = await open({ artifacts: app.root });
    const { hash } = await artifacts.put("a", "same", { run: "r" });
    await artifacts.put("b", "same", { run: "r" });
    expect(readdirSync(app.path("anonymous/runs/r/artifacts/content"))).toEqual([hash]);
    app.write({ [`anonymous/runs/r/artifacts/content/${hash}`]: "other" });
    await expect(artifacts.get("a", { run: "r" })).rejects.toMatchObject({ code: "storage_failed" });
  });
});

test("chunks hold all of a document, within their size, at the right lines", async () => {
  const piece = fc.constantFrom(
    "# Head\n",
    "\n",
    "\n\n",
    "```\n",
    "Some words. ",
    "😀".repeat(400),
    "word ".repeat(200),
  );
  const app = project();
  const { memory } = await open({ project: app.root });
  for (const pieces of fc.sample(fc.array(piece, { maxLength: 30, size: "max" }), { seed: 8, numRuns: 40 })) {
    const document = pieces.join("");
    app.write({ "a.md": document });
    await memory.forget({ ...ann, all: true });
    await memory.ingest("a.md", ann);
    const chunks = (await memory.list({ ...ann, limit: 1000 })).reverse();
    expect(
      chunks
        .map(({ text }) => text)
        .join("")
        .replace(/\s/g, ""),
    ).toBe(document.replace(/\s/g, ""));
    for (const { text, line } of chunks) {
      expect(text.length <= 1500 && text.isWellFormed()).toBe(true);
      expect(document.split("\n")[line - 1]).toContain(text.split("\n")[0]);
    }
  }
});

test("a long HTML document is stored to its end, and one with too many tags, or too deep, is refused", async () => {
  const app = project({
    "long.html": `<!--${" ".repeat(17e6)}--><p>zebra</p>`,
    "docs/many.html": "<br>".repeat(1_000_001),
    "docs/deep.html": "<div>".repeat(100_000),
  });
  const { memory } = await open({ project: app.root });
  await memory.ingest("long.html", ann);
  await expect(memory.ingest("docs/deep.html", ann)).rejects.toMatchObject({ code: "limit_nesting" });
  await expect(memory.ingest("docs/many.html", ann)).rejects.toMatchObject({ code: "limit_value" });
  expect(await memory.list(ann)).toMatchObject([{ text: "zebra" }]);
});

test("an embedding model that the settings name is called at its provider, and its outage is an error", async () => {
  const seen = [];
  const server = createServer(async (request, response) => {
    const { model, input } = await json(request);
    seen.push([request.url, request.headers.authorization, model]);
    response.writeHead(input[0] === "down" ? 401 : 200, { "content-type": "application/json" });
    response.end(JSON.stringify({ data: embed(input).map((embedding) => ({ embedding })) }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close());
  const { root } = project({
    "holdfast.yaml": "memory: { embedding: openai/small }",
    ".env": `OPENAI_API_KEY=sk-test-0123456789\nOPENAI_BASE_URL=http://127.0.0.1:${server.address().port}/v1`,
  });
  const { memory } = await open({ project: root });
  await memory.add("has a cat", ann);
  expect(await memory.search("kitten", ann)).toHaveLength(1);
  expect(seen[0]).toEqual(["/v1/embeddings", "Bearer sk-test-0123456789", "small"]);
  await expect(memory.search("down", ann)).rejects.toThrow(/openai\/small/);
});

test("a vector that was stored before there were sketches is still found", async () => {
  const store = project().path("runs.db");
  const { memory } = await open({ store, embedding: embed });
  await memory.add("has a cat", ann);
  const database = new DatabaseSync(store);
  database.exec("UPDATE memories SET sketch = NULL");
  database.close();
  expect(await memory.search("kitten", ann)).toHaveLength(1);
});

test("a replay is sent what was recalled the first time", async () => {
  const app = project();
  const llm = model(({ results }) => (results.length > 0 ? "ok" : { calls: [["ask_user", { question: "Sure?" }]] }));
  const options = {
    model: llm,
    agents: { clerk: { tools: ["ask_user"], memory: { recall: 3 } } },
    store: app.path("runs.db"),
  };
  const engine = await open(options);
  await engine.memory.add("tea, black", ann);
  const run = await engine.chat("clerk", "tea", { user: "ann" });
  await engine.memory.add("tea, green", ann);
  await (await open(options)).answer(run.questions[0].id, { text: "yes" });
  expect(llm.requests[1].prompt).toBe(llm.requests[0].prompt);
});

test("steps use memory too, and a scope that is missing or misspelt is refused", async () => {
  const engine = await open();
  const steps = {
    keep: { call: "remember", with: { agent: "clerk", text: "likes tea", tags: ["drink"], retention: "1d" } },
    find: { after: "keep", call: "recall", with: { agent: "clerk", query: "drinks" } },
  };
  expect((await engine.run({ steps })).output).toMatchObject([{ text: "likes tea" }]);
  const { problems } = await engine.check({
    steps: { a: { call: "recall", with: { query: "x" } }, b: { prompt: "x", tools: ["remember"] } },
  });
  expect(problems.map(({ code }) => code).sort()).toEqual(["bad_tool", "unnamed_agent"]);
  for (const scope of [{ user: "ann" }, { agent: "clerk", userId: "ann" }, { ...ann, shared: true }])
    await expect(engine.memory.add("x", scope)).rejects.toMatchObject({ code: "bad_usage" });
  await expect(engine.memory.forget(ann)).rejects.toMatchObject({ code: "bad_usage" });
});

describe("learn", () => {
  const steps = {
    facts: { prompt: "facts" },
    draft: { prompt: "draft ${steps.facts}" },
    page: { value: "<p>${steps.draft}</p>" },
    review: { ask: "Send?", show: "${steps.page}", actions: ["send", "drop"], learn: true },
  };

  test("feedback is given to later drafts of the same user, and to no other step", async () => {
    const llm = obedient();
    const engine = await open({ model: llm });
    const draft = async (user, answer) => {
      const run = await engine.run({ steps }, {}, { user });
      if (answer) await engine.answer(run.questions[0].id, answer);
      return llm.requests.slice(-2).map(({ prompt }) => prompt);
    };
    await draft("ann", { action: "drop", text: "No emoji." });
    await draft("ann", { action: "send" });
    expect(await draft("ann")).toEqual([
      "facts",
      expect.stringMatching(/^What reviewers said.*\n- No emoji.\n\n---\n\ndraft/),
    ]);
    expect(await draft("bob")).toEqual(["facts", "draft re: facts"]);
  });

  test("a lesson is never cut, and long ones do not pile up in a draft", async () => {
    const llm = obedient();
    const engine = await open({ model: llm });
    const lessons = ["Short.", `${"a ".repeat(25_000)}but not A.`, `${"b ".repeat(5000)}but not B.`];
    const sent = [];
    for (const text of [...lessons, ""]) {
      const { questions } = await engine.run({ steps });
      sent.push(lessons.map((lesson) => llm.requests.at(-1).prompt.includes(lesson)));
      await engine.answer(questions[0].id, { action: "drop", text });
    }
    expect(sent.slice(2)).toEqual([
      [false, true, false],
      [true, false, true],
    ]);
  });

  test("is refused where nothing would be given the lessons", async () => {
    const { problems } = await (await open()).check({ steps: { review: { ask: "Send?", learn: true } } });
    expect(problems).toMatchObject([{ code: "bad_value" }]);
  });
});
