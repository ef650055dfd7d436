import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project, REPOSITORY } from "../support/project.js";

const INSTALLED = join(REPOSITORY, ".cache/models/transformers");

/** A project that has installed the package, and has downloaded the model before. */
async function handbook(memory, files) {
  const here = project({ "holdfast.yaml": { memory }, ...files });
  mkdirSync(here.path(".holdfast"));
  symlinkSync(join(INSTALLED, "node_modules"), here.path("node_modules"));
  symlinkSync(join(INSTALLED, "models"), here.path(".holdfast/models"));
  const added = await here.json("memory", "add", "docs", "--collection", "kb");
  const best = async (...args) => (await here.json("memory", "search", ...args, "--collection", "kb")).json[0]?.source;
  return { added, best };
}

test.each(["transformers/", "transformers/./.holdfast/models/"])(
  "a local embedding from %s finds a document that shares no word with the question",
  async (from) => {
    const { best } = await handbook(
      { embedding: `${from}Xenova/all-MiniLM-L6-v2` },
      {
        "docs/a.md": "# Refunds\nWe repay the purchase price within a week.",
        "docs/b.md": "# Shipping\nParcels leave our warehouse on Mondays.",
        "docs/c.md": `# Care\n${"Descale the kettle; rinse. ".repeat(200)}`,
      },
    );
    expect([await best("money back"), await best("money back", "--by", "words")]).toEqual(["docs/a.md", undefined]);
  },
);

test("a folder that holds no model is an error that says what it needs", async () => {
  const { added } = await handbook({ embedding: "transformers/./docs" }, { "docs/a.md": "tin" });
  expect(added.json.error.message).toMatch(/could not be loaded.*onnx\/model.onnx/);
});
