import { expect, onTestFinished, test } from "vitest";
import { example, installHoldfast, listening } from "../examples/support.js";
import { dictation } from "../server/dictation.js";
import { launchBrowser } from "../support/browser.js";

test("in the chat example's page a customer gets sources, keeps the chat over a reload, and finance approves a refund", async () => {
  const here = await example("support-chat", { PORT: "0" });
  installHoldfast(here);
  const { url } = await listening(here.spawn(process.execPath, ["app.js"]));
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const signIn = async (name) => {
    const page = await browser.newPage();
    await page.goto(url);
    await page.getByRole("button", { name }).click();
    return page;
  };

  const customer = await signIn("customer-1");
  const say = async (text, awaited) => {
    await customer.getByLabel("Message").fill(text);
    await customer.getByRole("button", { name: "Send" }).click();
    await customer.getByText(awaited).waitFor();
  };
  await say("Can I return opened tea?", "Source:");
  await say("Please refund my <b>teapot</b>.", "Waiting for a person");
  await customer.reload();
  await customer.getByText("Waiting for a person").waitFor();

  const finance = await signIn("finance");
  await finance.getByRole("button", { name: "Approve", exact: true }).click();
  const conversation = [
    "Can I return opened tea?",
    "No, opened tea cannot be returned. [handbook/returns.md:1]",
    "Source: handbook/returns.md, line 1",
    "Please refund my <b>teapot</b>.",
    "Your refund is on its way.",
  ];
  const shown = async (page) => {
    await page.getByLabel("Message").waitFor();
    return page.getByRole("paragraph").allTextContents();
  };
  await customer.getByText("on its way").waitFor();
  expect(await shown(customer)).toEqual(conversation);
  expect(here.read("refunds/A-1")).toBe("41\n");

  await customer.reload();
  expect(await shown(customer)).toEqual(conversation);
  await customer.getByRole("button", { name: "customer-2" }).click();
  await customer.getByText("Signed in as customer-2").waitFor();
  expect(await shown(customer)).toEqual([]);
});

test("the chat example's page says that a slow model is writing, and that a reply was stopped", async () => {
  const model = await dictation();
  const here = await example("support-chat", { PORT: "0" });
  installHoldfast(here);
  const providers = { local: { base_url: `${model.url}/v1` } };
  here.write({ "holdfast.yaml": { model: "local/any", providers, server: { chat: ["router"] } } });
  const { url } = await listening(here.spawn(process.execPath, ["app.js"]));
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(url);
  await page.getByRole("button", { name: "customer-1" }).click();
  await page.getByLabel("Message").fill("Can I return opened tea?");
  await page.keyboard.press("Enter");
  const call = await model.call(0);
  const busy = page.locator("[aria-busy=true]");
  expect(await busy.evaluate((place) => getComputedStyle(place, "::after").content)).toBe('"Writing…"');
  call.say("No, you");
  await page.getByText("No, you").waitFor();
  await page.getByRole("button", { name: "Stop" }).click();
  await busy.waitFor({ state: "detached" });
  const shown = () => page.getByRole("paragraph").allTextContents();
  expect(await shown()).toEqual(["Can I return opened tea?", "No, you", "Stopped."]);
  await page.reload();
  await page.getByLabel("Message").waitFor();
  expect(await shown()).toEqual(["Can I return opened tea?", "No, you", "Stopped."]);
});
