import { inMemory } from "holdfast";
import { manualClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { example } from "../examples/support.js";
import { payments } from "../server/inbox.js";
import { mounted, served, shop, tokenOf } from "../server/support.js";
import { PHONE, useConsole } from "../support/console.js";
import { eventually } from "../support/project.js";

const visit = useConsole();

const APPROVE = { action: "approve" };
const GREEN = ".question .notice.finished";

test("the refunds example's card gives the ticket and the currency, and in Berlin 30.000 is never paid as 30", async () => {
  const here = await example("refunds");
  await here.holdfast("run", "refunds", "-i", "tickets=@tickets.json");
  here.write({ ".env": `HOLDFAST_TOKEN=${tokenOf("admin")}` });
  const { url } = await served(here, "--as", "finance");
  const { page, button, see, accessible } = await visit(url, "admin", { locale: "de-DE" });
  await page.getByRole("heading", { name: "Issue refund EUR 41 000.00" }).waitFor();
  await page.getByRole("article").getByText("We cancelled order A-1042 in March").waitFor();
  await accessible();
  await button("Edit").click();
  await page.getByLabel("Order").press("Enter");
  await page.getByLabel("Amount").fill("30.000");
  await button("Approve with changes").click();
  await see("30.000 could mean 30000 or 30.");
  await page.getByLabel("Amount").fill("410000");
  await button("Approve with changes").dblclick();
  const dialog = page.getByRole("dialog");
  await dialog.getByText("Amount from EUR 41 000.00 to EUR 410 000.00").waitFor();
  await dialog.getByText("That is 10 times as much.").waitFor();
  await accessible();
  await page.keyboard.press("Escape");
  await page.getByLabel("Amount").fill("30.000,5");
  await button("Approve with changes").click();
  await button("Confirm and approve").click();
  await see("It was carried out.");
  await page.getByRole("article").getByText("Amount from EUR 41 000.00 to EUR 30 000.50").waitFor();
  expect(here.lines("ledger.jsonl").map((line) => JSON.parse(line))).toMatchObject([
    {},
    { order: "A-1042", amount: 30000.5 },
  ]);
});

test("a quorum's card says how many have approved and what, and nothing moves or changes under a finger", async () => {
  const { url, ask, answer, paid } = await payments({ wait: { quorum: 2 } });
  const [question, other] = [await ask("A", 4100000), await ask("B", 5, { within: "3d" })];
  const { page, button, see, accessible } = await visit(url, "dana");
  const badge = (text) => page.locator("nav .count").getByText(text, { exact: true }).waitFor();
  await see("0 of 2 approvals");
  await badge("2");
  const place = await button("Approve").boundingBox();
  await answer(other, "erik", { action: "reject" });
  await answer(question, "erik");
  await see("Approved by erik for EUR 41 000.00");
  await see("1 of 2 approvals");
  expect(await button("Approve").boundingBox()).toEqual(place);

  await answer(question, "erik", { ...APPROVE, args: { cents: 3000000 } });
  await see("erik has just changed the details");
  await see("Amount from EUR 41 000.00 to EUR 30 000.00");
  expect(await button("Approve").count()).toBe(0);
  await button("Show the new details").click();
  await button("Edit").click();
  await page.getByLabel("Amount").fill("19.99");
  await button("Approve with changes").click();
  await button("Confirm and approve").click();
  await see("You have approved this. 1 more must approve");
  await see("Someone else has approved other details.");
  await page.locator("nav .count").waitFor({ state: "detached" });
  expect([await button("Approve").count(), await page.locator(GREEN).count()]).toEqual([0, 1]);
  await accessible();
  await answer(question, "erik", { ...APPROVE, revision: 2 });
  await see("It was carried out.");
  expect(paid).toEqual([{ order: "A", cents: 1999 }]);
});

test("a window that becomes narrow keeps the card that was open, with its edit still to confirm", async () => {
  const { url, ask, paid } = await payments();
  await ask("A", 4100000);
  const { page, button, see } = await visit(url, "dana");
  await button("Edit").click();
  await page.getByLabel("Amount").fill("1000");
  await button("Approve with changes").click();
  await page.setViewportSize(PHONE.viewport);
  await page.locator(".back").waitFor();
  await button("Confirm and approve").click();
  await see("It was carried out.");
  expect(paid).toHaveLength(1);
  await button("← Back to the list").click();
  await see("Nothing is waiting");
});

test("a vote that has lapsed is not green, and its giver is asked again", async () => {
  const clock = manualClock(Date.now() - 2 * 3_600_000);
  const { url, ask, answer } = await payments({ clock, wait: { quorum: 2, answer_ttl: "1h" } });
  await answer(await ask("A", 5), "dana");
  await clock.advance(2 * 3_600_000);
  const { page, button, see } = await visit(url, "dana");
  await see("It was given too long ago.");
  expect([await button("Approve").count(), await page.locator(GREEN).count()]).toEqual([1, 0]);
});

test("a call that fails is not green, and the history says so after a reload, with no way to its run", async () => {
  const { url, ask } = await payments();
  await ask("BROKEN", 1250);
  const { page, button, see, accessible } = await visit(url, "dana");
  await button("Approve").click();
  await see("It was tried, and it failed.");
  await page.reload();
  await see("Nothing is waiting");
  await button("Decided").click();
  await page.getByRole("link", { name: /EUR 12.50 BROKEN.*Approved just now Failed/ }).waitFor();
  await see("It was tried, and it failed.");
  await accessible();
  expect(await page.locator(`${GREEN}, a[href^='#/runs']`).count()).toBe(0);
  expect(await page.locator("main").textContent()).not.toContain("bank.internal");
});

test("of 60 questions the most urgent is first, any is found, and a typed reason outlasts every look at the list", async () => {
  const { url, engine } = await payments({ handler: { as: "finance" } });
  const start = (n) => engine.run("pay", { order: `N-${n}.`, cents: 100 + n, within: n === 47 ? "20m" : "2d" });
  await Promise.all(Array.from({ length: 60 }, (_, n) => start(n)));
  const { page, button, see } = await visit(url, "admin");
  const [lines, card] = [page.locator(".lines a"), page.getByRole("article")];
  const listed = (count) => eventually(async () => (await lines.count()) === count);
  await card.getByText("N-47.").waitFor();
  await see("60 questions");
  await button("Show more").click();
  await listed(60);
  await page.getByLabel("Reason").fill("Ask sales");
  await button("Yours").click();
  await page.getByLabel("Search").fill("n-12.");
  await listed(1);
  await lines.click();
  await card.getByText("N-12.").waitFor();
  await page.getByLabel("Search").fill("");
  await page.getByLabel("Deadline").selectOption("Due in an hour");
  await lines.getByText("N-47.").click();
  await card.getByText("N-47.").waitFor();
  expect(await page.getByLabel("Reason").inputValue()).toBe("Ask sales");
  await page.reload();
  await listed(1);
  await card.getByText("N-47.").waitFor();
});

test("on a phone every target is large enough, and an answer that was not sent says so", async () => {
  const { url, ask, until } = await payments();
  const [{ run }] = [await ask("A", 500), await ask("B", 600, { within: "3d" })];
  const { page, button, see, accessible } = await visit(url, "dana", PHONE);
  const check = async () => {
    const small = (all) =>
      all.filter((one) => one.checkVisibility() && one.offsetHeight < 44).map((one) => one.outerHTML);
    expect(await page.locator(":is(button, select, input, textarea, main a):not(.skip)").evaluateAll(small)).toEqual(
      [],
    );
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
    await accessible();
  };
  await see("EUR 5.00");
  await check();
  await page.getByText("EUR 5.00").tap();
  await page.getByLabel("Reason").fill("No receipt");
  await check();
  await page.context().setOffline(true);
  await button("Reject").tap();
  await see("Your answer “reject” may not have been sent.");
  await page.context().setOffline(false);
  await see("Your answer “reject” was not sent. Nothing was recorded.");
  await page.getByText("cannot be reached").waitFor({ state: "detached" });
  // This time it arrives, and only its reply is lost.
  await page.route("**/answer?*", (route) => route.fetch().then(() => route.abort()));
  await button("Reject").tap();
  await see("Rejected by dana");
  expect((await until(run, "failed")).error.message).toContain("No receipt");
  expect(await page.getByRole("alert").count()).toBe(0);
  await page.getByRole("link", { name: "Next question" }).tap();
  await page.getByRole("heading", { name: "Send EUR 6.00" }).waitFor();
});

test("the name on the page is the name on the record, and a stale link signs nobody out", async () => {
  const { url, ask, paid, engine } = await payments();
  const { id } = await ask("A", 500);
  const { page, button, see } = await visit(url, "dana");
  await see("Answering as dana.");
  const tab = await page.context().newPage();
  await tab.goto(`${url}/#token=stale`);
  await tab.getByText("That sign-in link no longer works. You are still signed in as dana.").waitFor();
  await tab.goto(`${url}/#token=${tokenOf("erik")}`);
  await see("This browser is now signed in as erik, and no longer as dana.");
  expect(await button("Approve").count()).toBe(0);
  await button("Go on as erik").click();
  await see("Answering as erik.");

  // As when a cookie changes, the page is told nothing.
  await page.evaluate((token) => localStorage.setItem("holdfast.token", token), tokenOf("dana"));
  await button("Approve").click();
  await see("This browser is now signed in as dana");
  expect([paid, (await engine.question(id)).decisions]).toEqual([[], []]);
});

test("a token is taken as people paste it", async () => {
  const { url } = await mounted();
  const { page, button, see, accessible } = await visit(url);
  await page.getByLabel("Token").fill("no such → token");
  await button("Sign in").click();
  await see("The server does not know this token.");
  await accessible();
  await page.getByLabel("Token").fill(` “${tokenOf("dana")}”\u200b`);
  await button("Sign in").click();
  await see("Nothing is waiting");
});

test("an approval link needs no sign-in, keeps up with others, says when its answer is refused, and dies plainly", async () => {
  const announce = Object.assign(inMemory(), { approver: "dana" });
  const clock = manualClock(Date.now());
  const files = { "holdfast.yaml": shop({ server: { url: "https://runs.example.com" } })["holdfast.yaml"] };
  const { url, ask, answer, paid } = await payments({ announce, clock, files });
  const { page, button, see, accessible } = await visit(url, undefined, PHONE);
  const opened = async (order) => {
    const question = await ask(order, 500);
    const { approval_url } = await eventually(() =>
      announce.events.find(({ question_id }) => question_id === question.id),
    );
    await page.goto(`${url}/${new URL(approval_url).hash}`);
    await page.getByText(order, { exact: true }).waitFor();
    await see("Answering as dana");
    return question;
  };
  await opened("A");
  await accessible();
  expect(paid).toEqual([]);
  await button("Approve").tap();
  await see("Approved by dana");

  const raced = await opened("B");
  await page.route("**/signed/**", async (route) => {
    if (route.request().method() === "POST") await answer(raced, "erik");
    await route.continue();
  });
  await button("Reject").tap();
  await see("Your answer “reject” was refused. erik had answered first.");
  await page.unrouteAll({ behavior: "ignoreErrors" });

  await answer(await opened("C"), "erik");
  await see("Approved by erik");

  await opened("D");
  await clock.advance(4 * 86_400_000);
  await see("This link has expired");
  expect(await page.getByRole("button", { name: /Approve|Reject|Try again/ }).count()).toBe(0);
  await accessible();
});
