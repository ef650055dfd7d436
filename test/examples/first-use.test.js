import { expect, test } from "vitest";
import { COMMAND, project } from "../support/project.js";

test.each(["invoice", "../template", ""])("init refuses the unknown example %j, and writes nothing", async (name) => {
  const here = project();
  const { code, json } = await here.json("init", "new", "--example", name);
  expect([code, json.error.code, here.exists("new")]).toEqual([2, "bad_usage", false]);
});

test("check finds a mistake in the script that stands in for the model", async () => {
  const here = project({
    "holdfast.yaml": "model: script/replies.yaml",
    "replies.yaml": "- { txet: Hello }",
    "workflows/a.yaml": "steps: { it: { prompt: Hi } }",
  });
  expect((await here.json("check")).json).toMatchObject({
    ok: false,
    problems: [{ file: "replies.yaml", line: 1, code: "unknown_key" }],
  });
});

test("a gate on a tool of tools.ts is no problem for a workflow that has another module", async () => {
  const here = project({
    "holdfast.yaml": "tools: { pay: { wait: true }, refund: { wait: true } }",
    "tools.mjs": "export const pay = () => 1;",
    "other.mjs": "export const say = () => 1;",
    "workflows/a.yaml": "functions: ../other.mjs\nsteps: { it: { call: say } }",
  });
  const { problems } = (await here.json("check")).json;
  expect(problems.map(({ message }) => message)).toEqual(['There is no tool "refund", so these settings do nothing.']);
});

test("answer and show say who has approved so far, and suggest no one name for a quorum", async () => {
  const here = project({ "a.yaml": "steps: { it: { ask: Pay?, approvers: [first, second], quorum: 2 } }" });
  const { id, questions } = (await here.json("run", "a.yaml")).json;
  for (const args of [
    ["answer", questions[0].id, "approve", "--as", "first"],
    ["show", id],
  ])
    expect((await here.holdfast(...args)).stdout).toMatch(
      /Approved by: first at .*\n {2}Still needed: 1 more\n.* approve --as NAME/,
    );
});

test("an MCP server that is down is tried and reported no more often for three steps than for one", async () => {
  const here = project({
    "holdfast.yaml": { mcp: { down: { command: process.execPath, args: ["down.cjs"] } } },
    "down.cjs": 'require("node:fs").appendFileSync("starts", "once\\n");',
    "a.yaml": "steps: { a: { call: down.a }, b: { call: down.b }, c: { call: down.c } }",
    "b.yaml": "steps: { a: { call: down.a } }",
  });
  await here.json("check", "b.yaml");
  const forOne = here.lines("starts").length;
  expect((await here.json("check", "a.yaml")).json.problems).toMatchObject([{ code: "mcp_unreachable" }]);
  expect(here.lines("starts")).toHaveLength(2 * forOne);
});

test("a newline that is typed after an expression is kept, and one that only ends a block is not", async () => {
  const here = project({
    "a.yaml":
      'inputs: { text: string }\nsteps:\n  typed:\n    value: "${1}\\n"\n  block:\n    value: |\n      ${1}\noutput: ["${steps.typed}", "${steps.block}", "${inputs.text}"]',
    "inputs.yaml": "text: |\n  ${1}\n",
  });
  expect((await here.json("run", "a.yaml", "--inputs", "@inputs.yaml")).json.output).toEqual(["1\n", 1, "${1}\n"]);
});

function piped(here, text, ...args) {
  const { child, done } = here.start([...args, "--json"]);
  child.stdin.end(text);
  return done;
}

test("@- reads what a parent process writes, once, and no more than a value may hold", async () => {
  const here = project({
    "holdfast.yaml": "limits: { value: 1000 }",
    "w.yaml": { inputs: { a: "string", b: { default: "" } }, steps: { both: { value: "${inputs.a}${inputs.b}" } } },
  });
  const run = async (text, ...more) => (await piped(here, text, "run", "w.yaml", "-i", "a=@-", ...more)).json;
  expect((await run("\ufeffone\r\ntwo")).output).toBe("one\ntwo");
  expect((await run("x".repeat(1001))).error.code).toBe("limit_value");
  expect((await run("one", "-i", "b=@-")).error.code).toBe("bad_usage");
});

test("a --json that belongs to another program changes nothing that is printed", async () => {
  const { stdout } = await project().spawn("sh", [
    "-c",
    `"${process.execPath}" "${COMMAND}" mcp add files -- server --json`,
  ]).done;
  expect(stdout).toMatch(/^Added files/);
});
