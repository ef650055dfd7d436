import { join } from "node:path";
import { expect, test } from "vitest";
import { filesWith } from "../erasure/world.js";
import { open } from "../support/engine.js";
import { png } from "../support/files.js";
import { project, REPOSITORY } from "../support/project.js";
import { model } from "./model.js";

const FILES = {
  "handbook/returns.md": "# Returns\n\nA teapot can be returned within 30 days.\n",
  "handbook/care (new).md": "# Care\n\nWash a teapot by hand.\n",
  "handbook/shipping.md": "# Shipping\n\nParcels go by boat.\n",
  "agents/clerk.prompt.md": "---\ntools: [recall]\nmemory: { collections: [handbook] }\n---\nYou help.",
};

async function withHandbook(reply) {
  const home = project(FILES);
  const engine = await open({ project: home.root, model: model(reply) });
  await engine.memory.ingest(home.path("handbook"), { collection: "handbook" });
  return engine;
}

const filesOf = ({ sources }) => sources?.map(({ file }) => file.replace("handbook/", "")).sort();

test.each([
  ["Yes.", ["care (new).md", "returns.md"]],
  ["Yes, see Returns.md.", ["returns.md"]],
  ["Yes [handbook/care (new).md:3].", ["care (new).md"]],
  ["See old-returns.md and shipping.md.", ["care (new).md", "returns.md"]],
])("the sources of %j are the passages that it names, or else all that its model was shown", async (answer, files) => {
  const engine = await withHandbook(() => answer);
  expect(filesOf(await engine.chat("clerk", "teapot"))).toEqual(files);
});

test("sources include what the model looked up, and stay with a run, its session and its forks", async () => {
  const engine = await withHandbook(({ results }) =>
    results.length > 0 ? "By boat." : { calls: [["unknown"], ["recall", { query: "parcels" }]] },
  );
  const run = await engine.chat("clerk", "xyzzy", { session: "s" });
  const sources = [
    { file: "handbook/shipping.md", title: "Shipping", line: expect.any(Number), collection: "handbook" },
  ];
  const [[listed], [said]] = [await engine.list(), await engine.sessions.history("s")];
  for (const view of [run, await engine.get(run.id), listed, said, await engine.fork(run.id)])
    expect(view.sources).toEqual(sources);
});

test("a source in a PDF has its page", async () => {
  const engine = await withHandbook(() => "Within 45 days (handbook.pdf, page 2).");
  await engine.memory.ingest(join(REPOSITORY, "test/documents/fixtures/handbook.pdf"), { collection: "handbook" });
  expect((await engine.chat("clerk", "Can the kettle be returned?")).sources).toMatchObject([
    { file: expect.stringMatching(/handbook\.pdf$/), page: 2 },
  ]);
});

test("an answer from no document has no sources", async () => {
  const engine = await withHandbook(() => "Hello.");
  await engine.memory.add("Says xyzzy", { agent: "clerk" });
  expect(await engine.chat("clerk", "xyzzy")).not.toHaveProperty("sources");
});

test("the terminal lists an answer's sources apart from the answer, and chat takes a file. Both are stored encrypted", async () => {
  const home = project({
    ...FILES,
    "holdfast.yaml": "model: script/replies.yaml",
    "replies.yaml": [{ text: "By boat." }],
    "workflows/ask.yaml": { steps: { answer: { agent: "clerk", prompt: "parcels" } } },
    "pot.png": png(),
    ".env": `HOLDFAST_ENCRYPTION_KEY=${Buffer.alloc(32, 7).toString("base64")}`,
  });
  await home.holdfast("memory", "add", "handbook", "--collection", "handbook");
  const listed = /Sources:\n {2}handbook\/shipping\.md:\d \(Shipping\)\n/;
  const chat = ["chat", "clerk", "-m", "parcels", "--session", "s", "--attach", "pot.png"];
  for (const command of [["run", "ask", "--id", "asked"], chat])
    expect(await home.holdfast(...command)).toMatchObject({
      stdout: "By boat.\n",
      stderr: expect.stringMatching(listed),
    });
  expect((await home.holdfast("show", "asked")).stdout).toMatch(listed);
  expect(["shipping.md", "pot.png", "IHDR"].flatMap((text) => filesWith(text, home.path(".holdfast")))).toEqual([]);
  const { sessions } = await open({ project: home.root, store: undefined });
  expect(await sessions.history("s")).toMatchObject([{ files: [{ name: "pot.png" }] }]);
});
