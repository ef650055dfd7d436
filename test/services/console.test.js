import { expect, onTestFinished, test } from "vitest";
import { example, listening } from "../examples/support.js";
import { forwarder, mounted, served, shop, streamingModel, tokenOf } from "../server/support.js";
import { useConsole } from "../support/console.js";
import { commandsOf, runCommand, startCommand } from "../support/docs.js";
import { latch } from "../support/engine.js";
import { eventually, project } from "../support/project.js";

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';

const visit = useConsole();

test("start a run, watch it stream, edit and approve, and see it finish, with markup shown as text", async () => {
  const seen = latch();
  const model = streamingModel(({ prompt }) =>
    prompt.at(-1).role === "tool"
      ? [`Done ${MARKUP}`]
      : [`Looking ${MARKUP}`, seen, { tool: "pay", args: { order: MARKUP, amount: 41000 } }],
  );
  const ticket = { inputs: { ticket: "string" }, steps: { settle: { agent: "support", prompt: "${inputs.ticket}" } } };
  const server = await mounted({ ...shop(), "workflows/ticket.yaml": ticket }, { model, handler: { as: "finance" } });
  const { page, button, see, accessible } = await visit(server.url, "admin");
  await see("Nothing is waiting");
  await accessible();
  expect(page.url()).not.toContain("token");
  await page.getByRole("link", { name: "Workflows" }).click();
  await page.getByRole("link", { name: /^ticket/ }).click();
  await button("Start").click();
  await see("Fill this in.");
  await page.getByLabel("Ticket").fill(`Broken ${MARKUP}`);
  await button("Start").click();

  await see(`Looking ${MARKUP}`);
  await button("settle, running").waitFor();
  seen.open();
  await button("settle, waiting").waitFor();
  await button("Edit").click();
  expect(await page.getByLabel("Order").inputValue()).toBe(MARKUP);
  await page.getByLabel("Amount").fill("30,000");
  await button("Approve with changes").click();
  await see("30,000 could mean 30000 or 30.");
  await page.getByLabel("Amount").fill("0");
  await button("Approve with changes").click();
  await see("This must be at least 1.");
  await page.getByLabel("Amount").fill("30000");
  await page.getByLabel("Reason").fill("Partial");
  await button("Approve with changes").click();
  await button("Confirm and approve").click();

  await button("settle, finished").click();
  for (const text of [`Broken ${MARKUP}`, `Done ${MARKUP}`, "240 in, 60 out", "Call · pay"]) await see(text);
  await page.getByText("Exactly what it was sent").first().click();
  await see("You settle refunds.");
  await button("Close").click();
  await button("Audit trail").click();
  await see("Approved by finance, with amount from 41000 to 30000: Partial");
  expect(await page.locator("main img, main b").count()).toBe(0);
  expect(server.home.lines("ledger").map((line) => JSON.parse(line))).toEqual([{ order: MARKUP, amount: 30000 }]);
});

test("with the keyboard alone: sign in, filter the runs, and retry, fork and cancel one", async () => {
  let calls = 0;
  const flaky = () => (++calls === 1 ? Promise.reject(new Error("The bank is down.")) : "up");
  const steps = { first: { call: "flaky" }, sure: { ask: "Go on after ${steps.first}?" } };
  const server = await mounted(
    { ...shop(), "workflows/flaky.yaml": { steps } },
    { tools: { flaky }, handler: { basePath: "/flows" } },
  );
  await server.engine.run("echo", { text: "a" });
  const { id } = await server.engine.run("flaky");
  const { page, see } = await visit(`${server.url}/flows`);
  const use = async (name) => {
    for (let presses = 0; ; presses++) {
      const focused = await page.evaluate(
        () =>
          document.activeElement.matches("a, button, input") &&
          (document.activeElement.id || document.activeElement.textContent),
      );
      if (focused && name.test(focused)) return page.keyboard.press("Enter");
      if (presses > 200) throw new Error(`Tab never reached ${name}`);
      await page.keyboard.press("Tab");
    }
  };
  for (const [token, then] of [
    ["wrong", "does not know this token"],
    [tokenOf("admin"), "Nothing is waiting"],
  ]) {
    await page.getByLabel("Token").focus();
    await page.keyboard.type(token);
    await page.keyboard.press("Enter");
    await see(then);
  }
  await use(/^Runs$/);
  await use(/^Failed/);
  await eventually(async () => (await page.locator("tbody tr").count()) === 1);
  await use(/^flaky/);
  await see("Failed at first");
  await use(/^Retry$/);
  await page.keyboard.press("Tab");
  await use(/^Retry$/);
  await see("Go on after up?");
  await use(/^Fork$/);
  await use(/^Start the fork$/);
  await page.waitForURL(/fork_/);
  await use(/^Cancel$/);
  await use(/^Cancel the run$/);
  await see("Cancelled");
  expect((await server.engine.list({ workflow: "flaky" })).map((run) => [run.id === id, run.status])).toEqual([
    [false, "cancelled"],
    [true, "waiting"],
  ]);
});

test("a run that stopped at a limit says what stands, and its cancel shows what was undone", async () => {
  const steps = {
    hold: { call: "act", undo: { call: "act" } },
    all: { after: "hold", each: [1, 2], steps: { one: { value: 1 } } },
  };
  const files = { ...shop(), "workflows/held.yaml": { limits: { items: 1 }, steps } };
  const server = await mounted(files, { tools: { act: () => "done" } });
  const { id } = await server.engine.run("held");
  const { page, button, see, open } = await visit(server.url, "admin");
  await open(`runs/${id}`);
  await see("Still done: hold");
  await button("Cancel").click();
  await button("Cancel the run").click();
  await see("Undone: hold");
  await see("act · undone");
  expect(await page.getByText("Still done").count()).toBe(0);
});

test("while a run keeps asking, its page shows the first questions, and loads the run once at a time", async () => {
  const seen = latch();
  const pace = ({ n }) => (n < 300 ? null : seen);
  const steps = { paced: { call: "pace", with: { n: "${item}" } }, sure: { after: "paced", ask: "Send ${item}?" } };
  const each = { steps: { all: { each: [...Array(600).keys()], steps } } };
  const server = await mounted({ ...shop(), "workflows/many.yaml": each }, { tools: { pace } });
  onTestFinished(seen.open);
  const { id } = await server.engine.start("many");
  const { page, see, open } = await visit(server.url, "admin");
  const dropped = [];
  page.on("requestfailed", (request) => request.url().endsWith(id) && dropped.push(request.url()));
  await open(`runs/${id}`);
  await see(/Send \d+\?/);
  seen.open();
  await see("597 more questions");
  expect(dropped).toEqual([]);
});

test("the commands of docs/guides/console.md lead to the page that it shows", async () => {
  const here = await example("refunds");
  const [run, serve] = commandsOf("docs/guides/console.md");
  await runCommand(run, here);
  const { seen } = await listening(startCommand(serve, here, { PORT: "0" }));
  const [, link] = await eventually(() => /Sign in: (\S+)\n/.exec(seen.stdout));
  const { page, button } = await visit(link);
  await page.getByRole("article").getByRole("link", { name: "refunds" }).click();
  await button("refund, waiting").waitFor();
  await button("Approve").click();
  await button("refund, finished").waitFor();
  expect(here.lines("ledger.jsonl")).toHaveLength(2);
});

test("it shows a broken edit, says when the server has gone, and rejoins when it is back", async () => {
  const home = project(shop());
  const server = await served(home);
  const { id, questions } = await server.run("refund", { amount: 41000 });
  const front = await forwarder();
  front.to(server.url);
  const { button, see, open } = await visit(front.url, "admin");
  await open("workflows/echo");
  home.write({ "workflows/echo.yaml": "inputs: {text: string}\nsteps:\n  said:\n    value: ${inputs.txt}" });
  for (const text of ['There is no input "txt"', "last good version"]) await see(text);
  await open("runs/none");
  await see("There is no such run");

  await open(`runs/${id}`);
  await button("paid, waiting").waitFor();
  front.to(undefined);
  server.child.kill("SIGKILL");
  await see("The connection was lost");
  await home.holdfast("answer", questions[0].id, "approve", "--as", "dana");
  front.to((await served(home)).url);
  await button("paid, finished").waitFor();
  await see("Completed");
});
