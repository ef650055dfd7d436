import { expect, test } from "vitest";
import { filesOf, runTranscripts } from "../support/docs.js";
import { project } from "../support/project.js";

test.each(["crewai", "agentflow", "neurosurfer"])("the examples of the %s guide run as shown", async (name) => {
  const page = `docs/migrating/${name}.md`;
  expect(await runTranscripts(page, project(filesOf(page)))).toBeGreaterThan(0);
});
