import { expect, test } from "vitest";
import { foreign, scripted } from "./support.js";

/** Functions that note their calls. */
function noting(functions) {
  const calls = [];
  const noted = ([name, run]) => [name, (args, context) => calls.push(name) && run(args, context)];
  return { calls, tools: Object.fromEntries(Object.entries(functions).map(noted)) };
}

const AGENT = "role: Clerk, goal: Help, backstory: Patient";
const COUNTING = `name: F
methods:
  count: { start: more, do: { ref: "app:count" } }
  check: { listen: count, router: true, do: { call: expression, expr: "state.n < 3 ? 'more' : 'done'" } }
  tell: { listen: done, do: { call: agent, with: { ${AGENT}, input: "Counted \${state.n}" } } }`;
const count = (_, { state }) => Object.assign(state, { n: (state.n ?? 0) + 1 }).n;

test("a fork of a CrewAI flow keeps the passes of a cycle, and the state that they left", async () => {
  const { calls, tools } = noting({ count });
  const { engine, run } = await foreign(COUNTING, { tools });
  const fork = await engine.fork((await run()).id, { from: "tell@3" });
  expect([fork.output.raw, calls.length]).toEqual(["re: Counted 3", 3]);
});

test("a fork of a CrewAI flow on today's file repeats no code that comes before the change", async () => {
  const { calls, tools } = noting({ count });
  const { engine, run, write } = await foreign(COUNTING, { tools });
  const parent = await run();
  write({ "flow.yaml": COUNTING.replace("Counted", "Reached") });
  const fork = await engine.fork(parent.id, { latest: true });
  expect([fork.output?.raw, calls.length]).toEqual(["re: Reached 3", 3]);
});

test("a call that a fork takes as done leaves the state as that call left it", async () => {
  const { calls, tools } = noting({ count });
  const { engine, run } = await foreign(COUNTING, { tools });
  const fork = await engine.fork((await run()).id, { from: "count@3" });
  const done = await engine.answer(fork.questions[0].id, { action: "done" });
  expect([done.output?.raw, calls.length]).toEqual(["re: Counted 3", 3]);
});

test("a fork of a CrewAI flow keeps feedback, or asks for it again", async () => {
  const { engine, run } = await foreign(`name: F
methods:
  draft:
    start: true
    do: { call: expression, expr: state.text }
    human_feedback: { message: Good?, emit: [fine, bad] }
  send: { listen: fine, do: { call: expression, expr: "'sent ' + outputs.draft" } }`);
  const { id, questions } = await run({ text: "a" });
  await engine.answer(questions[0].id, { action: "fine" });
  expect((await engine.fork(id, { from: "send" })).output).toBe("sent a");
  expect((await engine.fork(id, { inputs: { text: "b" } })).questions).toMatchObject([{ show: "b" }]);
});

test("a fork of a turn starts from the conversation as it stood, and leaves the conversation alone", async () => {
  const { engine, run } = await foreign("name: F\nconversational: { llm: gpt-4o }");
  const heard = ({ output }) => [...new Set(output.match(/one|two|three|four|other/g))];
  const say = (message) => run({ message }, { session: "s" });
  const [, second] = [await say("one"), await say("two"), await say("three")];
  expect(heard(await engine.fork(second.id, { from: "converse_turn" }))).toEqual(["one", "two"]);
  expect(heard(await engine.fork(second.id, { inputs: { message: "other" } }))).toEqual(["one", "other"]);
  expect(heard(await say("four"))).toEqual(["one", "two", "three", "four"]);
});

test("a fork of an AgentFlow workflow mends a node that was carried past, and keeps those before it", async () => {
  let broken = true;
  const model = scripted(({ user }) => (broken && user === "b" ? Promise.reject(new Error("no")) : `<${user}>`));
  const { calls, tools } = noting({ list: () => ({ artifacts: { items: ["a", "b", "c"] } }) });
  const { engine, run } = await foreign(
    {
      "workflows/w.workflow.md":
        "---\nname: w\nnodes:\n  - { id: list, handler: list }\n  - { id: all, agent: clerk, foreach: list.artifacts.items }\n---",
      "agents/clerk.prompt.md": "Hi",
    },
    { model, tools },
  );
  const parent = await run();
  expect(parent.output.failed).toHaveLength(1);
  broken = false;
  const fork = await engine.fork(parent.id, { from: "all_work[1]" });
  expect([fork.output.nodes.all.artifacts.results, fork.output.failed]).toEqual([["<a>", "<b>", "<c>"], []]);
  expect([calls, model.requests.map(({ user }) => user)]).toEqual([["list"], ["a", "b", "b", "c"]]);
});

test("a fork of a Neurosurfer graph asks again only what a changed input reaches", async () => {
  const model = scripted(({ user }) => user.replace(/\s+Output of \w+:\s+/g, "+"));
  const { engine, run } = await foreign(
    `name: g
inputs: { items: array, tone: string }
nodes:
  - { id: all, kind: map, over: inputs.items, body: [{ id: one, instructions: "do {item}" }] }
  - { id: sum, instructions: "{tone}", depends_on: [all] }`,
    { model },
  );
  const parent = await run({ items: ["a", "b"], tone: "dry" });
  model.requests.length = 0;
  expect((await engine.fork(parent.id, { inputs: { tone: "warm" } })).output).toEqual({ sum: 'warm+["do a","do b"]' });
  expect(model.requests).toHaveLength(1);
});
