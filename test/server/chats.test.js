// Conversations over HTTP, through the AI SDK's own chat client.
import * as sdk6 from "ai";
import * as sdk5 from "ai-5";
import * as sdk7 from "ai-7";
import { describe, expect, test } from "vitest";
import { latch } from "../support/engine.js";
import { png } from "../support/files.js";
import { eventually } from "../support/project.js";
import { chatWith } from "./chat.js";
import { mounted, shop, streamingModel, tokenOf } from "./support.js";

const HANDBOOK = {
  "handbook/returns.md": "# Returns\n\nA teapot can be returned within 30 days.\n",
  "internal/fraud.md": "# Fraud signs\n\nA returned teapot is often a sign of fraud.\n",
  "agents/support.prompt.md": "---\ntools: [pay]\nmemory: { collections: [handbook] }\n---\nYou help.",
};
const PDF = Buffer.from("%PDF-1.7\nthe invoice");
const part = (filename, mediaType, bytes) => ({
  type: "file",
  filename,
  mediaType,
  url: `data:${mediaType};base64,${bytes.toString("base64")}`,
});
const textsOf = ({ parts }) => parts.flatMap(({ text }) => text ?? []);
const lastSaid = ({ prompt }) => prompt.findLast(({ role }) => role === "user").content.at(-1).text;
/** What a page shows of a message. */
const shown = ({ role, parts }) => [
  role,
  ...parts.map(({ type, text, state }) => text ?? `${type} ${state ?? ""}`.trim()),
];

/** A server whose model streams `reply(message, request)`. */
async function serving(reply, files = {}, settings = {}) {
  const requests = [];
  const model = streamingModel((request) => {
    requests.push(request);
    return reply(lastSaid(request), request);
  });
  return { ...(await mounted({ ...shop(settings), ...files }, { model })), requests };
}

describe.each([
  [5, sdk5, "?sdk=5"],
  [6, sdk6, ""],
  [7, sdk7, ""],
])("with AI SDK %i", (_, sdk, query) => {
  const chatOn = (server, id = "a") => {
    const reconnect = () => ({ api: `${server.url}/v1/chats/support/${id}/stream${query}` });
    return chatWith(
      server,
      `support${query}`,
      "cleo",
      id,
      sdk,
      query && { prepareReconnectToStreamRequest: reconnect },
    );
  };
  /** A page that has just been opened. */
  async function loaded(server, id = "a") {
    const { messages } = (await server.get(`/v1/chats/support/${id}${query}`, "cleo")).body;
    return Object.assign(chatOn(server, id), { messages: await sdk.validateUIMessages({ messages }) });
  }

  test("a chat that is loaded again has what was streamed, and goes on from an approval", async () => {
    const server = await serving((said, { prompt }) =>
      prompt.at(-1).role === "tool"
        ? ["Done."]
        : ["Let me ", "see.", { tool: "pay", args: { order: said, amount: 41000 } }],
    );
    const first = chatOn(server);
    for (const action of ["reject", "approve"]) {
      await first.sendMessage({ text: action });
      const again = await loaded(server);
      expect(again.messages.map(shown)).toEqual(first.messages.map(shown));
      await server.post(`/v1/questions/${again.lastMessage.parts.at(-1).id}/answer`, { action }, "dana");
      for (const chat of [again, first]) {
        await chat.sendMessage();
        expect([chat.error, textsOf(chat.lastMessage)]).toEqual([undefined, ["Let me see.", "Done."]]);
      }
    }
    expect((await loaded(server)).messages.map(shown)).toEqual(first.messages.map(shown));
    expect(server.home.lines("ledger")).toHaveLength(1);
  });

  test("a page that is opened in the middle of a reply resumes it, and has it once", async () => {
    const rest = latch();
    const server = await serving(() => ["Once upon ", rest, "a time."]);
    const first = chatOn(server);
    const sending = first.sendMessage({ text: "A story" });
    await eventually(() => first.messages[1]?.parts[0]?.text);
    const [resumed, late] = [await loaded(server), await loaded(server)];
    const resuming = resumed.resumeStream();
    await eventually(() => resumed.messages[1]?.parts[0]?.text);
    rest.open();
    await Promise.all([sending, resuming]);
    // The reply has ended since this one loaded the chat.
    await late.sendMessage();
    await resumed.resumeStream();
    const whole = [
      ["user", "A story"],
      ["assistant", "Once upon a time."],
    ];
    for (const chat of [resumed, late]) expect(chat.messages.map(shown)).toEqual(whole);
    expect(server.requests).toHaveLength(1);
  });

  test("a reply that is stopped keeps its text, on the page, after a reload and for the model", async () => {
    const server = await serving((said) => (said === "A story" ? ["Once upon ", latch()] : ["a time."]));
    const chat = chatOn(server);
    const sending = chat.sendMessage({ text: "A story" });
    await eventually(() => chat.messages[1]?.parts[0]?.text);
    const { body } = await server.post("/v1/chats/support/a/stop", {}, "cleo");
    await sending;
    expect([body.stopped, chat.status, server.requests[0].abortSignal.aborted]).toEqual([
      [chat.lastMessage.id],
      "ready",
      true,
    ]);
    for (const { lastMessage } of [chat, await loaded(server)])
      expect(lastMessage).toMatchObject({ parts: [{ text: "Once upon " }], metadata: { status: "cancelled" } });
    expect(await server.engine.sessions.history("a", { user: "cleo" })).toMatchObject([
      { reply: null, partial: "Once upon " },
    ]);
    await chat.sendMessage({ text: "Go on" });
    expect(server.requests[1].prompt.slice(1).map(({ content }) => content[0].text)).toEqual([
      "A story",
      "Once upon ",
      "Go on",
    ]);
  });

  test("an image and a PDF reach the model, stay in the conversation, and can be loaded and regenerated", async () => {
    const server = await serving(() => ["Seen."]);
    const filesIn = ({ prompt }) =>
      prompt
        .flatMap(({ content }) => content)
        .flatMap(({ type, filename, data }) => (type === "file" ? [[filename, data]] : []));
    const both = [
      ["pot.png", png().toString("base64")],
      ["faktura å.pdf", PDF.toString("base64")],
    ];
    const files = [part("pot.png", "image/png", png()), part("faktura å.pdf", "application/pdf", PDF)];
    await chatOn(server).sendMessage({ files });
    const again = await loaded(server);
    const file = await server.raw(again.messages[0].parts[1].url.replace(server.url, ""), { as: "cleo" });
    expect([file.headers.get("content-type"), Buffer.from(await file.arrayBuffer())]).toEqual(["application/pdf", PDF]);
    await again.regenerate();
    await again.sendMessage({ text: "And now?" });
    expect(server.requests.map(filesIn)).toEqual([both, [...both, ...both], [...both, ...both]]);
    expect((await server.get("/v1/chats/support", "cleo")).body).toMatchObject([{ title: "pot.png", messages: 3 }]);
  });

  test("an answer from documents has source parts, also when it is loaded again", async () => {
    const server = await serving(() => ["Within 30 days."], HANDBOOK);
    await server.engine.memory.ingest(server.home.path("handbook"), { collection: "handbook" });
    const chat = chatOn(server);
    await chat.sendMessage({ text: "Can I return a teapot?" });
    for (const { lastMessage } of [chat, await loaded(server)])
      expect(lastMessage.parts).toMatchObject([
        { text: "Within 30 days." },
        {
          type: "source-document",
          title: "Returns",
          filename: "handbook/returns.md",
          mediaType: "text/markdown",
          providerMetadata: { holdfast: { line: expect.any(Number), collection: "handbook" } },
        },
      ]);
  });
});

test("a user lists and pages their own chats, and reaches nobody else's by any route", async () => {
  const server = await mounted();
  for (const [id, text] of [
    ["a", "First\n  words"],
    ["b/?", "Second"],
    ["c", "Third"],
    ["a", "Again"],
  ])
    await chatWith(server, "support", "cleo", id).sendMessage({ text, files: [part("a.png", "image/png", png())] });
  const waiting = chatWith(server, "support", "cleo", "c");
  await waiting.sendMessage({ text: "refund me" });
  await server.engine.run("echo", { text: "The shop's own note" }, { user: "cleo", session: "a" });
  const list = async (query, as = "cleo") => (await server.get(`/v1/chats/support${query}`, as)).body;
  expect(await list("?limit=2")).toMatchObject([
    { id: "c", title: "Third", messages: 2, status: "waiting" },
    { id: "a", title: "First words", messages: 2, status: "completed" },
  ]);
  expect(await list("?after=a")).toMatchObject([{ id: "b/?" }]);
  expect((await list("/b%2F%3F")).messages.map(textsOf)).toEqual([["Second"], ["Hello."]]);
  const newest = await list("/a?limit=1");
  const older = await list(`/a?limit=1&before=${newest.earlier}`);
  expect([newest, older].map(({ messages }) => textsOf(messages[0]))).toEqual([["Again"], ["First\n  words"]]);
  expect(older.earlier).toBeNull();

  const [sent] = newest.messages;
  const file = sent.parts[0].url.replace(server.url, "");
  for (const as of ["carl", "rita", "admin"]) {
    expect([await list("", as), await list("?after=c", as), (await list("/a", as)).messages]).toEqual([[], [], []]);
    expect((await server.get("/v1/chats/support/c/stream", as)).status).toBe(204);
    expect((await server.post("/v1/chats/support/c/stop", {}, as)).body).toEqual({ stopped: [] });
    for (const message of [sent, { id: "mine", role: "user", parts: sent.parts }])
      expect((await server.post("/v1/chats/support", { id: "a", messages: [message] }, as)).status).toBe(404);
    expect((await server.get(file, as)).status).toBe(as === "admin" ? 200 : 404);
  }
  expect((await server.engine.get(waiting.lastMessage.id)).status).toBe("waiting");
});

test("stopping a chat withdraws its question, pays nothing, and starts none of the messages behind it", async () => {
  const server = await mounted();
  const chat = chatWith(server, "support", "cleo");
  await chat.sendMessage({ text: "refund me" });
  await chat.sendMessage({ text: "My name is Ada" });
  expect((await server.post("/v1/chats/support/chat-1/stop", {}, "cleo")).body.stopped).toHaveLength(2);
  expect((await server.get("/v1/chats/support/chat-1", "cleo")).body.messages.map(shown)).toEqual([
    ["user", "refund me"],
    ["assistant", "dynamic-tool output-error", "data-question"],
    ["user", "My name is Ada"],
    ["assistant"],
  ]);
  expect([await server.engine.questions(), server.home.lines("ledger")]).toEqual([[], []]);
});

test("a customer is never shown a draft that was withheld, nor what a triage read", async () => {
  const steps = {
    triage: { agent: { memory: { collections: ["internal"] } }, prompt: "${inputs.message}" },
    draft: { after: "triage", agent: "support", prompt: "${inputs.message}" },
  };
  const review = { after: "draft", if: 'inputs.message.contains("twice")', fail: "Withheld" };
  const desk = { inputs: { message: "string" }, steps: { ...steps, review }, output: "${steps.draft}" };
  const files = { ...HANDBOOK, "workflows/desk.yaml": desk };
  const server = await serving(() => ["The draft."], files, { server: { chat: ["desk"] } });
  for (const collection of ["handbook", "internal"])
    await server.engine.memory.ingest(server.home.path(collection), { collection });
  const sourcesFor = async (as) => {
    const chat = chatWith(server, "desk", as);
    await chat.sendMessage({ text: "Return a teapot?" });
    return chat.lastMessage.parts.flatMap(({ filename }) => filename ?? []);
  };
  expect(await sourcesFor("cleo")).toEqual(["handbook/returns.md"]);
  expect(await sourcesFor("rita")).toEqual(["internal/fraud.md", "handbook/returns.md"]);

  await chatWith(server, "desk", "cleo").sendMessage({ text: "Return a teapot twice?" });
  server.home.write({ "workflows/desk.yaml": { ...desk, description: "No review", steps } });
  await eventually(async () => (await server.get("/v1/chats", "cleo")).body[0].description);
  expect((await server.get("/v1/chats/desk/chat-1", "cleo")).body.messages.at(-1)).toMatchObject({
    parts: [],
    metadata: { status: "failed", error: "The run failed." },
  });
});

test.each([
  ["support", part("a.png", "image/png", Buffer.from("<svg/>")), 400, "a.png is not a PDF, nor a PNG"],
  ["support", { type: "file", filename: "a.png", url: "http://127.0.0.1/a.png" }, 400, "No address or path is read"],
  ["support", part("a.pdf", "application/pdf", Buffer.concat([PDF, Buffer.alloc(500)])), 413, "chat_limits.files"],
  ["echo", part("a.png", "image/png", png()), 400, "echo takes no files"],
])("a file that %s cannot be given is refused before a run starts (%#)", async (name, file, status, message) => {
  const server = await mounted(shop({ server: { chat: ["support", "echo"], chat_limits: { files: 500 } } }));
  const messages = [{ id: "1", role: "user", parts: [file] }];
  const reply = await server.post(`/v1/chats/${name}`, { id: "a", messages }, "cleo");
  expect([reply.status, reply.body.error.message]).toEqual([status, expect.stringContaining(message)]);
  expect(await server.engine.list()).toEqual([]);
});

test("a message that waits for an approval finishes with tool-calls, and one that is queued behind it does not", async () => {
  const server = await mounted();
  const reasons = [];
  for (const text of ["refund me", "My name is Ada"]) {
    const body = { id: "a", messages: [{ id: text, role: "user", parts: [{ type: "text", text }] }] };
    const stream = await fetch(`${server.url}/v1/chats/support`, {
      method: "POST",
      headers: { authorization: `Bearer ${tokenOf("cleo")}` },
      body: JSON.stringify(body),
    });
    reasons.push(/"finishReason":"(.*?)"/.exec(await stream.text())[1]);
  }
  expect(reasons).toEqual(["tool-calls", "other"]);
});
