import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";
import { call, obedient } from "./model.js";

const tools = ["remember", "recall"];
const texts = (hits) => hits.map(({ text }) => text);
const ann = { agent: "clerk", user: "ann" };

/** What holds of memory wherever it is kept. `where` gives `{store, files}` for a new, empty one. */
export function memoryContract(where) {
  async function setUp(memory = {}, more = {}) {
    const { store, files } = await where();
    const app = project({ ...files, ...more });
    let now = Date.parse("2027-01-01");
    const clock = { now: () => now, at: () => () => {} };
    const llm = obedient();
    const options = {
      model: llm,
      clock,
      agents: { clerk: { tools, memory }, other: { tools, memory } },
      project: app.root,
      store,
    };
    const engine = await open(options);
    const say = async (message, run = {}, agent = "clerk") =>
      (await engine.chat(agent, message, { user: "ann", ...run })).output;
    return { app, llm, engine, say, another: () => open(options), pass: (time) => (now += time) };
  }

  test("an agent recalls what it remembered, from another engine, by some of its words in any form", async () => {
    const { say, another } = await setUp();
    for (const text of ["Prefers refunds to her café card", "Lives in Zürich", "住在东京的公寓"])
      await say(call(["remember", { text }]));
    const { memory } = await another();
    expect(texts(await memory.search("Where should the REFUND go?", ann))).toEqual([
      "Prefers refunds to her café card",
    ]);
    expect(texts(await memory.search("zurich", ann))).toEqual(["Lives in Zürich"]);
    expect(texts(await memory.search("东京", ann))).toEqual(["住在东京的公寓"]);
    expect(await say(call(["recall", { query: "living" }]))).toBe("- [2027-01-01] Lives in Zürich");
  });

  test("one user's or agent's memories never reach another's prompt", async () => {
    const { llm, say } = await setUp({ recall: 5 });
    await say(call(["remember", { text: "card pin 4711" }]));
    await say(call(["remember", { text: "card pin 0815" }]), { user: undefined });
    await say("my card");
    expect(llm.requests.at(-1).prompt).toMatch(/^From your memory.*\n- \S+ card pin 4711\n\n---\n\nmy card$/);
    llm.requests.length = 0;
    for (const user of ["bob", "Ann", "ann/", "../users/ann", "anonymous"])
      await say(call(["recall", { query: "card" }]), { user });
    await say(call(["recall", { query: "card" }]), {}, "other");
    await say(call(["recall", { query: "card", agent: "clerk" }]), {}, "other");
    expect(llm.requests.map(({ all }) => all).join()).not.toMatch(/4711|0815/);
  });

  test("a rare word outweighs a common one, and a query is only ever words", async () => {
    const { memory } = (await setUp()).engine;
    for (const text of [
      "order alpha",
      "parcel lost",
      "order beta",
      "order gamma \0 \ud800",
      "nothing here",
      "nor here",
      "nor there",
    ])
      await memory.add(text, ann);
    expect(texts(await memory.search("order parcel", ann))[0]).toBe("parcel lost");
    expect(texts(await memory.search("\"lost* NEAR( scope: & | ! \\ \0 ' --", ann))).toEqual(["parcel lost"]);
    expect([await memory.search("", ann), await memory.search("the ?", ann)]).toEqual([[], []]);
  });

  test("retention and the size cap are enforced", async () => {
    const { engine, say, pass } = await setUp({ retention: "7d", max_entries: 3 });
    for (const name of "abcabd") {
      await say(call(["remember", { text: `fact ${name}` }]));
      pass(86_400_000);
    }
    expect(texts(await engine.memory.list(ann))).toEqual(["fact d", "fact b", "fact a"]);
    pass(5 * 86_400_000);
    expect(texts(await engine.memory.search("fact", ann))).toEqual(["fact d"]);
  });

  test("what is kept for a session stays in it, and goes with its user", async () => {
    const { engine, say } = await setUp({ retention: "session" });
    await say(call(["remember", { text: "table 4" }]), { session: "a" });
    await engine.memory.add("table 9", { ...ann, user: "ann0" });
    expect(await say(call(["recall", { query: "table" }]), { session: "a" })).toContain("table 4");
    expect(await say(call(["recall", { query: "table" }]), { session: "b" })).toBe("Nothing was found.");
    expect(await engine.memory.forget({ ...ann, all: true })).toBe(1);
    expect(await engine.memory.search("table", { ...ann, session: "a" })).toEqual([]);
  });

  test("an agent's retention holds for what it remembers in another agent's name", async () => {
    const { engine } = await setUp();
    const agent = { tools: [{ name: "remember", with: { agent: "clerk" } }], memory: { retention: "session" } };
    const prompt = call(["remember", { text: "table 4" }]);
    await engine.run({ steps: { a: { agent, prompt } } }, {}, { user: "ann", session: "a" });
    expect(texts(await engine.memory.search("table", { ...ann, session: "a" }))).toEqual(["table 4"]);
    expect(await engine.memory.search("table", { ...ann, session: "b" })).toEqual([]);
  });

  test("documents are stored in chunks that carry their source, outside the cap, and replace their old version", async () => {
    const guide = (days) => `\ufeff# Guide\r\n\r\n## Shipping\r\nBy sea.\r\n\r\n## Refunds\r\nWithin ${days} days.\r\n`;
    const { app, engine, say } = await setUp(
      { max_entries: 1 },
      { "docs/guide.md": guide(30), "docs/logo.png": "x", "docs/.env": "x", "docs/faq.html": "<p>Ask <b>Ivy</b></p>" },
    );
    const shared = { agent: "clerk", shared: true };
    expect(await engine.memory.ingest("docs", shared)).toEqual({
      documents: [
        { source: "docs/faq.html", chunks: 1 },
        { source: "docs/guide.md", chunks: 2 },
      ],
      skipped: ["docs/logo.png"],
      removed: [],
      unreadable: [],
    });
    app.write({ "docs/guide.md": guide(14) });
    await engine.memory.ingest("docs/guide.md", shared);
    await say(call(["remember", { text: "x" }]));
    expect(await say(call(["recall", { query: "refund" }]), { user: "bob" })).toBe(
      "- [docs/guide.md:6] Guide › Refunds\n  ## Refunds\n  Within 14 days.",
    );
    expect(await engine.memory.forget({ ...shared, source: "docs/guide.md" })).toBe(2);
    expect(texts(await engine.memory.list(shared))).toEqual(["Ask Ivy"]);
  });

  test("a collection is searched by the agents that name it, and its hits say where they are from", async () => {
    const kettle = (number) => [`kb/${number}.md`, `# Model M${number}\nA kettle.\n## Returns\nWithin ${number} days.`];
    const files = Object.fromEntries([11, 12, 13, 14, 15, 16, 17].map(kettle));
    const { engine, llm } = await setUp(
      {},
      { ...files, "agents/sales.prompt.md": "---\nmemory: {collections: [kb]}\n---\nHi" },
    );
    await engine.memory.ingest("kb", { collection: "kb" });
    const question = "How many days do I have to return the M12?";
    const hit = { source: "kb/12.md", title: "Model M12", headings: ["Returns"], line: 3, collection: "kb" };
    for (const scope of [{ collection: "kb" }, { agent: "sales", user: "bob" }, { collections: ["other", "kb"] }])
      expect((await engine.memory.search(question, scope)).slice(0, 2)).toContainEqual(expect.objectContaining(hit));
    for (const scope of [ann, { agent: "kb" }, { agent: "@kb", shared: true }, { collection: "other" }])
      expect(await engine.memory.search(question, scope)).toEqual([]);
    expect(await engine.memory.collections()).toEqual(["kb"]);

    await engine.chat("sales", question, { user: "ann" });
    expect(llm.requests.at(-1).prompt).toContain("- [kb/12.md:3] Model M12 › Returns\n  ## Returns\n  Within 12 days.");
    const { output } = await engine.run({
      steps: {
        unnamed: {
          prompt: call(["recall", { query: "M13 returns" }]),
          tools: ["recall"],
          memory: { collections: ["kb"], recall: 0 },
        },
        called: { call: "recall", with: { query: "M14 returns", collections: ["kb"] } },
        both: { value: ["${steps.unnamed}", "${steps.called.map(hit, hit.text)}"] },
      },
    });
    expect(output).toEqual([
      expect.stringContaining("Within 13 days."),
      expect.arrayContaining(["## Returns\nWithin 14 days."]),
    ]);
    expect(await engine.memory.forget({ collection: "kb", all: true })).toBe(14);
  });

  test("a file is read again only if it has changed, or if any of its chunks is missing", async () => {
    const { app, engine } = await setUp({}, { "docs/a.md": "# A\none\n# B\ntwo", "docs/b.md": "three" });
    const kb = { collection: "kb" };
    const stored = async () =>
      (await engine.memory.ingest("docs", kb)).documents.flatMap(({ source, unchanged }) => (unchanged ? [] : source));
    expect([await stored(), await stored()]).toEqual([["docs/a.md", "docs/b.md"], []]);
    app.write({ "docs/b.md": "four" });
    expect(await stored()).toEqual(["docs/b.md"]);
    for (const word of ["one", "two"]) {
      await engine.memory.forget({ ...kb, id: (await engine.memory.search(word, kb))[0].id });
      expect(await stored()).toEqual(["docs/a.md"]);
    }
    expect(texts(await engine.memory.list(kb)).sort()).toEqual(["# A\none", "# B\ntwo", "four"]);
  });

  test("adding a folder again forgets the files that have gone from it, and nothing else", async () => {
    const files = { "docs/a.md": "kept", "docs/old/b.md": "deleted", "docs/c.csv": "named", "docs2/d.md": "beside" };
    const { app, engine } = await setUp({}, files);
    const { memory } = engine;
    const bob = { ...ann, user: "bob" };
    for (const path of ["docs", "docs/c.csv", "docs2"]) await memory.ingest(path, ann);
    await memory.ingest("docs/old", bob);
    await memory.add("note", ann);
    app.remove("docs/old");
    app.remove("docs2");
    expect((await memory.ingest("docs", ann)).removed).toEqual(["docs/old/b.md"]);
    expect(texts(await memory.list(ann)).sort()).toEqual(["beside", "kept", "named", "note"]);
    expect(texts(await memory.list(bob))).toEqual(["deleted"]);
    app.remove("docs/a.md");
    expect(await memory.ingest("docs", ann)).toMatchObject({ documents: [], removed: ["docs/a.md"] });
    await expect(memory.ingest("docs", ann)).rejects.toMatchObject({ code: "no_file" });
  });
}

const TOPICS = [/cat|kitten/, /invoice|bill/, /rain|weather/];
export const embed = (list) => list.map((text) => TOPICS.map((topic) => Number(topic.test(text))));

export function vectorContract(locate) {
  test("search by meaning is fused with search by words, within the scope", async () => {
    const { memory } = await open({ store: await locate(), embedding: embed });
    for (const text of ["has a cat named Ada", "owes an invoice", "Ada is also her sister", "likes rain"])
      await memory.add(text, ann);
    await memory.add("a kitten of Bob's", { ...ann, user: "bob" });
    expect(texts(await memory.search("kitten", ann))).toEqual(["has a cat named Ada"]);
    expect(texts(await memory.search("kitten Ada", ann))).toEqual(["has a cat named Ada", "Ada is also her sister"]);
  });

  test("among thousands of vectors the nearest are found in their order, even if no number is negative", async () => {
    // Points on a curve, so that each is nearest to its neighbours.
    const wave = (at) => Array.from({ length: 40 }, (_, axis) => 1.1 + Math.sin((at * (axis + 1)) / 1000 + axis));
    const embedding = (list) => list.map((text) => wave(Number(/[\d.]+$/.exec(text)[0])));
    const app = project({ "a.md": Array.from({ length: 2000 }, (_, at) => `# Point\n${at}\n`).join("") });
    const { memory } = await open({ project: app.root, store: await locate(), embedding });
    await memory.ingest("a.md", ann);
    for (const at of [5, 1000, 1990]) {
      const hits = await memory.search(`${at}.3`, { ...ann, limit: 3, by: "meaning" });
      expect(texts(hits)).toEqual([at, at + 1, at - 1].map((near) => `# Point\n${near}`));
    }
  });

  test("memories from before the embedding, or from one of another size, are still found by their words", async () => {
    const store = await locate();
    await (await open({ store })).memory.add("old cat", ann);
    await (await open({ store, embedding: (list) => list.map(() => [1, 0]) })).memory.add("older cat", ann);
    const { memory } = await open({ store, embedding: embed });
    expect([await memory.search("kitten", ann), texts(await memory.search("cat", ann)).sort()]).toEqual([
      [],
      ["old cat", "older cat"],
    ]);
  });
}

/** What holds of artifacts on any storage. `where` gives the options of an engine with a new one. */
export function artifactContract(where) {
  const scope = { user: "ann", session: "s" };

  test("text, JSON and bytes come back as they were, under any name", async () => {
    const { artifacts } = await open(await where());
    const values = {
      "../../x": "\ufeff{}",
      A: { a: [1, null] },
      a: null,
      ["é/".repeat(99)]: "",
      bytes: new Uint8Array([0, 255]),
    };
    for (const [name, content] of Object.entries(values)) await artifacts.put(name, content, scope);
    for (const [name, content] of Object.entries(values)) {
      const found = (await artifacts.get(name, scope)).content;
      expect(name === "bytes" ? Uint8Array.from(found) : found).toEqual(content);
    }
    expect((await artifacts.list(scope)).map(({ name }) => name)).toEqual(Object.keys(values).sort());
    await artifacts.clear(scope);
    expect([await artifacts.list(scope), await artifacts.get("a", scope)]).toEqual([[], undefined]);
  });

  test("artifacts and scratchpads last for a session, and never reach another user's prompt", async () => {
    const tools = ["save_artifact", "read_artifact", "list_artifacts", "scratchpad"];
    const engine = await open({
      ...(await where()),
      model: obedient(),
      agents: { clerk: { tools }, other: { tools } },
    });
    const say = async (agent, message, run) => (await engine.chat(agent, message, run)).output;
    await say(
      "clerk",
      call(["save_artifact", { name: "plan", content: { pin: 4711 } }], ["scratchpad", { text: "pin 0815" }]),
      scope,
    );
    const read = call(["read_artifact", { name: "plan" }], ["scratchpad"]);
    expect(await say("clerk", read, scope)).toBe('{"pin":4711}\npin 0815');
    expect(await say("other", read, scope)).toBe('{"pin":4711}\n(empty)');
    for (const run of [
      { user: "bob", session: "s" },
      { user: "ann", session: "t" },
      { session: "s" },
      { user: "ann" },
    ]) {
      expect(await say("clerk", read, run)).toBe('There is no artifact "plan". There are none.\n(empty)');
      expect(await say("clerk", call(["list_artifacts"]), run)).toBe("(none)");
    }
  });
}
