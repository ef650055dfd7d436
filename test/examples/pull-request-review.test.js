import { expect, test } from "vitest";
import { commandsOf, runCommand, runTranscripts, startCommand } from "../support/docs.js";
import { eventually } from "../support/project.js";
import { example, listening } from "./support.js";

const PAGE = "examples/pull-request-review/README.md";

test("the review example starts once from a signed webhook, and posts the revised draft through MCP", async () => {
  const here = await example("pull-request-review");
  const [, makeSecret, serve, deliver] = commandsOf(PAGE);
  await runCommand(makeSecret, here);
  const { url } = await listening(startCommand(serve, here, { PORT: "0" }));
  const send = async (env) => (await startCommand(deliver, here, { HOLDFAST_URL: url, ...env }).done).stdout;

  expect(await send({ WEBHOOK_SECRET: "another-secret" })).toMatch(/^401 .*bad_signature/);
  const accepted = await send();
  expect([accepted, await send()]).toEqual([expect.stringMatching(/^202 /), accepted]);
  const [{ run }] = await eventually(async () => {
    const { json } = await here.json("questions");
    return json.length > 0 && json;
  });

  await runTranscripts(PAGE, here);
  expect((await here.json("runs")).json).toMatchObject([{ id: run, status: "completed" }]);
  expect((await here.holdfast("show", run, "--path", "security")).stdout).toContain("export const findOrder");
});
