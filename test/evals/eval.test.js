import { readFileSync } from "node:fs";
import Ajv from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { filesOf, runTranscripts } from "../support/docs.js";
import { project, REPOSITORY } from "../support/project.js";
import { errors, evaluated, means, sorter, TRIAGE, tickets } from "./support.js";

const TWO = { today: {}, cheap: { model: "openai/lazy" } };

test("an eval compares its variants row by row, and exits 1 if one misses what is required", async () => {
  const settings = { model: "openai/good", prices: { "openai/good": { input: 1000, output: 2000 } } };
  const { here, run } = await evaluated(
    { variants: TWO, require: { right: 0.9 } },
    { "evals/tickets.csv": tickets(20), "holdfast.yaml": settings },
  );
  const result = await run("--junit", "out/junit.xml");
  expect(result).toMatchObject({
    code: 1,
    ok: false,
    variants: [
      { name: "today", scores: { right: { mean: 1, high: 1 } }, usage: { input: 200, output: 100 }, cost: 0.4 },
      {
        name: "cheap",
        scores: { right: { mean: 0.5 } },
        cost: null,
        missed: ["right"],
        comparison: { changed: 10, scores: { right: { difference: -0.5, worse: 10, p: 2 / 1024, verdict: "worse" } } },
      },
    ],
    evals: [{ rows: 20, calls: { made: 40, reused: 0 } }],
  });
  expect(result.rows.map(({ number, changed }) => [number, changed])).toEqual(
    Array.from({ length: 20 }, (_, index) => [index + 1, index % 2 === 0]),
  );
  expect(here.read("out/junit.xml")).toMatch(/tests="2" failures="1".*name="cheap: right".*0.9 is required/s);

  const few = await here.holdfast("eval", "--limit", "4");
  expect(few.stdout).toContain("right: within the noise, -0.5");
  expect(few.stdout).toMatch(/row 3: ticket 2 \| refund\n +today +right 1 +refund\n +cheap +right 0 +other/);
  expect((await run("--variant", "today")).code).toBe(0);
});

test("a row whose run or score fails counts as 0, and is never dropped", async () => {
  const scores = { right: "output == row.label", odd: "row.text == 'ticket 0' ? -1 : 1" };
  const { run } = await evaluated({ scores }, { "evals/tickets.csv": `${tickets(3)},other\n` }, (request) =>
    request.last.text.endsWith("1") ? { status: 400, message: "No." } : sorter(request),
  );
  const result = await run();
  expect(errors(result)).toEqual([null, "request_refused", null, "bad_inputs"]);
  expect([means(result), means(result, "odd")]).toEqual([[0.5], [0.25]]);
  expect(result.variants[0]).toMatchObject({ failed: 2, unscored: { odd: 1 } });
  // A failure is not saved, so only that call is made again.
  expect((await run()).requests).toHaveLength(1);
});

test("a variant changes one step's model, an agent's file, the inputs or the workflow, and the judge keeps its model", async () => {
  const steps = {
    all: { each: "[1]", steps: { draft: { agent: "writer", prompt: "${inputs.text}" } }, output: "${steps.draft}" },
    edit: { prompt: "${steps.all[0]}" },
  };
  const variants = {
    today: {},
    every: { model: "openai/b" },
    one: { models: { "all/draft": "openai/c" } },
    agent: { agents: { writer: "terse.prompt.md" } },
    input: { inputs: { text: "${row.label}" } },
    flow: { workflow: "short.yaml" },
  };
  const files = {
    "workflows/triage.yaml": { ...TRIAGE, steps },
    "agents/writer.prompt.md": "long",
    "evals/terse.prompt.md": "terse",
    "evals/short.yaml": { steps: { only: { value: "short" } } },
    "evals/tickets.csv": tickets(1),
  };
  const scores = { fair: { judge: "Is it about ${row.label}?", choices: { very: 1, partly: 0.5 } } };
  const judges = [];
  const { run } = await evaluated({ variants, scores }, files, ({ body, system = "", last }) => {
    if (!system.includes("You grade")) return `${body.model}(${system}${last.text})`;
    judges.push([body.model, system.includes("Is it about refund?"), last.text.includes("label")]);
    return JSON.stringify({ reason: "Nearly.", choice: "partly" });
  });
  const { rows } = await run();
  expect(rows[0].variants.map(({ repeats }) => repeats[0].output)).toEqual([
    "good(good(longticket 0))",
    "b(b(longticket 0))",
    "good(c(longticket 0))",
    "good(good(terseticket 0))",
    "good(good(longrefund))",
    "short",
  ]);
  expect(rows[0].variants[1].repeats[0].scores).toEqual({ fair: { value: 0.5, reason: "Nearly." } });
  expect(judges).toEqual(Array(6).fill(["good", true, false]));
});

test("a workflow in TypeScript is evaluated like any other, and a function scores its tool calls", async () => {
  const files = {
    "workflows/code.workflow.ts": `import { workflow } from "holdfast";
      import { z } from "zod";
      export default workflow({ input: z.object({ text: z.string() }), async run({ text }: any, flow) {
        const kind = await flow.prompt("kind", { prompt: text });
        await flow.sleep("rest", "3d");
        return flow.call("file", "file_as", { kind });
      } });`,
    "tools.ts": `export const file_as = () => { throw new Error("It ran."); };`,
    "evals/scores.ts": `export const filed = async ({ calls, row }: any) => ({ score: calls.file_as[0].kind === row.label, reason: row.text });`,
  };
  const keys = {
    workflow: "code",
    variants: { today: {}, cheap: { models: { kind: "openai/lazy", nowhere: "openai/lazy" } } },
    tools: { file_as: { result: "${row.label}" } },
    scores: { right: "output == row.label", filed: { call: "scores.ts#filed" } },
  };
  const result = await (await evaluated(keys, files)).run();
  expect([means(result), means(result, "filed")]).toEqual([
    [1, 1],
    [1, 0.5],
  ]);
  expect(result.rows[1].variants[0].repeats[0].scores.filed).toEqual({ value: 1, reason: "ticket 1" });
  expect(result.evals[0].warnings).toEqual([expect.stringContaining("No run of cheap called a model at nowhere")]);
});

test("rows are read as read_table reads them, and `where` picks among them", async () => {
  const saved = "\uFEFFTickets of May\r\n\r\nText;Label\r\nticket 0;refund\r\nticket 1;other\r\nticket 2;skip\r\n";
  const data = { path: "tickets.csv", columns: { text: "text", label: "text" } };
  const lines = '{"text": "ticket 0", "label": "refund"}\n{"text": "ticket 1", "label": "other"}\n';
  const { run, redefine } = await evaluated(
    { data, where: "row.label != 'skip'" },
    { "evals/tickets.csv": saved, "evals/t.jsonl": lines },
  );
  const { rows } = await run();
  redefine({ data: "t.jsonl" });
  expect(rows).toHaveLength(2);
  expect((await run()).rows).toEqual(rows);
});

test("the checker finds an eval's mistakes, each at its place, and an eval with one calls no model", async () => {
  const { here, run } = await evaluated();
  const head = "workflow: triage\ndata: tickets.csv\n";
  const sound = `${head}scores: { a: "true" }\n`;
  const faults = {
    a: [`${sound}repeat: 2`, "unknown_key", 4],
    b: [`${head}scores:\n  a: outpt == 1`, "unknown_root", 4],
    c: [`${head}scores:\n  a: output == row.lable`, "unknown_field", 4],
    d: [`${head}scores:\n  a: { call: nothing }`, "unknown_function", 4],
    e: [`${sound}require: { b: 1 }`, "bad_value", 4],
    f: [`${sound}variants: { x: { model: opnai/a } }`, "unknown_model", 4],
    g: [`${sound}variants: { x: { models: { knd: openai/a } } }`, "unknown_step", 4],
    h: [`${sound}variants: { x: { agents: { writer: tickets.csv } } }`, "unknown_agent", 4],
    i: [`${sound}variants: { x: { workflow: other } }`, "unknown_workflow", 4],
    j: [sound.replace("tickets", "lost"), "no_file", 2],
    k: [sound.replace("tickets", "ragged"), "bad_table", 2],
    l: [`${sound}tools:\n  t: { result: "\${row.totl}" }`, "unknown_field", 5],
  };
  here.write({ "evals/ragged.csv": "a,b\n1,2\n1,2,3\n1,2\n" });
  for (const [name, [text]] of Object.entries(faults)) here.write({ [`evals/${name}.eval.yaml`]: text });
  const { code, json } = await here.json("check");
  expect([code, json.problems.map(({ file, code, line }) => [file, code, line])]).toEqual([
    2,
    Object.entries(faults).map(([name, [, ...rest]]) => [`evals/${name}.eval.yaml`, ...rest]),
  ]);
  expect((await here.json("check", "evals/triage.eval.yaml")).json).toEqual({ ok: true, problems: [] });
  expect(await run()).toMatchObject({ code: 2, error: { code: "bad_eval" }, requests: [] });
  expect(here.exists(".holdfast")).toBe(false);
});

test("a model that cannot be called stops the eval, and is not blamed on its rows", async () => {
  const { here, run, redefine } = await evaluated({}, { ".env": "" });
  expect(await run()).toMatchObject({ code: 2, error: { code: "missing_key" } });
  here.write({ "holdfast.yaml": {} });
  redefine({ scores: { kind: { judge: "Is it kind?" } } });
  expect((await run()).error.message).toContain('the judge "kind" has no model');
});

test("the examples of docs/guides/evals.md run as shown, and fit the JSON Schema", async () => {
  const files = filesOf("docs/guides/evals.md");
  const here = project(files);
  expect(await runTranscripts("docs/guides/evals.md", here)).toBeGreaterThan(0);
  const fits = new Ajv({ strict: false }).compile(
    JSON.parse(readFileSync(`${REPOSITORY}/dist/schemas/eval.json`, "utf8")),
  );
  const evals = Object.keys(files).filter((file) => file.endsWith(".eval.yaml"));
  expect(evals.map((file) => fits(parse(files[file])))).toEqual([true, true, true]);
  expect(fits({ data: "a.csv", scores: { a: { judge: 1 } } })).toBe(false);
});
