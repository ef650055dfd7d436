import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesOf, runTranscripts } from "../support/docs.js";
import { project, REPOSITORY } from "../support/project.js";

test.each([
  "docs/guides/human-approval.md",
  "docs/guides/approval-inbox.md",
  "docs/guides/notifications.md",
  "docs/guides/approvals-for-other-frameworks.md",
])("the examples of %s run as shown", async (page) => {
  const here = project(filesOf(page), { LANGSMITH_TRACING: "false", LANGCHAIN_TRACING_V2: "false" });
  mkdirSync(here.path("node_modules"));
  symlinkSync(REPOSITORY, here.path("node_modules/holdfast"));
  for (const name of ["zod", "@langchain"])
    symlinkSync(join(REPOSITORY, "node_modules", name), here.path(`node_modules/${name}`));
  expect(await runTranscripts(page, here)).toBeGreaterThan(0);
});
