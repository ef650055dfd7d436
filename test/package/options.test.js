import { agent, createEngine, parseJsonReply, tool, verifyWebhook } from "holdfast";
import { createHandler } from "holdfast/server";
import { scriptedModel, testEngine } from "holdfast/testing";
import { inMemory, makePublishInterrupts } from "holdfast/wait";
import { publishInterrupts, resume, wait } from "holdfast/wait/ai";
import { expect, onTestFinished, test } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

const WORKFLOW = { name: "w", steps: { one: { value: 1 } } };
const APPROVE = { action: "approve" };

function lone(options) {
  const made = agent({ project: project().root, store: ":memory:", ...options });
  onTestFinished(() => made.close());
  return made;
}

/** For each function: a misspelt option, the one that was meant, and a call that gives it. */
const CALLS = {
  createEngine: ["stores", "store", (_, options) => createEngine(options)],
  testEngine: ["allowed", "allow", (_, options) => testEngine(options)],
  createHandler: ["base_path", "basePath", (engine, options) => createHandler(engine, options)],
  run: ["ID", "id", (engine, options) => engine.run(WORKFLOW, {}, options)],
  start: ["detached", "detach", (engine, options) => engine.start(WORKFLOW, {}, options)],
  chat: ["sessionId", "session", (engine, options) => engine.chat("helper", "Hi", options)],
  runTeam: ["userId", "user", (engine, options) => engine.runTeam("Go", {}, options)],
  runTasks: ["userId", "user", (engine, options) => engine.runTasks([], {}, options)],
  answer: ["role", "roles", (engine, options) => engine.answer("q", APPROVE, options)],
  "answer with a message": ["role", "roles", (engine, options) => engine.answer({ question_id: "q" }, options)],
  signal: ["ids", "id", (engine, options) => engine.signal("order", APPROVE, options)],
  resume: ["fail", "failed", (engine, options) => engine.resume("r", options)],
  cancel: ["By", "by", (engine, options) => engine.cancel("r", options)],
  fork: ["input", "inputs", (engine, options) => engine.fork("r", options)],
  migrate: ["dry_run", "dryRun", (engine, options) => engine.migrate(options)],
  list: ["users", "user", (engine, options) => engine.list(options)],
  questions: ["runId", "run", (engine, options) => engine.questions(options)],
  events: ["delta", "deltas", (engine, options) => engine.events("r", options).next()],
  on: ["delta", "deltas", (engine, options) => engine.on(() => {}, options)],
  describe: ["Id", "id", (engine, options) => engine.describe(WORKFLOW, options)],
  convert: ["stub", "stubs", (engine, options) => engine.convert("crew.yaml", options)],
  work: ["concurency", "concurrency", (engine, options) => engine.work(options)],
  prune: ["dryrun", "dryRun", (engine, options) => engine.prune({ olderThan: "0s", ...options })],
  "sessions.history": ["userId", "user", (engine, options) => engine.sessions.history("s", options)],
  "sessions.list": ["userId", "user", (engine, options) => engine.sessions.list(options)],
  "sessions.stop": ["userId", "user", (engine, options) => engine.sessions.stop("s", options)],
  "memory.add": ["tag", "tags", (engine, options) => engine.memory.add("x", { agent: "a", ...options })],
  "memory.forget": ["userId", "user", (engine, options) => engine.memory.forget({ all: true, ...options })],
  "artifacts.put": ["userId", "user", (engine, options) => engine.artifacts.put("a", "x", options)],
  "artifacts.get": ["userId", "user", (engine, options) => engine.artifacts.get("a", options)],
  "artifacts.list": ["userId", "user", (engine, options) => engine.artifacts.list(options)],
  "artifacts.clear": ["userId", "user", (engine, options) => engine.artifacts.clear(options)],
  "agent.run": ["attached", "attach", (_, options) => lone().run("Hi", options)],
  "agent.prompt": ["attached", "attach", (_, options) => lone().prompt("Hi", options)],
  "agent.stream": ["attached", "attach", (_, options) => lone().stream("Hi", options).next()],
  "agent.answer": ["role", "roles", (_, options) => lone().answer("q", APPROVE, options)],
  parseJsonReply: ["expected", "expect", (_, options) => parseJsonReply("1", options)],
  verifyWebhook: ["tolerence", "tolerance", (_, options) => verifyWebhook("secret", "{}", {}, options)],
  publishInterrupts: ["reply_to", "replyTo", (_, options) => publishInterrupts({}, "t", inMemory(), options)],
  makePublishInterrupts: ["onerror", "onError", (_, options) => makePublishInterrupts({})({}, "t", [], options)],
  "wait/ai's resume": ["decide", "decides", (_, options) => resume({ question_id: "q", answer: APPROVE, ...options })],
  // These are checked as definitions are.
  agent: ["tool", "tools", (_, options) => lone(options).run("Hi")],
  "a team": ["agent", "agents", (engine, options) => engine.runTeam("Go", options)],
  wait: ["timout", "timeout", (_, options) => wait({ name: "pay", ...options }, () => {})],
  scriptedModel: ["txt", "text", (_, options) => scriptedModel([options])],
  tool: [
    "waits",
    "wait",
    async (_, options) =>
      (await open({ tools: { pay: tool({ run() {}, ...options }) } })).run({ steps: { paid: { call: "pay" } } }),
  ],
};

test.each(Object.entries(CALLS))("%s refuses a misspelt option, and names the right one", async (_, entry) => {
  const [wrong, right, call] = entry;
  const engine = await open();
  await expect((async () => call(engine, { [wrong]: true }))()).rejects.toThrow(
    new RegExp(`"${wrong}".*Did you mean "${right}"`, "s"),
  );
  expect(await engine.list()).toEqual([]);
});

test("prune deletes nothing when it is given a filter that it does not have, even one with no value", async () => {
  const engine = await open();
  await engine.run(WORKFLOW, {}, { id: "kept", user: "beta" });
  for (const customer of ["acme", undefined])
    await expect(engine.prune({ olderThan: "0s", customer })).rejects.toMatchObject({
      code: "bad_usage",
      message: expect.stringContaining('engine.prune has no option "customer". Choose from: olderThan, dryRun'),
    });
  expect(await engine.list()).toMatchObject([{ id: "kept" }]);
});

test("a value that would be misread is refused", async () => {
  const engine = await open();
  await expect(engine.run(WORKFLOW, {}, { trusted: "false" })).rejects.toThrow(/"trusted".*true or false/);
  await expect(engine.list({ status: "wating" })).rejects.toThrow('Did you mean "waiting"');
  await expect(engine.artifacts.clear({ session: "s", run: "r" })).rejects.toThrow("only one");
  expect(await engine.list()).toEqual([]);
});

test("an answer message whose end is misspelt is not acted on, and a consumer's own keys are let through", async () => {
  const engine = await open();
  const { id, questions } = await engine.run({ steps: { sure: { ask: "Pay?" } } });
  const message = { thread_id: id, question_id: questions[0].id, answer: APPROVE, ticket: 7 };
  await expect(engine.answer({ ...message, validUntil: 1 })).rejects.toThrow('Did you mean "valid_until"');
  expect((await engine.answer(message)).status).toBe("completed");
});

test("options that are no object are refused, and so is a name that every object inherits", async () => {
  const engine = await open();
  for (const options of ["waiting", ["r-1"], null, 5, { constructor: true }])
    await expect(engine.migrate(options)).rejects.toMatchObject({ code: "bad_usage" });
});
