import { expect, onTestFinished, test } from "vitest";
import { example, installHoldfast, listening } from "../examples/support.js";
import { launchBrowser } from "../support/browser.js";

test("in the chat example's page a customer asks for a refund, and finance approves it in the console", async () => {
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
  await customer.getByLabel("Message").fill("Please refund my <b>teapot</b>.");
  await customer.getByRole("button", { name: "Send" }).click();
  await customer.getByText("Waiting for a person").waitFor();

  const finance = await signIn("finance");
  await finance.getByRole("button", { name: "Approve", exact: true }).click();
  await customer.getByText("Waiting for a person").waitFor({ state: "detached" });
  expect(await customer.getByRole("paragraph").allTextContents()).toEqual([
    "Please refund my <b>teapot</b>.",
    "Your refund is on its way.",
  ]);
  expect(here.read("refunds/A-1")).toBe("41\n");
});
