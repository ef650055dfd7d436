import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { tool } from "holdfast";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { open } from "../support/engine.js";
import { project, REPOSITORY } from "../support/project.js";

const tools = {
  plain: () => 1,
  pay: tool({
    input: z.object({ order: z.string(), amount: z.int().min(1), method: z.enum(["card", "bank"]).optional() }),
    output: z.object({ receipt: z.string() }),
    run: () => ({ receipt: "r" }),
  }),
  misspelt: tool({ wait: { aprovers: ["finance"] }, run: () => 1 }),
  Invoice: z.object({ total: z.number(), lines: z.array(z.object({ price: z.number() })) }),
};

/** Checks a workflow in which ‸ marks where the problem should point. */
async function check(marked, files = {}) {
  const before = marked.split("‸")[0].split("\n");
  const { root, path } = project({ "flow.yaml": marked.replace("‸", ""), ...files });
  const { problems } = await (await open({ project: root, tools })).check(path("flow.yaml"));
  return { problems, place: marked.includes("‸") ? { line: before.length, column: before.at(-1).length + 1 } : {} };
}

const ask = "steps:\n  gate: { ask: Ok? }\n";
const invoice = "steps:\n  invoice: { prompt: Read, schema: Invoice }\n";
const nested = (depth) => (depth === 0 ? "{ value: 1 }" : `{ steps: { a: ${nested(depth - 1)} } }`);
const bomb = Array.from(
  { length: 12 },
  (_, level) => `  k${level + 1}: &k${level + 1} [${Array(9).fill(`*k${level}`)}]`,
).join("\n");

const ERRORS = [
  ["bad_yaml", "steps:\n  a:\n    value: 1\n   b: 2", "indentation"],
  ["bad_yaml", "steps: { a: { value: 1 } }\n‸---\nsteps: {}", "second document"],
  ["bad_yaml", "steps:\n  a:\n    value: ‸*bold", "quotes"],
  ["yaml_tab", "steps:\n‸\ta: { value: 1 }", "tab"],
  ["yaml_tag", "steps:\n  a:\n    if: !true false\n    value: 1", "tag"],
  ["yaml_comment", "inputs: { id: string }\nsteps:\n  a:\n    value: Ticket ‸#${inputs.id}", "comment"],
  ["yaml_comma", "steps:\n  a: { route: x, to: { x: Wants money, ‸or credit, y: Other }, default: x }", "comma"],
  ["yaml_number", "steps:\n  a: { value: ‸01234 }", "the number 1234"],
  ["yaml_number", "steps:\n  a: { value: ‸12345678901234567890 }", "quotes"],
  ["unquoted_expression", "steps:\n  a: { value: ${1 + 1} }", "quotes"],
  ["unquoted_expression", "steps:\n  a:\n    value: ${true ? 1 : 2}", "quotes"],
  ["unquoted_expression", "steps:\n  a:\n    value:\n      - ‸${true ? 1 : 2}", "quotes"],
  ["duplicate_key", "steps:\n  a: { value: 1 }\n  ‸a: { value: 2 }", "twice"],
  ["unknown_key", "‸input: {}\nsteps: { a: { value: 1 } }", 'Did you mean "inputs"?'],
  ["unknown_key", "steps:\n  a: { value: 1, ‸afer: b }", 'Did you mean "after"?'],
  ["unknown_key", "steps:\n  a: { ‸promt: Hi }", 'Did you mean "prompt"?'],
  ["unknown_key", "steps:\n  a: { call: plain, wait: { ‸aprovers: [x] } }", 'Did you mean "approvers"?'],
  ["unknown_key", "agents: { a: { ‸temprature: 1 } }\nsteps: { a: { value: 1 } }", "not a key"],
  ["missing_key", "name: x", '"steps" is missing'],
  ["missing_key", "steps:\n  ‸a: { route: x }", '"to" is missing'],
  ["bad_value", "steps: ‸{}", "no steps"],
  ["bad_value", "steps: ‸[a]", "must be a map"],
  ["bad_value", "steps:\n  a: { value: 1, timeout: ‸30 }", "30s"],
  ["bad_value", "steps:\n  a: { value: 1, retry: { times: 1, delay: ‸soon } }", "duration"],
  ["bad_value", "steps:\n  a: { value: 1, on_error: ‸contine }", 'Did you mean "continue"?'],
  ["bad_value", "steps:\n  a: { loop: ‸0, steps: { b: { value: 1 } } }", "above 0"],
  ["bad_value", "steps:\n  a: { prompt: ‸' ' }", "blank"],
  ["bad_value", "inputs: { n: { type: number, default: ‸x } }\nsteps: { a: { value: '${inputs.n}' } }", "default"],
  ["bad_kind", "steps:\n  a: { value: 1, ‸call: plain }", "one kind"],
  ["bad_kind", "steps:\n  a: ‸{ description: nothing }", "Give it one of"],
  ["bad_name", "steps:\n  ‸send-mail: { value: 1 }", "letters, digits and _"],
  ["bad_name", "steps:\n  a: { each: [1], as: ‸steps, steps: { b: { value: 1 } } }", "already use"],
  ["bad_schema", "inputs: { n: ‸numbr }\nsteps: { a: { value: '${inputs.n}' } }", 'Did you mean "number"?'],
  ["bad_schema", "steps:\n  a: { prompt: Hi, schema: { ‸amount: number } }", '"properties"'],
  [
    "bad_schema",
    "steps:\n  a: { prompt: Hi, schema: { properties: { total: {} }, required: ‸[totl] } }",
    'Did you mean "total"?',
  ],
  ["bad_expression", "steps:\n  a:\n    value: Sum ${1 +‸}", "not valid"],
  ["bad_expression", "steps:\n  a:\n    value: Sum ‸${1 + 1", "never closed"],
  ["bad_expression", "steps:\n  a:\n    value: ${‸nope(1)}", "nope"],
  ["bad_expression", "steps:\n  a:\n    if: true ‸and false\n    value: 1", "&&"],
  ["bad_expression", "steps:\n  a:\n    if: ‸${1} == 1\n    value: 1", "one expression"],
  ["bad_expression", "steps:\n  a:\n    value: ${'a'.matches(‸'(?=a)')}", "RE2"],
  ["bad_expression", "steps:\n  a:\n    value: ${‸steps}", "name of a step"],
  ["bad_expression", "steps:\n  a: { prompt: Hi, agent: { instructions: 'Be ‸${inputs.tone}' } }", "prompt"],
  ["unknown_root", "inputs: { name: string }\nsteps:\n  a:\n    value: Hi ${‸name}", 'Did you mean "inputs.name"?'],
  ["unknown_root", "steps:\n  a:\n    value: ${‸item.x}", "inside an `each`"],
  ["unknown_root", "steps:\n  a:\n    each: [1]\n    steps:\n      b:\n        value: ${‸earlier}", "concurrency: 1"],
  [
    "unknown_input",
    "inputs: { topic: string }\nsteps:\n  a:\n    prompt: |\n      One.\n      On ${inputs.‸topc}",
    'Did you mean "topic"?',
  ],
  ["unused_input", "inputs:\n  ‸topic: string\nsteps: { a: { prompt: Write about the topic } }", "${inputs.topic}"],
  ["unknown_step", "steps:\n  classify: { value: 1 }\n  b:\n    value: ${steps.‸clasify}", 'Did you mean "classify"?'],
  ["unknown_step", "steps:\n  a: { steps: { inner: { value: 1 } } }\n  b: { value: 1, after: ‸inner }", "no step"],
  ["unknown_outcome", `${ask}  b: { value: 1, after: ‸gate.aprove }`, 'Did you mean "approve"?'],
  ["unknown_outcome", `${ask}  b: { value: 1, after: ‸gate.expired }`, "timeout"],
  ["unknown_outcome", `${ask}  b: { value: 1, after: ‸gate.failed }`, "on_error"],
  ["unknown_outcome", `${ask}  b:\n    value: 1\n    if: steps.gate.action == ‸'approved'`, 'Did you mean "approve"?'],
  [
    "unknown_outcome",
    "steps:\n  a: { route: x, to: [low, high], rules: [{ if: 'true', to: ‸hihg }] }",
    'Did you mean "high"?',
  ],
  ["unchecked_answer", `${ask}  b: { call: plain, after: ‸gate }`, '"after: gate.approve"'],
  [
    "unchecked_answer",
    "steps:\n  part: { steps: { gate: { ask: Ok? } } }\n  b: { call: plain, after: ‸part }",
    "steps.part.action == 'approve'",
  ],
  [
    "bad_expression",
    "inputs: { a: string, b: { default: '${inputs.a}' } }\nsteps: { c: { value: '${inputs}' } }",
    "A default",
  ],
  [
    "unchecked_answer",
    `${ask}  b: { call: plain, after: [‸gate], with: { why: '\${steps.gate.text}' } }\noutput: \${steps.gate}`,
    "whatever the answer",
  ],
  [
    "unchecked_answer",
    `${ask}  b:\n    call: plain\n    with:\n      why: \${‸steps.gate.text}`,
    "after: gate.approve",
  ],
  ["unknown_field", `${invoice}  b:\n    value: \${steps.invoice.‸totl}`, 'Did you mean "total"?'],
  ["unknown_field", `${invoice}  b:\n    value: \${steps.invoice.lines.map(l, l.‸prce)}`, 'Did you mean "price"?'],
  [
    "unknown_field",
    `${invoice}  b:\n    each: steps.invoice.lines\n    steps:\n      c:\n        value: \${item.‸cost}`,
    "price",
  ],
  [
    "unknown_field",
    `${invoice}  b: { value: { all: '\${steps.invoice}' } }\noutput: \${steps.b.all.lines[0].‸prce}`,
    "price",
  ],
  ["unknown_field", "steps:\n  a: { prompt: Hi }\noutput: ${steps.a.‸total}", "schema"],
  [
    "unknown_field",
    "steps:\n  a: { call: pay, with: { order: x, amount: 1 } }\noutput: ${steps.a.‸reciept}",
    "receipt",
  ],
  ["unknown_field", "inputs: { u: { properties: { name: {} } } }\nsteps:\n  a:\n    value: ${inputs.u.‸nme}", "name"],
  [
    "unknown_field",
    "steps:\n  a:\n    call: pay\n    with: { order: x, amount: 1 }\n    wait:\n      when: args.‸amont > 1",
    "amount",
  ],
  ["unknown_state", "state: { total: 0 }\nsteps:\n  a:\n    value: ${‸state.totl}", "total"],
  ["no_such_error", "steps:\n  a: { call: plain }\noutput: ${errors.‸a}", "on_error"],
  ["wrong_type", "inputs: { s: string }\nsteps:\n  a: { if: ‸inputs.s, value: 1 }", "true or false"],
  ["wrong_type", "steps:\n  a: { prompt: List }\n  b: { each: ‸steps.a, steps: { c: { value: 1 } } }", "a list"],
  ["wrong_type", "inputs: { n: number }\nsteps:\n  a:\n    value: ${inputs.n == ‸'1'}", "never"],
  ["unknown_agent", "agents: { support: {} }\nsteps:\n  a: { prompt: Hi, agent: ‸suport }", 'Did you mean "support"?'],
  ["unknown_function", "steps:\n  a: { call: ‸plian }", 'Did you mean "plain"?'],
  ["unknown_function", "steps:\n  a: { call: ‸constructor }", "no function"],
  ["unknown_tool", "steps:\n  a: { prompt: Hi, tools: [‸pya] }", 'Did you mean "pay"?'],
  ["unknown_schema", "steps:\n  a: { prompt: Hi, schema: ‸Invoce }", 'Did you mean "Invoice"?'],
  ["unknown_workflow", "steps:\n  a: { workflow: ‸missing.yaml }", "no workflow"],
  ["unknown_model", "model: ‸antropic/claude\nsteps: { a: { prompt: Hi } }", 'Did you mean "anthropic"?'],
  ["bad_code", "functions: ‸gone.ts\nsteps: { a: { call: plain } }", "does not exist"],
  ["bad_tool", "steps:\n  a: { prompt: Hi, tools: [‸plain] }", "tool({"],
  ["bad_tool", "steps:\n  a: { call: ‸misspelt }", 'Did you mean "approvers"?'],
  ["bad_arguments", "steps:\n  a: { call: pay, with: ‸{ order: x } }", 'lacks "amount"'],
  [
    "bad_arguments",
    "steps:\n  a: { call: pay, with: { order: x, amount: 1, ‸metod: card } }",
    'Did you mean "method"?',
  ],
  ["bad_arguments", "steps:\n  a: { call: pay, with: { order: x, amount: 1, method: ‸cash } }", "cash"],
  ["bad_arguments", "steps:\n  a: { call: pay, with: { order: x, amount: ‸0 } }", "at least 1"],
  [
    "bad_arguments",
    "steps:\n  t: { prompt: How much? }\n  a: { call: pay, with: { order: x, amount: ‸'${steps.t}' } }",
    "is text, where a number",
  ],
  ["bad_policy", "steps:\n  a: { ask: Ok?, default: ‸reject }", "timeout"],
  [
    "cycle",
    "steps:\n  ‸a: { value: '${steps.c}' }\n  b: { after: a, value: 1 }\n  c: { after: b, value: 1 }",
    "a → c → b → a",
  ],
  ["cycle", "steps:\n  ‸a: { steps: { b: { value: '${steps.a}' } } }", "needs itself"],
  ["bad_again", `${ask}  draft: { again: ‸gate.reject, call: plain }`, "does not need"],
  ["state_race", "steps:\n  a: { value: 1, set: { n: 1 } }\n  b:\n    value: ${‸state.n}", "after: a"],
  [
    "state_race",
    "steps:\n  a: { value: 1, set: { n: 1 } }\n  b: { steps: { c: { value: 1, set: { ‸n: 2 } } } }",
    "no order",
  ],
  [
    "state_race",
    "steps:\n  a: { call: plain, with: { all: '${state}' } }\n  b: { value: 1, set: { ‸n: 2 } }",
    "no order",
  ],
  ["recursive_workflow", "steps:\n  a: { workflow: ‸flow.yaml }", "flow.yaml → flow.yaml"],
  ["scripts_disabled", "steps:\n  a: { ‸script: return 1 }", "HOLDFAST_ALLOW_SCRIPTS"],
  [
    "limit_steps",
    "limits: { steps: 2 }\nsteps: { a: { steps: { b: { value: 1 }, c: { value: 1 } } } }",
    "limits.steps (2)",
  ],
  ["limit_nesting", `steps: { a: ${nested(32)} }`, "limits.nesting (32)"],
  ["limit_nesting", `steps: { a: { value: ${"[".repeat(300)}${"]".repeat(300)} } }`, "deep"],
  ["limit_nesting", `steps: { a: { value: ${"[".repeat(20_000)}${"]".repeat(20_000)} } }`, "deep"],
  ["limit_definition", `state:\n  k0: &k0 lol\n${bomb}\nsteps: { a: { value: 1 } }`, "aliases"],
  ["limit_definition", `steps: { a: { value: ${"x".repeat(4_000_000)} } }`, "limits.definition"],
];

const WARNINGS = [
  ["unused_result", "steps:\n  ‸a: { prompt: Think }\n  b: { value: 1 }", "steps.a"],
  [
    "never_runs",
    `${ask}  yes: { after: gate.approve, call: plain }\n  ‸b: { after: [yes, gate.reject], call: plain }`,
    "any",
  ],
  ["never_runs", "steps:\n  ‸a: { if: false, call: plain }", "never"],
  ["unknown_state", "steps:\n  a:\n    value: ${‸state.written_by_code}", "initial value"],
  [
    "foreign_placeholder",
    "inputs: { topic: string }\nsteps:\n  a:\n    prompt: On ‸{{topic}} ${inputs.topic}",
    "${inputs.topic}",
  ],
  ["yaml_comment", "steps:\n  a:\n    prompt: Order ‸#12 is late", "comment"],
];

describe.each([
  ["error", ERRORS],
  ["warning", WARNINGS],
])("one %s, with its place and its fix", (severity, cases) => {
  test.each(cases.map(([code, ...rest], index) => [code, index, ...rest]))(
    "%s (%i)",
    async (code, _index, marked, words) => {
      const { problems, place } = await check(marked);
      expect(problems).toMatchObject([{ code, severity, ...place }]);
      expect(`${problems[0].message} ${problems[0].hint}`).toContain(words);
    },
  );
});

test.each([
  `${ask}  b: { call: plain, after: gate, if: "steps.gate.action == 'approve'" }`,
  `${ask}  log: { call: plain, after: gate }\n  pay: { call: plain, after: gate.approve }`,
  "steps:\n  name: { ask: Name?, actions: [] }\n  b: { call: plain, after: name }",
  `${ask}  a: { after: gate.approve, value: 1, set: { n: 1 } }\n  b: { after: gate.reject, value: 1, set: { n: 2 } }\n  c: { after: { any: [a, b] }, value: '\${state.n}' }`,
  "steps:\n  a: { prompt: Hi, schema: { properties: { x: {} }, additionalProperties: true } }\noutput: ${steps.a.other}",
  'steps:\n  a:\n    prompt: |\n      Reply as {"total": 1, "items": [{"name": "x"}]}. # ${1}\n    retry: 2 # so ${…} may fail',
  "steps:\n  a: &shared { call: plain, retry: 1, idempotent: true }\n  b: { <<: *shared, after: a }",
  "steps:\n  a: { route: failed, to: [passed, failed] }\n  b: { after: a.failed, value: 1 }",
])("a sound workflow has no problems: %j", async (yaml) => {
  expect((await check(yaml)).problems).toEqual([]);
});

describe("steps that each read the whole state and set a key", () => {
  /** `afterOf` gives what each needs. Gives the messages of the races. */
  const races = async (length, afterOf) => {
    const step = (n) => [`s${n}`, { after: afterOf(n), value: "${size(state)}", set: { [`k${n}`]: 1 } }];
    const steps = { gate: { ask: "Ok?" }, ...Object.fromEntries(Array.from({ length }, (_, n) => step(n))) };
    const { problems } = await (await open()).check({ steps });
    return problems.filter(({ code }) => code === "state_race").map(({ message }) => message);
  };

  test("have no race in a chain, or in two that exclude each other", async () => {
    expect(await races(200, (n) => (n > 0 ? `s${n - 1}` : "gate"))).toEqual([]);
    expect(await races(200, (n) => ["gate.approve", "gate.reject"][n] ?? `s${n - 2}`)).toEqual([]);
  });

  test("have one each way, if two of them have no order", async () => {
    expect(await races(200, (n) => (n > 0 ? `s${Math.min(n - 1, 197)}` : "gate"))).toEqual([
      expect.stringContaining('"s198" writes state.k198 and "s199" uses it'),
      expect.stringContaining('"s199" writes state.k199 and "s198" uses it'),
    ]);
  });

  test("get a few problems each, if none has an order", async () => {
    expect((await races(200, () => "gate")).length).toBeLessThanOrEqual(2 * 200);
  });
});

test("every problem is reported at once, in file order, sub-workflows and agents included", async () => {
  const { problems } = await check(
    "steps:\n  a: { call: plian, retyr: 1 }\n  b: { value: '${steps.z}' }\n  c: { prompt: Hi, agent: writer }\n  d: { workflow: part }",
    {
      "agents/writer.prompt.md": "---\ntools: [nope]\n---\nWrite.",
      "workflows/part.yaml": "steps:\n  a: { sleep: never }",
    },
  );
  expect(problems.map(({ file, line, code }) => `${file.replace(/.*\//, "")}:${line} ${code}`)).toEqual([
    "writer.prompt.md:2 unknown_tool",
    "flow.yaml:2 unknown_function",
    "flow.yaml:2 unknown_key",
    "flow.yaml:3 unknown_step",
    "part.yaml:2 bad_value",
  ]);
});

test("sub-workflows that call each other, or multiply, are refused", async () => {
  const circle = {
    "workflows/a.yaml": "steps: { s: { workflow: b } }",
    "workflows/b.yaml": "steps: { s: { workflow: a } }",
  };
  expect((await check("steps: { s: { workflow: a } }", circle)).problems).toMatchObject([
    { code: "recursive_workflow" },
  ]);
  const doubling = Array.from({ length: 25 }, (_, n) => [
    `workflows/w${n}.yaml`,
    `steps: { a: { workflow: w${n + 1} }, b: { workflow: w${n + 1} } }`,
  ]);
  const files = { ...Object.fromEntries(doubling), "workflows/w25.yaml": "steps: { a: { value: 1 } }" };
  expect((await check("steps: { s: { workflow: w0 } }", files)).problems).toMatchObject([{ code: "limit_steps" }]);
});

test("each code that the checker can report has an entry in the docs", () => {
  const source = join(REPOSITORY, "src");
  const text = readdirSync(source, { recursive: true })
    .filter((file) => file.endsWith(".ts"))
    .map((file) => readFileSync(join(source, file), "utf8"))
    .join("");
  const reported = [...text.matchAll(/(?<!frame|scope)\.(?:error|warn)\(\s*"([a-z]+_\w+|cycle)"/g)].map(
    ([, code]) => code,
  );
  const documented = readFileSync(join(REPOSITORY, "docs/reference/problems.md"), "utf8");
  const codes = new Set([...reported, ...[...ERRORS, ...WARNINGS].map(([code]) => code)]);
  expect([...codes].filter((code) => !documented.includes(`| \`${code}\` |`))).toEqual([]);
});
