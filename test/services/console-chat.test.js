import { tool } from "holdfast";
import { expect, test } from "vitest";
import { dictation } from "../server/dictation.js";
import { mounted, served, shop, streamingModel } from "../server/support.js";
import { PHONE, useConsole } from "../support/console.js";
import { latch } from "../support/engine.js";
import { png } from "../support/files.js";
import { freePort } from "../support/port.js";
import { eventually, project } from "../support/project.js";

const visit = useConsole();

/** The chat page of `support`, whose model streams `reply(message, isAfterTool)`. */
async function chatting(reply, { files, settings, as = "admin", tools, ...context } = {}) {
  const requests = [];
  const model = streamingModel((request) => {
    const { prompt } = request;
    requests.push(request);
    return reply(prompt.findLast(({ role }) => role === "user").content.at(-1).text, prompt.at(-1).role === "tool");
  });
  const server = await mounted({ ...shop(settings), ...files }, { model, tools, handler: { as: "finance" } });
  const seen = await visit(server.url, as, { at: "chat/support", ...context });
  const { page } = seen;
  const box = page.getByLabel("Message", { exact: true });
  const say = async (text) => {
    await box.fill(text);
    await box.press("Enter");
  };
  const log = page.getByRole("log");
  const said = (...texts) => expect.poll(() => log.locator("p").allTextContents(), { timeout: 30_000 }).toEqual(texts);
  return { ...seen, server, requests, box, say, log, said };
}

const refunding = (said, afterTool) =>
  afterTool
    ? ["Refunded."]
    : said === "refund me"
      ? ["Let me see.", { tool: "pay", args: { order: "A-1", amount: 41000 } }]
      : [`Re ${said}`];

test("a reply goes on after an approval in place, and a reload loses none of it", async () => {
  const { page, button, see, say, log, server, accessible } = await chatting(refunding);
  await say("refund me");
  await button("Approve").waitFor();
  await say("next");
  await see("Waits for its turn");
  await page.reload();
  await see("Let me see.");
  await see("Waits for its turn");
  await accessible();
  await button("Approve").click();
  await see("Re next");
  await page.reload();
  await see("Re next");
  for (const text of ["Let me see.", "Refunded."]) expect(await log.getByText(text).count()).toBe(1);
  expect(server.home.lines("ledger")).toHaveLength(1);
});

test("a reply that hangs can be stopped, also after a reload, and keeps its text", async () => {
  const { page, button, see, say, said } = await chatting((said) =>
    said === "story" ? ["Once upon", latch()] : ["Hi."],
  );
  await say("story");
  await see("Once upon");
  await page.reload();
  await see("Once upon");
  await button("Stop").click();
  await see("Stopped");
  await say("hello");
  await said("story", "Once upon", "hello", "Hi.");
  await page.reload();
  await said("story", "Once upon", "hello", "Hi.");
  expect([await page.getByRole("alert").count(), await button("Stop").count()]).toEqual([0, 0]);
});

test("a message that steers the agent is shown before the one reply to both", async () => {
  const steered = latch();
  const reply = (said) => (said.includes("shorter") ? ["Short."] : [steered]);
  const { page, see, say, said } = await chatting(reply, { settings: { sessions: { busy: "steer" } } });
  await say("story");
  await page.getByRole("status", { name: "Writing" }).waitFor();
  await say("shorter");
  await see("Waits for its turn");
  steered.open();
  await said("story", "shorter", "Short.");
  await page.reload();
  await said("story", "shorter", "Short.");
});

test("each conversation has an address and is listed, and the page remembers whom it was with", async () => {
  const { page, see, open, box, say, said } = await chatting((said) => [`Re ${said}`]);
  await say("first");
  await said("first", "Re first");
  const address = page.url();
  await box.fill("second");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await said("first", "Re first", "second", "Re second");
  await page.getByRole("link", { name: "New chat" }).click();
  await see("Talk to support");
  await say("other");
  await said("other", "Re other");
  await page.getByRole("link", { name: /^other/ }).waitFor();
  await page.getByRole("link", { name: /^first/ }).click();
  await said("first", "Re first", "second", "Re second");
  expect(page.url()).toBe(address);

  await page.getByRole("link", { name: "Runs" }).click();
  await page.getByRole("link", { name: "Chat", exact: true }).click();
  await page.waitForURL(address);
  await open("chat/suport");
  await see("You cannot talk to “suport”");
  expect(await box.count()).toBe(0);
});

test.each([
  ["before the server has the message", (route) => route.abort()],
  ["before its answer comes back", (route) => route.fetch().then(() => route.abort())],
])("a connection that is lost %s starts one run, even over a reload", async (_, lose) => {
  const { page, button, see, say, log, server } = await chatting(refunding);
  const isSend = (url) => url.pathname === "/v1/chats/support";
  await page.route(isSend, (route) => (route.request().method() === "POST" ? lose(route) : route.continue()));
  await say("refund me");
  await see("Not delivered yet");
  await page.reload();
  await see("The connection was lost");
  await page.unrouteAll({ behavior: "wait" });
  await button("Approve").waitFor();
  await page.getByText("The connection was lost").waitFor({ state: "detached" });
  expect([await log.getByText("refund me").count(), (await server.engine.list()).length]).toEqual([1, 1]);
});

test("a stream that is cut in the middle is taken up again, and repeats nothing", async () => {
  const [middle, end] = [latch(), latch()];
  const { page, see, say, said, server } = await chatting(() => ["One ", middle, "two ", end, "three."]);
  await say("count");
  await see("One");
  await page.context().setOffline(true);
  server.cut();
  await see("The connection was lost");
  middle.open();
  await page.context().setOffline(false);
  await see("One two");
  await page.getByText("The connection was lost").waitFor({ state: "detached" });
  end.open();
  await said("count", "One two three.");
});

test("a reply that begins again after a crash is shown from its first new word", async () => {
  const model = await dictation();
  const home = project(shop({ model: "local/any", providers: { local: { base_url: `${model.url}/v1` } } }));
  const port = String(await freePort());
  const first = await served(home, "--port", port);
  const { page, see } = await visit(first.url, "admin", { at: "chat/support" });
  await page.getByLabel("Message", { exact: true }).fill("Describe green tea.");
  await page.keyboard.press("Enter");
  (await model.call(0)).say("Green tea is an unoxidized type of tea, known for its high");
  await see("known for its high");
  first.child.kill("SIGKILL");
  await see("The connection was lost");
  await served(home, "--port", port);
  await page.getByText("The connection was lost").waitFor({ state: "detached" });
  (await model.call(1)).say("Green tea is a drink");
  await see("Green tea is a drink");
  expect(await page.getByText("unoxidized").count()).toBe(0);
});

test("a failed reply can be retried here or elsewhere, and a broken agent is pointed out", async () => {
  let works = false;
  const { page, button, see, say, said, server } = await chatting((said) => [
    works ? `Re ${said}` : new Error("No credit."),
  ]);
  await say("one");
  await button("Retry").waitFor();
  await say("two");
  await button("Retry").nth(1).waitFor();
  works = true;
  await button("Retry").first().click();
  await see("Re one");
  await page.getByRole("link", { name: "See the run" }).last().click();
  await server.engine.resume((await server.engine.list({ status: "failed" }))[0].id);
  server.home.write({ "agents/support.prompt.md": "---\ntools: [pey]\n---\nYou help." });
  await eventually(async () => (await server.get("/v1/chats")).body.some(({ errors }) => errors.length > 0));
  await page.goBack();
  await said("one", "Re one", "two", "Re two");
  await see("last good version");
  await see("agents/support.prompt.md:2");
});

test("the newest reply streams when it is retried", async () => {
  const rest = latch();
  const replies = [[new Error("No credit.")], ["Once more", rest, ", and done."]];
  const { button, see, say } = await chatting(() => replies.shift());
  await say("one");
  await button("Retry").click();
  await see("Once more");
  rest.open();
  await see("Once more, and done.");
});

const MARKDOWN = `### Plan

| Tea | Price |
|---|--:|
| **Oolong** | 12 |

\`\`\`js
const wide = "${"w".repeat(200)}";
\`\`\`

- [x] done

<img src="https://other.example/a.png" onerror="document.title='ran'"> ![chart](https://other.example/b.png?secret=1)

[script](javascript:alert(1)) [sign in](#token=theirs) [shop](https://shop.example/) a&#x202e;b`;

test("Markdown is rendered, while HTML stays text, no image loads and links lead only to other sites", async () => {
  const replies = { plan: MARKDOWN, deep: `${"- ".repeat(10_000)}bottom` };
  const { page, see, say, log, accessible } = await chatting((said) => [replies[said]], { as: "cleo", ...PHONE });
  await say("plan");
  await log.getByRole("cell", { name: "Oolong" }).waitFor();
  expect(await log.locator("pre code").evaluate((code) => getComputedStyle(code).fontFamily)).toContain("monospace");
  await see('<img src="https://other.example/a.png"');
  await see("a\\u202eb");
  expect(await log.locator("img").count()).toBe(0);
  expect(await log.getByRole("link").allTextContents()).toEqual(["[Image: chart]", "shop"]);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
  await accessible();
  await say("deep");
  await see("bottom");
});

test("files are attached and shown again, progress is shown, and an answer lists its sources", async () => {
  const finished = latch();
  const look = tool({
    description: "Looks",
    input: { type: "object" },
    async run(_args, ctx) {
      ctx.progress({ progress: 2, total: 5, message: "Reading page 2" });
      await finished;
    },
  });
  const files = {
    "handbook/returns.md": "# Returns\n\nA teapot can be returned within 30 days.\n",
    "agents/support.prompt.md": "---\ntools: [look]\nmemory: { collections: [handbook] }\n---\nYou help.",
  };
  const reply = (_said, afterTool) => (afterTool ? ["Within 30 days."] : [{ tool: "look", args: {} }]);
  const { page, button, see, say, log, server, requests, accessible } = await chatting(reply, {
    files,
    tools: { look },
  });
  await server.engine.memory.ingest(server.home.path("handbook"), { collection: "handbook" });
  const choose = (...chosen) => page.locator("input[type=file]").setInputFiles(chosen);
  await choose({ name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("x") });
  await see("notes.txt is not a PDF");
  const pdf = (name) => ({ name, mimeType: "application/pdf", buffer: Buffer.from("%PDF-1.7") });
  await choose({ name: "pot.png", mimeType: "image/png", buffer: png() }, pdf("wrong.pdf"), pdf("bill.pdf"));
  await button("Remove wrong.pdf").click();
  await say("Can I return this teapot?");
  await see("Reading page 2");
  expect(await log.getByRole("progressbar").evaluate((bar) => bar.position)).toBe(0.4);
  finished.open();
  await see("Within 30 days.");
  expect(requests[0].prompt[1].content.map(({ filename }) => filename)).toEqual(["pot.png", "bill.pdf", undefined]);

  await page.reload();
  await log.getByRole("list", { name: "Sources" }).getByText("handbook/returns.md:").waitFor();
  expect(await log.getByAltText("pot.png").evaluate((image) => image.decode().then(() => image.naturalWidth))).toBe(8);
  const [download] = await Promise.all([page.waitForEvent("download"), button("bill.pdf").click()]);
  expect(download.suggestedFilename()).toBe("bill.pdf");
  await accessible();
});

test("a message that is too large or is refused stays in the box, and sending scrolls to the end", async () => {
  const { page, see, box, say, log } = await chatting((said) => ["line\n\n".repeat(60), `End of ${said}`], {
    as: "cleo",
    settings: { server: { chat: ["support"], body_limit: 50_000 } },
  });
  const length = () => box.evaluate(({ value }) => value.length);
  for (const [size, fault] of [
    [40_000, "server.chat_limits.message"],
    [60_000, "too large to send"],
  ]) {
    await say("x".repeat(size));
    await see(fault);
    expect([await length(), await log.locator(".sent").count()]).toEqual([size, 0]);
  }
  await say("one");
  await see("End of one");
  await page.evaluate(() => scrollTo(0, 0));
  await say("two");
  const inView = (element) => element.getBoundingClientRect().bottom < innerHeight;
  await expect.poll(() => log.getByText("End of two").evaluate(inView)).toBe(true);
});
