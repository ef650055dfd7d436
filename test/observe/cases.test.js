import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { collector } from "../support/collector.js";
import { project, REPOSITORY } from "../support/project.js";

const SHOP = {
  "holdfast.yaml": "model: script/replies.yaml",
  "replies.yaml": `
- { match: Choose the one outcome, text: refund }
- { turn: 0, calls: [{ tool: pay, args: { amount: 900 } }] }
- { text: Paid. }`,
  "agents/support.prompt.md": "---\ntools: [pay]\n---\nYou settle refunds.\nBe brief.\n",
  "workflows/refunds.yaml": `inputs: { text: string }
steps:
  triage: { route: "\${inputs.text}", to: { refund: Wants money, other: Anything else } }
  refund: { after: triage.refund, agent: support, prompt: "Settle \${inputs.text} for \${run.id}" }
  reply: { after: triage.other, prompt: Answer. }
  counted: { call: count, retry: 2 }
`,
  "tools.mjs": `import fs from "node:fs"; import { tool } from "holdfast"; import { z } from "zod";
export const pay = tool({
  input: z.object({ amount: z.number() }),
  wait: { when: ({ amount }) => amount > 500, approvers: ["finance"], timeout: "2d" },
  run: ({ amount }) => (fs.appendFileSync("ledger", amount + "\\n"), { receipt: "R-1 \${not an expression}" }),
});
export const count = (_args, { state }) => (state.count = 7);`,
};

const DEFAULTS = `workflow: refunds
inputs: { text: Money back }
replies: replies.yaml
allow: [count]
`;

/** The failures of each case in this list. */
async function failuresOf(cases, files = {}, env = {}) {
  const here = project({ ...SHOP, "a.test.yaml": `${DEFAULTS}cases:\n${cases}`, ...files }, env);
  const { code, json } = await here.json("test");
  return {
    here,
    code,
    json,
    failures: json.cases?.map(({ failures }) => failures.map(({ message }) => message).join("\n")),
  };
}

test("every example project, and the template, has cases that pass", async () => {
  const examples = readdirSync(join(REPOSITORY, "examples")).map((name) => join(REPOSITORY, "examples", name));
  const projects = [...examples, join(REPOSITORY, "template")].filter((folder) =>
    existsSync(join(folder, "holdfast.yaml")),
  );
  expect(projects.length).toBeGreaterThan(1);
  for (const cwd of projects) {
    const { code, stdout, stderr } = await project().start(["test"], { cwd }).done;
    expect(code, `${cwd}\n${stdout}${stderr}`).toBe(0);
  }
});

test("a case scripts the model, stubs tools behind their real gates, answers, and moves the clock", async () => {
  const { code, failures, here } = await failuresOf(`
  - tools: { pay: [{ args: { amount: 1 }, error: Not this one }, { result: { receipt: 5 } }] }
    when_waiting:
      - expect: ['status == "waiting" && questions[0].question.args.amount == 900', 'calls.pay == []']
      - { answer: approve, as: sam, refused: not_approver }
      - advance: 47h
      - { answer: { action: approve, args: { amount: "all" } }, as: finance, refused: bad_answer }
      - { answer: { action: approve, args: { amount: 600 } }, at: refund, as: dana, roles: [finance] }
    output: 7
    expect:
      - 'calls.pay == [{"amount": 600}]'
      - steps.refund == "Paid." && steps.reply == null && !("reply" in ran) && state.count == 7
      - requests.exists(r, r.path == "refund/turn[1]" && r.text.contains('"receipt":5') && r.tools == ["pay"])
  - tools: { pay: {}, count: [{ times: 2, error: Busy }, { result: 3 }] }
    when_waiting: [{ advance: 2d }, { answer: approve, as: finance, refused: question_expired }]
    expect: calls.pay.size() == 0 && calls.count.size() == 3 && steps.counted == 3
  - replies: [{ path: triage, error: { code: model_unreachable, message: It is down. } }]
    status: failed
    expect: error.code == "model_unreachable"`);
  expect([code, failures]).toEqual([0, ["", "", ""]]);
  expect([here.exists("ledger"), here.exists(".holdfast")]).toEqual([false, false]);
});

test("a tool that is neither stubbed nor allowed fails the case and does not run, though the model would go on", async () => {
  const { code, failures, here } = await failuresOf("  - when_waiting: [{ answer: approve, as: finance }]");
  expect([code, here.exists("ledger")]).toEqual([1, false]);
  expect(failures[0]).toMatch(
    /^pay was called at refund\/turn\[0\]\/tool\[0\] with {"amount":900}, and it is not stubbed/,
  );
});

test("a case reaches no model, service, MCP server, announcer, collector or store", async () => {
  const { url, env, requests } = await collector();
  const files = {
    "holdfast.yaml": `model: openai/gpt-5
announce: [{ webhook: "${url}/hook" }]
tools: { crm: { url: "${url}/crm" } }
mcp: { files: { command: "${process.execPath}", args: [-e, "fs.writeFileSync('started', '')"] } }`,
    "workflows/refunds.yaml": `inputs: { text: string }
steps:
  a: { prompt: "\${inputs.text}", model: openai/gpt-5 }
  b: { call: files.read }
  c: { call: crm }
  d: { call: http, with: { url: "${url}/page" } }
  e: { call: write_file, with: { path: written, content: x } }
  f: { after: [a, b, c, d, e], ask: Well? }`,
  };
  const stubs = "tools: { files.read: {}, crm: {}, http: {}, write_file: {} }";
  const { failures, here } = await failuresOf(
    `  - { replies: [{ text: Hello }], ${stubs}, status: waiting }\n  - { tools: { files.read: {} } }`,
    files,
    { ...env, OPENAI_BASE_URL: url, OPENAI_API_KEY: "key" },
  );
  expect(failures).toEqual([
    "",
    expect.stringMatching(/crm was called[\s\S]*http was called[\s\S]*write_file was called/),
  ]);
  expect([requests, ...["started", "written", ".holdfast"].map(here.exists)]).toEqual([[], false, false, false]);
});

test("a case that fails says where, and what was found", async () => {
  const approval = "tools: { pay: {} }, when_waiting: [{ answer: approve, as: finance }]";
  const { failures, json } = await failuresOf(`
  - { ${approval}, expect: ["calls.pay[0].amount == 90", 'steps.refund.contains("Sorry")', steps.refnud == 1, steps.refund] }
  - { ${approval}, output: 8 }
  - { name: it waits }
  - { when_waiting: [{ answer: approve, at: reply }] }
  - { when_waiting: [{ answer: approve }] }
  - { tools: { pay: { args: { amount: 1 } } }, when_waiting: [{ answer: approve, as: finance }] }
  - { inputs: { text: 3 } }
  - { workflow: refund }`);
  expect(failures).toEqual(
    [
      /is false.\ncalls.pay\[0\].amount is 900\n.*\nis false.\nsteps.refund is "Paid."\n.*has no "refnud".*\n.*\ngave "Paid."/,
      /The output has changed:\n-8\n\+7/,
      /must be completed, but it waits for an answer at refund\/turn\[0\]\/tool\[0\]/,
      /no question to answer at reply/,
      /refused \(not_approver\)/,
      /no stub of it fits/,
      /inputs.text: must be/,
      /Did you mean "refunds"/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(json.cases[2]).toMatchObject({ name: "it waits", file: "a.test.yaml", line: 9 });
});

test("a model call with no reply fails the case, even where the workflow goes on", async () => {
  const here = project({ "w.yaml": "steps: { a: { prompt: Hello?, on_error: continue } }", "w.test.yaml": "" });
  expect(await here.holdfast("test")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("No reply fits the model call at a/turn[0]"),
  });
});

test("mistakes in cases are refused, all at once and with their lines, before any runs", async () => {
  const { code, json } = await failuresOf(
    "  - { expect: ['outptu == 1', '1 +'] }\n  - { when_waiting: [{ as: dana }] }",
    {
      "b.test.yaml": "replys: []\nwhen_waiting: [{ advance: soon }]",
    },
  );
  expect(code).toBe(2);
  expect(json.problems.map(({ file, line, code }) => `${file}:${line} ${code}`)).toEqual([
    "a.test.yaml:6 unknown_root",
    "a.test.yaml:6 bad_expression",
    "a.test.yaml:7 bad_value",
    "a.test.yaml:7 bad_value",
    "b.test.yaml:1 unknown_key",
    "b.test.yaml:2 bad_value",
  ]);
  expect(await project(SHOP).json("test")).toMatchObject({ code: 2, json: { error: { code: "no_cases" } } });
});

test("it lists the branches that no case took and the workflows that have none, and writes JUnit", async () => {
  const text = `${DEFAULTS}cases:
  - { name: "a <b> & \\"c\\" \\e", when_waiting: [{ answer: reject, as: finance }] }
  - { name: second, expect: "1 < 0", status: waiting }`;
  const here = project({
    ...SHOP,
    "tests/a.test.yaml": `\ufeff${text.replaceAll("\n", "\r\n")}`,
    "workflows/lone.yaml": "steps: { a: { value: 1 } }",
  });
  const { json } = await here.json("test", "--junit", "out/junit.xml");
  expect(json.coverage).toEqual([
    { workflow: "refunds", branches: 8, untaken: ["triage: other", "reply: runs", "refund (pay): approve"] },
  ]);
  expect(json.untested).toEqual(["lone"]);
  const xml = here.read("out/junit.xml");
  expect(xml).toContain('<testsuite name="tests/a.test.yaml" tests="2" failures="1"');
  expect(xml).toContain('<testcase name="a &#60;b&#62; &#38; &#34;c&#34; \ufffd"');
  expect(xml).toContain('<failure message="1 &#60; 0">tests/a.test.yaml:7 ');
  expect((await here.json("test", "--name", "<b>")).json).toMatchObject({ ok: true, cases: [{}] });
});

const CHAT = {
  "holdfast.yaml": "model: script/replies.yaml",
  "router.prompt.md": "---\nto: [helper, other]\n---\nYou work the front desk.",
  "agents/helper.prompt.md": "---\ndescription: Helps\ntools: [remember]\nmemory: { recall: 3 }\n---\nYou help.",
  "agents/other.prompt.md": "---\ndescription: The rest\n---\nYou do the rest.",
  "replies.yaml": [
    { match: "front desk", json: { choice: "helper", reason: "It fits." } },
    { last: "I prefer", turn: 0, calls: [{ tool: "remember", args: { text: "Likes oolong tea" } }] },
    { last: "Which tea", turn: 0, calls: [{ tool: "remember", args: { text: "Asks for advice" } }] },
    { text: "Noted." },
  ],
};

test("a case can begin in the middle of a conversation, and with memories", async () => {
  const here = project({
    ...CHAT,
    "router.test.yaml": {
      inputs: { message: "Yes, do" },
      history: [{ message: "I am Ada", agent: "helper", reply: "Shall I order?" }, { message: "Hello?" }],
      replies: "replies.yaml",
      tools: { recall: { result: [{ text: "Likes oolong" }] } },
      expect: [
        "requests.size() == 2",
        'requests[0].text.contains("helper: Shall I order?\\nuser: Hello?")',
        '["I am Ada", "Shall I order?", "Likes oolong"].all(said, requests[1].text.contains(said))',
      ],
    },
  });
  const { code, stdout } = await here.holdfast("test");
  expect(code, stdout).toBe(0);
});

describe("--record", () => {
  test("repeats a turn of a conversation, with the turns before it and what its agent recalled", async () => {
    const here = project(CHAT);
    const say = (id, text) =>
      here.holdfast("run", "router", "-i", `message=${text}`, "--id", id, "--session", "s", "--user", "ada");
    await say("one", "I prefer oolong");
    await say("two", "Which tea is good?");
    await say("three", "Thanks");
    await here.holdfast("fork", "two", "--id", "forked");
    for (const id of ["two", "forked"]) {
      const { code, stdout } = await here.holdfast("test", "--record", id);
      const file = here.read(`tests/${id}.test.yaml`);
      expect(code, stdout + file).toBe(0);
      expect(parse(file).history).toEqual([{ message: "I prefer oolong", agent: "helper", reply: "Noted." }]);
      expect(file).toContain("Likes oolong tea");
    }
    here.write({ "agents/helper.prompt.md": CHAT["agents/helper.prompt.md"].replace("recall: 3", "recall: 0") });
    expect((await here.holdfast("test")).stdout).toMatch(/-- \[.*\] Likes oolong tea/);
  });

  test("repeats a draft that was given the lessons of an earlier run", async () => {
    const here = project({
      "replies.yaml": [{ text: "Hello" }],
      "w.yaml": `model: script/replies.yaml
steps:
  draft: { prompt: Greet. }
  review: { ask: Send?, show: "\${steps.draft}", learn: true }`,
    });
    for (const id of ["one", "two"]) {
      const { json } = await here.json("run", "w.yaml", "--id", id);
      await here.holdfast("answer", json.questions[0].id, "approve", "--text", `Shorter than ${id}`);
    }
    const { code, stdout } = await here.holdfast("test", "--record", "two");
    expect(code, stdout).toBe(0);
    expect(parse(here.read("tests/two.test.yaml")).tools).toEqual({
      lessons: [{ path: "draft/lessons", result: ["Shorter than one"] }],
    });
  });

  async function recorded() {
    const here = project(SHOP);
    const { json } = await here.json("run", "refunds", "-i", "text=Money back", "--id", "r1");
    await here.json("answer", json.questions[0].id, "approve", "--as", "finance", "--args", '{"amount": 800}');
    expect((await here.holdfast("test", "--record", "r1")).code).toBe(0);
    here.remove("replies.yaml");
    return here;
  }

  test("makes a case that passes with no model, and pays nothing", async () => {
    const here = await recorded();
    expect((await here.holdfast("test")).code).toBe(0);
    expect(here.lines("ledger")).toEqual(["800"]);
    const before = here.read("tests/r1.test.yaml");
    expect([(await here.holdfast("test", "--record", "r1")).code, here.read("tests/r1.test.yaml")]).toEqual([
      2,
      before,
    ]);
  });

  test("makes a case that fails with a diff when a model would be sent something else, or is no longer called", async () => {
    const here = await recorded();
    here.write({ "agents/support.prompt.md": SHOP["agents/support.prompt.md"].replace("brief", "thorough") });
    const { code, json } = await here.json("test");
    expect([code, json.cases[0].failures.map(({ message }) => message)]).toEqual([
      1,
      [
        expect.stringMatching(
          /^What the model is sent at refund\/turn\[0\] has changed:\n.*\n You settle refunds.\n-Be brief.\n\+Be thorough.\n/,
        ),
      ],
    ]);
    here.write({
      ...SHOP,
      "workflows/refunds.yaml": SHOP["workflows/refunds.yaml"].replace('route: "${inputs.text}"', "route: refund"),
    });
    expect((await here.holdfast("test")).stdout).toContain("no longer called at triage/turn[0]");
  });

  test("repeats the calls of MCP tools and built-ins, and a model's question, without starting or running any", async () => {
    const server = { command: process.execPath, args: [join(REPOSITORY, "test/tools/mcp-server.js")] };
    const here = project({
      "holdfast.yaml": { model: "script/replies.yaml", mcp: { shop: server } },
      "notes.txt": "Refund in full.",
      "replies.yaml": `
- { turn: 0, calls: [{ tool: shop__look, args: { order: 1 } }, { tool: shop__refuse }, { tool: read_file, args: { path: notes.txt } }] }
- { turn: 1, calls: [{ tool: ask_user, args: { question: Which card? } }] }
- { text: Done. }`,
      "w.yaml": "steps: { a: { prompt: Settle., tools: [shop.*, read_file, ask_user] } }",
    });
    const { json } = await here.json("run", "w.yaml", "--id", "r3");
    expect((await here.json("answer", json.questions[0].id, "--text", "The first")).code).toBe(0);
    for (const file of ["pids", "notes.txt", ".holdfast/mcp"]) if (here.exists(file)) here.remove(file);
    const { code, stdout } = await here.holdfast("test", "--record", "r3");
    expect([code, here.exists("pids")], stdout + here.read("tests/r3.test.yaml")).toEqual([0, false]);
  });

  test.each([
    ["its reconcile finds", "{ call: found }", undefined, 1],
    ["is made again, being idempotent", "{ call: late, idempotent: true }", undefined, 1],
    ["a person says was made", "{ call: silent }", "done", 1],
    ["a person says was not made", "{ call: silent }", "fail", 0],
    ["a person is still asked about", "{ call: silent }", undefined, 0],
  ])("repeats a call that timed out, and that in the clean-up %s", async (_how, step, action, refunds) => {
    const here = project({
      "tools.mjs": `import { tool } from "holdfast";
let calls = 0;
export const silent = (_args, { signal }) => new Promise((resolve) => signal.addEventListener("abort", resolve));
export const found = tool({ run: silent, reconcile: () => ({ done: "R-1" }) });
export const late = (args, ctx) => (calls++ ? "R-1" : silent(args, ctx));
export const refund = () => "refunded";`,
      "w.yaml": { steps: { pay: { ...parse(step), timeout: "100ms", undo: { call: "refund" } } } },
    });
    const { json } = await here.json("run", "w.yaml", "--id", "r4");
    if (action) await here.json("answer", json.questions[0].id, action);
    const { code, stdout } = await here.holdfast("test", "--record", "r4");
    const recorded = here.read("tests/r4.test.yaml");
    expect([code, parse(recorded).tools.refund?.length ?? 0], stdout + recorded).toEqual([0, refunds]);
  });

  test("repeats a run that waits to hear what became of a call", async () => {
    const here = project({
      "tools.mjs": `import { tool, UnknownOutcome } from "holdfast";
export const pay = tool({ run() { throw new UnknownOutcome("No reply"); }, reconcile() {} });`,
      "w.yaml": "steps: { pay: { call: pay } }",
    });
    expect((await here.json("run", "w.yaml", "--id", "r5")).json.status).toBe("waiting");
    const { code, stdout } = await here.holdfast("test", "--record", "r5");
    expect(code, stdout + here.read("tests/r5.test.yaml")).toBe(0);
  });

  test("repeats cycles, sleeps, expiries, and the time and author of each answer", async () => {
    const here = project({
      "replies.yaml": "[{ match: Shorter, text: Hi }, { text: Hello there }]",
      "flows/w.yaml": `model: script/replies.yaml
steps:
  draft: { again: review.revise, prompt: "Greet, on \${run.started_at}. \${feedback}" }
  review: { ask: Send?, show: "\${steps.draft}", actions: [send, revise] }
  rest: { after: review.send, sleep: 20ms }
  late: { ask: Anyone?, timeout: 1ms, default: reject }
output: ["\${steps.review}", "\${steps.draft}", "\${steps.late.action}"]`,
    });
    const open = async () => (await here.json("questions")).json.find(({ path }) => path.startsWith("review")).id;
    await here.json("run", "flows/w.yaml", "--id", "r2");
    await here.json("answer", await open(), "revise", "--text", "Shorter");
    expect((await here.json("answer", await open(), "send", "--as", "dana")).code).toBe(0);
    const { code, stdout } = await here.holdfast("test", "--record", "r2", "flows/w.test.yaml");
    expect(code, stdout + here.read("flows/w.test.yaml")).toBe(0);
  });
});

test("a stub with a path answers its call in every generation of a run", async () => {
  const here = project({
    "tools.mjs": "export const poll = () => 0;",
    "w.yaml": `inputs: { n: { type: integer, default: 0 } }
steps:
  look: { call: poll }
  next: { after: look, if: inputs.n < 2, continue: { with: { n: "\${inputs.n + steps.look}" } } }`,
    "w.test.yaml": "tools: { poll: { path: look, result: 1 } }\nexpect: calls.poll.size() == 3",
  });
  expect((await here.json("test")).json.cases).toMatchObject([{ failures: [] }]);
});

test("a report that cannot be written is refused before any case runs", async () => {
  const here = project({ "w.yaml": "steps: { a: { value: 1 } }", "w.test.yaml": "" });
  expect(await here.holdfast("test", "--junit", "w.yaml/results.xml")).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining("w.yaml/results.xml cannot be written"),
  });
});
