import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Validator } from "@cfworker/json-schema";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { open } from "../support/engine.js";
import { project, REPOSITORY } from "../support/project.js";

const FILES = {
  "holdfast.yaml": "model: script/replies.yaml\n",
  ".env": "HOLDFAST_ALLOW_SCRIPTS=1\n",
  "replies.yaml": '- match: "Be brief.\\nBe kind.\\nCafé\\nmenu\\n"\n  text: matched\n',
  "agents/writer.prompt.md": "---\ndescription: Writes\n---\nBe brief.\nBe kind.\n",
  "workflows/part.workflow.md": "---\nsteps:\n  plain:\n    value: [on, no, yes, 2027-01-02, 1:30, null, 1e3]\n---\n",
  "workflows/data.json": '{"steps": {"code": {"script": "return 1"}}}\n',
  "workflows/main.yaml": `output: ["\${steps.part}", "\${steps.data}", "\${steps.write}"]
steps:
  part: { workflow: part }
  data: { workflow: data }
  write:
    agent: writer
    prompt: |
      Café
      menu
`,
};

const saved = (change) =>
  project(Object.fromEntries(Object.entries(FILES).map(([file, text]) => [file, change(text, file)])));

test.each([
  ["as they are", (text) => text],
  ["with CRLF", (text) => text.replaceAll("\n", "\r\n")],
  ["with a byte-order mark", (text) => `\uFEFF${text}`],
  ["with no final newline", (text) => text.trimEnd()],
  ["with all three", (text) => `\uFEFF${text.trimEnd().replaceAll("\n", "\r\n")}`],
  ["with blank lines first", (text) => `\n\n${text}`],
])("files saved %s give the same result", async (_how, change) => {
  const { output, error } = await (await open({ project: saved(change).root })).run("main");
  expect({ output, error }).toEqual({
    output: [["on", "no", "yes", "2027-01-02", "1:30", null, 1000], 1, "matched"],
    error: null,
  });
});

test.each([
  ["UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le"), "not UTF-8"],
  ["UTF-16 with no mark", (text) => Buffer.from(text.replace("é", "e"), "utf16le"), "not UTF-8"],
  ["Latin-1", (text) => Buffer.from(text, "latin1"), "not UTF-8"],
  ["tabs", (text) => text.replaceAll("  ", "\t"), "with a tab"],
])("a file saved with %s is refused, and the message says so", async (_how, change, words) => {
  const { root } = saved((text, file) => (file.endsWith("main.yaml") ? change(text) : text));
  await expect((await open({ project: root })).run("main")).rejects.toThrow(
    new RegExp(`main.yaml:\\d+:\\d+ .*${words}`),
  );
});

test("an edited file is picked up by an engine that is already open", async () => {
  const here = project({
    "workflows/main.yaml": "steps: { a: { call: give } }",
    "tools.ts": "export const give = (): number => 1;",
  });
  const engine = await open({ project: here.root });
  const outputs = [(await engine.run("main")).output];
  here.write({ "tools.ts": "export const give = (): number => 22;" });
  outputs.push((await engine.run("main")).output);
  here.write({ "workflows/main.yaml": "steps: { a: { value: 333 } }" });
  expect([...outputs, (await engine.run("main")).output]).toEqual([1, 22, 333]);
});

test("any JSON value survives YAML, the checker and the journal", async () => {
  const here = project();
  const engine = await open({ project: here.root });
  let count = 0;
  const property = fc.asyncProperty(
    fc.jsonValue({ stringUnit: "grapheme", maxDepth: 4 }),
    fc.boolean(),
    async (given, asJson) => {
      const text = JSON.stringify(given);
      fc.pre(!/\$\{|\d{16}|"<<"/.test(text));
      const workflow = { steps: { a: { value: JSON.parse(text) } } };
      const file = `flow${count++}.yaml`;
      here.write({ [file]: asJson ? JSON.stringify(workflow) : stringify(workflow) });
      const { id } = await engine.run(here.path(file));
      expect(JSON.stringify((await engine.get(id)).output)).toBe(text);
    },
  );
  await fc.assert(property, { seed: 5, numRuns: 200 });
});

const EXAMPLE =
  readFileSync(join(REPOSITORY, "template/workflows/hello.yaml"), "utf8") +
  readFileSync(join(REPOSITORY, "examples/refunds/workflows/refunds.yaml"), "utf8").replace(/[\s\S]*\nsteps:\n/, "");

test("whatever is done to a workflow's text or data, the checker answers with problems and never throws", async () => {
  const here = project();
  const engine = await open({ project: here.root });
  const junk = fc.constantFrom(
    "",
    "\n",
    " ",
    ":",
    "{",
    "}",
    "[",
    "]",
    ",",
    "'",
    '"',
    "#",
    "&a",
    "*a",
    "!",
    "-",
    "${",
    ".",
    "?",
    "null",
    "1",
    "__proto__",
    "steps",
    "\n---\n",
  );
  const expectProblems = ({ problems }) => {
    for (const problem of problems)
      expect(problem).toMatchObject({
        line: expect.any(Number),
        message: expect.stringMatching(/\w/),
        hint: expect.stringMatching(/\w/),
      });
  };
  const edited = fc.asyncProperty(fc.nat(EXAMPLE.length), fc.nat(12), junk, async (at, length, text) => {
    here.write({ "flow.yaml": EXAMPLE.slice(0, at) + text + EXAMPLE.slice(at + length) });
    expectProblems(await engine.check(here.path("flow.yaml")));
  });
  await fc.assert(edited, { seed: 6, numRuns: 400 });

  const keys =
    "value call prompt route to rules default each as loop until workflow steps output ask actions schema sleep after again if set with wait retry agent tools".split(
      " ",
    );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom("a", "b", "a.x", "${steps.a}", "${last.b.x}", "${earlier}", "${state.a}", "", 1, true, null),
      fc.array(tie("value"), { maxLength: 2 }),
      tie("map"),
    ),
    map: fc.dictionary(fc.constantFrom(...keys, "a", "b", "any", "type"), tie("value"), { maxKeys: 3 }),
  }));
  const step = fc.dictionary(fc.constantFrom(...keys), value, { maxKeys: 4 });
  const built = fc.asyncProperty(step, step, async (a, b) => expectProblems(await engine.check({ steps: { a, b } })));
  await fc.assert(built, { seed: 7, numRuns: 1500 });
});

test("the shipped JSON Schemas take sound files and refuse slips", () => {
  const valid = (name, data) =>
    new Validator(JSON.parse(readFileSync(join(REPOSITORY, "dist/schemas", name), "utf8")), "7").validate(data).valid;
  expect(valid("workflow.json", parse(EXAMPLE))).toBe(true);
  for (const [right, wrong] of [
    ["after: triage.other", "afer: triage.other"],
    ["again: review.revise", "again: 1"],
    ["each: inputs.tickets", "eahc: x"],
  ]) {
    expect(valid("workflow.json", parse(EXAMPLE.replace(right, wrong))), wrong).toBe(false);
  }
  expect([valid("agent.json", { tools: ["a"] }), valid("agent.json", { tool: ["a"] })]).toEqual([true, false]);
  expect([valid("settings.json", { limits: { turns: 3 } }), valid("settings.json", { limits: { turn: 3 } })]).toEqual([
    true,
    false,
  ]);
});
