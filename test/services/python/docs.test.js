import { expect, test } from "vitest";
import { filesOf, runTranscripts } from "../../support/docs.js";
import { pythonProject } from "./support.js";

test("the examples of docs/guides/python-tools.md run as shown", async () => {
  const here = pythonProject(filesOf("docs/guides/python-tools.md"));
  expect((await here.json("check")).json.problems).toEqual([]);
  expect(await runTranscripts("docs/guides/python-tools.md", here)).toBe(3);
});
