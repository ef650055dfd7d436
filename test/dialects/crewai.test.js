import { tool } from "holdfast";
import { expect, test } from "vitest";
import { foreign, scripted } from "./support.js";

const one = (action, more = "") => `name: F\n${more}\nmethods:\n  go:\n    start: true\n    do: ${action}\n`;
const AGENT = "role: Clerk, goal: Help, backstory: Patient";

test.each([
  ["7 / 2", 3],
  ["state.n / 2", 3],
  ["double(state.n) / 2.0", 3.5],
  ["(1 + 2) * 3 - (4 - 1)", 6],
  ["[1, 2].map(last, last * state.n)", [7, 14]],
  ["has(state.gone) || has(outputs.go) || size(outputs) > 0", false],
  ["${ {'a': [true, null]} }", { a: [true, null] }],
  ["size(state.id) > 0", true],
])("the expression %s means what it does in CrewAI", async (expr, result) => {
  expect(await (await foreign(one(JSON.stringify({ call: "expression", expr })))).output({ n: 7 })).toEqual(result);
});

test("text is interpolated as CrewAI 1.15 does it", async () => {
  const args = {
    typed: " ${state.list}\n",
    text: "${state.list}|${state.none}|${state.n}",
    price: "$${state.n} or $5",
    literal: "${'${'}x} ${'$${'}",
    "${key}": ["${state.n}"],
  };
  const flow = await foreign(one(JSON.stringify({ ref: "lib:same", with: args })), {
    tools: { same: (given) => given },
  });
  expect(await flow.output({ list: [{ é: 1 }, 2], none: null, n: 7 })).toEqual({
    typed: [{ é: 1 }, 2],
    text: '[{"é": 1}, 2]||7',
    price: "$7 or $5",
    literal: "${x} $${",
    "${key}": [7],
  });
});

test("a file is YAML 1.1, whatever its line ends or byte-order mark", async () => {
  const text = `name: F
state: { type: dict, default: { a: yes, b: Off, c: 010, d: 1_000, e: 1e3, f: 1:30, g: y, h: 2026-01-02, i: "no", j: 1, j: 2 } }
methods:
  go: { start: yes, do: { call: expression, expr: "[state.a, state.b, state.c, state.d, state.e, state.f, state.g, state.h, state.i, state.j]" } }`;
  const flow = await foreign(`\uFEFF${text.replaceAll("\n", "\r\n")}`);
  expect(await flow.output()).toEqual([true, false, 8, 1000, "1e3", 90, "y", "2026-01-02", "no", 2]);
  expect(await flow.problems()).toEqual(["2 duplicate_key?"]);
});

test("an output that is absent fails its reader, and one that is null does not", async () => {
  const flow = await foreign(`name: F
methods:
  pick: { start: true, router: true, do: { call: expression, expr: state.way } }
  left: { listen: l, do: { call: expression, expr: "null" } }
  right: { listen: r, do: { call: expression, expr: "{'n': 1}" } }
  end: { listen: { or: [left, right] }, do: { call: expression, expr: "[outputs.left, has(outputs.right) && has(outputs.right.n)]" } }`);
  expect(await flow.output({ way: "l" })).toEqual([null, false]);
  expect((await flow.run({ way: "r" })).error.message).toContain("No such key: left");
});

test("a router's label is its result as Python prints it, matched exactly", async () => {
  const flow = await foreign(`name: F
methods:
  pick: { start: true, router: true, do: { call: expression, expr: state.way } }
  yep: { listen: "True", do: { call: expression, expr: "'heard'" } }`);
  expect([
    await flow.output({ way: true }),
    await flow.output({ way: "true" }),
    await flow.output({ way: null }),
  ]).toEqual(["heard", "true", null]);
});

test("typed state takes defaults and inputs, and refuses what does not fit", async () => {
  const state = `state:
  type: json_schema
  default: { tone: warm }
  json_schema:
    $defs: { Who: { type: object, required: [name] } }
    required: [who, tone]
    properties: { who: { $ref: "#/$defs/Who" }, tone: { type: string }, n: { type: integer, default: 1 }, note: { type: string } }`;
  const flow = await foreign(
    one('{ call: expression, expr: "[state.who.name, state.tone, state.n, state.note]" }', state),
  );
  expect(await flow.output({ who: { name: "Ada" } })).toEqual(["Ada", "warm", 1, null]);
  for (const inputs of [{}, { who: {} }, { who: { name: "A" }, n: "x" }, { who: { name: "A" }, extra: 1 }])
    await expect(flow.run(inputs)).rejects.toMatchObject({ code: "bad_inputs" });
});

test("a number of typed state divides as a double, though it is whole", async () => {
  const properties = "{ total: { type: number }, part: { anyOf: [{ type: number }] }, n: { type: integer } }";
  const expr = "[state.total / state.part, state.n / 2]";
  const state = `state: { type: json_schema, json_schema: { properties: ${properties} } }`;
  const flow = await foreign(one(`{ call: expression, expr: "${expr}" }`, state));
  expect(await flow.output({ total: 7, part: 2, n: 7 })).toEqual([3.5, 3]);
});

test("a key of the state whose default is a fraction divides as a double", async () => {
  const state = "state: { type: dict, default: { total: 0.5 } }";
  const flow = await foreign(one("{ call: expression, expr: state.total / state.part }", state));
  expect(await flow.output({ total: 7, part: 2 })).toBe(3.5);
});

test.each([
  ["state.total / state.part", true],
  ["state.n / 2", false],
  ["state.total / size(state.rows)", false],
  ["state.total / state.count", false],
  ["double(state.total) / state.part", false],
  ["-int(state.total) / state.part", false],
])("whether the checker warns that %s may drop a fraction is %s", async (expr, warns) => {
  const schema = "{ properties: { count: { type: integer } }, additionalProperties: true }";
  const state = `state: { type: json_schema, json_schema: ${schema} }`;
  const flow = await foreign(one(JSON.stringify({ call: "expression", expr }), state));
  expect((await flow.problems()).some((problem) => problem.endsWith("changed_meaning?"))).toBe(warns);
});

test("a default of the state may be a long list", async () => {
  const state = `state: { type: dict, default: { rows: [${Array(2500).fill(1)}] } }`;
  expect(await (await foreign(one("{ call: expression, expr: size(state.rows) }", state))).output()).toBe(2500);
});

test("a state class never degrades to a dict: a function stands in for it", async () => {
  const text = one("{ call: expression, expr: state.n }", "state: { type: pydantic, ref: 'app:Counter' }");
  expect(await (await foreign(text)).problems()).toEqual(["2 unbound_import"]);
  const Counter = (_, { state }) => void Object.assign(state, { n: 5 });
  expect(await (await foreign(text, { tools: { Counter } })).output()).toBe(5);
});

test("`each` runs in order, and a step's result hides a method's only where it ran", async () => {
  const flow = await foreign(`name: F
methods:
  tag: { start: true, do: { call: expression, expr: "'outer'" } }
  rows:
    listen: tag
    do:
      call: each
      in: state.rows
      do:
        - { name: tag, if: item > 1, action: { call: expression, expr: "'inner'" } }
        - { name: odd, if: item % 2 == 1, action: { call: expression, expr: "[item, outputs.tag]" } }`);
  expect(await flow.output({ rows: [0, 1, 2, 3, 1] })).toEqual([
    null,
    [1, "outer"],
    "inner",
    [3, "inner"],
    [1, "outer"],
  ]);
});

test("references bind to the module at the same place, or to tools.ts", async () => {
  const flow = await foreign({
    "src/app/flow.yaml": `name: F
methods:
  a: { start: true, do: { ref: "app.steps:Steps.run" } }
  b: { listen: a, do: { ref: "app.other:Other.run" } }
  c: { listen: b, do: { call: tool, ref: "app.steps:Search", with: { q: "\${outputs.b} \${state.seen}" } } }`,
    "src/app/steps.mjs": "export class Steps { run(_, { state }) { state.seen = true; return 'a'; } }",
    "tools.mjs": "export const Other = { run: ({ input }) => input + 'b' };\nexport const Search = ({ q }) => q;",
  });
  expect(await flow.output()).toBe("ab true");
});

test("one export never stands in for two functions of the same name", async () => {
  const text = `${one('{ ref: "mail:send" }')}  next: { listen: go, do: { ref: "money:send" } }`;
  expect(await (await foreign(text, { tools: { send: () => 1 } })).problems()).toEqual(["7 unbound_import"]);
  expect(await (await foreign(text, { tools: { send: () => 1, money_send: () => 2 } })).output()).toBe(2);
});

test("all that is unbound, Python scripts too, is refused together with what to write", async () => {
  const flow = await foreign(`name: F
methods:
  a: { start: true, do: { ref: "app:Flow.load", with: { path: x } } }
  b: { listen: a, do: { call: tool, ref: "app:read_file" } }
  c: { listen: b, do: { call: script, code: "return input.upper()" } }
  d: { listen: c, do: { call: agent, with: { ${AGENT}, input: Hi, tools: [WebTool], response_format: { python: app.Reply } } } }`);
  const { problems } = await flow.engine.check(flow.file);
  expect(
    problems.map(({ line, hint }) => `${line} ${/export (.*?)(\) \{|\(\{ desc| = \{)/.exec(hint)?.[1] ?? hint}`),
  ).toEqual([
    "3 function load({ path }, ctx",
    "4 const read_file = tool",
    "5 function c_script({ input }, ctx",
    "6 const WebTool = tool",
    "6 const Reply",
  ]);
});

test("a JavaScript script is opt-in, and sees the state, the outputs and its input", async () => {
  const text = `name: F
methods:
  a: { start: true, do: { call: expression, expr: "2" } }
  b: { listen: a, do: { call: script, language: javascript, code: "state.n = input + outputs.a; return 1" } }
  c: { listen: b, do: { call: expression, expr: state.n } }`;
  expect(await (await foreign(text)).problems()).toEqual(["4 scripts_disabled"]);
  expect(await (await foreign({ "flow.yaml": text, ".env": "HOLDFAST_ALLOW_SCRIPTS=1" })).output()).toBe(4);
});

test("an agent gets its role, settings and tools, and gives raw and pydantic", async () => {
  const model = scripted(({ results }) => (results.length > 0 ? '{"total": 3}' : { tool: "Count", args: {} }));
  const Count = tool({ description: "Counts", input: { type: "object" }, run: () => 3 });
  const Sum = { type: "object", properties: { total: { type: "number" } }, required: ["total"] };
  const keys = `${AGENT}, input: "Count \${state.what}", tools: ["app.tools:Count"], response_format: { python: app.Sum }, llm: { model: gemini/gemini-2.5-pro, max_tokens: 50 }`;
  const flow = await foreign(one(`{ call: agent, with: { ${keys} } }`), { model, tools: { Count, Sum } });
  expect(await flow.output({ what: "sheep" })).toEqual({
    raw: '{"total":3}',
    pydantic: { total: 3 },
    agent_role: "Clerk",
  });
  expect(model.requests[0]).toMatchObject({ user: "Count sheep", tools: ["Count"], maxOutputTokens: 50 });
  expect(model.requests[0].system).toMatch(/Clerk.*Help.*Patient/s);
  expect((await flow.engine.convert(flow.file)).text).toContain("model: google/gemini-2.5-pro");
});

test("a crew from a declaration fills its placeholders, passes on context and obeys a guardrail", async () => {
  const model = scripted(({ user }) =>
    user.startsWith("Find") ? "facts" : user.includes("too long") ? "short" : "a long text",
  );
  const flow = await foreign(
    {
      "flow.yaml": one('{ call: crew, from_declaration: crew, inputs: { topic: "${state.topic}" } }'),
      "crew/crew.jsonc": `{
\t// The people, by file: see http://example.test
\t"agents": ["writer"], "inputs": { "topic": "nothing", "tone": "dry" },
\t"tasks": [
\t\t{ "name": "find", "description": "Find {topic} // all", "expected_output": "JSON like {\\"a\\": 1}", "agent": "writer" }, /* then */
\t\t{ "description": "Write", "expected_output": "Prose", "agent": "writer", "guardrail": { "python": "checks.brief" } },
\t],
}`,
      "crew/agents/writer.jsonc":
        '{ "role": "{tone} writer", "goal": "Explain {topic}", "backstory": "Old", "settings": { "max_iter": 3 } }',
    },
    { model, tools: { brief: ({ result }) => result.length < 6 || "too long" } },
  );
  const { raw, tasks_output } = await flow.output({ topic: "tides {tone}" });
  expect([raw, ...tasks_output.map((task) => `${task.agent}: ${task.raw}`)]).toEqual([
    "short",
    "dry writer: facts",
    "dry writer: short",
  ]);
  expect(model.requests[0].system).toContain("Explain tides {tone}");
  expect(model.requests[0].user).toBe('Find tides {tone} // all\n\nExpected output: JSON like {"a": 1}');
  expect(model.requests[1].user).toContain("facts");
});

test("the manager of a hierarchical crew hands tasks to its members", async () => {
  const model = scripted(({ system, tools, results }) => {
    if (system.includes("Explain tides")) return "the moon";
    return results.length > 0 ? `Because of ${results[0]}` : { tool: tools[0], args: { prompt: "Why?" } };
  });
  const crew = `{ process: hierarchical, manager_llm: gpt-4o, agents: { sage: { role: Sage, goal: "Explain {topic}", backstory: Old } }, tasks: [{ description: Explain, expected_output: Text }] }`;
  const flow = await foreign(one(`{ call: crew, with: ${crew}, inputs: { topic: "\${state.topic}" } }`), { model });
  expect((await flow.output({ topic: "tides" })).raw).toBe("Because of the moon");
});

const REVIEW = `name: F
methods:
  draft:
    start: true
    do: { call: expression, expr: "'text'" }
    human_feedback: { message: Good?, emit: [approved, rejected], default_outcome: rejected, metadata: { desk: 4 } }
  send: { listen: approved, do: { ref: "f:same" } }
  drop: { listen: rejected, do: { call: expression, expr: "'dropped ' + outputs.draft" } }`;

test("feedback is classified, a blank takes the default, and what is unclear is asked again", async () => {
  const model = scripted(({ user }) => (user.includes("ship it") ? "approved" : "no idea"));
  const { engine, run } = await foreign(REVIEW, { model, tools: { same: ({ input }) => input } });
  const answer = ({ questions }, text) => engine.answer(questions[0].id, { text });
  const waiting = await run();
  expect(waiting.questions).toMatchObject([{ question: "Good?", show: "text" }]);
  const unclear = await answer(waiting, "hmm");
  expect(unclear.status).toBe("waiting");
  const record = {
    output: "text",
    feedback: "ship it",
    outcome: "approved",
    method_name: "draft",
    metadata: { desk: 4 },
  };
  expect((await answer(unclear, "ship it")).output).toMatchObject(record);
  expect((await answer(await run(), "")).output).toBe("dropped text");
});

test("a review on an `or` asks once for each event, and each answer leads its own way", async () => {
  const told = [];
  const { engine, run } = await foreign(
    `name: F
methods:
  a: { start: true, do: { call: expression, expr: "'A'" } }
  b: { start: true, do: { call: expression, expr: "'B'" } }
  review: { listen: { or: [a, b] }, do: { ref: "f:same" }, human_feedback: { message: Pay?, emit: [approved, rejected] } }
  pay: { listen: approved, do: { ref: "f:tell" } }
  drop: { listen: rejected, do: { ref: "f:tell" } }`,
    { tools: { same: ({ input }) => input, tell: ({ input }) => told.push(`${input.output} ${input.outcome}`) } },
  );
  const answer = ({ questions }, action) => engine.answer(questions[0].id, { action });
  const done = await answer(await answer(await run(), "approved"), "rejected");
  expect([done.status, told]).toEqual(["completed", ["A approved", "B rejected"]]);
  expect([(await engine.fork(done.id, { latest: true })).status, told.length]).toEqual(["completed", 2]);
});

test("with `learn`, a reviewer's feedback reaches later drafts", async () => {
  const model = scripted(({ user }) => (user.includes("Write") ? "a draft" : "Never use puns."));
  const text = `${one(`{ call: agent, with: { ${AGENT}, input: Write } }`)}    human_feedback: { message: Good?, learn: true }`;
  const { engine, run } = await foreign(text, { model });
  await engine.answer((await run()).questions[0].id, { text: "Never use puns." });
  await run();
  expect(model.requests.at(-1).user).toMatch(/Never use puns.*Write/s);
});

test("a conversation routes each turn, and its state and messages carry over within a session", async () => {
  const model = scripted(({ system, user }) => {
    if (!system.includes("Parcels")) return `${system}!`;
    return /parcel"?}?$/.test(user) ? "order" : "converse";
  });
  const track = (_, { state }) => {
    state.asked = (state.asked ?? 0) + 1;
    return `${state.last_intent} ${state.asked}: ${state.current_user_message}`;
  };
  const { run } = await foreign(
    `name: F
conversational: { system_prompt: Terse, llm: gpt-4o-mini }
methods:
  track: { description: "Parcels, up to \${size}", listen: order, do: { ref: "app:track" } }`,
    { model, tools: { track } },
  );
  const say = async (message, session = "s") => (await run({ message }, { session })).output;
  expect([await say("a parcel"), await say("my parcel"), await say("thanks")]).toEqual([
    "order 1: a parcel",
    "order 2: my parcel",
    "Terse!",
  ]);
  expect(model.requests.at(-1).user).toMatch(/order 2: my parcel.*\n.*thanks/);
  expect(await say("parcel", "another")).toBe("order 1: parcel");
});

test.each([
  "{ type: dict, default: { n: 0, step: 1 } }",
  "{ type: json_schema, json_schema: { properties: { n: { default: 0 }, step: { default: 1 } } } }",
])("with persist, an id takes up the state that its last run left: %s", async (state) => {
  const add = (_, { state }) => Object.assign(state, { n: state.n + state.step }).n;
  const { run } = await foreign(one('{ ref: "app:add" }', `persist: { enabled: true }\nstate: ${state}`), {
    tools: { add },
  });
  const { id } = await run({ step: 5 });
  const next = async (inputs, options) => (await run(inputs, options)).output;
  expect([
    await next({ id }),
    await next({ id, step: 2 }),
    await next({ id, step: 1 }),
    await next({ id: "new" }),
    await next({ id }, { user: "eve" }),
  ]).toEqual([10, 12, 13, 1, 1]);
});

test.each([
  [
    "a key that CrewAI ignores",
    `${one("{ call: expression, expr: '1' }", "colour: red")}    lisen: x`,
    ["2 ignored_key?", "7 ignored_key?"],
  ],
  ["an unknown key in an action", one("{ call: expression, expr: '1', width: {} }"), ["6 unknown_key"]],
  ["an unknown root", one("\n      call: expression\n      expr: inputs.x"), ["8 unknown_root"]],
  ["an unknown function", one("{ call: expression, expr: 'shout(state.x)' }"), ["6 bad_expression"]],
  ["an unclosed expression", one(`{ call: agent, with: { ${AGENT}, input: "a \${b" } }`), ["6 bad_expression"]],
  [
    "a listener that nothing sets off",
    `${one("{ call: expression, expr: '1' }")}  b: { listen: og, do: { call: expression, expr: '1' } }`,
    ["7 never_runs?"],
  ],
  [
    "a method that listens to itself",
    `${one("{ call: expression, expr: '1' }")}  b: { listen: { or: [go, b] }, do: { call: expression, expr: '1' } }`,
    ["7 cycle"],
  ],
  ["a hosted agent", one("{ call: agent, with: { from_repository: x, input: Hi } }"), ["6 not_supported"]],
  ["a setting that is off", one(`{ call: agent, with: { ${AGENT}, input: Hi, memory: false, mcps: [] } }`), []],
  [
    "a field of a result that we lack",
    `${one(`{ call: agent, with: { ${AGENT}, input: Hi } }`)}  b: { listen: go, do: { call: expression, expr: outputs.go.todos } }`,
    ["7 unknown_field"],
  ],
  [
    "a provider that we lack",
    one(`\n      call: agent\n      with: { ${AGENT}, input: Hi,\n        llm: watsonx/granite }`),
    ["9 unknown_model"],
  ],
  [
    "a number written as text, which Pydantic takes",
    one(
      `{ call: agent, with: { ${AGENT}, input: "5", max_iter: "3", allow_delegation: "false", llm: { model: gpt-4o, temperature: 1e-1 } } }`,
    ),
    [],
  ],
  [
    "a fault in a crew's agent, and nothing of its tasks",
    one(
      `{ call: crew, with: { agents: { a: { ${AGENT}, max_iter: many } }, tasks: [{ description: D, expected_output: E, agent: a }] } }`,
    ),
    ["6 bad_value"],
  ],
  ["a declaration outside the folder", one("{ call: crew, from_declaration: ../crew.json }"), ["6 bad_value"]],
  ["another version", "schema: crewai.flow/v9\nname: F", ["1 bad_value"]],
])("%s is reported at its line", async (_, text, problems) => {
  expect(await (await foreign(text)).problems()).toEqual(problems);
});
