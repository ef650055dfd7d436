import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project, REPOSITORY } from "../support/project.js";

const INSTALLED = join(REPOSITORY, ".cache/models/transformers");
const embedding = "transformers/Xenova/all-MiniLM-L6-v2";

/** A project that has installed the package, and has downloaded the models before. */
async function handbook(memory, files) {
  const here = project({ "holdfast.yaml": { memory }, ...files });
  mkdirSync(here.path(".holdfast"));
  symlinkSync(join(INSTALLED, "node_modules"), here.path("node_modules"));
  symlinkSync(join(INSTALLED, "models"), here.path(".holdfast/models"));
  const added = await here.json("memory", "add", "docs", "--collection", "kb");
  const best = async (...args) => (await here.json("memory", "search", ...args, "--collection", "kb")).json[0]?.source;
  return { added, best };
}

test("a local embedding finds a document that shares no word with the question", async () => {
  const { best } = await handbook(
    { embedding },
    {
      "docs/a.md": "# Refunds\nWe repay the purchase price within a week.",
      "docs/b.md": "# Shipping\nParcels leave our warehouse on Mondays.",
      "docs/c.md": `# Care\n${"Descale the kettle; rinse. ".repeat(200)}`,
    },
  );
  expect([await best("money back"), await best("money back", "--by", "words")]).toEqual(["docs/a.md", undefined]);
});

test("a local reranker puts the answer before a text that only repeats the question's words", async () => {
  const { best } = await handbook(
    { reranker: "transformers/./.holdfast/models/cross-encoder/ms-marco-MiniLM-L6-v2" },
    {
      "docs/a.md": "Long warranty? Last kettle! Kettle warranty posters, long and last.",
      "docs/b.md": "The warranty on a kettle runs for two years from the day on which it was bought.",
      "docs/c.md": "The kettle is red.",
    },
  );
  const question = "How long does the kettle warranty last?";
  expect([await best(question, "--by", "words"), await best(question)]).toEqual(["docs/a.md", "docs/b.md"]);
});

test("a folder that holds no model is an error that says what it needs", async () => {
  const { added } = await handbook({ embedding: "transformers/./docs" }, { "docs/a.md": "tin" });
  expect(added.json.error.message).toMatch(/could not be loaded.*onnx\/model.onnx/);
});
