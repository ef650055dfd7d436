import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { mounted, shop, tokenOf } from "../server/support.js";
import { launchBrowser } from "../support/browser.js";

let browser;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser?.close());

async function visit(url, as, locale = "en-GB") {
  const context = await browser.newContext({ viewport: { width: 1400, height: 900 }, locale });
  onTestFinished(() => context.close());
  const page = await context.newPage();
  await page.goto(`${url}/#token=${tokenOf(as)}`);
  const button = (name) => page.getByRole("button", { name, exact: true });
  return { page, button, see: (text) => page.getByText(text).first().waitFor() };
}

/** A server whose workflow `send` calls a tool with these arguments behind this gate. `sent` has each call. */
async function sending(args, wait) {
  const sent = [];
  const steps = { sent: { call: "send", with: args, wait } };
  const tools = { send: (given) => sent.push(given) };
  return { sent, ...(await mounted({ ...shop(), "workflows/send.yaml": { steps } }, { tools })) };
}

test.each([
  ["de-DE", "30000,5"],
  ["en-GB", "30000.5"],
])("in a %s browser, 30.000 is never paid as 30", async (locale, fraction) => {
  const args = { amount: 41000, fees: { bank: 1.125, agent: 2000 } };
  const { url, run, until, sent } = await sending(args, { approvers: ["finance"] });
  const { id } = await run("send");
  const { page, button, see } = await visit(url, "dana", locale);
  await see(/^41\s000$/);
  await page.getByLabel("Amount").fill("30.000");
  await page.getByLabel("Fees").fill('{"bank": 1.125, "agent": 1.500}');
  await button("Approve with changes").click();
  await see("30.000 could mean 30000 or 30.");
  await see("1.500 could mean 1500 or 1.5.");
  await page.getByLabel("Amount").fill(fraction);
  await page.getByLabel("Fees").fill('{"bank": 1.125, "agent": 1500}');
  await button("Approve with changes").click();
  await until(id, "completed");
  expect(sent).toEqual([{ amount: 30000.5, fees: { bank: 1.125, agent: 1500 } }]);
});
