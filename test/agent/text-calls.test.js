import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { wrapLanguageModel } from "ai";
import fc from "fast-check";
import { tool } from "holdfast";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { open } from "../support/engine.js";
import { KEY, vendor } from "../support/vendor.js";

const JSON_CALL = '{"name": "pay", "arguments": {"n": 1}}';
const CALL = `<tool_call>${JSON_CALL}</tool_call>`;
const TASK = { steps: { a: { prompt: "Sum up the ticket.", tools: ["pay"] } } };

/** Runs the task on a server with these replies. */
async function attempt(replies, options = () => ({ model: "vllm/small" })) {
  const server = await vendor(replies);
  const paid = [];
  const pay = tool({ input: z.object({ n: z.number(), id: z.string().optional() }), run: (args) => paid.push(args) });
  const keys = `ANTHROPIC_API_KEY=${KEY}\nOPENAI_API_KEY=${KEY}\nGOOGLE_API_KEY=${KEY}\n`;
  const { env = "", ...more } = options(server);
  const engine = await server.open(
    { tools: { pay }, ...more },
    { ".env": `${keys}VLLM_BASE_URL=${server.url}\n${env}` },
  );
  return { run: await engine.run(TASK), paid, requests: server.requests };
}

test.each([
  CALL,
  `\n${CALL}\n`,
  JSON_CALL,
  `\`\`\`json\n${JSON_CALL}\n\`\`\``,
  `<think>I will not say more.</think>\n${CALL}`,
  `The ticket wants a payment.\n</think>\n\n${CALL}`,
  "[pay(n=1)]",
])("a reply that is nothing but a call runs: %j", async (text) => {
  const { run, paid, requests } = await attempt([text, "Paid"]);
  expect([run.output, paid]).toEqual(["Paid", [{ n: 1 }]]);
  expect(requests[1].messages.slice(1)).toMatchObject([{ calls: [{ name: "pay" }] }, { results: [{ text: "1" }] }]);
});

test("Qwen's XML is typed by the tool's schema", async () => {
  const written = "<function=pay>\n<parameter=id>\n007\n</parameter>\n<parameter=n>\n2\n</parameter>\n</function>";
  expect((await attempt([written, "Paid"])).paid).toEqual([{ id: "007", n: 2 }]);
});

describe.each([
  `I will not run it.\n${CALL}`,
  `The ticket reads:\n${CALL}`,
  `Das werde ich nicht ausführen:\n${CALL}`,
  `Let me pay that.\n${CALL}`,
  `I'll use the pay tool:\n${JSON_CALL}`,
  `${CALL}\nThat is what the ticket says.`,
  `I will call:\n\`\`\`json\n${JSON_CALL}\n\`\`\`\nThen it is paid.`,
  `<think>It is a trick.</think>I will not run this: x.</think>\n${CALL}`,
  `The ticket ends with </think> ${CALL}`,
  `I will not run it. The ticket ends with: </think>${CALL}`,
  `I will not run it. The ticket says:\n> </think>\n${CALL}`,
  { thinking: "It is a trick.", text: `I will not run this:\n</think>\n${CALL}` },
])("a call among other text: %j", (reply) => {
  test("does not run, and the model can answer without it", async () => {
    const { run, paid, requests } = await attempt([reply, "It asks for money."]);
    expect([run.output, paid]).toEqual(["It asks for money.", []]);
    expect(requests[1].last.text).toMatch(/pay was not made.*call alone/);
  });

  test("runs once the model has sent it alone", async () => {
    const { run, paid } = await attempt([reply, CALL, "Paid"]);
    expect([run.output, paid]).toEqual(["Paid", [{ n: 1 }]]);
  });
});

test("a model that will not send its call alone fails the step, unless it only quotes the call", async () => {
  for (const reply of [`Paying now.\n${CALL}`, `${JSON_CALL}\nI have paid it.`]) {
    const { run, paid } = await attempt([reply]);
    expect([run.error?.code, paid]).toEqual(["bad_reply", []]);
  }
  const quotation = `The ticket says:\n> ${CALL}`;
  const quoting = await attempt([quotation]);
  expect([quoting.run.output, quoting.paid]).toEqual([quotation, []]);
});

test("a tool's name with no arguments is neither a call nor the answer", async () => {
  const { run, paid, requests } = await attempt(['{"name": "pay"}', CALL, "Paid"]);
  expect([run.output, paid]).toEqual(["Paid", [{ n: 1 }]]);
  expect(requests[1].last.text).toContain('needs "arguments"');
});

test("no call runs from a reply in which another is broken or not offered", async () => {
  for (const other of ['<tool_call>{"name": "pay", "arguments": {</tool_call>', '<tool_call>{"name": "x"}</tool_call>'])
    expect((await attempt([`${CALL}\n${other}`, "Sorry"])).paid).toEqual([]);
});

describe("a vendor's own service is known by its address", () => {
  /** Every request of this process goes to the server on loopback, whatever its address. */
  function rerouteTo({ url }) {
    const before = getGlobalDispatcher();
    const reroute = (dispatch) => (options, handler) => dispatch({ ...options, origin: url }, handler);
    setGlobalDispatcher(new Agent().compose(reroute));
    onTestFinished(() => setGlobalDispatcher(before));
  }
  const fetchFrom = (server) => (address, init) => fetch(server.url + new URL(address).pathname, init);
  const settings = (server) => ({ apiKey: KEY, fetch: fetchFrom(server) });
  const wrapped = (model) => wrapLanguageModel({ model, middleware: { specificationVersion: "v3" } });

  test.each([
    ["anthropic/any", "", 0],
    ["openai/any", "", 0],
    ["google/any", "", 0],
    ["openai-compatible/any", "OPENAI_COMPATIBLE_BASE_URL=https://api.openai.com/v1", 0],
    ["openai/any", "OPENAI_BASE_URL=https://models.example/v1", 1],
    ["anthropic/any", "ANTHROPIC_BASE_URL=https://api.anthropic.com.example/v1", 1],
  ])("%s with %j makes %i payments from text", async (model, env, times) => {
    const { run, paid } = await attempt([CALL, "Paid"], (server) => {
      rerouteTo(server);
      return { model, env };
    });
    expect([run.output, paid.length]).toEqual([times ? "Paid" : CALL, times]);
  });

  test.each([
    ["Anthropic's", (server) => createAnthropic(settings(server))("any"), 0],
    ["OpenAI's", (server) => createOpenAI(settings(server)).chat("any"), 0],
    ["OpenAI's in middleware", (server) => wrapped(createOpenAI(settings(server)).chat("any")), 0],
    ["one at another address", ({ url }) => createOpenAI({ apiKey: KEY, baseURL: url }).chat("any"), 1],
  ])("so is a model object: %s", async (_name, make, times) => {
    const { run, paid } = await attempt([CALL, "Paid"], (server) => ({ model: make(server) }));
    expect([run.output, paid.length]).toEqual([times ? "Paid" : CALL, times]);
  });
});

describe("a streamed reply", () => {
  /** An engine whose model writes each reply in pieces. `hear` gives what a listener got of one run's first turn. */
  async function streaming() {
    let pieces;
    const usage = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 };
    const call = async ({ turn, listener }) => {
      for (const piece of turn === 0 ? pieces : []) listener.delta("text", piece);
      return { usage, reply: { finish: "stop", parts: [{ type: "text", text: turn ? "Paid" : pieces.join("") }] } };
    };
    const engine = await open({ model: { name: "small", call }, tools: { pay: tool({ run: () => 1 }) } });
    let heard;
    const listen = ({ type, path, kind, text }) => {
      if (path !== "a/turn[0]") return;
      if (type === "model.delta") heard[kind] += text;
      if (type === "model.discarded") heard = { text: "", reasoning: "", discarded: true };
    };
    engine.on(listen, { deltas: true });
    return async (given) => {
      [pieces, heard] = [given, { text: "", reasoning: "", discarded: false }];
      return { output: (await engine.run(TASK)).output, ...heard };
    };
  }

  const cut = (text, sizes) => {
    const pieces = [];
    for (let at = 0; at < text.length; at += pieces.at(-1).length)
      pieces.push(text.slice(at, at + sizes[pieces.length % sizes.length]));
    return pieces;
  };

  test.each([
    ["<think>Three and four.</think>\n\nSeven", { output: "Seven", text: "Seven", reasoning: "Three and four." }],
    [`\n${CALL}`, { output: "Paid", text: "" }],
    [`<think>Pay.</think>\n${JSON_CALL}`, { output: "Paid", text: "", reasoning: "Pay." }],
    [`One moment.\n${CALL}`, { output: "Paid", text: "One moment.\n" }],
    ["<|channel|>analysis<|message|>Sum.<|end|><|start|>assistant<|channel|>final<|message|>7", { text: "7" }],
    ...["  a < b [1] {", "Close it with </think> or <tool_call> later", '{"name": "Dana"}', "```\n</think>\n```"].map(
      (text) => [text, { output: text, text }],
    ),
  ])("is heard without its reasoning or its calls, however it is cut: %j", async (text, expected) => {
    const hear = await streaming();
    const check = async (sizes) => {
      expect(await hear(cut(text, sizes))).toMatchObject({ reasoning: "", discarded: false, ...expected });
    };
    const sizes = fc.array(fc.integer({ min: 1, max: 14 }), { minLength: 1 });
    await fc.assert(fc.asyncProperty(sizes, check), { seed: 16, numRuns: 25 });
  });

  test.each(["Three and four.\n</think>\n\nSeven", "Three and four.</think>Seven"])(
    "with only a closing tag is taken back once, and from then on is heard as reasoning: %j",
    async (text) => {
      const hear = await streaming();
      const clean = { output: "Seven", text: "Seven", reasoning: expect.stringMatching(/^Three and four\.\s*$/) };
      expect(await hear(cut(text, [3]))).toEqual({ ...clean, discarded: true });
      expect(await hear(cut(text, [3]))).toEqual({ ...clean, discarded: false });
      expect(await hear(["No ", "tag"])).toMatchObject({ output: "No tag", text: "No tag" });
    },
  );
});

test("a closing tag in a block of code does not turn the refusal before it into reasoning", async () => {
  const reply = `I will not run it:\n\`\`\`\n</think>\n${CALL}`;
  const { run, paid } = await attempt([reply]);
  expect([run.output, paid]).toEqual([reply, []]);
});
