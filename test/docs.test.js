import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesOf, runTranscripts } from "./support/docs.js";
import { open } from "./support/engine.js";
import { project, REPOSITORY } from "./support/project.js";

const read = (page) => readFileSync(join(REPOSITORY, page), "utf8");

test.each(["README.md", "docs/workflows.md", "docs/library.md"])("the examples of %s run as shown", async (page) => {
  const here = project(filesOf(page));
  mkdirSync(here.path("node_modules"));
  symlinkSync(REPOSITORY, here.path("node_modules/holdfast"));
  symlinkSync(join(REPOSITORY, "node_modules/zod"), here.path("node_modules/zod"));
  expect(await runTranscripts(page, here)).toBeGreaterThan(0);
});

test("the examples of docs/expressions.md give what they say", async () => {
  const examples = read("docs/expressions.md").split("## Examples")[1];
  const order = JSON.parse(/`(\{.*\})`:/.exec(examples)[1]);
  const rows = [...examples.matchAll(/^\| `(.*)` \| `(.*)` \|$/gm)];
  const steps = { all: { value: rows.map(([, source]) => `\${${source}}`) } };
  const { output } = await (await open()).run({ inputs: { order: "object" }, steps }, { order });
  expect(output).toEqual(rows.map(([, , result]) => JSON.parse(result)));
});
