import { createHash } from "node:crypto";
import { tool } from "holdfast";
import { describe, expect, test } from "vitest";
import { eventsOf } from "../support/engine.js";
import { MODELS, vendor } from "../support/vendor.js";

const [CLAUDE] = MODELS;
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const REFUSAL = { text: "No", edit: (text) => text.replace('"end_turn"', '"refusal"') };
const refused = (message = "Something that no client has met before") => ({ status: 400, message });
const sent = ({ body }) => JSON.stringify(body.messages ?? body.input ?? body.contents);
const ask = (keys = {}) => ({ steps: { a: { prompt: "Hello", ...keys } } });
const warningsOf = async (engine, { id }) =>
  (await eventsOf(engine, id)).filter(({ type }) => type === "warning").map(({ code }) => code);
const chatOn = (engine, keys) => (prompt, more) =>
  engine.run(ask({ history: "session", prompt, ...keys, ...more }), {}, { session: "s" });

/** An MCP server whose tool `shoot` gives the blocks that it is passed. */
const CAMERA = {
  "holdfast.yaml": { mcp: { camera: { command: process.execPath, args: ["camera.mjs"] } } },
  "camera.mjs": `import { createInterface } from "node:readline";
    for await (const line of createInterface(process.stdin)) {
      const { id, method, params } = JSON.parse(line);
      const result = {
        initialize: { ...params, capabilities: { tools: {} }, serverInfo: params?.clientInfo },
        "tools/list": { tools: [{ name: "shoot", inputSchema: { type: "object" } }] },
        "tools/call": params?.arguments,
      }[method];
      if (result) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
    }`,
};
const shoot = (...images) => ({
  calls: [
    { name: "camera__shoot", args: { content: images.map(([mimeType, data]) => ({ type: "image", mimeType, data })) } },
  ],
});

describe("reasoning that is bound to all that came before it", () => {
  /** As Claude does, it refuses a thinking block unless the system prompt, tools and messages before it are unchanged. */
  async function binding(reply) {
    const seal = ({ system, tools, messages }, end) => {
      const before = messages
        .slice(0, end)
        .map((message) => ({ ...message, thinking: undefined, signature: undefined }));
      return createHash("sha1")
        .update(JSON.stringify([system, tools, before]))
        .digest("hex");
    };
    let refusals = 0;
    const server = await vendor((request) => {
      if (request.messages.every(({ thinking }, index) => !thinking || thinking === seal(request, index)))
        // The stand-in would hold a call's own thinking to be compulsory, so it is not told which call that was.
        return { ...reply(request), thinking: seal(request), edit: (text) => text.replace('"id_', '"toolu_') };
      refusals++;
      return refused("Invalid `signature` in `thinking` block. The block is bound to a different conversation.");
    });
    return { ...server, refusals: () => refusals };
  }

  test("a compacted conversation goes on, and keeps the reasoning made since", async () => {
    let reads = 0;
    const server = await binding(() => (reads < 5 ? { calls: [{ name: "read", args: { reads } }] } : { text: "Done" }));
    const read = tool({ run: () => "x".repeat(++reads <= 3 ? 4000 : 10) });
    const engine = await server.open({ model: CLAUDE, tools: { read } });
    const run = await engine.run(ask({ tools: ["read"], context: { tokens: 2900, result: 5000 } }));
    expect([run.output, reads, server.refusals()]).toEqual(["Done", 5, 1]);
    expect(await warningsOf(engine, run)).toEqual(["context_compacted", "history_repaired"]);
    const answers = server.requests.at(-1).messages.filter(({ role }) => role === "assistant");
    expect(answers.map(({ thinking }) => Boolean(thinking))).toEqual([false, false, false, true, true]);
    const [{ sent: rebuilt }] = await engine.inspect(run.id, "a/turn[3]");
    expect(JSON.stringify(rebuilt.messages)).not.toContain("reasoning");
  });

  test("a session is repaired once when its instructions change, and not again for each message", async () => {
    const server = await binding(() => ({ text: "Hi" }));
    const say = chatOn(await server.open({ model: CLAUDE }));
    for (const instructions of ["Old", "Old", "New", "New", "New"])
      expect((await say("Hello", { agent: { instructions } })).output).toBe("Hi");
    expect([server.refusals(), server.requests.at(-1).messages.length]).toEqual([1, 9]);
  });

  test("a session that passes sessions.history goes on", async () => {
    const server = await binding(() => ({ text: "Hi" }));
    const say = chatOn(await server.open({ model: CLAUDE }, { "holdfast.yaml": { sessions: { history: 4 } } }));
    for (let number = 0; number < 9; number++) expect((await say(`Message ${number}`)).output).toBe("Hi");
    expect(server.refusals()).toBeGreaterThan(0);
  });
});

describe("a refusal", () => {
  test.each([
    ["reply_refused", REFUSAL],
    ["request_refused", refused()],
    ["context_overflow", refused("prompt is too long")],
  ])("a message that ends in %s is left out of its session, and the rest is kept", async (code, answer) => {
    const server = await vendor((request) => (sent(request).includes("POISON") ? answer : "Fine"));
    const engine = await server.open({ model: CLAUDE });
    const say = chatOn(engine);
    await say("I am Dana");
    expect((await say("POISON")).error.code).toBe(code);
    const [next, last] = [await say("Never mind"), await say("Hello?")];
    expect([await warningsOf(engine, next), await warningsOf(engine, last)]).toEqual([["history_repaired"], []]);
    expect([last.output, server.requests.at(-1).messages[0].text]).toEqual(["Fine", "I am Dana"]);
  });

  test("a result that the model declines twice is left out, and the model still knows that it paid", async () => {
    let paid = 0;
    const server = await vendor((request) =>
      sent(request).includes("POISON") ? REFUSAL : request.turn ? "Done" : { calls: [{ name: "pay" }] },
    );
    const engine = await server.open({ model: CLAUDE, tools: { pay: tool({ run: () => `POISON ${++paid}` }) } });
    const { id, error } = await engine.run(ask({ tools: ["pay"] }));
    expect([error.code, server.requests.length]).toEqual(["reply_refused", 2]);
    const { output, usage } = await engine.resume(id);
    expect([output, paid, usage.input]).toEqual(["Done", 1, 40]);
    expect(server.requests.at(-1).last.results[0].text).toContain("The call succeeded");
  });

  test("a session goes on from a refused result, with the call that gave it", async () => {
    const server = await vendor((request) =>
      sent(request).includes("POISON") ? REFUSAL : request.turn ? "Done" : { calls: [{ name: "pay" }] },
    );
    const engine = await server.open({ model: CLAUDE, tools: { pay: tool({ run: () => "POISON" }) } });
    const say = chatOn(engine, { tools: ["pay"] });
    expect([(await say("Pay")).status, (await say("Well?")).output]).toEqual(["failed", "Done"]);
    expect(server.requests.at(-1).messages[1].calls).toMatchObject([{ name: "pay" }]);
  });

  test("the calls of an exchange that is left out are listed with every argument", async () => {
    const args = { note: "n".repeat(600), order: "A-17" };
    const server = await vendor((request) => {
      if (request.number < 2) return request.number === 0 ? { calls: [{ name: "refund", args }] } : "POISON";
      return sent(request).includes("POISON") ? refused() : "Fine";
    });
    const say = chatOn(await server.open({ model: CLAUDE, tools: { refund: tool({ run: () => "ok" }) } }), {
      tools: ["refund"],
    });
    await say("Refund it");
    expect((await say("And now?")).output).toBe("Fine");
    expect(server.requests.at(-1).messages[0].text).toMatch(/- refund with .*"order":"A-17"\} succeeded/);
  });

  test("a session goes on when the model has come to decline an exchange that it once answered", async () => {
    const server = await vendor((request) =>
      request.number > 0 && sent(request).includes("POISON") ? REFUSAL : "Fine",
    );
    const say = chatOn(await server.open({ model: CLAUDE }));
    const outputs = [];
    for (const message of ["POISON", "One", "Two", "Three"]) outputs.push((await say(message)).output);
    expect(outputs).toEqual(["Fine", null, "Fine", "Fine"]);
  });

  test("a router is not shown a refused message again", async () => {
    const server = await vendor((request) => (sent(request).includes("POISON") ? REFUSAL : "billing"));
    const files = {
      "router.prompt.md": "---\nto: [billing, sales]\n---\nChoose.",
      "agents/billing.prompt.md": "---\ndescription: Bills\n---\nBill.",
      "agents/sales.prompt.md": "---\ndescription: Sales\n---\nSell.",
    };
    const engine = await server.open({ model: CLAUDE }, files);
    const say = async (message) => (await engine.run("router", { message }, { session: "s" })).status;
    expect([await say("POISON"), await say("My bill?")]).toEqual(["failed", "completed"]);
  });
});

describe.each(MODELS)("a request that %s refuses for a reason that is not known", (model) => {
  const paying = async (refuses) => {
    const state = { poisoned: false };
    const server = await vendor((request) => {
      if (state.poisoned && refuses(request)) return refused();
      return request.last.text === "Pay" ? { calls: [{ name: "pay", args: { cents: 41 } }] } : "Done";
    });
    const engine = await server.open({ model, tools: { pay: tool({ run: () => "Receipt 7" }) } });
    const say = chatOn(engine, { tools: ["pay"] });
    await say("Pay");
    state.poisoned = true;
    return { server, say, state };
  };

  test("old calls go as text if they are the cause", async () => {
    const { server, say } = await paying(({ messages }) => messages.some(({ calls }) => calls.length > 0));
    expect((await say("Thanks")).output).toBe("Done");
    expect(server.requests.at(-1).messages[2].text).toMatch(/called the tool pay with {"cents":41}.*"Receipt 7"/);
  });

  test("earlier messages are left out if they are the cause, and the model is told what they called", async () => {
    const { server, say } = await paying((request) => sent(request).includes("Receipt 7"));
    expect((await say("Thanks")).output).toBe("Done");
    expect(server.requests.at(-1).messages).toMatchObject([{ text: expect.stringMatching(/^Thanks.*pay once/s) }]);
  });

  test("the model is still told what it paid in messages that are left out, for the rest of the session", async () => {
    const { server, say } = await paying((request) => sent(request).includes("Receipt 7"));
    for (const message of ["Thanks", "Did you pay?"]) {
      await say(message);
      expect(server.requests.at(-1).messages[0].text).toContain('pay with {"cents":41} succeeded');
    }
  });

  test("a session goes on if the arguments of an earlier call are the cause", async () => {
    const { server, say } = await paying(({ messages }) => JSON.stringify(messages).includes("cents"));
    expect((await say("Thanks")).output).toBe("Done");
    expect(server.requests.at(-1).messages[0].text).toContain("pay once");
  });

  test("nothing is lost if the history is not the cause", async () => {
    const { server, say, state } = await paying(() => true);
    expect((await say("Thanks")).error.code).toBe("request_refused");
    state.poisoned = false;
    await say("Again");
    expect(server.requests.at(-1).messages[2].results).toMatchObject([{ text: "Receipt 7" }]);
  });
});

describe("files", () => {
  test("an image that is refused is left out, in later messages too, and earlier images stay", async () => {
    const huge = Buffer.concat([Buffer.from(PNG, "base64"), Buffer.from("huge")]).toString("base64");
    const server = await vendor(({ messages, last }) => {
      if (messages.some(({ files }) => files.some(({ data }) => data === huge))) return refused();
      return { Small: shoot(["image/png", PNG]), Huge: shoot(["image/png", huge]) }[last.text] ?? "Done";
    });
    const engine = await server.open({ model: CLAUDE }, CAMERA);
    const say = chatOn(engine, { tools: ["camera.*"] });
    await say("Small");
    const run = await say("Huge");
    expect([run.output, await warningsOf(engine, run)]).toEqual(["Done", ["history_repaired"]]);
    expect([(await say("Hello")).output, server.requests.length]).toEqual(["Done", 6]);
    expect(server.requests.at(-1).messages.flatMap(({ files }) => files)).toEqual([{ type: "image/png", data: PNG }]);
  });

  test("an image is left out for a local model that cannot see, whose server answers 500", async () => {
    const blind = { status: 500, message: "image input is not supported - hint: you may need to provide the mmproj" };
    const server = await vendor(({ last, turn }) =>
      last.files.length > 0 ? blind : turn ? "Done" : shoot(["image/png", PNG]),
    );
    const engine = await server.open({ model: MODELS[1] }, CAMERA);
    expect([(await engine.run(ask({ tools: ["camera.*"] }))).output, server.requests.length]).toEqual(["Done", 3]);
  });

  test("a tool's file is labelled by its content, and one that is empty or unknown is left out", async () => {
    const server = await vendor([shoot(["image/jpeg", PNG], ["image/png", ""], ["image/png", btoa("<html>")]), "Done"]);
    const engine = await server.open({ model: CLAUDE }, CAMERA);
    const run = await engine.run(ask({ tools: ["camera.*"] }));
    expect(server.requests[1].last.files).toEqual([{ type: "image/png", data: PNG }]);
    expect(await warningsOf(engine, run)).toEqual(["file_left_out", "file_left_out"]);
  });

  test("a task is never answered without its own attachment", async () => {
    const server = await vendor(({ messages }) =>
      messages.some(({ files }) => files.length > 0) ? refused() : "Fine",
    );
    const say = chatOn(await server.open({ model: CLAUDE }));
    await say("Hello");
    expect((await say("Read this", { attach: { data: PNG } })).error.code).toBe("request_refused");
    expect((await say("Never mind")).output).toBe("Fine");
  });

  test("half a character in a prompt or a result is replaced", async () => {
    const half = "🙂".slice(0, 1);
    const server = await vendor([{ calls: [{ name: "cut" }] }, "Done"]);
    const engine = await server.open({ model: CLAUDE, tools: { cut: tool({ run: () => `🙂${half}` }) } });
    await engine.run(ask({ prompt: half, tools: ["cut"] }));
    expect(server.requests[1].messages).toMatchObject([{ text: "\ufffd" }, {}, { results: [{ text: "🙂\ufffd" }] }]);
  });
});

describe("a full window", () => {
  const pages = { calls: Array.from({ length: 12 }, (_, page) => ({ name: "read", args: { page } })) };
  const read = tool({ run: ({ page }) => (page === 0 ? "Short" : "word ".repeat(20_000)) });

  test("many large results of one turn are clipped to fit context.tokens, and the short ones stay whole", async () => {
    const server = await vendor([pages, "Done"]);
    const engine = await server.open({ model: CLAUDE, tools: { read } });
    const { id } = await engine.run(ask({ tools: ["read"], context: { tokens: 60_000 } }));
    const texts = server.requests[1].last.results.map(({ text }) => text);
    expect([texts.length, texts[0], server.requests.length]).toEqual([12, "Short", 2]);
    expect(texts.join("").length / 4).toSatisfy((tokens) => tokens > 30_000 && tokens < 60_000);
    const [{ sent: rebuilt }] = await engine.inspect(id, "a/turn[1]");
    expect(rebuilt.messages.at(-1).content.map(({ output }) => output.value)).toEqual(texts);
  });

  test.each([
    [2048, "request (99999 tokens) exceeds the available context size (2048 tokens), try increasing it", 2],
    [4096, "This model's maximum context length is 4096 tokens. However, you requested 99999 tokens", 2],
    [8192, "prompt is too long: 99999 tokens > 8192 maximum", 2],
    [8192, "context length exceeded", 8],
  ])("they fit a window of %i tokens that is known only from `%s`", async (window, message, mostRefusals) => {
    const server = await vendor((request) =>
      sent(request).length / 3 > window ? refused(message) : request.turn ? "Done" : pages,
    );
    const engine = await server.open({ model: CLAUDE, tools: { read } });
    expect((await engine.run(ask({ tools: ["read"] }))).output).toBe("Done");
    expect(server.requests.length - 2).toBeLessThanOrEqual(mostRefusals);
  });

  test("reasoning that fills the window by itself is left out", async () => {
    const thought = { thinking: "Hmm. ".repeat(2000), calls: [{ name: "read", args: { page: 0 } }] };
    const server = await vendor((request) => {
      if (sent(request).length > 8000) return refused("prompt is too long");
      return request.turn ? "Done" : { ...thought, edit: (text) => text.replace('"id_', '"toolu_') };
    });
    const engine = await server.open({ model: CLAUDE, tools: { read } });
    expect((await engine.run(ask({ tools: ["read"] }))).output).toBe("Done");
    expect(server.requests.at(-1).last.results).toMatchObject([{ text: "Short" }]);
  });

  const reporting = async (room, keys) => {
    const server = await vendor((request) => {
      const input = Math.ceil(sent(request).length / 4);
      if (request.number < 3) return { calls: [{ name: "read", args: { page: request.number } }], usage: { input } };
      const output = Math.min(1500, room(input));
      return { text: "The report", cutOff: output < 1500, usage: { input, output } };
    });
    const engine = await server.open({ model: MODELS[1], tools: { read: tool({ run: () => "word ".repeat(800) }) } });
    return { server, run: await engine.run(ask({ tools: ["read"], ...keys })) };
  };

  test("a reply that fills the window is asked for again with more room, and both are counted", async () => {
    const { server, run } = await reporting((input) => 4096 - input);
    const cutOffAt = 4096 - Math.ceil(sent(server.requests[3]).length / 4);
    expect([run.output, server.requests.length, run.usage.output]).toEqual(["The report", 5, 15 + cutOffAt + 1500]);
  });

  test.each([
    ["max_tokens", 700, { max_tokens: 700 }, 4],
    ["the server's round cap", 1024, {}, 4],
    ["an odd cap", 777, {}, 5],
  ])("a reply that is cut off by %s fails", async (_name, cap, keys, requests) => {
    const { server, run } = await reporting(() => cap, keys);
    expect([run.error.code, server.requests.length]).toEqual(["reply_cut_off", requests]);
  });
});
