// A run's page: while it is live, after a retry and after a cancel.
import { tool, UnknownOutcome } from "holdfast";
import { manualClock, scriptedModel } from "holdfast/testing";
import { expect, onTestFinished, test } from "vitest";
import { mounted, shop, streamingModel } from "../server/support.js";
import { PHONE, useConsole } from "../support/console.js";
import { latch } from "../support/engine.js";
import { eventually } from "../support/project.js";

const visit = useConsole();

const serving = (workflow, options) => mounted({ ...shop(), "workflows/job.yaml": workflow }, options);
const figure = (page, name) => page.locator(`.figures div:has(> dt:text-is("${name}")) dd`);
const inspector = (page) => page.locator(".inspector");

test("a cancel warns of the call under way, which is then shown as one that may have taken effect", async () => {
  const paid = latch();
  onTestFinished(paid.open);
  const charge = (_, ctx) => {
    ctx.progress({ progress: 2, total: 5, message: "cards" });
    return paid;
  };
  const server = await serving({ steps: { charge: { call: "charge" } } }, { tools: { charge } });
  const { id } = await server.engine.start("job");
  const { page, button, see, accessible } = await visit(server.url, "admin", { at: `runs/${id}?at=charge` });
  await inspector(page).getByText("2/5 cards").waitFor();
  await button("Cancel").click();
  await see("1 call under way may still take effect: charge at charge");
  await accessible();
  await button("Cancel the run").click();
  await see("May have taken effect: charge");
  await see("The run was cancelled by");
  expect(await page.getByText(/Failed/).count()).toBe(0);
  expect(await page.getByRole("alert").count()).toBe(0);
});

test("an open page, and the list, say why a run is held", async () => {
  const source = (name) => `import { workflow } from "holdfast";
    export default workflow({ run: (_, flow) => flow.step("${name}", () => 1).then(() => flow.ask("ok", { ask: "Ship?" })) });`;
  const server = await mounted({ ...shop(), "workflows/job.workflow.mjs": source("pay") });
  const { id, questions } = await server.engine.run("job");
  const { page, see, accessible } = await visit(server.url, "admin", { at: `runs/${id}` });
  await see("Ship?");
  server.home.write({ "workflows/job.workflow.mjs": source("charge") });
  await expect(server.engine.answer(questions[0].id, { action: "approve" })).rejects.toMatchObject({
    code: "code_changed",
  });
  await see(/Held with code_changed\. .*step "pay"/);
  await accessible();
  await page.getByRole("link", { name: "Runs" }).first().click();
  await page.getByRole("cell", { name: "Held with code_changed" }).waitFor();
});

test("an open page follows someone else's retry, with every attempt's error and true durations", async () => {
  const clock = manualClock(Date.now());
  const last = latch();
  onTestFinished(last.open);
  let calls = 0;
  const flaky = (_, { key }) => (++calls < 3 ? Promise.reject(new UnknownOutcome(`Fault ${calls}. ${key}`)) : last);
  const pay = { call: "flaky", idempotent: true, retry: { times: 1, delay: "1h" } };
  const steps = { all: { each: ["A-1"], steps: { pay } }, nap: { after: "all", sleep: "2d" } };
  const server = await serving({ steps }, { tools: { flaky }, clock });
  const { id } = await server.engine.run("job");
  const { page, button, see, accessible } = await visit(server.url, "vera", { at: `runs/${id}` });
  await see(/all\[0\]\/pay tries again at .*, in (59m|1h).* Fault 1\./);

  await clock.advance("2h");
  await page.getByRole("alert").getByRole("link", { name: "all[0]/pay" }).click();
  await inspector(page).getByRole("alert").getByText("Fault 2.").waitFor();
  await see("May have taken effect: all[0]/pay");
  await accessible();

  await clock.advance("5m");
  await server.post(`/v1/runs/${id}/resume`);
  await button("all, running").waitFor();
  expect(await inspector(page).locator("ol li").allInnerTexts()).toEqual([
    expect.stringContaining("Fault 1."),
    expect.stringContaining("Fault 2."),
  ]);
  last.open();
  await see(/nap waits until .*, in 2d/);
  await inspector(page)
    .getByText(/took 0ms/)
    .waitFor();
  expect(await figure(page, "Calls").innerText()).toBe("3");
  expect(await figure(page, "Duration").innerText()).toContain("and 5m until retried");
  await button("Audit trail").click();
  await see(/^Retried by \w+/);
});

test("a retry says that the workflow was edited, and leads to a fork that asks for its new input", async () => {
  const fetch = ({ order }) => `data of ${order}`;
  const first = { call: "fetch", with: { order: "${inputs.order}" } };
  const server = await serving(
    { inputs: { order: "string" }, steps: { first, last: { after: "first", fail: "A slip" } } },
    { tools: { fetch } },
  );
  const { id } = await server.run("job", { order: "A-1" });
  const { page, button, see } = await visit(server.url, "admin", { at: `runs/${id}` });
  const output = "${inputs.note} ${steps.first}";
  server.home.write({
    "workflows/job.yaml": { inputs: { order: "string", note: "string" }, steps: { first }, output },
  });
  await button("Retry").click();
  await see("A retry uses the old version");
  await button("Fork it with today's version").click();
  await page.getByLabel("Note").fill("Mended:");
  await page.getByLabel("Order").fill("B-2");
  await button("Start the fork").click();

  // Its parent's call was for another order, so that result is never offered.
  await see("Make this call to fetch?");
  const [{ run: fork }] = await server.engine.questions();
  await button("Yes, make it (retry)").click();
  await see("Mended: data of B-2");
  await figure(page, "Forked from").getByRole("link", { name: id }).click();
  await figure(page, "Forks")
    .getByRole("link", { name: `${fork} (completed)` })
    .click();
  await see("Mended: data of B-2");
});

test("a chosen step is in view beside three questions, and is in the address", async () => {
  const steps = {
    first: { value: "one" },
    all: { each: [1, 2, 3], steps: { sure: { ask: "Send ${item} ${steps.first}?" } } },
  };
  const server = await serving({ steps });
  const { id } = await server.run("job");
  const { page, button, see } = await visit(server.url, "admin", { at: `runs/${id}` });
  await see("Send 3 one?");
  const heading = (name) => page.getByRole("heading", { name, exact: true });
  await button("first, finished").click();
  await heading("first").waitFor();
  await page.getByRole("option").last().click();
  const { y } = await heading("all[2]/sure").boundingBox();
  expect([y > 0, y < 700]).toEqual([true, true]);
  await page.reload();
  await heading("all[2]/sure").waitFor();
  await page.goBack();
  await heading("first").waitFor();
});

test("a long list has its true total, is followed, and has items that are found by their value", async () => {
  const rest = latch();
  onTestFinished(rest.open);
  const send = ({ n }) => (n === 7 ? Promise.reject(new Error("Bounced.")) : n < 440 ? null : rest);
  const all = {
    each: "inputs.people",
    on_item_error: "continue",
    steps: { send: { call: "send", with: { n: "${index}" } } },
  };
  const server = await serving({ inputs: { people: "array" }, steps: { all } }, { tools: { send } });
  const people = Array.from({ length: 3000 }, (_, n) => ({ email: `p${n}@example.com` }));
  const { id } = await server.engine.start("job", { people });
  const { page, button, see, open } = await visit(server.url, "vera", { at: `runs/${id}` });
  await figure(page, "Items").getByText("439/3,000, 1 failed").waitFor();
  rest.open();
  await see("p2999@example.com");
  expect(await page.locator("*").count()).toBeLessThan(1000);

  await page.getByLabel("Filter the timeline").fill("P1234@");
  await page.getByRole("option", { name: "all[1234]" }).click();
  await inspector(page).getByText('"email": "p1234@example.com"').waitFor();
  await button("Show what failed").click();
  await see("2 rows");
  await open("runs");
  await page.getByRole("row", { name: /1 item failed/ }).waitFor();
});

test("a model's turns read as a conversation, with reasoning and the arguments of calls that were never made", async () => {
  const call = (input) => ({ type: "tool-call", toolCallId: "c", toolName: "look", input: JSON.stringify(input) });
  const replies = [
    [{ type: "reasoning", text: "I should look it up." }, call({ ordre: "A-1" })],
    [call({ order: "LAST" })],
  ];
  const model = {
    specificationVersion: "v2",
    provider: "test",
    modelId: "thinker",
    doGenerate: async () => ({
      content: replies.shift(),
      finishReason: "tool-calls",
      usage: { inputTokens: 9, outputTokens: 1 },
    }),
  };
  const input = { type: "object", properties: { order: { type: "string" } }, required: ["order"] };
  const look = tool({ description: "Looks", input, run: () => "found" });
  const steps = { think: { agent: "clerk", prompt: "Where is\nmy order?" } };
  const server = await serving(
    { agents: { clerk: { instructions: "Help.", tools: ["look"] } }, limits: { turns: 2 }, steps },
    { model, tools: { look } },
  );
  const { id } = await server.run("job");
  const at = `runs/${id}?at=think`;
  const { page, button, accessible } = await visit(server.url, "vera", {
    at,
    ...PHONE,
    permissions: ["clipboard-read", "clipboard-write"],
  });
  await inspector(page).getByText("Not made").waitFor();
  expect(await inspector(page).innerText()).toMatch(
    /Where is\nmy order\?.*I should look it up\..*"ordre": "A-1".*Not made.*"order": "LAST"/s,
  );
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
  await accessible();

  await button("Exactly what it was sent").last().click();
  await page.getByRole("dialog").getByRole("heading", { name: "Result of look" }).waitFor();
  await button("Copy as JSON").click();
  const copied = await eventually(() => page.evaluate(() => navigator.clipboard.readText()));
  expect(JSON.parse(copied).messages[0].content[0].text).toBe("Where is\nmy order?");
});

test("a prompt that repeats an earlier one is shown whole", async () => {
  const document = Array.from({ length: 4000 }, (_, n) => `word${n}`).join(" ");
  const second = { after: "first", prompt: `Again: ${document}`, history: { run: "${run.id}", step: "first" } };
  const server = await serving(
    { steps: { first: { prompt: document }, second } },
    { model: scriptedModel(() => "Yes") },
  );
  const { id } = await server.run("job");
  const { page } = await visit(server.url, "vera", { at: `runs/${id}?at=second` });
  const box = inspector(page).locator(".said.by-user .value");
  await box.getByRole("button", { name: "Show more" }).click();
  expect((await box.innerText()).trim()).toBe(`Again: ${document}`);
});

test("a queued run says what it waits for, and its place as that changes", async () => {
  const server = await serving({
    queue: { key: "depot", concurrency: 1 },
    steps: { sure: { ask: "Go?", actions: [] } },
  });
  const runs = [await server.engine.run("job"), await server.engine.start("job"), await server.engine.start("job")];
  const { see } = await visit(server.url, "vera", { at: `runs/${runs[2].id}` });
  await see("Waits for room in the queue depot, at place 2.");
  await server.engine.cancel(runs[1].id);
  await see("at place 1.");
});

test("an agent is steered from its run's page, and the message is shown where it was read", async () => {
  const seen = latch();
  onTestFinished(seen.open);
  const model = streamingModel(({ prompt }) =>
    JSON.stringify(prompt).includes("In French") ? ["Bonjour."] : ["Hello", seen],
  );
  const server = await serving({ steps: { greet: { prompt: "Greet me" } } }, { model, handler: { as: "kim" } });
  const { id } = await server.engine.start("job");
  const { page, button, see } = await visit(server.url, "admin", { at: `runs/${id}?at=greet` });
  await page.getByLabel("Message for its agents").fill("In French");
  await button("Steer").click();
  await see("No agent has read it yet.");
  seen.open();
  await see("Read at greet/turn[1]");
  await inspector(page).getByText("Bonjour.").first().waitFor();
  expect(await inspector(page).innerText()).toMatch(/Greet me.*set aside.*Hello.*Steering · kim.*In French.*Bonjour/s);
});
