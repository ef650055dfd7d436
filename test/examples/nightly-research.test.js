import { once } from "node:events";
import { createServer } from "node:http";
import { createHandler } from "holdfast/server";
import { manualClock } from "holdfast/testing";
import { expect, onTestFinished, test } from "vitest";
import { runTranscripts } from "../support/docs.js";
import { open } from "../support/engine.js";
import { eventually } from "../support/project.js";
import { vendor as modelServer } from "../support/vendor.js";
import { example, listening } from "./support.js";

const KEY = `HOLDFAST_SIGNING_KEY=${"k".repeat(32)}\n`;

/** The example with its vendor running, and a port for its server, which must know its address before it starts. */
async function research() {
  const here = await example("nightly-research");
  const vendor = await listening(here.spawn(process.execPath, ["vendor.mjs", "0"]));
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  const settings = here.read("holdfast.yaml").replace(":4700", `:${port}`).replace("http://127.0.0.1:4701", vendor.url);
  return { here: here.write({ "holdfast.yaml": settings, ".env": KEY }), server, port };
}

test("the research example does what its README says, with a vendor that really calls back", async () => {
  const { here, server, port } = await research();
  await once(server.close(), "close");
  await listening(here.start(["serve", "--port", String(port)]));
  await runTranscripts("examples/nightly-research/README.md", here);
  expect((await here.holdfast("show", "tonight")).stdout).toMatch(/answered by callback[\s\S]*\[1\]/);
});

test("at 02:00 in London the schedule starts it, on a model that speaks as Ollama does", async () => {
  const { url, requests } = await modelServer(({ body, turn }) => {
    const text = JSON.stringify(body.messages);
    if (text.includes("Judge whether")) return '{"reason": "It will do.", "choice": "stop"}';
    const searching = text.includes("Search our notes") && turn === 0;
    return searching ? { calls: [{ name: "grep", args: { pattern: "port" } }] } : "Wait before buying.";
  });
  const { here, server } = await research();
  here.write({ ".env": `${KEY}HOLDFAST_MODEL=ollama/qwen3\nOLLAMA_BASE_URL=${url}/v1\n` });
  const clock = manualClock("2030-07-01T00:59:59Z");
  const engine = await open({ project: here.root, clock });
  const handler = await createHandler(engine, { token: "the-admin-token" });
  onTestFinished(handler.close);
  server.on("request", handler.listener);
  expect(await engine.list()).toEqual([]);

  await clock.advance("1s");
  await eventually(() => here.exists("briefs/2030-07-01.md"));
  expect(here.read("briefs/2030-07-01.md")).toBe("Wait before buying.\n");
  expect(JSON.stringify(requests.map(({ body }) => body))).toContain("closed for repairs");
});
