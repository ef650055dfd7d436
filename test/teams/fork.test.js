import { tool } from "holdfast";
import { describe, expect, test } from "vitest";
import { eventsOf, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { model } from "./model.js";

const taskOf = ({ prompt }) => /Your task: (.*)$/s.exec(prompt)?.[1];
const PLAN = {
  tasks: [
    { id: "facts", prompt: "find" },
    { id: "aside", prompt: "muse" },
    { id: "draft", prompt: "write", after: ["facts"] },
  ],
};

/** Every reply differs, so a call that is made again shows. `asked()` gives what was asked since it was last called. */
async function team(options = {}, act = () => undefined) {
  const about = (request) =>
    request.system.startsWith("Decide")
      ? "classify"
      : request.said[0].startsWith("Plan this goal")
        ? "plan"
        : (taskOf(request) ?? "result");
  const llm = model((request) => {
    const fixed = { classify: { choice: "complex", reason: "so" }, plan: PLAN }[about(request)];
    return act(request) ?? fixed ?? `${about(request)} ${llm.requests.length} ${request.results}`;
  });
  let seen = 0;
  const asked = () => {
    const fresh = llm.requests.slice(seen);
    seen = llm.requests.length;
    return fresh.map(about).sort();
  };
  return { engine: await open({ model: llm, agents: { clerk: {} }, ...options }), asked, llm };
}

describe("a fork of a team", () => {
  test.each([
    [undefined, []],
    ["team/tasks/result", ["result"]],
    ["team/tasks/facts", ["find", "result", "write"]],
    ["team/tasks", ["find", "muse", "result", "write"]],
    ["team/plan", ["find", "muse", "plan", "result", "write"]],
    ["team/classify", ["classify", "find", "muse", "plan", "result", "write"]],
  ])("from %s asks only for %j", async (from, expected) => {
    const { engine, asked } = await team();
    const parent = await engine.runTeam("go", { agents: ["clerk"], simple: "clerk", concurrency: 1 });
    asked();
    const fork = await engine.fork(parent.id, { from });
    expect([fork.status, asked()]).toEqual(["completed", expected]);
    expect((await engine.plans(fork.id))[0].tasks.map(({ status }) => status)).toEqual(Array(3).fill("completed"));
    expect((await eventsOf(engine, fork.id)).filter(({ type }) => type === "route.chosen")).toHaveLength(1);
  });

  test("from its plan does given tasks afresh too", async () => {
    const { engine, asked } = await team();
    const parent = await engine.runTasks({ a: { prompt: "find" } }, { agents: ["clerk"] });
    asked();
    expect([(await engine.fork(parent.id, { from: "team/plan" })).status, asked()]).toEqual(["completed", ["find"]]);
  });

  test("from a task that waited for a place keeps the tasks that came after it in the queue", async () => {
    const { engine, asked } = await team();
    const tasks = { a: { prompt: "a" }, b: { prompt: "b" }, c: { prompt: "c" } };
    const parent = await engine.runTasks(tasks, { agents: ["clerk"], concurrency: 1 });
    asked();
    const fork = await engine.fork(parent.id, { from: "team/tasks/b/turn[0]" });
    expect([fork.status, asked()]).toEqual(["completed", ["b"]]);
  });

  test("keeps the approval of a plan that it keeps, and asks again for a plan that is made again", async () => {
    const { engine } = await team();
    const parent = await engine.runTeam("go", { agents: ["clerk"], approve: true });
    await engine.answer(parent.questions[0].id, { action: "approve" });
    expect((await engine.fork(parent.id, { from: "team/tasks/draft" })).status).toBe("completed");
    expect((await engine.fork(parent.id, { from: "team/plan" })).questions).toMatchObject([{ path: "team/plan" }]);
    expect((await engine.fork(parent.id, { inputs: { goal: "stop" } })).questions[0].show.goal).toBe("stop");
  });

  test("has the notes of the tasks that it keeps, and does not pay twice unasked", async () => {
    const paid = [];
    const pay = tool({ description: "Pays", input: { type: "object" }, run: () => paid.push("once") });
    const calls = { find: [["share_note", { title: "Price", text: "41" }]], write: [["read_notes"]], muse: [["pay"]] };
    const { engine } = await team({ tools: { pay }, agents: { clerk: { tools: ["pay"] } } }, (request) =>
      request.results.length === 0 && calls[taskOf(request)] ? { calls: calls[taskOf(request)] } : null,
    );
    const parent = await engine.runTeam("go", { agents: ["clerk"], share: true });
    const fork = await engine.fork(parent.id, { from: "team/tasks/draft" });
    expect((await engine.plans(fork.id))[0].tasks[2].output).toContain("Price (from clerk)\n41");
    const risky = await engine.fork(parent.id, { from: "team/tasks/aside" });
    expect([risky.questions.map(({ kind }) => kind), paid]).toEqual([["unknown-outcome"], ["once"]]);
  });

  test("that went on past a failed task can mend it", async () => {
    let broken = true;
    const { engine, asked } = await team({}, (request) =>
      broken && taskOf(request) === "find" ? Promise.reject(new Error("boom")) : undefined,
    );
    const parent = await engine.runTeam("go", { agents: ["clerk"], on_task_error: "continue" });
    broken = false;
    asked();
    await engine.fork(parent.id, { from: "team/tasks/facts" });
    expect(asked()).toEqual(["find", "result", "write"]);
  });
});

describe("a fork of a routed message", () => {
  async function chat() {
    const { root } = project({
      "router.prompt.md": "---\nto: [billing, general]\n---\nChoose.",
      "agents/billing.prompt.md": "Billing",
      "agents/general.prompt.md": "General",
    });
    const llm = model(({ system, said }) =>
      system.startsWith("Choose") ? { choice: "billing", reason: "so" } : `${system}: ${said.join(" ")}`,
    );
    const engine = await open({ project: root, model: llm });
    const say = (message) => engine.run("router", { message }, { session: "s", user: "ada" });
    return { engine, llm, say, runs: [await say("one"), await say("two"), await say("three")] };
  }

  test.each([
    [{ from: "billing" }, "Billing: one two"],
    [{ from: "route" }, "Billing: one two"],
    [{ latest: true }, "Billing: one two"],
    [{ inputs: { message: "other" } }, "Billing: one other"],
  ])("with %j hears what came before its parent, and the session never hears the fork", async (options, output) => {
    const { engine, llm, say, runs } = await chat();
    llm.requests.length = 0;
    const fork = await engine.fork(runs[1].id, options);
    expect(fork.output).toBe(output);
    expect((await engine.fork(fork.id, { from: "billing" })).output).toBe(output);
    expect(llm.requests.map(({ all }) => all).join()).not.toContain("three");
    expect((await say("four")).output).toBe("Billing: one two three four");
  });
});
