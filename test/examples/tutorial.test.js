import { expect, test } from "vitest";
import { runTranscripts } from "../support/docs.js";
import { project } from "../support/project.js";

test("the tutorial runs as shown, from an empty folder", async () => {
  expect(await runTranscripts("docs/tutorial.md", project(), { writing: true })).toBeGreaterThan(10);
});
