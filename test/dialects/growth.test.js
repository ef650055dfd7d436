import { expect, test } from "vitest";
import { eventsOf } from "../support/engine.js";
import { project } from "../support/project.js";
import { bytesOfJournal } from "../support/stored.js";
import { foreign, scripted } from "./support.js";

const range = (length) => Array.from({ length }, (_, index) => index);
const id = (index) => `n${String(index).padStart(4, "0")}`;

/** What each node needs. */
const SHAPES = {
  chain: (at) => (at > 0 ? [at - 1] : []),
  fan: (at, size) => (at === 0 ? [] : at < size - 1 ? [0] : range(size - 1).slice(1)),
  diamonds: (at) => (at === 0 ? [] : at % 3 === 0 ? [at - 1, at - 2] : [at - (at % 3)]),
  "two wide layers": (at, size) => (at < size / 2 ? [] : [at - size / 2]),
};

const WORK = { ref: "app:work" };
const AGENTS = { a: { role: "R", goal: "G", backstory: "B" } };
const flow = (methods) => JSON.stringify({ name: "F", methods: Object.fromEntries(methods) });
const listening = (events) => (events.length > 0 ? { listen: { and: events } } : { start: true });
const labelled = (keys) => (nodes) =>
  flow(
    nodes.map(([name, needs]) => [name, { ...listening(needs.map((need) => `${need}_ok`)), ...keys(`${name}_ok`) }]),
  );
const crew = (tasks) => {
  const all = tasks.map((task) => ({ description: task.name, expected_output: "E", agent: "a", ...task }));
  return flow([["crew", { start: true, do: { call: "crew", with: { agents: AGENTS, tasks: all } } }]]);
};
const loop = (body) => JSON.stringify({ name: "g", nodes: [{ id: "all", kind: "loop", max_iterations: 2, body }] });
const agentFlow = (mode) => (nodes) => {
  const written = nodes.map(([id, needs]) => ({
    id,
    mode,
    handler: "work",
    inputs: Object.fromEntries(needs.map((need) => [need, `${need}.text`])),
  }));
  return { "workflows/w.workflow.md": `---\n${JSON.stringify({ name: "w", nodes: written })}\n---` };
};

/** Each makes a file of nodes, which are `[id, needs]`. */
const FILES = {
  "AgentFlow handlers": agentFlow("sync"),
  "parallel AgentFlow handlers": agentFlow("parallel"),
  "CrewAI routers": labelled((label) => ({ router: true, emit: [label], do: WORK })),
  "CrewAI routers that list no labels": labelled((label) => ({
    router: true,
    do: { call: "expression", expr: `'${label}'` },
  })),
  "CrewAI reviews": labelled((label) => ({ human_feedback: { message: "Good?", emit: [label] }, do: WORK })),
  "CrewAI loops": (nodes) =>
    flow(
      nodes.flatMap(([name, needs]) => [
        [name, { ...listening(needs.map((need) => `${need}_ok`)), do: WORK }],
        [
          `${name}_try`,
          { listen: { or: [name, `${name}_fix`] }, router: true, emit: [`${name}_ok`, `${name}_no`], do: WORK },
        ],
        [`${name}_fix`, { listen: `${name}_no`, do: WORK }],
      ]),
    ),
  "CrewAI tasks": (nodes) => crew(nodes.map(([name, context]) => ({ name, context }))),
  "Neurosurfer nodes that write one variable in a loop": (nodes) =>
    loop(nodes.map(([id, needs]) => ({ id, depends_on: needs, writes: "v", instructions: "{v}" }))),
  "Neurosurfer nodes that write one variable": (nodes) => {
    const node = ([id, needs]) => ({ id, depends_on: needs, writes: "v", instructions: needs[0] ? "{v}" : "Go" });
    return JSON.stringify({ name: "g", nodes: nodes.map(node) });
  },
};

const tools = { work: () => "a result" };
const nodesOf = (shape, size) => range(size).map((at) => [id(at), SHAPES[shape](at, size).map(id)]);
const cases = Object.keys(FILES).flatMap((kind) => Object.keys(SHAPES).map((shape) => [kind, shape]));

test.each(cases)("the translation of %s grows in step with the file: %s", async (kind, shape) => {
  const bytes = async (size) => {
    const { engine, file } = await foreign(FILES[kind](nodesOf(shape, size)), { tools });
    return (await engine.convert(file)).text.length;
  };
  expect((await bytes(80)) / (await bytes(20))).toBeLessThan(4.6);
});

test("what a run of AgentFlow handlers records grows in step with their number", async () => {
  const bytes = async (size) => {
    const { engine, run } = await foreign(FILES["AgentFlow handlers"](nodesOf("chain", size)), { tools });
    return JSON.stringify(await eventsOf(engine, (await run()).id)).length;
  };
  expect((await bytes(80)) / (await bytes(20))).toBeLessThan(4.4);
});

test("a join of 300 methods inside a cycle, and an `each` of 150 conditional steps, are not too deep", async () => {
  const names = range(300).map(id);
  const steps = range(150).map((at) => ({
    name: `s${at}`,
    if: `item >= ${at}`,
    action: { call: "expression", expr: String(at) },
  }));
  const { run } = await foreign(
    flow([
      ["head", { start: "again", do: WORK }],
      ...names.map((name) => [name, { listen: "head", do: WORK }]),
      ["join", { listen: { and: names }, router: true, emit: ["again", "a result"], do: WORK }],
      ["end", { listen: "a result", do: { call: "each", in: "[-1, 7, 900]", do: steps } }],
    ]),
    { tools },
  );
  expect((await run()).output).toEqual([null, 7, 149]);
});

test("a variable that many Neurosurfer nodes write holds the value of the last that ran", async () => {
  const nodes = range(30).map((at) => ({ id: id(at), instructions: id(at), writes: "v", when: `inputs.n >= ${at}` }));
  const graph = await foreign(
    JSON.stringify({ name: "g", outputs: ["end"], nodes: [...nodes, { id: "end", instructions: "<{v}>" }] }),
  );
  for (const n of [0, 8, 9, 17, 29]) expect((await graph.run({ n })).output.end).toBe(`re: <re: ${id(n)}>`);
  expect((await graph.run({ n: -1 })).output.end).toBe("re: <>");
});

test("in a loop, such a variable begins with the value of the last node that ran in the pass before", async () => {
  const writers = range(30).map((at) => ({ id: id(at), instructions: id(at), writes: "v", when: `inputs.n >= ${at}` }));
  for (const n of [0, 5, 6, 13, 14, 21, 22, 29]) {
    const model = scripted();
    await (await foreign(loop([{ id: "first", instructions: "<{v}>" }, ...writers]), { model })).run({ n });
    expect(model.requests.map(({ user }) => user).filter((user) => user.startsWith("<"))).toEqual([
      "<>",
      `<re: ${id(n)}>`,
    ]);
  }
});

test("the translation of a crew whose tasks get all earlier results grows in step with the file", async () => {
  const bytes = async (size) => {
    const { engine, file } = await foreign(crew(range(size).map((at) => ({ name: id(at) }))));
    return (await engine.convert(file)).text.length;
  };
  expect((await bytes(256)) / (await bytes(64))).toBeLessThan(4.4);
});

test("the journal of such a crew grows in step with its tasks", async () => {
  const bytes = async (size) => {
    const model = scripted(({ user }) =>
      range(100)
        .map((word) => `${user.slice(0, 5)}.${word}`)
        .join(" "),
    );
    const store = project().path("runs.db");
    const { run } = await foreign(crew(range(size).map((at) => ({ name: id(at) }))), { model, store });
    expect((await run()).status).toBe("completed");
    return bytesOfJournal(store);
  };
  expect((await bytes(300)) / (await bytes(30))).toBeLessThan(12);
});

test("the last task of a long crew gets every earlier result in order, and none from a task that was skipped", async () => {
  const skipped = (at) => at >= 20 && at < 64;
  const tasks = range(550).map((at) => ({ name: id(at), ...(skipped(at) && { condition: "app:never" }) }));
  const model = scripted(({ user }) => `did ${user.slice(0, 5)}`);
  await (await foreign(crew(tasks), { model, tools: { never: () => false } })).run();
  const results = range(549).map((at) => `Result of an earlier task:\n${skipped(at) ? "" : `did ${id(at)}`}`);
  expect(model.requests.at(-1).user).toBe([id(549), "Expected output: E", ...results].join("\n\n"));
});

test("a crew that ends in 200 conditional tasks gives the result of the last that ran", async () => {
  const tasks = range(200).map((at) => ({ name: id(at), context: [], ...(at > 0 && { condition: "app:early" }) }));
  const model = scripted(({ user }) => `did ${user.slice(0, 5)}`);
  const { run } = await foreign(crew(tasks), { model, tools: { early: () => model.requests.length < 3 } });
  expect((await run()).output.raw).toBe(`did ${id(2)}`);
});

test("so many routers that any might give any label are refused, with what to write", async () => {
  const routers = range(60).map((at) => [id(at), { ...listening(at > 0 ? [`go${at}`] : []), router: true, do: WORK }]);
  expect(await (await foreign(flow(routers), { tools })).problems()).toEqual(["1 missing_key"]);
});
