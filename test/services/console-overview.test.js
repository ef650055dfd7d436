// The overview, the list of runs and the pages of workflows.
import { manualClock } from "holdfast/testing";
import { afterAll, expect, test } from "vitest";
import { mounted, shop, streamingModel } from "../server/support.js";
import { PHONE, useConsole } from "../support/console.js";
import { startPostgres } from "../support/postgres.js";
import { eventually } from "../support/project.js";

const visit = useConsole();
const postgres = await startPostgres();
afterAll(() => postgres.stop());

const rowsOf = (page, count) => eventually(async () => (await page.locator("tbody tr").count()) === count);

test("on PostgreSQL, each figure of the overview leads to its runs, which can be retried together", async () => {
  let down = true;
  const charge = ({ customer }) => (down && customer === "acme" ? Promise.reject(new Error("The bank is down.")) : 1);
  const files = {
    ...shop({ prices: { "test/streaming": { input: 1000, output: 1000 } } }),
    "workflows/order.yaml": {
      inputs: { customer: "string" },
      steps: { charge: { call: "charge", with: { customer: "${inputs.customer}" } } },
    },
    "workflows/late.yaml": {
      steps: { go: { ask: "Go?" }, charge: { after: "go.approve", call: "charge", with: { customer: "acme" } } },
    },
    "workflows/greet.yaml": { steps: { hello: { prompt: "Hello" } } },
    "workflows/nag.yaml": {
      steps: { sure: { ask: "Late?", actions: [], remind: "1h" }, calm: { ask: "Calm?", actions: [] } },
    },
  };
  const clock = manualClock(Date.now() - 2 * 3_600_000);
  const options = { store: await postgres.database(), tools: { charge }, model: streamingModel(() => ["Hi"]), clock };
  const server = await mounted(files, options);
  await server.run("nag");
  await clock.advance("2h");
  for (const customer of ["acme", "globex", "acme", "acme"]) await server.run("order", { customer });
  await server.run("greet");
  const late = await server.run("late");
  const { page, button, see, accessible } = await visit(server.url, "admin", { at: "overview" });
  const link = (name) => page.getByRole("link", { name });
  for (const name of [/^Completed 2/, /^Waiting 2/, /^Tokens 150/, /^Cost 0\.15/]) await link(name).waitFor();
  await accessible();

  await link(/^Overdue questions 1/).click();
  await see(/^1 question$/);
  await page.goBack();
  await link(/: 1 waiting$/).click();
  await page.getByRole("row", { name: /^nag/ }).waitFor();
  await rowsOf(page, 1);
  await page.goBack();

  await link(/tool_failed at charge 3 .*The bank is down/).click();
  await rowsOf(page, 3);
  await page.goBack();
  await link(/^Failed 3/).click();
  await button("Retry all").click();
  await button("Retry 3 runs").waitFor();
  await clock.advance("1s");
  await server.run("order", { customer: "acme" });
  // It began before the count, and fails after it.
  await server.engine.answer(late.questions[0].id, { action: "approve" });
  down = false;
  await button("Retry 3 runs").click();
  await see("Retrying 3 runs.");
  await eventually(async () => (await server.engine.count({ workflow: "order" })).completed === 4);
  await rowsOf(page, 2);
  await link(/^order/).click();
  await button("charge, failed").waitFor();
});

test("each figure of what waits right now leads to the runs that it counts, and to no others", async () => {
  const files = {
    ...shop({ tools: { crm: { throttle: { rate: "1/h" } } } }),
    "workflows/hold.yaml": { steps: { go: { ask: "Go?" } } },
    "workflows/sync.yaml": { steps: { send: { call: "crm" } } },
  };
  const server = await mounted(files, { tools: { crm: () => 1 }, clock: manualClock(), handler: { work: false } });
  for (const id of ["asked", "queued"]) await server.engine.run("hold", {}, { id, session: "s" });
  for (const id of ["sent", "throttled"]) await server.engine.run("sync", {}, { id });
  await server.engine.run("hold", {}, { id: "due", detach: true });
  const { page } = await visit(server.url, "admin", { at: "overview" });
  for (const [figure, id] of Object.entries({
    "Queue depth": "due",
    "Queued runs": "queued",
    "Throttled calls": "throttled",
  })) {
    await page.getByRole("link", { name: `${figure} 1` }).click();
    await page.getByRole("row", { name: ` ${id} ` }).waitFor();
    await rowsOf(page, 1);
    await page.goBack();
  }
});

test("runs are found by label, user, time and id, in pages, and a run leads back to the same list", async () => {
  const clock = manualClock(Date.now() - 3 * 86_400_000);
  const server = await mounted(shop(), { clock });
  const echo = (options) => server.engine.run("echo", { text: "a" }, options);
  await echo({ id: "old", user: "kim", labels: { customer: "a=b" } });
  await clock.advance("3d");
  await echo({ id: "new", user: "kim", labels: { customer: "a=b" } });
  await Promise.all(Array.from({ length: 98 }, () => echo({ user: "dana" })));
  const { page, button, see, open, accessible } = await visit(server.url, "vera", { at: "runs" });
  const link = (name) => page.getByRole("link", { name, exact: true });
  await link("Older").click();
  await link("echo old").waitFor();
  expect(await link("Older").count()).toBe(0);
  await link("Newer").click();
  await link("Older").waitFor();

  const search = async (text) => {
    await page.getByRole("searchbox").fill(text);
    await page.keyboard.press("Enter");
  };
  await search("customer=a=b");
  await button("Completed 2").waitFor();
  await search("dana");
  await see("No run matches");
  await button("Remove user: dana").click();
  await page.getByLabel("Period").selectOption("1d");
  await button("Completed 1").waitFor();
  await page.getByLabel("Period").selectOption("custom");
  await page.getByLabel("From", { exact: true }).fill("2020-01-01T00:00");
  await page.keyboard.press("Enter");
  await rowsOf(page, 2);
  await accessible();
  const address = page.url();
  await search("old");
  await page.getByRole("main").getByRole("link", { name: "Runs" }).click();
  expect(page.url()).toBe(address);

  await page.setViewportSize(PHONE.viewport);
  for (const [place, text] of Object.entries({ runs: "Older", overview: "Slowest runs" })) {
    await open(place);
    await see(text);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
  }
});

const ORDERS = `inputs: { orders: array }
steps:
  all:
    each: inputs.orders
    steps:
      size: { route: "\${item}", to: [large, tiny] }
      refund:
        after: size.large
        if: index < 10
        workflow: refund
        with: { amount: 5 }
  polish:
    loop: 3
    until: "true"
    steps:
      draft: { agent: support, prompt: Write }
`;

test("a graph says what each step does, opens a sub-workflow, and gives a step's definition and line", async () => {
  const server = await mounted({ ...shop(), "workflows/orders.yaml": ORDERS });
  const { page, button, see, accessible } = await visit(server.url, "admin", { at: "workflows/orders" });
  for (const text of ["each inputs.orders", "if index < 10", "loop up to 3 times", "agent support", /^tiny$/])
    await see(text);
  await button("refund, workflow refund").click();
  await see("workflows/orders.yaml:7");
  await see(/after: size\.large/);
  await button("Steps of refund").click();
  await button("paid, call pay").click();
  await page.reload();
  await see("workflows/refund.yaml:");
  await accessible();

  // A prompt may be no business of someone who can only start runs.
  const { body } = await server.get("/v1/workflows/orders/steps", "rita");
  expect(body.nodes.map(({ id }) => id)).toContain("all/refund/paid");
  expect(JSON.stringify(body)).not.toContain("Write");
});

test("a schedule that cannot start and a broken agent are shown, and a schedule's time has its zone", async () => {
  const triggers = { night: { cron: "0 2 1 7 *", timezone: "Europe/London" } };
  const server = await mounted({
    ...shop({ providers: { acme: { type: "anthropic", api_key: { $secret: "ACME_KEY" } } } }),
    "workflows/keyless.yaml": { triggers, steps: { sum: { prompt: "Sum up", model: "acme/large" } } },
    "workflows/yearly.yaml": { triggers, steps: { one: { value: 1 } } },
  });
  const options = { at: "workflows/yearly", timezoneId: "America/New_York" };
  const { page, see, open, accessible } = await visit(server.url, "vera", options);
  await see(/Next: 1 Jul \d+, 02:00 in Europe\/London, which is 30 Jun \d+, 21:00 your time/);
  server.home.write({ "agents/support.prompt.md": "---\ntools: [pya]\n---\nYou settle refunds." });
  await open("workflows/keyless");
  await see(/It cannot start\..*ACME_KEY/);
  expect(await page.getByText(/Checked|Next:/).count()).toBe(0);
  await open("workflows");
  await see("Chat uses its last good version");
  await see(/"pya"/);
  await accessible();
  await open("overview");
  await see(/The workflow keyless is not running on its schedule/);
  await see(/The agent support has errors/);
  await eventually(() => server.logged.some((line) => line.startsWith("The agent support has errors")));

  server.home.remove("tools.mjs");
  server.home.write({ "tools.ts": "export const fine = 1;\nexport const pay = (;" });
  await open("workflows/refund");
  await see(/tools\.ts:2:\d+ · bad_code/);
});

test("a schedule whose run is refused says why, until it is not", async () => {
  const clock = manualClock(Date.parse("2027-01-01T00:59:59Z"));
  const hourly = (user) => ({ triggers: { hourly: { cron: "0 * * * *", user } }, steps: { one: { value: 1 } } });
  const server = await mounted({ ...shop(), "workflows/job.yaml": hourly("${time == '' ? 'kim' : ''}") }, { clock });
  const faultIs = (wanted) =>
    eventually(async () => {
      await clock.advance("1s");
      return wanted.test((await server.get("/v1/workflows/job")).body.triggers[0].fault);
    });
  await faultIs(/cannot start its run: "user"/);
  const { see } = await visit(server.url, "vera", { at: "workflows/job" });
  await see(/cannot start its run: "user"/);
  server.home.write({ "workflows/job.yaml": hourly("kim") });
  await faultIs(/^null$/);
  await see("Next:");
});

test("while no worker closes them, questions past their deadline are counted no more than the inbox lists them", async () => {
  const clock = manualClock(Date.now() - 2 * 3_600_000);
  const server = await mounted(shop(), { clock, handler: { work: false } });
  for (const timeout of ["1h", "1h", "3h"])
    await server.engine.run({ steps: { sure: { ask: "Late?", actions: [], remind: "10m", timeout } } });
  await clock.advance("2h");
  const { page, see } = await visit(server.url, "admin", { at: "overview" });
  for (const name of [/^Open questions 1/, /^Overdue questions 1/]) {
    await see("The figures leave out 2 expired questions");
    await page.getByRole("link", { name }).click();
    await see(/^1 question$/);
    await page.goBack();
  }
});
