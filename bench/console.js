// Measures the console in Chromium: the page of a long run, and the overview of a busy day.
// `node bench/console.js [ITEMS] [RUNS] [STORE]`
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { createEngine } from "../dist/index.js";
import { createHandler } from "../dist/server/index.js";
import { launchBrowser } from "../test/support/browser.js";
import { figure, inFolder, machine, timed } from "./harness.js";
import { pool, range } from "./lists.js";

const [items, runs, store] = [Number(process.argv[2] ?? 100_000), Number(process.argv[3] ?? 100_000), process.argv[4]];
const send = { call: "send", with: { to: "${item}" } };
const MANY = {
  name: "many",
  inputs: { people: "array" },
  steps: { all: { each: "inputs.people", concurrency: 200, steps: { send } } },
};
const ONE = { name: "one", inputs: { n: "integer" }, steps: { slip: { if: "inputs.n % 20 == 0", fail: "A slip" } } };

console.log(machine());
await inFolder(async (root) => {
  const engine = await createEngine({
    project: root,
    store: store ?? join(root, "runs.db"),
    tools: { send: () => "sent" },
  });
  await pool(range(runs), 500, (n) => engine.run(ONE, { n }));
  await engine.run(MANY, { people: range(items).map((n) => `p${n}@example.com`) }, { id: "long" });
  const handler = await createHandler(engine, {
    authenticate: () => ({ name: "vera", roles: ["viewer"] }),
    work: false,
  });
  const server = createServer(handler.listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  const browser = await launchBrowser();
  const page = await browser.newPage({ locale: "en-GB" });
  page.setDefaultTimeout(300_000);
  const open = (place) => page.goto(`http://127.0.0.1:${server.address().port}/#/${place}`);
  // Not by role, which would have Playwright work out the name of every element at each look.
  const see = (text) => page.waitForFunction((text) => document.body.textContent.includes(text), text);
  const time = async (name, work) => console.log(`${name}: ${figure(await timed(work))} ms`);
  await open("workflows");
  await see("No workflows yet");

  await time(`the overview of ${figure(runs + 1)} runs`, () => open("overview").then(() => see("Failures by cause")));
  await page.evaluate(() => {
    window.longest = 0;
    new PerformanceObserver((list) => {
      window.longest = Math.max(window.longest, ...list.getEntries().map(({ duration }) => duration));
    }).observe({ type: "longtask" });
  });
  const began = performance.now();
  await time(`the first rows of a run of ${figure(items)} items`, () =>
    open("runs/long").then(() => see("p0@example.com")),
  );
  await see(`${figure(2 * items + 1)} rows`);
  console.log(`all of its rows: ${figure(performance.now() - began)} ms`);
  console.log(`the longest freeze meanwhile: ${figure(await page.evaluate(() => window.longest))} ms`);
  const last = `p${items - 1}@example.com`;
  await time("choosing its last row", () =>
    page
      .locator(".rows")
      .press("End")
      .then(() => see(`Item [${items - 1}]`)),
  );
  await time("finding an item by value", () =>
    page
      .locator(".toolbar input")
      .fill(last)
      .then(() => see("Audit trail1 row")),
  );
  const cdp = await page.context().newCDPSession(page);
  await cdp.send("HeapProfiler.collectGarbage");
  console.log(`the page's heap: ${figure((await cdp.send("Runtime.getHeapUsage")).usedSize / 1e6)} MB`);

  await browser.close();
  handler.close();
  server.close();
  await engine.close();
});
