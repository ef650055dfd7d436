import { tool } from "holdfast";
import { expect, test } from "vitest";
import { z } from "zod";
import { eventsOf } from "../support/engine.js";
import { project } from "../support/project.js";
import { bench } from "./support.js";

const pay = tool({ input: z.object({ amount: z.number() }), run: ({ amount }) => amount });

test("holdfast.yaml gates any tool, from a step or a model, on top of the workflow's own gate", async () => {
  const files = {
    "holdfast.yaml":
      "tools:\n  pay: { wait: { when: args.amount > 10, approvers: [finance] } }\n  read_file: { wait: true }",
  };
  const { call, agent, engine } = await bench(files, { tools: { pay } });
  expect((await call("pay", { amount: 5 })).output).toBe(5);
  expect((await agent(["pay"], ["pay", { amount: 50 }])).questions).toMatchObject([{ approvers: ["finance"] }]);
  expect((await call("read_file", { path: "a" }, { wait: false })).status).toBe("waiting");

  const first = await call("pay", { amount: 5 }, { wait: true });
  const second = await engine.answer(first.questions[0].id, { action: "approve", args: { amount: 50 } });
  expect((await engine.answer(second.questions[0].id, { action: "approve" }, { by: "finance" })).output).toBe(50);
});

test.each([
  ["pya: { wait: true }", "unknown_setting"],
  ["pay: { wait: { when: args.amont > 1 } }", "unknown_field"],
  ["pay: { wait: { when: steps.it > 1 } }", "unknown_step"],
  ["pay: { root: out }", "unknown_key"],
  ["pay: { timeout: 1s }", "bad_value"],
  ["grep: { allow: [a] }", "unknown_key"],
])("the setting %s is refused at its line", async (line, code) => {
  const { json } = project({
    "holdfast.yaml": `tools:\n  ${line}\n`,
    "tools.mjs":
      'import { tool } from "holdfast"; export const pay = tool({ input: { properties: { amount: {} } }, run() {} });',
    "a.yaml": "steps: { it: { call: pay } }",
  });
  expect((await json("check")).json).toMatchObject({ ok: false, problems: [{ code, file: "holdfast.yaml", line: 2 }] });
});

test("user code beats a built-in, and the checker knows a built-in's name, arguments and result", async () => {
  const { result, engine } = await bench({}, { tools: { grep: () => "mine" } });
  expect(await result("grep")).toBe("mine");
  const hint = async (it, output = "${steps.it}") => (await engine.check({ steps: { it }, output })).problems[0].hint;
  expect(await hint({ call: "read_fil" })).toContain('"read_file"');
  expect(await hint({ call: "read_file", with: { path: "a", ofset: 1 } })).toContain('"offset"');
  expect(await hint({ call: "run_command", with: { shell: "a" } }, "${steps.it.stdot}")).toContain('"stdout"');
});

test("ask_user is a durable question, whose answer reaches the model in another process", async () => {
  const { json } = project({
    "holdfast.yaml": "model: script/replies.yaml",
    "replies.yaml": [
      { turn: 0, calls: [{ tool: "ask_user", args: { question: "Which city?" } }] },
      {
        turn: 1,
        match: "Lisbon",
        calls: [{ tool: "ask_user", args: { question: "How?", options: ["train", "plane"] } }],
      },
      { turn: 2, match: "train: at night", text: "Booked." },
    ],
    "a.yaml": "steps: { it: { prompt: Book a trip, tools: [{ name: ask_user, with: { timeout: 1d } }] } }",
  });
  const [city] = (await json("run", "a.yaml")).json.questions;
  expect(city).toMatchObject({ kind: "ask", question: "Which city?", actions: [], expiresAt: expect.any(String) });
  const [how] = (await json("answer", city.id, "--text", "Lisbon")).json.questions;
  expect((await json("answer", how.id, "train", "--text", "at night")).json.output).toBe("Booked.");
});

test("events and show give each call's input, text, raw result and error", async () => {
  const { agent, engine, holdfast } = await bench({}, { store: undefined });
  const todos = [
    { content: "Look", status: "completed" },
    { content: "Leap", status: "pending" },
  ];
  const run = await agent(["todo", "read_file"], ["todo", { todos }], ["read_file", { path: "none" }]);
  const events = await eventsOf(engine, run.id);
  const of = (name) => events.filter((event) => event.type.startsWith("tool.") && event.name === name);
  expect(of("todo")).toMatchObject([
    { input: { todos } },
    { output: todos, text: "1 of 2 completed\n[x] Look\n[ ] Leap" },
  ]);
  expect(of("read_file")).toMatchObject([{ input: { path: "none" } }, { error: { code: "no_file" } }]);
  const shown = async (call) => (await holdfast("show", run.id, "--path", `it/turn[0]/tool[${call}]`)).stdout;
  expect(await shown(0)).toMatch(/"todos"[\s\S]*"pending"/);
  expect(await shown(0)).toContain("[x] Look");
  expect(await shown(1)).toContain("none does not exist");
});
