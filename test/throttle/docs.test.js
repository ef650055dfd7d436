import { expect, test } from "vitest";
import { installHoldfast } from "../examples/support.js";
import { filesOf, runTranscripts } from "../support/docs.js";
import { project } from "../support/project.js";

test("the example of docs/guides/rate-limits.md runs as shown", async () => {
  const here = project(filesOf("docs/guides/rate-limits.md"));
  installHoldfast(here);
  expect(await runTranscripts("docs/guides/rate-limits.md", here)).toBeGreaterThan(0);
});
