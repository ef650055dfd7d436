import { expect, test } from "vitest";
import { runTranscripts } from "../support/docs.js";
import { eventually } from "../support/project.js";
import { example, listening } from "./support.js";

test("the review example starts once from a signed webhook, and posts the revised draft through MCP", async () => {
  const here = await example("pull-request-review");
  here.write({ ".env": "WEBHOOK_SECRET=the-secret-of-this-test\n" });
  const { url } = await listening(here.start(["serve", "--port", "0", "--as", "maintainer"]));
  const send = async (env) => (await here.spawn(process.execPath, ["send-webhook.mjs", url], { env }).done).stdout;

  expect(await send({ WEBHOOK_SECRET: "another-secret" })).toMatch(/^401 .*bad_signature/);
  const accepted = await send();
  expect([accepted, await send()]).toEqual([expect.stringMatching(/^202 /), accepted]);
  const [{ run }] = await eventually(async () => {
    const { json } = await here.json("questions");
    return json.length > 0 && json;
  });

  await runTranscripts("examples/pull-request-review/README.md", here);
  expect((await here.json("runs")).json).toMatchObject([{ id: run, status: "completed" }]);
  expect((await here.holdfast("show", run, "--path", "security")).stdout).toContain("export const findOrder");
});
