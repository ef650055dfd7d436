import { describe, expect, test } from "vitest";
import { eventsOf, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { model } from "./model.js";

const agent = (name, head = "") => ({
  [`agents/${name}.prompt.md`]: `---\ndescription: All about ${name}\n${head}\n---\nI am ${name}.`,
});

const FILES = {
  "router.prompt.md": `---
inputs: { channel: { type: string, default: web } }
rules:
  - { if: 'inputs.channel == "sms"', to: text-back }
  - { if: 'inputs.message.contains("invoice")', to: money }
default: general
---
Pick a desk.`,
  "domains/money.domain.md": `---
description: Payments
agents: [billing, refunds]
rules: [{ if: 'inputs.message.contains("refund")', to: refunds }]
context_files: [shared/policy]
default: billing
---
Pick a money desk.`,
  "shared/policy.context.md": "Never round up.",
  "workflows/text-back.yaml": "inputs: { body: string }\nsteps:\n  a: { value: 'sms ${inputs.body}' }",
  ...agent("billing"),
  ...agent("refunds"),
  ...agent("general"),
};

async function routed(choose, files = {}) {
  const llm = model((request) => (request.system.startsWith("Pick") ? choose(request) : request.system));
  const app = project({ ...FILES, ...files });
  const engine = await open({ model: llm, project: app.root });
  const choices = async ({ id }) =>
    (await eventsOf(engine, id))
      .filter(({ type }) => type === "route.chosen")
      .map(({ path, outcome, by, reason }) => [path, outcome, by, reason]);
  return { llm, app, engine, choices };
}

describe("a router", () => {
  test("tries rules before any model, in both tiers, and records each choice with its reason", async () => {
    const { llm, engine, choices } = await routed(() => "general");
    const run = await engine.chat("router", "refund this invoice");
    expect(run.output).toBe("I am refunds.\n\n---\n\nNever round up.");
    expect(llm.requests).toHaveLength(1);
    expect(await choices(run)).toEqual([
      ["route", "money", "rule", 'inputs.message.contains("invoice")'],
      ["money/route", "refunds", "rule", 'inputs.message.contains("refund")'],
    ]);
    expect((await engine.run("router", { message: "hi", channel: "sms" })).output).toBe("sms hi");
  });

  test("asks a model when no rule holds, and takes the default only when that names no target", async () => {
    const { llm, engine, choices } = await routed(({ system }) =>
      system.includes("money desk") ? "refunds, perhaps" : { choice: "money", reason: "pay" },
    );
    const run = await engine.chat("router", "I was charged twice");
    expect(llm.requests[0].system).toMatch(
      /^Pick a desk.\n\n- money: Payments\n- text-back: text-back\n- general: All about general/,
    );
    expect(await choices(run)).toEqual([
      ["route", "money", "model", "pay"],
      ["money/route", "billing", "default", undefined],
    ]);
  });

  test("tells the model each description as it is written", async () => {
    const general = { "agents/general.prompt.md": "---\ndescription: Fills ${name} into templates\n---\nHi" };
    const { llm, engine } = await routed(() => "general", general);
    expect((await engine.chat("router", "hello")).output).toBe("Hi");
    expect(llm.requests[0].system).toContain("Fills ${name} into templates");
  });

  test("fails on a model's outage, and does not take the default", async () => {
    const { llm, engine } = await routed(() => Promise.reject(new Error("503")));
    expect(await engine.chat("router", "hello")).toMatchObject({ status: "failed", error: { path: "route/turn[0]" } });
    expect(llm.requests).toHaveLength(1);
  });

  test("with `model: false` asks none", async () => {
    const { llm, engine } = await routed(() => "billing", {
      "router.prompt.md": "---\nto: [billing]\nmodel: false\ndefault: general\n---",
    });
    expect((await engine.chat("router", "hello")).output).toBe("I am general.");
    expect(llm.requests).toHaveLength(1);
  });

  test("shares one conversation among the agents that it picks, and sees its gist itself", async () => {
    const { llm, engine } = await routed(() => "general");
    await engine.chat("router", "refund my invoice", { session: "s" });
    await engine.chat("router", "thanks", { session: "s" });
    expect(llm.requests[1].prompt).toMatch(
      /user: refund my invoice\nrefunds: I am refunds.*The message to route:\nthanks$/s,
    );
    expect(llm.requests[2]).toMatchObject({ system: "I am general.", said: ["refund my invoice", "thanks"] });
    expect(await engine.sessions.history("s")).toMatchObject([
      { agent: "refunds" },
      { agent: "general", message: "thanks", reply: "I am general." },
    ]);
  });

  test("picks up a new domain, and is no agent", async () => {
    const { app, engine } = await routed(() => "legal");
    expect((await engine.chat("router", "hello")).output).toBe("I am general.");
    app.write({ "domains/legal.domain.md": "---\nagents: [lawyer]\n---", ...agent("lawyer") });
    expect((await engine.chat("router", "hello")).output).toBe("I am lawyer.");
    expect((await engine.agents()).map(({ name }) => name)).toEqual(["billing", "general", "lawyer", "refunds"]);
  });

  test.each([
    ["router.prompt.md", "---\nrules:\n  - { if: 'inputs.mesage == \"\"', to: general }\n---", "unknown_input", 3],
    ["router.prompt.md", "---\ndefault: general\nto: [biling]\n---", "unknown_target", 3],
    ["router.prompt.md", "---\ndefault: router\n---", "unknown_target", 2],
    ["router.prompt.md", "---\ndefault: general\nrule: []\n---", "unknown_key", 3],
    [
      "domains/money.domain.md",
      "---\nagents: [billing]\nrules:\n  - { if: 'inputs.message ===', to: billing }\n---",
      "bad_expression",
      4,
    ],
    [
      "domains/money.domain.md",
      "---\nagents: [billing]\nrules:\n  - { if: inputs.message, to: billing }\n---",
      "wrong_type",
      4,
    ],
    ["domains/money.domain.md", "---\nagents: [billing]\ncontext_files: [shared/polcy]\n---", "unknown_context", 3],
  ])("a mistake in %s is found at load, at its line", async (file, text, code, line) => {
    const { engine } = await routed(() => "", { [file]: text });
    expect((await engine.check()).problems).toMatchObject([{ file: expect.stringContaining(file), code, line }]);
  });
});

describe("context", () => {
  const CONTEXT = {
    "agents/tone.context.md": "\ufeff---\r\nname: tone\r\n---\r\nBe {{kind}} and ${brief}.\r\n",
    "a/b/deep.context.md": "---\nincludes: [profiles/main]\n---\nDeep.",
    "shared/blog.context.md": "Blog rules.",
    "profiles/main.context.md": `---
includes: [a/b/deep.context.md]
conditional_includes:
  - { if: 'message.contains("blog")', include: shared/blog }
  - { if: 'variables.plan == "pro"', include: [shared/blog, agents/tone] }
---
Main.`,
    "agents/writer.prompt.md":
      "---\ncontext_files: [profiles/main]\nvariables: { plan: free }\n---\nWrite for {{ name }} ({{plan}}), not \\{{them}}.",
  };
  async function systemOf(keys, files = {}) {
    const engine = await open({
      model: model(({ system }) => system),
      project: project({ ...CONTEXT, ...files }).root,
    });
    const step = { agent: "writer", prompt: "hi ${inputs.name}", variables: { name: "${inputs.name}" }, ...keys };
    return (await engine.run({ inputs: { name: "string" }, steps: { step } }, { name: "{{plan}}" })).output.split(
      "\n\n---\n\n",
    );
  }

  test("follows the instructions depth first, each file once, and inserted text is not expanded again", async () => {
    expect(await systemOf({})).toEqual(["Write for {{plan}} (free), not {{them}}.", "Main.", "Deep."]);
  });

  test("includes a file when its condition holds for the message or the variables", async () => {
    expect((await systemOf({ prompt: "a blog" })).slice(1)).toEqual(["Main.", "Deep.", "Blog rules."]);
    expect((await systemOf({ variables: { name: 1, plan: "pro" } })).slice(3)).toEqual([
      "Blog rules.",
      "Be {{kind}} and ${brief}.",
    ]);
  });

  test("an agent that another calls gets its own", async () => {
    const llm = model(({ system, results }) =>
      system ? system : (results[0] ?? { calls: [["helper", { prompt: "a blog" }]] }),
    );
    const files = {
      ...CONTEXT,
      "agents/helper.prompt.md": "---\ncontext_files: [tone, profiles/main]\nvariables: { plan: free }\n---",
    };
    const run = await (await open({ model: llm, project: project(files).root })).run({
      steps: { a: { prompt: "go", agents: ["helper"] } },
    });
    expect(run.output).toMatch(/^Be .*Blog rules.$/s);
  });

  test("a waiting run keeps the text that it began with", async () => {
    const app = project(CONTEXT);
    const options = { model: model(({ system }) => system), project: app.root, store: app.path("runs.db") };
    const steps = {
      wait: { ask: "Go?" },
      write: { after: "wait.approve", prompt: "hi", context_files: ["shared/blog"] },
    };
    const run = await (await open(options)).run({ steps });
    app.remove("shared");
    expect((await (await open(options)).answer(run.questions[0].id, { action: "approve" })).output).toBe("Blog rules.");
  });

  test("a missing file, a missing variable and a bad condition are errors at their lines", async () => {
    const { root } = project({
      ...CONTEXT,
      ".env": "KEY=1",
      "workflows/w.yaml": "steps:\n  a: { agent: writer, prompt: hi, variables: { nam: x }, context_files: [.env] }",
      "agents/unused.prompt.md": "---\ncontext_files: [shared/blg]\n---",
      "a/b/deep.context.md": "---\nconditional_includes:\n  - { if: variables.plam == 1, include: shared/blog }\n---",
    });
    const { problems } = await (await open({ project: root })).check();
    expect(
      problems.map(({ file, line, code, hint }) => [file.split("/").at(-1), line, code, hint.split(":")[0]]),
    ).toEqual([
      ["deep.context.md", 3, "unknown_field", 'Did you mean "plan"?'],
      ["unused.prompt.md", 2, "unknown_context", 'Did you mean "shared/blog"?'],
      ["writer.prompt.md", 5, "unknown_variable", 'Did you mean "nam"?'],
      ["w.yaml", 2, "unknown_context", "Choose from"],
    ]);
  });
});
