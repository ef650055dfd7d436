import axe from "axe-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { tokenOf } from "../server/support.js";
import { launchBrowser } from "./browser.js";

export const PHONE = { viewport: { width: 375, height: 720 }, hasTouch: true, isMobile: true };

/** Starts one browser for the test file, and gives `visit(url, as, contextOptions)`. */
export function useConsole() {
  let browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());
  return (url, as, options) => visit(browser, url, as, options);
}

/**
 * Opens the console, signed in if `as` is given, at `at` if that is.
 * The test fails if the page throws, breaks its content security policy, or asks another site for anything.
 */
async function visit(browser, url, as, { at, ...options } = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, locale: "en-GB", ...options });
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin === new URL(url).origin || faults.push(request.url()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  const open = (place) => page.goto(`${url}/#/${place}`);
  await page.goto(as ? `${url}/#token=${tokenOf(as)}` : url);
  if (at) await open(at);
  return {
    page,
    open,
    button: (name) => page.getByRole("button", { name, exact: true }),
    see: (text) => page.getByText(text).first().waitFor(),
    accessible: () => expectAccessible(page),
  };
}

/** Runs axe on the page as it stands. Only colours differ in the dark theme, so only their rules run again. */
async function expectAccessible(page) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const themes = { light: {}, dark: { runOnly: ["color-contrast", "link-in-text-block"] } };
  const found = [];
  for (const [colorScheme, options] of Object.entries(themes)) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    const violations = await page.evaluate(
      async (options) => (await window.axe.run({ ...options, resultTypes: ["violations"] })).violations,
      options,
    );
    for (const { id, nodes } of violations)
      for (const { target, failureSummary } of nodes) found.push(`${colorScheme} ${id} ${target}: ${failureSummary}`);
  }
  await page.emulateMedia({ colorScheme: null, reducedMotion: null });
  expect(found).toEqual([]);
}
