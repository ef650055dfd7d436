import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { workflow } from "holdfast";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { eventsOf, latch, open } from "../support/engine.js";
import { eventually, project, REPOSITORY } from "../support/project.js";
import { bench } from "./support.js";

const command = process.execPath;
const shop = (keys, tools) => ({
  "holdfast.yaml": {
    mcp: { shop: { command, args: [join(import.meta.dirname, "mcp-asking-server.js")], ...keys } },
    tools,
  },
  "workflows/pay.yaml": { steps: { it: { call: "shop.pay" } } },
  "workflows/trip.yaml": { steps: { it: { call: "shop.trip" } } },
});
const FIVE = { action: "approve", value: { cents: 5 } };
const answer = (engine, run, given = FIVE, options) => engine.answer(run.questions[0].id, given, options);
const five = (json, run) => json("answer", run.questions[0].id, "approve", "--value", '{"cents":5}');

async function killOncePaid({ write, start, lines }, run) {
  write({ hang: "" });
  const { child, done } = start(["answer", run.questions[0].id, "approve", "--value", '{"cents":5}']);
  await eventually(() => lines("deeds").includes("paid a 5"));
  child.kill("SIGKILL");
  await done;
}

test("the reference server's form, page and prerequisite become questions", async () => {
  const everything = join(REPOSITORY, "node_modules/@modelcontextprotocol/server-everything/dist/index.js");
  const { call, engine } = await bench({ "holdfast.yaml": { mcp: { all: { command, args: [everything] } } } });
  const form = await call("all.trigger-elicitation-request");
  expect(form).toMatchObject({
    status: "waiting",
    questions: [{ kind: "ask", question: expect.stringMatching(/^The MCP server all asks: Please provide/) }],
  });
  for (const value of [{}, { name: "Ada", integer: 101 }, { name: "Ada", nmae: "x" }])
    await expect(answer(engine, form, { action: "approve", value })).rejects.toMatchObject({ code: "bad_answer" });
  const filled = await answer(engine, form, { action: "approve", value: { name: "Ada" } });
  expect(filled.output).toMatch(/Name: Ada.*Favorite Integer: 42/s);

  // Nothing opens these addresses.
  const first = await call("all.trigger-url-elicitation", { url: "https://xn--bnk-qla.example/pay", errorPath: true });
  expect(first.questions[0].question).toContain("prerequisite");
  const second = await answer(engine, first, { action: "approve" });
  expect(second.questions).toMatchObject([
    { show: { url: "https://xn--bnk-qla.example/pay" }, reason: expect.stringContaining("on xn--bnk-qla.example.") },
  ]);
  expect((await answer(engine, second, { action: "reject" })).output).toContain("User declined");
  const refused = await call("all.trigger-url-elicitation", { url: "https://a.example", errorPath: true });
  expect((await answer(engine, refused, { action: "reject" })).error.code).toBe("rejected");
});

describe("a server that asks inside its call", () => {
  test("gets each answer in that call, for the right run, and its timeout stands still meanwhile", async () => {
    const { call, engine, lines, agent } = await bench(shop({ timeout: "1s" }));
    const [a, b] = [await call("shop.pay", { order: "a" }, { timeout: "30s" }), await call("shop.pay", { order: "b" })];
    expect([a, b].map(({ questions }) => questions[0].question.at(-2))).toEqual(["a", "b"]);
    expect((await answer(engine, b, { action: "reject" })).output).toBe("decline");

    const twice = await answer(engine, await agent(["shop.*"], ["shop.twice", {}]));
    expect((await answer(engine, twice, { action: "approve", value: { cents: 6 } })).output).toBe("5 6");
    await new Promise((resolve) => setTimeout(resolve, 1100));
    expect((await answer(engine, a)).output).toBe("accept");
    expect(lines("deeds")).toEqual(["began a", "began b", "paid a 5"]);
  });

  test("is not called again unasked once the call is lost, and then gets the answer that was given", async () => {
    const { json, lines } = project(shop());
    const unsure = (await five(json, (await json("run", "pay")).json)).json;
    expect(unsure.questions).toMatchObject([
      { kind: "unknown-outcome", reason: expect.stringContaining("shop never took the answer") },
    ]);
    expect(lines("deeds")).toEqual(["began a"]);
    expect((await json("answer", unsure.questions[0].id, "retry")).json.output).toBe("accept");
    expect(lines("deeds")).toEqual(["began a", "began a", "paid a 5"]);
  });

  test("with `restart` begins again by itself, but never after it has had its answer", async () => {
    const folder = project(shop({ elicitation: { restart: true } }));
    const { json, lines } = folder;
    const waiting = (await json("run", "pay", "--id", "r")).json;
    await killOncePaid(folder, waiting);
    expect((await json("resume", "r")).json.questions).toMatchObject([{ kind: "unknown-outcome" }]);
    expect(lines("deeds")).toEqual(["began a", "began a", "paid a 5"]);
  });

  test("with `hold` gets an answer from another process", async () => {
    const folder = project(shop({ elicitation: { hold: "10m" } }));
    const running = folder.start(["run", "pay", "--json"]);
    await eventually(() => folder.exists("deeds"));
    const engine = await open({ project: folder.root, store: undefined });
    const { id } = await eventually(async () => (await engine.questions())[0]);
    expect((await engine.answer(id, FIVE)).output).toBe("accept");
    expect((await running.done).json.output).toBe("accept");
    expect(folder.lines("deeds")).toEqual(["began a", "paid a 5"]);
  });

  test("may stop waiting: the question outlasts a failure, and is withdrawn by a result", async () => {
    const { call, engine, lines } = await bench(shop());
    const [impatient, hasty] = [await call("shop.pay", { patience: 300 }), await call("shop.hasty")];
    await eventually(async () => (await engine.get(hasty.id)).output === "went on");
    expect(await engine.questions()).toMatchObject([{ id: impatient.questions[0].id }]);
    const unsure = await answer(engine, impatient);
    expect(unsure.questions).toMatchObject([{ kind: "unknown-outcome", reason: expect.stringContaining("timed out") }]);
    expect((await answer(engine, unsure, { action: "done", value: "by hand" })).output).toBe("by hand");
    expect(lines("deeds")).toEqual(["began a"]);
  });

  test("asks again when a failed call is resumed, and gets no answer after a cancel", async () => {
    const { call, engine, lines, write } = await bench({ ...shop(), fail: "" });
    const failed = await answer(engine, await call("shop.pay"));
    expect(failed.error.code).toBe("tool_failed");
    expect((await engine.resume(failed.id)).questions).toMatchObject([{ kind: "ask" }]);
    expect((await engine.cancel(failed.id)).error.message).toContain("may have");
    expect((await eventsOf(engine, failed.id)).at(-1).type).toBe("run.cancelled");
    write({ deeds: "" });
    await answer(engine, await call("shop.pay", { order: "b" }));
    expect(lines("deeds")).toEqual(["began b", "paid b 5"]);
  });

  test("over stdio is refused when two calls ask at once, unless they take turns", async () => {
    const both = { steps: { a: { call: "shop.pay" }, b: { call: "shop.pay", with: { order: "b" } } } };
    const { error } = await (await bench(shop())).engine.run(both);
    expect(error.message).toContain("Set mcp.shop.elicitation.serial");
    const { engine, lines } = await bench(shop({ elicitation: { serial: true } }));
    const { questions } = await engine.run(both);
    expect(questions.map(({ path, question }) => path + question.at(-2)).sort()).toEqual(["aa", "bb"]);
    for (const { id } of questions) await engine.answer(id, FIVE);
    expect(lines("deeds").sort()).toEqual(["began a", "began b", "paid a 5", "paid b 5"]);
  });

  test("over HTTP is heard on the call's stream, even among others, and on the session's", async () => {
    const mcp = new McpServer({ name: "v1", version: "1" });
    const together = [latch(), latch()];
    const requestedSchema = { type: "object", properties: {} };
    mcp.registerTool("confirm", { inputSchema: { n: z.number() } }, async ({ n }, { requestId }) => {
      together[n]?.open();
      await Promise.all(together);
      const options = n < 2 ? { relatedRequestId: requestId } : {};
      const { action } = await mcp.server.elicitInput({ message: `${n}?`, requestedSchema }, options);
      return { content: [{ type: "text", text: `${n} ${action}` }] };
    });
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
    await mcp.connect(transport);
    const server = createServer((request, response) => transport.handleRequest(request, response));
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close().closeAllConnections());
    const url = `http://127.0.0.1:${server.address().port}`;
    const { call, engine } = await bench({ "holdfast.yaml": { mcp: { web: { url } } } });
    const runs = await Promise.all([0, 1].map((n) => call("web.confirm", { n })));
    runs.push(await call("web.confirm", { n: 2 }));
    for (const [n, run] of runs.entries()) {
      expect(run.questions[0].question).toBe(`The MCP server web asks: ${n}?`);
      expect((await answer(engine, run, { action: "approve" })).output).toBe(`${n} accept`);
    }
  });
});

test.each([
  ["legacy", "pay"],
  ["modern", "trip"],
])(
  "a workflow in TypeScript is asked too, over the %s protocol, and goes on in another engine",
  async (protocol, tool) => {
    const { root, lines } = project(shop({ protocol, elicitation: { restart: true } }));
    const code = workflow({
      name: "code",
      run: async (_, flow) => [
        await flow.call("a", `shop.${tool}`, {}),
        await flow.call("b", `shop.${tool}`, { order: "b" }),
      ],
    });
    const [first, second] = await Promise.all(
      [1, 2].map(() => open({ project: root, store: undefined, workflows: [code] })),
    );
    const half = await answer(first, await first.run(code));
    expect((await answer(second, half)).output).toEqual(["accept", "accept"]);
    expect(lines("deeds").filter((deed) => deed.startsWith("paid"))).toEqual(["paid a 5", "paid b 5"]);
  },
);

test("a round trip goes on in another process, with the server's state, and a crash in it is asked about", async () => {
  const folder = project(shop({ protocol: "modern" }));
  const { json, lines } = folder;
  expect((await five(json, (await json("run", "trip")).json)).json.output).toBe("accept");
  expect(lines("deeds")).toEqual(["began a", "paid a 5"]);

  const waiting = (await json("run", "trip", "--id", "r")).json;
  await killOncePaid(folder.write({ deeds: "" }), waiting);
  expect((await json("resume", "r")).json.questions).toMatchObject([{ kind: "unknown-outcome" }]);
  expect(lines("deeds")).toEqual(["paid a 5"]);
});

test("a question is for the approvers of the call's gate, unless the server has its own, and expires as a cancel", async () => {
  const gate = { "shop.trip": { wait: { approvers: ["ann"] } } };
  const { call, engine, lines } = await bench(shop({ protocol: "modern" }, gate));
  const asked = await answer(engine, await call("shop.trip"), { action: "approve" }, { by: "ann" });
  await expect(answer(engine, asked, FIVE, { by: "bob" })).rejects.toMatchObject({ code: "not_approver" });
  const { id, output } = await answer(engine, asked, FIVE, { by: "ann" });
  expect([output, (await engine.fork(id)).output]).toEqual(["accept", "accept"]);
  expect(lines("deeds")).toEqual(["began a", "paid a 5"]);

  const own = await bench(shop({ elicitation: { approvers: ["cy"], timeout: "1ms" } }));
  const run = await own.call("shop.pay");
  const ended = run.status === "waiting" ? await own.engine.resume(run.id) : run;
  expect(ended.output).toBe("cancel");
  const raised = (await eventsOf(own.engine, run.id)).find(({ type }) => type === "question.raised");
  expect(raised.question.approvers).toEqual(["cy"]);
});

test("nobody is asked to open what is not a web page, nor anything by a server that may not ask", async () => {
  expect((await (await bench(shop())).error("shop.visit", { order: "file:///notes" })).message).toContain(
    "not a web page",
  );
  for (const protocol of ["legacy", "modern"])
    expect((await (await bench(shop({ protocol, elicitation: false }))).error("shop.trip")).code).toBe("tool_failed");
});
