import { tool } from "holdfast";
import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";
import { model } from "./model.js";

const taskOf = ({ said }) => /Your task: (.*)$/s.exec(said[0])?.[1];
const planning = ({ said }) => said[0].startsWith("Plan this goal");
const task = (id, prompt, ...after) => ({ id, prompt, agent: "worker", after });
const FIRST = { tasks: [task("facts", "find ${1 + 1}"), task("book", "fail"), task("tell", "tell", "book")] };
const SECOND = { tasks: [task("train", "by train", "facts"), task("tell", "tell", "train")] };

/** Plans with each of `plans` in turn. The task "fail" pays, and then fails. */
async function setUp(...plans) {
  const paid = [];
  const llm = model((request) => {
    if (planning(request)) return plans.length > 1 ? plans.shift() : plans[0];
    if (taskOf(request) !== "fail") return taskOf(request) === undefined ? "final" : `did ${taskOf(request)}`;
    if (request.results.length > 0) throw new Error("No flights.");
    return { calls: [["pay", { cents: 500 }]] };
  });
  const tools = { pay: tool({ description: "Pays", input: { type: "object" }, run: (args) => paid.push(args) }) };
  const agents = { worker: { tools: [{ name: "pay", with: { account: "hidden-account" } }] }, boss: {} };
  const app = project();
  const options = { model: llm, tools, agents, project: app.root, store: app.path("runs.db") };
  const sentFor = (text) => llm.requests.filter((request) => taskOf(request) === text).map(({ said }) => said[0]);
  return { llm, paid, sentFor, engine: await open(options), another: () => open(options) };
}
const TEAM = { agents: ["worker"], replan: 1 };

test("a failed task has the plan revised, finished tasks are kept, and its calls are made known", async () => {
  const { llm, paid, sentFor, engine } = await setUp(FIRST, SECOND);
  const run = await engine.runTeam("A trip", TEAM);
  expect([run.output, paid.length, sentFor("find ${1 + 1}").length]).toEqual(["final", 1, 1]);
  expect(run.tasks.map(({ id, status }) => `${id} ${status}`)).toEqual([
    "facts completed",
    "train completed",
    "tell completed",
  ]);
  const revising = llm.requests.filter(planning)[1].prompt;
  for (const text of ["did find", "No flights.", "did not run"]) expect(revising).toContain(text);
  for (const text of [revising, sentFor("by train")[0]]) {
    expect(text).toContain('- pay with {"cents":500} succeeded');
    expect(text).not.toContain("hidden-account");
  }
  expect(sentFor("by train")[0]).toContain("## Result of facts\ndid find ${1 + 1}");
  const written = llm.requests.filter(({ prompt }) => prompt.includes("team's final answer from"));
  expect(written.map(({ prompt }) => prompt.match(/^## \w+/gm))).toEqual([["## facts", "## train", "## tell"]]);
  const [plan, ...others] = await engine.plans(run.id);
  expect([plan.path, plan.replans, others]).toEqual(["team", 1, []]);
  const made = llm.requests.length;
  expect([(await engine.fork(run.id)).output, llm.requests.length]).toEqual(["final", made]);
  expect((await engine.run(plan.workflow)).output).toBe("final");
});

test("a plan in which nothing fails is not revised", async () => {
  const { llm, engine } = await setUp({ tasks: [task("a", "a"), task("b", "b", "a")] });
  expect([(await engine.runTeam("A trip", TEAM)).output, llm.requests.length]).toEqual(["final", 4]);
});

test("past the limit, on_task_error decides", async () => {
  const again = { tasks: [task("book", "fail")] };
  const failed = await (await setUp(FIRST, again)).engine.runTeam("A trip", { ...TEAM, replan: 2 });
  expect(failed.error.path).toBe("team/replan[2]/tasks/book/turn[1]");
  const { llm, engine } = await setUp(FIRST, again);
  const run = await engine.runTeam("A trip", { ...TEAM, on_task_error: "continue" });
  expect(run.tasks.map(({ status }) => status)).toEqual(["completed", "failed"]);
  expect(llm.requests.at(-1).prompt).toMatch(/did find.*FAILED: .*No flights/s);
});

test.each([
  ["names an unknown agent", [{ ...task("x", "x"), agent: "nobody" }], "no agent"],
  ["needs the task that failed", [task("x", "x", "book")], '"book"'],
  ["gives a finished task other work", [task("facts", "other")], '"facts" is finished'],
  ["has only finished tasks", [FIRST.tasks[0]], "still to do"],
])("a revision that %s goes back to the coordinator", async (_, tasks, complaint) => {
  const { llm, sentFor, engine } = await setUp(FIRST, { tasks }, { tasks: [FIRST.tasks[0], ...SECOND.tasks] });
  expect((await engine.runTeam("A trip", TEAM)).output).toBe("final");
  expect(llm.requests.filter(planning)[2].prompt).toContain(complaint);
  expect(sentFor("find ${1 + 1}")).toHaveLength(1);
});

test("a revision waits for approval, across processes, and may be sent back or rejected", async () => {
  const { llm, paid, sentFor, engine, another } = await setUp(FIRST, SECOND);
  const answer = async (run, action) => (await another()).answer(run.questions[0].id, { action, text: "Cheaper." });
  const waiting = await answer(await engine.runTeam("A trip", { ...TEAM, approve: true }), "approve");
  expect(waiting.questions[0]).toMatchObject({
    path: "team/replan[1]/plan",
    show: { finished: ["facts"], failed: [{ id: "book" }], tasks: SECOND.tasks },
  });
  const revised = await answer(waiting, "revise");
  expect([llm.requests.at(-1).prompt.includes("Cheaper."), sentFor("by train")]).toEqual([true, []]);
  const rejected = await engine.fork(revised.id);
  expect((await answer(rejected, "reject")).error.code).toBe("rejected");
  expect([(await answer(revised, "approve")).output, paid.length]).toEqual(["final", 1]);
});

test("a steering message for a team's tasks reaches those of a revised plan", async () => {
  const { engine } = await setUp(FIRST, SECOND);
  let run = await engine.runTeam("A trip", { ...TEAM, approve: true });
  await engine.steer(run.id, "No hotels.", { path: "team/tasks/train" });
  while (run.status === "waiting") run = await engine.answer(run.questions[0].id, { action: "approve" });
  expect(await engine.steering(run.id)).toMatchObject([{ deliveredTo: ["team/replan[1]/tasks/train/turn[0]"] }]);
});

test("a workflow whose task fails is undone before the plan is revised, and only what stands is listed", async () => {
  const log = [];
  const plans = [{ tasks: [{ id: "book", prompt: "Lisbon", agent: "booking" }] }, { tasks: [task("train", "train")] }];
  const llm = model((request) => (planning(request) ? log.push("plan") && plans.shift() : "done"));
  const steps = {
    hold: { call: "hold", with: { city: "${inputs.city}" }, undo: { call: "release" } },
    mail: { after: "hold", call: "mail", with: { to: "hidden" } },
    stop: { after: "mail", fail: "Full." },
  };
  const tools = Object.fromEntries(["hold", "release", "mail"].map((name) => [name, () => log.push(name)]));
  const { root } = project({ "workflows/booking.yaml": { inputs: { city: "string" }, steps } });
  const engine = await open({ model: llm, tools, agents: { worker: {} }, project: root });
  expect((await engine.runTeam("A trip", { ...TEAM, workflows: ["booking"] })).output).toBe("done");
  expect(log).toEqual(["plan", "hold", "mail", "release", "plan"]);
  expect(llm.requests[1].prompt.match(/^- \w+ succeeded$/gm)).toEqual(["- mail succeeded"]);
});

test("given tasks are revised by a coordinator, and refused without one", async () => {
  const { engine } = await setUp({ tasks: [task("train", "by train")] });
  const tasks = { book: { prompt: "fail" } };
  expect((await engine.runTasks(tasks, { ...TEAM, coordinator: "boss" })).tasks).toMatchObject([{ id: "train" }]);
  await expect(engine.runTasks(tasks, TEAM)).rejects.toThrow("Only a coordinator can revise a plan.");
});

test("max_tasks limits the revision of given tasks", async () => {
  const { engine } = await setUp({ tasks: [task("a", "a"), task("b", "b")] });
  const team = { ...TEAM, coordinator: "boss", tasks: { book: { prompt: "fail" } } };
  const run = await engine.runTeam("A trip", { ...team, max_tasks: 1 });
  expect(run.error.message).toContain("it has 2 tasks, and the most is 1");
  const [plan] = await engine.plans(run.id);
  expect(plan.workflow.steps.team).toMatchObject({ replan: 1, max_tasks: 1 });
  await expect(engine.runTeam("A trip", { ...team, replan: 0, max_tasks: 1 })).rejects.toThrow("for a team that plans");
});
