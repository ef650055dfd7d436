import { createHandler } from "holdfast/server";
import { manualClock } from "holdfast/testing";
import { expect, onTestFinished, test } from "vitest";
import { forwarder, listen } from "../server/support.js";
import { commandsOf, runCommand, runTranscripts, startCommand } from "../support/docs.js";
import { open } from "../support/engine.js";
import { eventually } from "../support/project.js";
import { vendor as modelServer } from "../support/vendor.js";
import { example, listening } from "./support.js";

const PAGE = "examples/nightly-research/README.md";
const [, MAKE_KEY, SERVE, VENDOR] = commandsOf(PAGE);

/** The example with its vendor running, and an address for its server, which must know it before it starts. */
async function research() {
  const here = await example("nightly-research");
  await runCommand(MAKE_KEY, here);
  const vendor = await listening(startCommand(VENDOR, here, { PORT: "0" }));
  const front = await forwarder();
  const settings = here
    .read("holdfast.yaml")
    .replace("http://127.0.0.1:4700", front.url)
    .replace("http://127.0.0.1:4701", vendor.url);
  return { here: here.write({ "holdfast.yaml": settings }), front };
}

test("the research example does what its README says, with a vendor that really calls back", async () => {
  const { here, front } = await research();
  front.to((await listening(startCommand(SERVE, here, { PORT: "0" }))).url);
  await runTranscripts(PAGE, here);
  expect((await here.holdfast("show", "tonight")).stdout).toMatch(/answered by callback[\s\S]*\[1\]/);
});

test("at 02:00 in London the schedule starts it, on a model that speaks as Ollama does", async () => {
  const { url, requests } = await modelServer(({ body, turn }) => {
    const text = JSON.stringify(body.messages);
    if (text.includes("Judge whether")) return '{"reason": "It will do.", "choice": "stop"}';
    const searching = text.includes("Search our notes") && turn === 0;
    return searching ? { calls: [{ name: "grep", args: { pattern: "port" } }] } : "Wait before buying.";
  });
  const { here, front } = await research();
  here.write({ ".env": `${here.read(".env")}HOLDFAST_MODEL=ollama/qwen3\nOLLAMA_BASE_URL=${url}/v1\n` });
  const clock = manualClock("2030-07-01T00:59:59Z");
  const engine = await open({ project: here.root, clock });
  const handler = await createHandler(engine, { token: "the-admin-token" });
  onTestFinished(handler.close);
  front.to(await listen(handler.listener));
  expect(await engine.list()).toEqual([]);

  await clock.advance("1s");
  await eventually(() => here.exists("briefs/2030-07-01.md"));
  expect(here.read("briefs/2030-07-01.md")).toBe("Wait before buying.\n");
  expect(JSON.stringify(requests.map(({ body }) => body))).toContain("closed for repairs");
});
