import { tool } from "holdfast";
import { expect, test } from "vitest";
import { eventsOf, latch, open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { model } from "../teams/model.js";

export const APPROVE = { action: "approve" };
export const timesIn = (text, word) => text.split(word).length - 1;

/** Calls each tool that its task names, one a turn, and then answers with every later word in capitals that it was sent. */
export const worker = (before = () => {}) =>
  model(async (request) => {
    await before(request);
    const task = request.said.findLast((text) => text.startsWith("do")) ?? "";
    const since = request.messages.slice(request.messages.findLastIndex((m) => m.content[0]?.text?.startsWith("do")));
    const next = task.split("\n")[0].split(" ").slice(1)[since.filter(({ role }) => role === "tool").length];
    return next ? { calls: [[next]] } : `heard ${request.said.join(" ").match(/\b[A-Z]{3,}\b/g) ?? "nothing"}`;
  });

/** An engine whose tool `slow` lasts until `go` is opened, and whose tool `pay` has a gate. */
export async function workshop({ llm = worker(), store, tools: more, ...rest } = {}) {
  const [entered, go, paid] = [latch(), latch(), []];
  const made = (run, keys) => tool({ description: "A tool", input: { type: "object" }, run, ...keys });
  const tools = {
    slow: made(() => entered.open() ?? go.then(() => "waited")),
    look: made(() => "seen"),
    pay: made(() => paid.push("pay"), { wait: true }),
    ...more,
  };
  const app = project();
  const agents = { clerk: { tools: ["slow", "look", "pay"] }, ...rest.agents };
  const options = { model: llm, tools, agents, project: app.root, store: store ?? app.path("runs.db") };
  return { llm, entered, go, paid, engine: await open(options), another: () => open(options) };
}

export const task = (prompt, keys) => ({ steps: { work: { agent: "clerk", prompt, ...keys } } });

const FILES = {
  "holdfast.yaml": "model: script/replies.yaml",
  "workflows/job.yaml": { steps: { work: { prompt: "Work.", tools: ["dig"] } } },
  "replies.yaml": [
    { turn: 0, calls: [{ tool: "dig" }] },
    { turn: 1, last: "Only Europe.", calls: [{ tool: "dig", args: { where: "Europe" } }] },
    { turn: 2, text: "Europe it is." },
  ],
  "tools.js": `import { appendFileSync, existsSync } from "node:fs";
    import { tool } from "holdfast";
    export const dig = tool({ description: "Digs", input: { type: "object" }, idempotent: true, async run({ where = "all" }) {
      appendFileSync("log", where + "\\n");
      while (!existsSync("go-" + where)) await new Promise((resolve) => setTimeout(resolve, 20));
    } });`,
};

/** What holds of steering on any store. `locate` gives a new one: a PostgreSQL URL, or nothing for the project's file. */
export function steeringContract(locate) {
  const setUp = async (options) => workshop({ ...options, store: await locate() });

  test("a message from another engine reaches the agent before its next turn, once, with who sent it", async () => {
    const { llm, entered, go, engine, another } = await setUp();
    const running = engine.run(task("do slow look"), {}, { id: "r" });
    await entered;
    const other = await another();
    const sent = await other.steer("r", "EUROPE", { by: "dana", id: "m" });
    expect(sent).toMatchObject({ id: "m", by: "dana", status: "pending", path: null });
    await other.steer("r", "EUROPE", { id: "m" });
    go.open();
    expect((await running).output).toBe("heard EUROPE");
    expect(llm.requests.map(({ all }) => timesIn(all, "EUROPE"))).toEqual([0, 1, 1]);
    expect(llm.requests[1].messages.map(({ role }) => role).join()).toBe("user,assistant,tool,user");
    expect(await other.steering("r")).toEqual([{ ...sent, status: "delivered", deliveredTo: ["work/turn[1]"] }]);
    expect((await eventsOf(other, "r")).filter(({ type }) => type.startsWith("steer."))).toMatchObject([
      { type: "steer.received", id: "m", text: "EUROPE", by: "dana" },
      { type: "steer.delivered", id: "m", path: "work/turn[1]" },
    ]);
    const inspected = (await other.inspect("r", "work")).filter(({ kind }) => kind === "model");
    expect(inspected.map(({ sent }) => sent.messages)).toEqual(llm.requests.map(({ messages }) => messages));
  });

  test("a message that comes during the last turn gets another turn", async () => {
    const [writing, written] = [latch(), latch()];
    const { engine, another } = await setUp({ llm: worker(() => writing.open() ?? written) });
    const running = engine.run(task("do"), {}, { id: "r" });
    await writing;
    await (await another()).steer("r", "LATE");
    written.open();
    expect((await running).output).toBe("heard LATE");
  });

  test("a message to a parked run approves nothing, and follows the answer", async () => {
    const { paid, engine, another } = await setUp();
    const { questions } = await engine.run(task("do pay"), {}, { id: "r" });
    const other = await another();
    await other.steer("r", "APPROVED");
    await eventually(async () => (await eventsOf(engine, "r")).some(({ type }) => type === "steer.received"));
    expect([await engine.questions(), paid]).toEqual([questions, []]);
    expect((await engine.answer(questions[0].id, { action: "reject" })).output).toBe("heard APPROVED");
    expect(paid).toEqual([]);
  });

  test("a message survives SIGKILL before and after it is delivered, and is given once", async () => {
    const store = await locate();
    const app = project(FILES, store && { HOLDFAST_DATABASE_URL: store });
    const killAt = async (line, started) => {
      await eventually(() => app.lines("log").includes(line));
      started.child.kill("SIGKILL");
      await started.done;
      app.write({ [`go-${line}`]: "" });
    };
    await killAt("all", app.start(["run", "job", "--id", "r"]));
    expect((await app.json("steer", "r", "Only Europe.", "--as", "dana")).json).toMatchObject({ status: "pending" });
    await killAt("Europe", app.start(["resume", "r"]));
    expect((await app.json("resume", "r")).json.output).toBe("Europe it is.");
    const [call] = (await app.json("show", "r", "--path", "work/turn[2]")).json.calls;
    expect(timesIn(JSON.stringify(call.sent), "Only Europe.")).toBe(1);
    expect(app.exists(".holdfast")).toBe(store === undefined);
    expect((await app.holdfast("show", "r")).stdout).toMatch(
      /steered by dana at \S+: Only Europe\.\n {2}delivered at work\/turn\[1\]\n/,
    );
  });

  test("holdfast chat --busy steer, in a second process, joins the reply under way and prints it once", async () => {
    const store = await locate();
    const replies = [FILES["replies.yaml"][0], { turn: 1, last: "Only Europe.", text: "Europe it is." }];
    const files = { ...FILES, "agents/digger.prompt.md": "---\ntools: [dig]\n---\nDig.", "replies.yaml": replies };
    const app = project(files, store && { HOLDFAST_DATABASE_URL: store });
    const say = (text) => app.holdfast("chat", "digger", "--session", "s", "--busy", "steer", "-m", text);
    const first = say("Work.");
    await eventually(() => app.exists("log"));
    const second = say("Only Europe.");
    const engine = await open({ project: app.root, store });
    const [{ id }] = await engine.list({ status: "running" }).then((runs) => runs.slice(-1));
    await eventually(async () => (await engine.steering(id)).length > 0);
    app.write({ "go-all": "" });
    expect([(await first).stdout, (await second).stdout]).toEqual(["Europe it is.\n", "Europe it is.\n"]);
  });

  test("busy: steer gives a session's message to the agent at work, and its run gets that reply", async () => {
    const { llm, entered, go, engine, another } = await setUp();
    const options = { session: "s", user: "dana", busy: "steer" };
    const first = engine.chat("clerk", "do slow", { ...options, id: "first" });
    await entered;
    const other = await another();
    const { workflow, input } = await other.conversation("clerk");
    await other.start(workflow, { [input]: "BLUE" }, { ...options, id: "second" });
    go.open();
    const second = await other.chat("clerk", "BLUE", { ...options, id: "second" });
    expect([(await first).output, second.output, llm.requests.length]).toEqual(["heard BLUE", "heard BLUE", 2]);
    expect(await engine.steering("first")).toMatchObject([{ id: "second", by: "dana", status: "delivered" }]);
    expect((await engine.chat("clerk", "do", options)).output).toBe("heard BLUE");
    expect(await engine.sessions.history("s", { user: "dana" })).toMatchObject([
      { message: "do slow" },
      { message: "BLUE", steered: "first" },
      { message: "do" },
    ]);
  });
}
