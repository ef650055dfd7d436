import { agent, tool } from "holdfast";
import { expect, onTestFinished, test } from "vitest";
import { eventsOf, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { model } from "./model.js";

function lone(options) {
  const made = agent({ project: project().root, store: ":memory:", instructions: "Help.", ...options });
  onTestFinished(() => made.close());
  return made;
}

test("a prompt that pays and then fails stays in the conversation, so the model does not pay again", async () => {
  let paid = 0;
  const payer = model(({ prompt, results, all }) => {
    if (prompt === "Pay" && results.length > 0) throw new Error("Gone");
    return all.includes("Receipt") ? "It is paid" : { calls: [["pay"]] };
  });
  const assistant = lone({ model: payer, tools: { pay: tool({ run: () => `Receipt ${++paid}` }) } });
  expect((await assistant.prompt("Pay")).status).toBe("failed");
  expect([(await assistant.prompt("Try again")).output, paid]).toEqual(["It is paid", 1]);
});

test("what after_run would hide is not streamed before it", async () => {
  const afterRun = ({ output }) => ({ output: output.replace(/\d{4}/, "[card]") });
  const streamed = async (hooks) => {
    let text = "";
    for await (const event of lone({ model: model(() => "Card 4242"), ...hooks }).stream("Which card?"))
      text += event.type === "model.delta" ? event.text : event.type === "run.completed" ? `|${event.output}` : "";
    return text;
  };
  expect([await streamed({}), await streamed({ afterRun })]).toEqual(["Card 4242|Card 4242", "|Card [card]"]);
});

test("a coordinator's before_run also covers the call that finds a goal simple", async () => {
  const crew = model(({ system }) => (system.includes("needs a plan") ? "simple" : "Done"));
  const beforeRun = ({ prompt }) => prompt.replace("4242", "[card]");
  const engine = await open({ model: crew, agents: { lead: { instructions: "Lead.", beforeRun } } });
  const team = { team: "Refund 4242", coordinator: "lead", simple: "lead", agents: ["lead"] };
  expect((await engine.run({ steps: { team } })).output).toBe("Done");
  expect(crew.requests.map(({ prompt }) => prompt)).toEqual(["Refund [card]", "Refund [card]"]);
});

test("a plan's ids may be in any script, and each task gets the result that it names", async () => {
  const tasks = [
    { id: "调研", prompt: "one" },
    { id: "Анализ", prompt: "two" },
    { id: "Résumé", prompt: "three", after: ["анализ"] },
  ];
  const crew = model(({ said, prompt }) =>
    said[0].includes("Plan this") ? { tasks } : `did ${prompt.split(" ").at(-1)}`,
  );
  const engine = await open({ model: crew });
  const run = await engine.runTeam("A report", { agents: { writer: { instructions: "Write." } } });
  expect(run.tasks.map(({ output }) => output)).toEqual(["did one", "did two", "did three"]);
  expect(run.tasks[2]).toMatchObject({ id: "resume", after: [run.tasks[1].id] });
});

test("a router sees the question at the end of a long reply", async () => {
  const desk = model(({ system }) =>
    system.includes("Choose") ? "billing" : `${"Details. ".repeat(99)}Shall I refund it?`,
  );
  const { root } = project({
    "router.prompt.md": "---\nto: [billing, refunds]\n---\nChoose.",
    "agents/billing.prompt.md": "---\ndescription: Bills\n---\nBill.",
    "agents/refunds.prompt.md": "---\ndescription: Refunds\n---\nRefund.",
  });
  const engine = await open({ project: root, model: desk });
  for (const message of ["Why two charges?", "Yes"]) await engine.run("router", { message }, { session: "s" });
  expect(desk.requests[2].prompt).toMatch(/billing: Details\. .*Shall I refund it\?\n\n.*\nYes$/s);
});

test("limits.tokens holds for a model that reports no usage", async () => {
  let page = 0;
  const reader = model(() => ({ calls: [["read", { page: page++ }]] }));
  const engine = await open({ model: reader, tools: { read: tool({ run: () => "word ".repeat(800) }) } });
  const run = await engine.run({ limits: { tokens: 2500 }, steps: { a: { prompt: "Read", tools: ["read"] } } });
  expect([run.error.code, reader.requests.length]).toEqual(["limit_tokens", 3]);
  expect((await eventsOf(engine, run.id)).filter(({ code }) => code === "usage_estimated")).toHaveLength(1);
});
