import { existsSync } from "node:fs";
import { join } from "node:path";
import { scriptedModel } from "holdfast/testing";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { launchOptions } from "../support/browser.js";
import { filesOf } from "../support/docs.js";
import { open } from "../support/engine.js";
import { project, REPOSITORY } from "../support/project.js";
import { serve } from "../tools/support.js";

const SERVER = join(REPOSITORY, ".cache/playwright-mcp/node_modules/@playwright/mcp/cli.js");

test("in the browser recipe, an approved click lands on its own run's page, and never in a browser that was lost", async () => {
  if (!existsSync(SERVER))
    throw new Error("Playwright's MCP server is missing. Run: source .ci/services/playwright-mcp.sh");
  const shop = await serve(({ method, url }, response) =>
    response
      .setHeader("content-type", "text/html")
      .end(
        method === "POST" ? `<h1>Cancelled ${url}</h1>` : '<form method="post"><button>Cancel order</button></form>',
      ),
  );
  const files = filesOf("docs/guides/browser.md");
  const settings = parse(files["holdfast.yaml"]);
  const { browser } = settings.mcp;
  // The installed copy stands in for the one that npx would download.
  browser.command = process.execPath;
  browser.args.splice(0, 2, SERVER, "--no-sandbox", "--config", "playwright.json");
  const { root } = project({
    ...files,
    "holdfast.yaml": settings,
    "playwright.json": { browser: { launchOptions: launchOptions() } },
  });

  const calls = (tool, args = {}) => [{ tool: `browser.browser_${tool}`, args }];
  const page = (order) => `${shop.url}/orders/${order}`;
  const replies = [
    ...[7, 8].map((order) => ({ turn: 0, match: page(order), calls: calls("navigate", { url: page(order) }) })),
    ...[1, 3].map((turn) => ({ turn, calls: calls("snapshot") })),
    { turn: 2, match: "Cancel order", calls: calls("click", { element: "Cancel order", target: "e3" }) },
    { match: "Cancelled /orders/7", text: "Cancelled." },
    { match: "about:blank", text: "The page has gone." },
  ];
  const engineHere = () => open({ project: root, store: undefined, model: scriptedModel(replies) });
  const engine = await engineHere();
  const [seven, eight] = [await engine.run("cancel", { page: page(7) }), await engine.run("cancel", { page: page(8) })];
  const posts = () => shop.requests.filter(({ method }) => method === "POST").map(({ url }) => url);
  expect([seven.questions[0].question.function, posts()]).toEqual(["browser.browser_click", []]);
  expect((await engine.answer(seven.questions[0].id, { action: "approve" })).output).toBe("Cancelled.");

  await engine.close();
  const later = await engineHere();
  expect((await later.answer(eight.questions[0].id, { action: "approve" })).output).toBe("The page has gone.");
  expect(posts()).toEqual(["/orders/7"]);
});
