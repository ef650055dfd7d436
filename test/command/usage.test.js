import { expect, test } from "vitest";
import { COMMANDS } from "../../src/cli/commands.ts";
import { project } from "../support/project.js";

const echo = (inputs) => ({ inputs, steps: { all: { value: "${inputs}" } } });

test("-i follows each input's declared type", async () => {
  const cases = {
    amount: ["number", "41000", 41000],
    count: ["integer", " 7 ", 7],
    ok: ["boolean", "true", true],
    no: ["boolean", "No", false],
    zip: ["string", "01234", "01234"],
    word: ["string", "true", "true"],
    sum: ["string", "a=b", "a=b"],
    handle: ["string", "@@ada", "@ada"],
    level: [{ enum: [1, 2] }, "2", 2],
    list: ["array", '[1, "a"]', [1, "a"]],
    map: ["object", "{ a: on }", { a: "on" }],
    loose: ["any", "01234", "01234"],
    looseNumber: ["any", "12", 12],
    looseText: ["any", "note: [see above]", "note: [see above]"],
    nothing: [{ type: "number", default: null }, "null", null],
    text: ["string", "@note.txt", "one\ntwo\n"],
    rows: ["array", "@rows.json", [{ id: 1 }]],
    lines: ["array", "@rows.jsonl", [{ id: 1 }, { id: 2 }]],
  };
  const column = (index) => Object.fromEntries(Object.entries(cases).map(([name, row]) => [name, row[index]]));
  const here = project({
    "flow.json": echo(column(0)),
    "note.txt": "\uFEFFone\r\ntwo\r\n",
    "rows.json": '\uFEFF[{"id": 1}]',
    "rows.jsonl": '{"id":1}\r\n\r\n{"id":2}',
  });
  const { json } = await here.json(
    "run",
    "flow.json",
    ...Object.entries(column(1)).flatMap(([name, text]) => ["-i", `${name}=${text}`]),
  );
  expect(json.output).toEqual(column(2));
});

test.each([["@in.json"], ["@in.yaml"], ['{"a": 1, "b": "x"}']])(
  "--inputs takes %s, under -i and over the defaults",
  async (argument) => {
    const flow = echo({ a: "number", b: "string", c: { default: [] } });
    const here = project({ "flow.json": flow, "in.json": { a: 1, b: "x" }, "in.yaml": "a: 1\r\nb: x" });
    expect((await here.json("run", "flow.json", "--inputs", argument, "-i", "b=y")).json.output).toEqual({
      a: 1,
      b: "y",
      c: [],
    });
  },
);

test("an id too long for a number is refused, and not rounded", async () => {
  const here = project({ "flow.json": echo({ id: "any" }) });
  expect(
    (await here.json("run", "flow.json", "--inputs", '{"id": 12345678901234567891}')).json.error.message,
  ).toContain("quotes");
});

test("init makes a project that runs at once, from any folder in it, and never overwrites", async () => {
  const here = project();
  expect((await here.holdfast("init", "demo")).code).toBe(0);
  const inside = (...args) => here.start([...args, "--json"], { cwd: here.path("demo/workflows") }).done;
  expect((await inside("check")).json).toEqual({ ok: true, problems: [] });
  const first = await inside("run", "hello", "-i", "name=Grace");
  const second = await inside("answer", first.json.questions[0].id, "revise", "--text", "Shorter");
  const third = await inside("answer", second.json.questions[0].id, "send");
  expect([first.code, second.code, third.code, third.json.output.to]).toEqual([3, 3, 0, "Grace"]);
  expect(third.json.output.text).toContain("second draft");
  expect([here.exists("demo/.holdfast/holdfast.db"), (await here.holdfast("init", "demo")).code]).toEqual([true, 2]);
  expect(here.exists(`demo/workflows/${/\$schema=(.*)/.exec(here.read("demo/workflows/hello.yaml"))[1]}`)).toBe(true);
});

test("the result alone goes to stdout, and progress and user code's logs to stderr as plain lines", async () => {
  const here = project({
    "flow.yaml": "steps: { a: { call: chatty } }",
    "tools.js": 'export function chatty() { console.log("noise"); setInterval(() => {}, 1000); return "result"; }',
  });
  const { code, stdout, stderr } = await here.holdfast("run", "flow.yaml", "--id", "r");
  expect([code, stdout]).toEqual([0, "result\n"]);
  expect(stderr).toMatch(/^run r of flow\nnoise\n✓ a \w+\ncompleted r\n$/);
});

test("control characters from a model or a user cannot drive an approver's terminal", async () => {
  const here = project({
    "flow.yaml": "inputs: { text: string }\nsteps: { gate: { ask: 'Pay ${inputs.text}?', show: ['${inputs.text}'] } }",
  });
  const outputs = [
    await here.holdfast("run", "flow.yaml", "--id", "r", "-i", "text=9\u001b[2K\r\u009b1\u202e"),
    await here.holdfast("questions"),
    await here.holdfast("show", "r"),
  ];
  for (const { stdout, stderr } of outputs) {
    expect(stdout).toContain("Pay 9\\u001b[2K\\u000d");
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  }
});

test("runs lists, filters and pages; an empty listing says which store it read", async () => {
  const here = project(
    { "done.yaml": "steps: { a: { value: 1 } }", "waits.yaml": "steps: { a: { ask: Ok? } }" },
    { HOLDFAST_HOME: "elsewhere" },
  );
  for (const command of ["runs", "questions"])
    expect((await here.holdfast(command)).stderr).toContain(here.path("elsewhere/holdfast.db"));
  for (const [id, name] of [
    ["a", "done"],
    ["b", "waits"],
    ["c", "done"],
  ])
    await here.holdfast("run", name, "--id", id);
  const ids = async (...flags) => (await here.json("runs", ...flags)).json.map(({ id }) => id).join("");
  expect(
    await Promise.all([
      ids(),
      ids("--status", "waiting"),
      ids("--workflow", "done"),
      ids("--limit", "1", "--after", "c"),
    ]),
  ).toEqual(["cba", "b", "ca", "b"]);
  expect((await here.holdfast("runs")).stdout).toMatch(/^b +waits +waiting +\S+ +1$/m);
  expect([(await here.json("cancel", "a")).code, here.exists(".holdfast")]).toEqual([2, false]);
});

test("check with no path checks the whole project, and warnings alone pass", async () => {
  const here = project({
    "lone.yaml": "steps: { a: { value: 1 }, b: { value: 2 } }",
    "compose.yaml": "services: {}",
    "workflows/deep/x.workflow.md": "---\nsteps: { a: { value: 1 } }\n---",
  });
  expect(await here.json("check")).toMatchObject({
    code: 0,
    json: { ok: true, problems: [{ file: "lone.yaml", severity: "warning" }] },
  });
  here.write({
    "agents/unused.prompt.md": "---\nmodle: x\n---\nHi",
    "workflows/y.yaml": "name: x\nsteps: { a: { value: 1 } }",
  });
  const { code, stdout } = await here.holdfast("check");
  expect(code).toBe(2);
  expect(stdout).toContain(
    'agents/unused.prompt.md:2:1 error "modle" is not a key here. [unknown_key]\n  2 | modle: x\n    | ^\n  Did you mean "model"?',
  );
  expect(stdout).toMatch(/duplicate_name[\s\S]*2 errors, 1 warning\.\n$/);
});

test("a workflow outside the project brings its own agents and code", async () => {
  const here = project({
    "other/workflows/far.yaml": "steps: { a: { call: give }, b: { prompt: '${steps.a}', agent: writer } }",
    "other/agents/writer.prompt.md": "Be brief.",
    "other/tools.ts": 'import { z } from "zod";\nexport const give = (): string => z.string().parse("given");',
    "replies.yaml": [{ match: "Be brief.\ngiven", text: "found" }],
  });
  expect((await here.json("run", "other/workflows/far.yaml", "--model", "script/replies.yaml")).json.output).toBe(
    "found",
  );
});

test("graph draws blocks, outcomes and cycles, with labels that cannot become markup", async () => {
  const flow = `
steps:
  all: { again: 'end.<b>"', each: [1], steps: { a: { value: 1 }, b: { value: "\${steps.a}" } } }
  end: { ask: Ok?, show: "\${steps.all}", actions: [send, '<b>"'] }
  send: { after: end.send, value: 1 }`;
  expect((await project({ "flow.yaml": flow }).holdfast("graph", "flow")).stdout).toBe(`flowchart TD
  subgraph s0["all: each"]
    s1["a: value"]
    s2["b: value"]
  end
  s3[/"end: ask"/]
  s4["send: value"]
  s1 --> s2
  s0 --> s3
  s3 -.->|"#60;b#62;#34;, again"| s0
  s3 -->|"send"| s4
`);
});

test("every command's help has an example", async () => {
  const here = project();
  const names = Object.values(COMMANDS)
    .flat()
    .map(({ usage }) => usage.split(" ")[0]);
  for (const [index, { code, stdout }] of (
    await Promise.all(names.map((name) => here.holdfast(name, "--help")))
  ).entries()) {
    expect([code, stdout]).toEqual([0, expect.stringMatching(new RegExp(`Example:\\n.*holdfast ${names[index]}`))]);
  }
});

test("when one command drives several runs, each step's line has its own time", async () => {
  const here = project({
    "tools.mjs": `let release; const both = new Promise((resolve) => (release = resolve)); let calls = 0;
      export const meet = () => (++calls === 2 && release(), both);`,
    "w.yaml": "steps: { a: { call: meet } }",
  });
  for (const id of ["one", "two"]) await here.holdfast("run", "w.yaml", "--id", id, "--detach");
  expect((await here.holdfast("resume")).stderr.match(/^✓ a \d/gm)).toHaveLength(2);
});
