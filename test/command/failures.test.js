import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { project } from "../support/project.js";

/** The address of a server of ours that drops every connection. */
async function deadServer() {
  const server = createServer().on("connection", (socket) => socket.destroy());
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => server.close());
  return `http://127.0.0.1:${server.address().port}/v1`;
}

const FILES = {
  "yaml.yaml": "steps:\n  a: [1\n",
  "typed.yaml": "inputs: { amount: number }\nsteps: { a: { value: '${inputs.amount}' } }",
  "model.yaml": "steps: { first: { call: mark }, a: { after: first, prompt: Hello } }",
  "throws.yaml": "steps: { a: { call: boom } }",
  "stray.yaml": "steps: { a: { call: stray } }",
  "tools.mjs": `import { writeFileSync } from "node:fs";
    export const mark = () => writeFileSync("marked", "");
    export const boom = () => { throw new TypeError("card declined"); };
    export const stray = () => new Promise(() => setTimeout(() => { throw new Error("from a timer"); }));`,
};

const STACK = /\n\s+at .*:\d+/;

test.each([
  [["run", "yaml.yaml"], "bad_definition", /yaml\.yaml:\d+:\d+ .*not valid YAML/],
  [["run", "typd"], "unknown_workflow", /Did you mean "typed"/],
  [["run", "typed.yaml"], "bad_inputs", /needs the input "amount"/],
  [["run", "typed.yaml", "-i", "amont=1"], "bad_inputs", /no input "amont"\. Did you mean "amount"/],
  [["run", "typed.yaml", "-i", "amount=41,000"], "bad_inputs", /must be a number/],
  [["run", "typed.yaml", "-i", "amount"], "bad_usage", /key=value/],
  [["run", "typed.yaml", "--inputs", '{"amount": "1"}'], "bad_inputs", /inputs\.amount: must be of type "number"/],
  [["run", "typed.yaml", "--inputs", '{"amount": '], "bad_usage", /--inputs:\d+:\d+/],
  [["run", "typed.yaml", "--inputs", "@none.json"], "no_file", /none\.json does not exist/],
  [["run", "typed.yaml", "-i", "amount=1", "--id", "a b"], "bad_id", /no spaces/],
  [["run", "model.yaml"], "no_model", /HOLDFAST_MODEL/],
  [["run", "model.yaml", "--model", "anthropic/claude"], "missing_key", /ANTHROPIC_API_KEY/],
  [["run", "model.yaml", "--model", "script/none.yaml"], "no_file", /none\.yaml/],
  [["run"], "bad_usage", /workflow/],
  [["run", "typed.yaml", "--modle", "x"], "bad_usage", /--model/],
  [["rnu"], "bad_usage", /Did you mean run/],
  [["answer", "q_1", "approve"], "unknown_question", /no question "q_1" in .*holdfast\.db/],
  [["show", "r"], "unknown_run", /no run "r"/],
  [["resume", "r"], "unknown_run", /no run "r"/],
  [["cancel", "r"], "unknown_run", /no run "r"/],
  [["runs", "--status", "wating"], "bad_usage", /Did you mean "waiting"/],
])("%j is refused with one clear message, and changes nothing", async (args, code, message) => {
  const here = project(FILES);
  const [plain, json] = await Promise.all([here.holdfast(...args), here.json(...args)]);
  expect([plain.code, plain.stdout, json.code, json.json.error.code]).toEqual([2, "", 2, code]);
  expect(plain.stderr).toMatch(message);
  expect(plain.stderr).not.toMatch(STACK);
  expect([here.exists(".holdfast"), here.exists("marked")]).toEqual([false, false]);
});

test.each([
  [["throws.yaml"], "boom failed: card declined"],
  [["stray.yaml"], "from a timer"],
  [["model.yaml", "--model", "openai/gpt"], "cannot be reached"],
])("run %j fails with one clear message", async (args, message) => {
  const here = project(FILES, { OPENAI_API_KEY: "sk-test-key", OPENAI_BASE_URL: await deadServer() });
  const { code, stdout, stderr } = await here.holdfast("run", ...args);
  expect([code, stdout, stderr.split(message).length]).toEqual([1, "", 2]);
  expect(stderr).not.toMatch(STACK);
});

test("a process that lacks the run's key records the answer, and leaves the run for one that has it", async () => {
  const here = project({
    "flow.yaml": "model: openai/gpt\nsteps: { gate: { ask: Go? }, a: { after: gate.approve, prompt: Hi } }",
    "replies.yaml": [{ text: "Hello" }],
  });
  const env = { OPENAI_API_KEY: "sk-test-key", OPENAI_BASE_URL: await deadServer() };
  const { json } = await here.start(["run", "flow.yaml", "--json"], { env }).done;
  expect(await here.json("answer", json.questions[0].id, "approve")).toMatchObject({
    code: 3,
    json: { error: { code: "missing_key" } },
  });
  expect((await here.json("resume", json.id, "--model", "script/replies.yaml")).json.output).toBe("Hello");
});

test("bad settings are a problem with a place", async () => {
  const here = project({ ...FILES, "holdfast.yaml": "modle: x" });
  expect((await here.json("check")).json).toMatchObject({
    ok: false,
    problems: [{ file: "holdfast.yaml", line: 1, code: "unknown_key" }],
  });
  expect(await here.json("run", "throws.yaml")).toMatchObject({ code: 2, json: { error: { code: "bad_settings" } } });
});

test("graph draws a workflow though the store cannot be opened", async () => {
  const here = project({ ...FILES, "runs.db": "This is no database." }, { HOLDFAST_DATABASE_URL: "runs.db" });
  expect([(await here.holdfast("runs")).code, (await here.holdfast("graph", "typed.yaml")).code]).toEqual([2, 0]);
});

test("resume records who asked for it, by id and by filter", async () => {
  const here = project(FILES);
  await here.holdfast("run", "throws.yaml", "--id", "r");
  await here.holdfast("resume", "r", "--as", "dana");
  await here.holdfast("resume", "--status", "failed", "--yes", "--as", "kim");
  const { json } = await here.json("events", "r");
  expect(json.flatMap(({ type, by }) => (type === "run.resumed" ? by : []))).toEqual(["dana", "kim"]);
});

test("an @file is held to the limit that applies to it, and a refusal names that limit", async () => {
  const workflow = { inputs: { text: "string" }, steps: { a: { ask: "Is ${size(inputs.text)} enough?" } } };
  const here = project({
    "holdfast.yaml": { limits: { value: 2000, question: 1000 } },
    "plain.yaml": workflow,
    "roomy.yaml": { ...workflow, limits: { value: 9000 } },
    "big.txt": "x".repeat(3000),
  });
  expect((await here.json("run", "plain.yaml", "-i", "text=@big.txt")).json.error.code).toBe("limit_value");
  const [{ id, question }] = (await here.json("run", "roomy.yaml", "-i", "text=@big.txt")).json.questions;
  expect(question).toBe("Is 3000 enough?");
  expect((await here.json("answer", id, "approve", "--value", "@big.txt")).json.error).toMatchObject({
    code: "limit_question",
    message: expect.stringContaining("limits.question (1000 bytes)"),
  });
});
