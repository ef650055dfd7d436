import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesOf, runTranscripts } from "../support/docs.js";
import { project, REPOSITORY } from "../support/project.js";

test.each([
  "docs/guides/observing.md",
  "docs/guides/testing.md",
  "docs/guides/repairing.md",
  "docs/guides/changing-a-workflow.md",
])("the examples of %s run as shown", async (page) => {
  const here = project(filesOf(page));
  mkdirSync(here.path("node_modules"));
  symlinkSync(REPOSITORY, here.path("node_modules/holdfast"));
  symlinkSync(join(REPOSITORY, "node_modules/zod"), here.path("node_modules/zod"));
  expect(await runTranscripts(page, here)).toBeGreaterThan(0);
});
