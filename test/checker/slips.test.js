import { expect, test } from "vitest";
import { parse } from "yaml";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

async function problems(yaml) {
  const engine = await open({ tools: { work: () => 1 } });
  const found = (await engine.check(parse(yaml))).problems;
  return found.map(({ severity, code, message, hint }) => `${severity} ${code} ${message} ${hint}`);
}

const input = "inputs: { n: number }\n";
const first = "steps:\n  a: { call: work }\n";
const about = (below) => `${input}steps: { q: { ask: "Pay \${inputs.n}?" }, below: ${below} }`;
const cycle = (again, after) =>
  `steps:\n  a: { again: ${again}, call: work }\n  q: { after: a, ask: Ok? }\n  b: { after: ${after}, call: work }`;
const items = (keys, read) => `state: { id: 0 }
steps:
  all:
    each: [1, 2]
    ${keys}
    steps:
      a: { call: work, set: { id: "\${state.id + result}" } }
      b: { after: a, call: work, with: { id: "\${${read}}" } }`;

test.each([
  [`${first}output: steps.a`, "error bad_expression", "${steps.a}"],
  [`${input}steps: { a: { call: work, with: { n: inputs.n } } }`, "error bad_expression", "${inputs.n}"],
  ["steps: { a: { call: work, set: { id: result.id } } }", "error bad_expression", "${result.id}"],
  [`${input}steps: { a: { value: { "\${inputs.n}": 1 } } }`, "error bad_expression", "A key"],
  [`${input}steps: { a: { ask: Ok?, actions: ["\${inputs.n}", no] } }`, "error bad_expression", "An action"],
  [`${input}steps: { a: { route: x, to: ["\${inputs.n}", x] } }`, "error bad_expression", "An outcome"],
  [`${input}steps: { a: { prompt: Pick, schema: { enum: ["\${inputs.n}"] } } }`, "error bad_expression", "A schema"],
  [`${input}steps: { a: { prompt: "\${{ inputs.n }}" } }`, "error bad_expression", "one pair"],
  [`${input}steps: { a: { prompt: "Pay $\${inputs.n} of \${inputs.n}" } }`, "warning foreign_placeholder", '${"$"}'],
  [`${first}  b: { if: has(steps.a), call: work }`, "warning always_present", "steps.a != null"],
  [`${first}output: \${steps.?a.orValue(0)}`, "warning always_present", "steps.a != null"],
  [`${input}steps: { a: { if: has(inputs.n), call: work } }`, "warning always_present", "inputs.n != null"],
  ["steps: { q: { ask: Pay? }, pay: { call: work } }", "warning unchecked_answer", "after: q.approve"],
  [about('{ call: work, with: { n: "${inputs.n}" } }'), "error unchecked_answer", "after: q.approve"],
  [about('{ steps: { one: { call: work, with: "${inputs}" } } }'), "error unchecked_answer", "after: q.approve"],
  [about('{ sleep: "${inputs.n}s" }'), "warning unchecked_answer", "after: q.approve"],
  [about("{ call: work }"), "warning unchecked_answer", "after: q.approve"],
  [
    'steps: { all: { each: [1], steps: { q: { ask: Pay?, show: "${item}" }, pay: { call: work, with: { n: "${item}" } } } } }',
    "error unchecked_answer",
    "after: q.approve",
  ],
  [cycle("q.reject", "q.reject"), "warning never_runs", "again"],
  [cycle("q", "q.approve"), "warning never_runs", "again"],
  [items("", "state.id"), "warning state_race", "concurrency: 1"],
  ["steps: { a: { each: [1], call: work } }", "error bad_kind", 'Move "call"'],
  ["steps: { a: { ask: Ok?, approvers: finance } }", "error bad_value", "brackets"],
  ["steps: { a: { each: [1], concurrency: '${2}', steps: { b: { call: work } } } }", "error bad_value", "takes no"],
])("a slip that would pass in silence is named (%#)", async (yaml, kind, words) => {
  const found = await problems(yaml);
  expect(found).toEqual([expect.stringContaining(words)]);
  expect(found[0]).toMatch(new RegExp(`^${kind} `));
});

test.each([
  "steps: { a: { call: work, with: { files: [steps.json, inputs.csv, item.txt, run.sh], shell: '$${HOME}' } } }",
  `${first}output: ['\${"steps.a"}', '\${steps.a.?id.orValue(0)}', '\${has(steps.a.id)}']`,
  "inputs: { '*': any }\nsteps: { a: { if: has(inputs.other), call: work } }",
  cycle("q.reject", "q.approve"),
  items("", "steps.a"),
  items("concurrency: 1", "state.id"),
])("its sound neighbour is let be (%#)", async (yaml) => {
  expect(await problems(yaml)).toEqual([]);
});

test("a no-break space after a key is named", async () => {
  const { path } = project({ "flow.yaml": "name:\u00a0flow\nsteps: { a: { value: 1 } }" });
  expect((await (await open()).check(path("flow.yaml"))).problems[0].message).toContain("no-break space");
});
