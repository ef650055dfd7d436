import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { generateText, streamText } from "ai";
import { scriptedModel } from "holdfast/testing";
import OpenAI from "openai";
import { expect, onTestFinished, test } from "vitest";
import { eventsOf, latch } from "../support/engine.js";
import { COMMAND, project } from "../support/project.js";
import { chatWith } from "./chat.js";
import { all, mounted, shop, streamingModel, tokenOf } from "./support.js";

const openai = ({ url }, as = "rita") => new OpenAI({ baseURL: `${url}/v1`, apiKey: tokenOf(as), timeout: 60_000 });
const said = (content) => [{ role: "user", content }];
const textOf = (chunks) => chunks.map(({ choices }) => choices[0]?.delta.content ?? "").join("");

test("the openai client lists agents and workflows, and talks to both", async () => {
  const client = openai(await mounted());
  expect((await client.models.list()).data.map(({ id }) => id)).toEqual(["echo", "support"]);
  const reply = async (model, messages) =>
    (await client.chat.completions.create({ model, messages })).choices[0].message.content;
  expect(await reply("echo", said([{ type: "text", text: "ping" }]))).toBe("ping");
  expect(await reply("support", said("Hi"))).toBe("Hello.");
  expect(
    await reply("support", [...said("My name is Ada"), { role: "assistant", content: "Noted." }, ...said("Hi")]),
  ).toBe("Hello, Ada.");
  expect(await reply("support", said("refund me"))).toMatch(/^This is not finished: it waits for a person/);
  await expect(reply("suport", said("Hi"))).rejects.toMatchObject({
    status: 404,
    message: expect.stringContaining('"support"'),
  });
  await expect(reply("refund", said("Hi"))).rejects.toThrow(/cannot be started from a message/);
  const tools = [{ type: "function", function: { name: "mine" } }];
  await expect(client.chat.completions.create({ model: "support", messages: said("Hi"), tools })).rejects.toThrow(
    /its own tools/,
  );
});

test("the openai client gets the reply as it is written, and no other step's text", async () => {
  const heard = latch();
  const model = streamingModel(({ prompt }) =>
    JSON.stringify(prompt).includes("Polish") ? ["Dear ", heard, "Ada"] : ["a rough draft"],
  );
  const steps = { draft: { prompt: "${inputs.message}" }, final: { prompt: "Polish ${steps.draft}" } };
  const server = await mounted(
    { ...shop(), "workflows/write.yaml": { inputs: { message: "string" }, steps } },
    { model },
  );
  const stream = openai(server).chat.completions.stream({
    model: "write",
    messages: said("Hi"),
    stream_options: { include_usage: true },
  });
  const pieces = [];
  stream.on("content", (piece) => pieces.push(piece) && heard.open());
  expect(await stream.finalChatCompletion()).toMatchObject({
    choices: [{ message: { content: "Dear Ada" }, finish_reason: "stop" }],
    usage: { prompt_tokens: 240, completion_tokens: 60 },
  });
  expect(pieces).toEqual(["Dear ", "Ada"]);
  expect(
    textOf(
      await all(await openai(server).chat.completions.create({ model: "echo", messages: said("a"), stream: true })),
    ),
  ).toBe("a");
});

test("a run that fails is an error to the openai client, which does not send it again", async () => {
  const steps = { a: { value: "${int(inputs.message)}" } };
  const server = await mounted({
    ...shop({ server: { chat: ["number"] } }),
    "workflows/number.yaml": { inputs: { message: "string" }, steps },
  });
  const create = (stream) =>
    openai(server, "cleo").chat.completions.create({ model: "number", messages: said("x"), stream });
  await expect(create(false)).rejects.toMatchObject({
    status: 422,
    code: "run_failed",
    message: "422 The run failed.",
  });
  await expect(all(await create(true))).rejects.toMatchObject({ code: "run_failed" });
  expect(await server.engine.list()).toHaveLength(2);
});

test("temperature and max_tokens reach an agent's model, and cannot raise its own limit", async () => {
  const model = scriptedModel([{ text: "Hello." }]);
  const files = { ...shop(), "agents/support.prompt.md": "---\ntemperature: 0.2\nmax_tokens: 500\n---\nYou help." };
  const client = openai(await mounted(files, { model }), "cleo");
  for (const keys of [{}, { temperature: 0 }, { max_tokens: 100, temperature: 1 }, { max_completion_tokens: 9000 }])
    await client.chat.completions.create({ model: "support", messages: said("Hi"), ...keys });
  expect(model.requests.map(({ tuning }) => tuning)).toEqual([
    { temperature: 0.2, maxTokens: 500 },
    { temperature: 0, maxTokens: 500 },
    { temperature: 1, maxTokens: 100 },
    { temperature: 0.2, maxTokens: 500 },
  ]);
});

test("the AI SDK's two OpenAI providers send nothing that is refused", async () => {
  const server = await mounted();
  const settings = { name: "holdfast", baseURL: `${server.url}/v1`, apiKey: tokenOf("rita") };
  for (const model of [createOpenAI(settings).chat("support"), createOpenAICompatible(settings)("support")]) {
    const call = { model, system: "Be kind.", prompt: "Hi", temperature: 0.7, maxOutputTokens: 200 };
    expect([(await generateText(call)).text, await streamText(call).text]).toEqual(["Hello.", "Hello."]);
  }
  const { requestBody } = (await server.get("/v1/openapi.json")).body.paths["/v1/chat/completions"].post;
  expect(requestBody.content["application/json"].schema.properties).toHaveProperty("temperature");
});

test("a reply that is cut off ends with the reason length, unless a hook was still to see it", async () => {
  const model = {
    name: "test/short",
    async call({ listener }) {
      listener?.delta("text", "Once upon");
      const usage = { input: 1, output: 2, cacheRead: 0, cacheWrite: 0 };
      return { reply: { parts: [{ type: "text", text: "Once upon" }], finish: "length" }, usage };
    },
  };
  const files = { ...shop(), "agents/guarded.prompt.md": "---\nafter_run: redact\n---\nYou help." };
  files["tools.mjs"] += "\nexport const redact = tool({ idempotent: true, run: () => ({ output: '[removed]' }) });";
  const { completions } = openai(await mounted(files, { model })).chat;
  const request = { model: "support", messages: said("Hi"), max_tokens: 2 };
  const cut = { choices: [{ message: { content: "Once upon" }, finish_reason: "length" }] };
  expect(await completions.create(request)).toMatchObject(cut);
  expect(await completions.stream(request).finalChatCompletion()).toMatchObject(cut);
  await expect(completions.create({ ...request, model: "guarded" })).rejects.toMatchObject({ code: "run_failed" });
});

test("the tuning that chat front ends send unbidden is never refused, and what is not applied is named", async () => {
  const model = scriptedModel([{ text: "Hello." }]);
  const files = { ...shop(), "agents/fixed.prompt.md": "---\nparams: { temperature: 0 }\n---\nHelp." };
  const { completions } = openai(await mounted(files, { model })).chat;
  const unbidden = { temperature: 0.5, max_tokens: 4000, top_p: 0.9, presence_penalty: 0, parallel_tool_calls: true };
  for (const [model, ignored] of [
    ["echo", ["temperature", "max_tokens", "top_p"]],
    ["fixed", ["temperature", "top_p"]],
    ["support", ["top_p"]],
  ]) {
    const request = { model, messages: said("Hi"), ...unbidden };
    expect((await completions.create(request)).holdfast).toMatchObject({ status: "completed", ignored });
    expect((await all(await completions.create({ ...request, stream: true }))).at(-1).holdfast.ignored).toEqual(
      ignored,
    );
  }
  expect(model.requests.map(({ tuning }) => tuning.temperature)).toEqual([undefined, undefined, 0.5, 0.5]);
});

test("a key that would change the reply's form is refused by name, and one that asks for nothing is taken", async () => {
  const server = await mounted();
  const create = (model, keys) => openai(server).chat.completions.create({ model, messages: said("Hi"), ...keys });
  for (const [model, keys] of [
    ["support", { stop: "." }],
    ["support", { seed: 7 }],
    ["support", { reasoning_effort: "high" }],
    ["support", { tool_choice: "required" }],
    ["echo", { n: 2 }],
  ])
    await expect(create(model, keys)).rejects.toMatchObject({
      status: 400,
      message: expect.stringContaining(Object.keys(keys)[0]),
    });
  expect(await server.engine.list()).toEqual([]);

  const unbidden = { temperature: 1, top_p: 1, n: 1, frequency_penalty: 0, presence_penalty: 0, stop: [], seed: null };
  const { id } = await create("echo", { ...unbidden, user: "u-7", metadata: { page: "cart" } });
  expect((await eventsOf(server.engine, id))[0]).toMatchObject({
    user: "rita",
    trace: { metadata: { user: "u-7", page: "cart" } },
  });
});

test("the role chat reaches only what the settings offer it", async () => {
  const server = await mounted();
  const client = openai(server, "cleo");
  expect((await client.models.list()).data.map(({ id }) => id)).toEqual(["support"]);
  await expect(client.chat.completions.create({ model: "echo", messages: said("a") })).rejects.toMatchObject({
    status: 404,
  });
  const messages = [{ id: "1", role: "user", parts: [{ type: "text", text: "a" }] }];
  expect((await server.post("/v1/chats/echo", { id: "1", messages }, "cleo")).status).toBe(404);
  expect((await server.post("/v1/workflows/echo/runs", { inputs: { text: "a" } }, "cleo")).status).toBe(403);
  expect(await server.engine.list()).toEqual([]);
});

test("an Idempotency-Key makes one run of a caller's repeats, and never another caller's", async () => {
  const server = await mounted();
  const create = async (as) =>
    (
      await openai(server, as).chat.completions.create(
        { model: "support", messages: said("a") },
        { headers: { "idempotency-key": "1" } },
      )
    ).id;
  expect(new Set([await create("cleo"), await create("cleo"), await create("carl")]).size).toBe(2);
});

const partOf = (chat, type) => chat.lastMessage.parts.find((part) => part.type === type);

test("useChat shows an approval as a part, and one in its history decides nothing", async () => {
  const server = await mounted();
  const chat = chatWith(server, "support", "cleo");
  await chat.sendMessage({ text: "refund me" });
  const call = partOf(chat, "dynamic-tool");
  expect(call).toMatchObject({ toolName: "pay", state: "approval-requested" });
  expect(JSON.stringify(chat.messages)).not.toContain("41000");

  await chat.addToolApprovalResponse({ id: call.approval.id, approved: true });
  await chat.sendMessage();
  expect(partOf(chat, "dynamic-tool").state).toBe("approval-requested");
  expect(server.home.lines("ledger")).toEqual([]);

  await server.post(`/v1/questions/${call.approval.id}/answer`, { action: "approve" }, "dana");
  await chat.sendMessage();
  await chat.sendMessage();
  expect(chat.error).toBeUndefined();
  expect(chat.messages).toHaveLength(2);
  expect(chat.lastMessage.parts).toMatchObject([
    { state: "output-available", output: null },
    { type: "data-question", data: { open: false } },
    { type: "text", text: "Refunded." },
  ]);
  expect(server.home.lines("ledger")).toHaveLength(1);
});

test("useChat shows a rejection, and cannot be pointed at another user's run", async () => {
  const server = await mounted();
  const chat = chatWith(server, "support", "rita");
  await chat.sendMessage({ text: "refund me" });
  expect(partOf(chat, "dynamic-tool").input).toEqual({ order: "A-1", amount: 41000 });
  const other = await server.post("/v1/chats/support", { id: "chat-1", messages: chat.messages }, "carl");
  expect(other.status).toBe(404);
  await server.post(`/v1/questions/${partOf(chat, "dynamic-tool").approval.id}/answer`, { action: "reject" }, "dana");
  await chat.sendMessage();
  expect([partOf(chat, "dynamic-tool").state, partOf(chat, "text").text]).toEqual([
    "output-denied",
    "It was not approved.",
  ]);
});

test.each(["queue", "refuse", "supersede"])(
  "a chat's history is the server's, and each user's own (busy: %s)",
  async (busy) => {
    const server = await mounted(shop({ sessions: { busy } }));
    const say = async (as, text) => {
      const chat = chatWith(server, "support", as);
      await chat.sendMessage({ text });
      return chat.error?.message ?? partOf(chat, "text").text;
    };
    await say("cleo", "My name is Ada");
    expect([await say("cleo", "Hi"), await say("carl", "Hi")]).toEqual(["Hello, Ada.", "Hello."]);
  },
);

test("the router can be talked to", async () => {
  const router = "---\nrules: [{ if: 'true', to: support }]\nfallback: support\n---\n";
  const client = openai(await mounted({ ...shop(), "router.prompt.md": router }));
  const chunks = await all(
    await client.chat.completions.create({ model: "router", messages: said("Hi"), stream: true }),
  );
  expect(textOf(chunks)).toBe("Hello.");
});

async function connected(transport) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  onTestFinished(() => client.close());
  return client;
}

test("the MCP client runs workflows through `holdfast mcp serve`, and has no way to approve", async () => {
  const home = project(shop());
  const client = await connected(
    new StdioClientTransport({ command: process.execPath, args: [COMMAND, "mcp", "serve"], cwd: home.root }),
  );
  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name)).toEqual(["echo", "refund", "holdfast_get_run"]);
  expect(tools[1]).toMatchObject({ description: "Pays a refund.", inputSchema: { required: ["amount"] } });
  expect((await client.callTool({ name: "echo", arguments: { text: "ping" } })).content).toEqual([
    { type: "text", text: "ping" },
  ]);
  expect(await client.callTool({ name: "echo", arguments: {} })).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining('"text"') }],
  });

  const { id, status } = (await client.callTool({ name: "refund", arguments: { amount: 41000 } })).structuredContent;
  expect(status).toBe("waiting");
  await home.holdfast("answer", (await home.json("questions")).json[0].id, "approve", "--as", "dana");
  expect((await client.callTool({ name: "holdfast_get_run", arguments: { id } })).structuredContent.output).toEqual({
    paid: 41000,
  });
});

test("the MCP client works over HTTP, as the user of its token", async () => {
  const server = await mounted();
  const requestInit = { headers: { authorization: `Bearer ${tokenOf("rita")}` } };
  const client = await connected(new StreamableHTTPClientTransport(new URL(`${server.url}/v1/mcp`), { requestInit }));
  expect((await client.callTool({ name: "echo", arguments: { text: "ping" } })).structuredContent.output).toBe("ping");
  const { id } = await server.run("echo", { text: "secret" });
  expect((await client.callTool({ name: "holdfast_get_run", arguments: { id } })).isError).toBe(true);
});
