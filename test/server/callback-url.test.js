import fc from "fast-check";
import { inMemory } from "holdfast";
import { scriptedModel } from "holdfast/testing";
import { expect, test } from "vitest";
import { eventsOf } from "../support/engine.js";
import { mounted, shop, streamingModel } from "./support.js";

const SITE = { server: { url: "https://runs.example.com" } };
const URL_STEP = { call: "callback_url", with: { correlation: "${run.id}" } };
const signatureOf = (url) => url.split(".").at(-1);

test("a callback URL reaches the tool that it is for, and no view of the run", async () => {
  const [sent, spans, heard, announced] = [[], [], [], inMemory()];
  const steps = {
    url: URL_STEP,
    order: { call: "order", with: { url: "${steps.url}" }, wait: { approvers: ["finance"] } },
    paid: { after: "order", ask: "Paid?", actions: [], schema: {}, correlation: "${run.id}", approvers: ["callback"] },
  };
  const order = ({ url }) => sent.push(url) && `https://vendor.example/?notify=${encodeURIComponent(url)}`;
  const server = await mounted(
    { ...shop({ ...SITE, telemetry: { content: true } }), "workflows/buy.yaml": { steps, output: "${steps.order}" } },
    { tools: { order }, onTrace: (span) => spans.push(span), announce: announced },
  );
  server.engine.on((event) => heard.push(event));
  const run = await server.run("buy", {}, "rita");
  const seen = [run, (await server.get("/v1/questions", "dana")).body];
  const gate = `/v1/questions/${run.questions[0].id}`;
  await server.post(`${gate}/answer?wait=true`, { action: "approve" }, "dana");
  expect((await server.post(new URL(sent[0]).pathname, { paid: true }, null)).body).toEqual({ status: "used" });
  await server.until(run.id, "completed");

  for (const as of ["vera", "rita"])
    for (const part of ["", "/calls", "/events"]) seen.push((await server.get(`/v1/runs/${run.id}${part}`, as)).body);
  seen.push((await server.get(gate, "vera")).body, await eventsOf(server.engine, run.id), heard, announced.events);
  await server.stop();
  for (const view of [...seen, spans].map((view) => JSON.stringify(view))) {
    expect(view).toContain("[hidden]");
    expect(view).not.toContain(signatureOf(sent[0]));
  }
});

test("a model that writes a callback URL does not stream it, wherever its pieces are cut", async () => {
  let [size, url, streamed] = [];
  const model = streamingModel(({ prompt }) => {
    url = prompt.at(-1).content[0].text;
    return `Call ${url} or ${url} soon`.match(new RegExp(`.{1,${size}}`, "g"));
  });
  const steps = { url: URL_STEP, told: { prompt: "${steps.url}" } };
  const { engine } = await mounted({ ...shop(SITE), "workflows/tell.yaml": { steps } }, { model });
  engine.on(({ type, text }) => (streamed += type === "model.delta" ? text : ""), { deltas: true });
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 300 }), async (length) => {
    [size, streamed] = [length, ""];
    const { id } = await engine.run("tell");
    expect(streamed).not.toContain(signatureOf(url));
    expect(streamed).toBe((await eventsOf(engine, id)).at(-1).output);
  });
  await fc.assert(property, { seed: 3, numRuns: 20, examples: [[1], [20], [21]] });
});

test.each([
  ["ends in it", ""],
  ["goes on without a space", `|${"x".repeat(1100)}`],
])("no event or call shows a part of a callback URL in a long prompt that %s", async (_name, rest) => {
  const urls = [];
  const model = scriptedModel(({ messages }) => urls.push(/https:[^|]+/.exec(messages[0].content[0].text)[0]) && "Yes");
  const item = {
    url: { call: "callback_url", with: { correlation: "${run.id}-${item}" } },
    told: { prompt: `\${inputs.document} \${steps.url}${rest}` },
  };
  const tell = { inputs: { document: "string" }, steps: { all: { each: [1, 2, 3], steps: item } } };
  const { engine } = await mounted({ ...shop(SITE), "workflows/tell.yaml": tell }, { model });
  // Such a text is stored in pieces of about 4,096 characters, so these lengths move a cut through the URL.
  for (let length = 6000; length < 6150; length += 10) {
    const document = "a ".repeat(length);
    const { id } = await engine.run("tell", { document }, { id: `r${length}` });
    const shown = JSON.stringify([await eventsOf(engine, id), await engine.inspect(id, "")]);
    expect(shown).toContain("characters recorded before");
    expect(urls.splice(0).filter((url) => shown.includes(signatureOf(url).slice(-12)))).toEqual([]);
  }
});
