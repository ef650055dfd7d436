import { once } from "node:events";
import { statSync } from "node:fs";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { latch, open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { call, model, obedient } from "./model.js";
import { sessionContract } from "./session-contract.js";

sessionContract(async () => undefined);

const agents = { clerk: {} };

test("200 turns store twice the bytes of 100", async () => {
  const app = project();
  const sizes = [];
  for (const turns of [1, 100, 100]) {
    const engine = await open({ model: model(() => "r".repeat(500)), agents, store: app.path("runs.db") });
    for (let turn = 0; turn < turns; turn++) await engine.chat("clerk", "m".repeat(500), { session: "s" });
    await engine.close();
    sizes.push(statSync(app.path("runs.db")).size);
  }
  expect((sizes[2] - sizes[1]) / (sizes[1] - sizes[0])).toBeCloseTo(1, 0.7);
});

test("a model is sent at most `sessions.history` exchanges, and their start moves only now and then", async () => {
  const llm = obedient();
  const engine = await open({
    model: llm,
    agents,
    project: project({ "holdfast.yaml": "sessions: { history: 4 }" }).root,
  });
  for (let turn = 1; turn <= 9; turn++) await engine.chat("clerk", `${turn}`, { session: "s" });
  expect(llm.requests.slice(4).map(({ said }) => said.join(""))).toEqual(["12345", "3456", "34567", "5678", "56789"]);
});

test("steps of one run continue each other, and one without `history` sees and adds nothing", async () => {
  const llm = obedient();
  const engine = await open({ model: llm });
  const steps = {
    a: { prompt: "a", history: "session" },
    aside: { prompt: "aside", after: "a" },
    b: { prompt: "b", history: "session", after: "aside" },
  };
  for (let turn = 0; turn < 2; turn++) await engine.run({ steps }, {}, { session: "s" });
  expect(llm.requests.map(({ said }) => said.join())).toEqual(["a", "aside", "a,b", "a,b,a", "aside", "a,b,a,b"]);
});

test("a fork neither waits for its parent's session nor joins its conversation", async () => {
  const engine = await open({ model: obedient() });
  const steps = { a: { prompt: "a", history: "session" }, wait: { ask: "${steps.a}?" } };
  const run = await engine.run({ steps }, {}, { session: "s" });
  expect((await engine.fork(run.id)).questions).toHaveLength(1);
  expect(await engine.sessions.history("s")).toMatchObject([{ run: run.id }]);
});

test("a fork that answers a message again is sent only what came before that message", async () => {
  const llm = obedient();
  const engine = await open({ model: llm, agents });
  const runs = [];
  for (const message of ["a", "b", "c"]) runs.push(await engine.chat("clerk", message, { session: "s" }));
  const fork = await engine.fork(runs[1].id, { from: "reply" });
  await engine.fork(fork.id, { from: "reply" });
  expect(llm.requests.slice(3).map(({ said }) => said.join())).toEqual(["a,b", "a,b"]);
});

test("a run that failed before it spoke joins the conversation where it is resumed", async () => {
  const llm = obedient();
  let down = true;
  const check = ({ message }) => (down && message === "a" ? Promise.reject(new Error("down")) : message);
  const engine = await open({ model: llm, tools: { check } });
  const workflow = {
    inputs: { message: "string" },
    steps: { ok: { call: "check", with: "${inputs}" }, reply: { prompt: "${steps.ok}", history: "session" } },
  };
  const say = (message) => engine.chat(workflow, message, { session: "s" });
  const failed = await say("a");
  await say("b");
  down = false;
  await engine.resume(failed.id);
  await say("c");
  expect(llm.requests.at(-1).said).toEqual(["b", "a", "c"]);
});

test("an id does not hand one session's run to another", async () => {
  const engine = await open({ model: obedient(), agents });
  await engine.chat("clerk", "hi", { session: "s", id: "m1" });
  expect((await engine.chat("clerk", "hi", { session: "s", id: "m1", busy: "refuse" })).status).toBe("completed");
  await expect(engine.chat("clerk", "hi", { session: "t", id: "m1" })).rejects.toMatchObject({ code: "id_conflict" });
});

test.each([{ session: "" }, { session: "s", user: "" }, { session: "s", busy: "wait" }, { busy: "refuse" }])(
  "%o is refused",
  async (options) => {
    await expect((await open({ agents })).chat("clerk", call(), options)).rejects.toMatchObject({ code: "bad_usage" });
  },
);

const CHAT = {
  "holdfast.yaml": "model: script/replies.yaml",
  "agents/clerk.prompt.md": "---\ntools: [pay]\n---\nYou chat.",
  "replies.yaml":
    "- { match: bye, text: Goodbye. }\n- { match: pay me, turn: 0, calls: [{ tool: pay }] }\n- { match: pay me, text: Paid. }\n- { text: Hello. }",
  "tools.js": `import { tool } from "holdfast";
    export const pay = tool({ description: "Pays", input: { type: "object" }, wait: true, run: () => "sent" });`,
};

test("`holdfast chat` answers each line once, and `answer` also answers what was queued", async () => {
  const app = project(CHAT);
  const { child, done } = app.start(["chat", "--session", "s", "--user", "dana"]);
  child.stdin.end("hi\r\n\npay me\nbye\n");
  expect(await done).toMatchObject({ code: 3, stdout: "Hello.\n" });
  const [question] = (await app.json("questions")).json;
  expect((await app.holdfast("answer", question.id, "approve")).stdout).toBe("Paid.\n");
  expect((await app.json("runs")).json.map(({ output }) => output)).toEqual(["Goodbye.", "Paid.", "Hello."]);
  expect((await app.json("chat", "clrk", "-m", "hi")).json.error.message).toContain('Did you mean "clerk"?');
});

test("`holdfast chat` prints a reply while it is being written", async () => {
  const rest = latch();
  const chunk = (delta, finish = null) =>
    `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason: finish }] })}\n\n`;
  const server = createServer(async (_request, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" }).write(chunk({ content: "Hel" }));
    await rest;
    response.end(`${chunk({ content: "lo." }, "stop")}data: [DONE]\n\n`);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close());
  const app = project(CHAT, { OLLAMA_BASE_URL: `http://127.0.0.1:${server.address().port}/v1` });
  const { seen, done } = app.start(["chat", "--model", "ollama/small", "-m", "hi"]);
  await eventually(() => seen.stdout === "Hel");
  rest.open();
  expect(await done).toMatchObject({ code: 0, stdout: "Hello.\n" });
});
