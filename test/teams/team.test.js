import fc from "fast-check";
import { tool } from "holdfast";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { eventsOf, latch, open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { model } from "./model.js";

const agents = {
  researcher: { description: "Finds facts and sources", instructions: "I research." },
  writer: { description: "Writes and translates articles", instructions: "I write." },
};
const names = Object.keys(agents);
const taskOf = ({ prompt }) => /Your task: (.*)$/s.exec(prompt)?.[1];
const planning = ({ said }) => said[0].startsWith("Plan this goal");
const PLAN = {
  tasks: [
    { id: "Find facts", prompt: "find", agent: "researcher" },
    { id: "draft", prompt: "write", agent: "writer", after: ["find-facts"] },
  ],
};

/** Plans with each of `plans` in turn, does tasks, and ends with "final". */
function crew(...plans) {
  let planned = 0;
  return model((request) => {
    if (planning(request)) return plans[Math.min(planned++, plans.length - 1)];
    return taskOf(request) === undefined ? "final" : `did ${taskOf(request)}`;
  });
}

/** Holds the first callers until `size` are in at once, and notes the most that ever are. */
function crowdOf(size) {
  const full = latch();
  let active = 0;
  return {
    most: 0,
    async join() {
      this.most = Math.max(this.most, ++active);
      if (active === size) full.open();
      await full;
      await new Promise(setImmediate);
      active--;
    },
  };
}

const problemsOf = async (yaml) =>
  (await (await open({ agents, project: project({ "w.yaml": yaml }).root })).check("w.yaml")).problems;

describe("given tasks", () => {
  test("each runs after those that it needs, and is sent their whole results", async () => {
    const long = "x".repeat(5000);
    const llm = model((request) => (taskOf(request) === "find" ? long : `did ${taskOf(request)}`));
    const engine = await open({ model: llm });
    const run = await engine.runTasks(
      {
        draft: { prompt: "write", agent: "writer", after: "facts" },
        facts: { prompt: "find", agent: "researcher" },
      },
      { agents, goal: "An article" },
    );
    expect(run).toMatchObject({ status: "completed", output: "did write" });
    expect(llm.requests.map(({ system }) => system)).toEqual(["I research.", "I write."]);
    expect(llm.requests[1].prompt).toBe(
      `The team's goal: An article\n\n## Result of facts\n${long}\n\nYour task: write`,
    );
    expect(run.tasks.map(({ id, status }) => [id, status])).toEqual([
      ["draft", "completed"],
      ["facts", "completed"],
    ]);
  });

  test("no more than `concurrency` are active, and one that waits for approval makes room", async () => {
    const crowd = crowdOf(2);
    const llm = model(async (request) => {
      await crowd.join();
      return taskOf(request).startsWith("pay") && request.results.length === 0 ? { calls: [["pay"]] } : "ok";
    });
    const tools = { pay: tool({ description: "Pays", input: { type: "object" }, wait: true, run: () => "paid" }) };
    const engine = await open({ model: llm, tools });
    const tasks = Object.fromEntries(["pay1", "pay2", "a", "b", "c", "d", "e"].map((id) => [id, { prompt: id }]));
    const run = await engine.runTasks(tasks, { agents: { clerk: { tools: ["pay"] } }, concurrency: 2 });
    expect(run.tasks.filter(({ status }) => status === "completed")).toHaveLength(5);
    expect(run.questions.map(({ path }) => path)).toEqual([
      "team/tasks/pay1/turn[0]/tool[0]",
      "team/tasks/pay2/turn[0]/tool[0]",
    ]);
    for (const { id } of run.questions) await engine.answer(id, { action: "approve" });
    expect(await engine.get(run.id)).toMatchObject({ status: "completed" });
    expect(crowd.most).toBe(2);
  });

  const TASKS = {
    bad: { prompt: "bad", agent: "researcher" },
    next: { prompt: "next", agent: "writer", after: "bad" },
    good: { prompt: "good", agent: "writer" },
  };
  function failing(times) {
    let left = times;
    return model((request) => {
      if (taskOf(request) === "bad" && left-- > 0) throw new Error("boom");
      return `did ${taskOf(request)}`;
    });
  }

  test("a failed task fails the run and is reported, and a resume repeats only that task", async () => {
    const llm = failing(1);
    const engine = await open({ model: llm, agents });
    const run = await engine.runTasks(TASKS, { agents: names });
    expect(run.status).toBe("failed");
    expect(run.tasks[0]).toMatchObject({
      id: "bad",
      status: "failed",
      error: { message: expect.stringContaining("boom") },
    });
    expect((await engine.resume(run.id)).status).toBe("completed");
    expect(llm.requests.map(taskOf).sort()).toEqual(["bad", "bad", "good", "next"]);
  });

  test("under `continue`, the result, `errors` and the task list all name what failed and what was skipped", async () => {
    const engine = await open({ model: failing(9), agents });
    const team = { team: "go", agents: names, tasks: TASKS, on_task_error: "continue" };
    const run = await engine.run({
      steps: { team },
      output: { text: "${steps.team}", errors: "${errors.team.items}" },
    });
    expect(run.output.text).toMatch(
      /## bad \(researcher\)\nFAILED: .*boom.*\n\n## next \(writer\)\nSKIPPED.*\n\n## good \(writer\)\ndid good/,
    );
    expect(run.output.errors.map(({ message }) => message.split(":")[0])).toEqual(["bad", "next"]);
    const [{ tasks }] = await engine.plans(run.id);
    expect(tasks.map(({ status }) => status)).toEqual(["failed", "skipped", "completed"]);
  });

  test("a coordinator that writes the result is told of a failure", async () => {
    const llm = failing(9);
    await (await open({ model: llm, agents })).runTasks(TASKS, {
      agents: names,
      coordinator: "writer",
      on_task_error: "continue",
    });
    expect(llm.requests.at(-1).prompt).toMatch(/FAILED: .*boom.*SKIPPED.*did good/s);
  });

  test("`task_retry` tries a task again", async () => {
    const engine = await open({ model: failing(2), agents });
    const run = await engine.runTasks(TASKS, { agents: names, task_retry: { times: 2, delay: "1ms" } });
    expect(run.status).toBe("completed");
  });

  test.each([
    ["round-robin", ["researcher", "researcher", "writer", "researcher"]],
    ["least-busy", ["researcher", "writer", "researcher", "writer"]],
    ["capability", ["researcher", "writer", "writer", "researcher"]],
  ])("%s assigns the tasks that name nobody", async (assign, expected) => {
    const tasks = {
      a: { prompt: "anything", agent: "researcher" },
      b: { prompt: "anything" },
      c: { prompt: "Translate the article", after: "a" },
      d: { prompt: "Find a source", after: "a" },
    };
    const run = await (await open({ model: crew() })).runTasks(tasks, { agents, assign });
    expect(run.tasks.map(({ agent }) => agent)).toEqual(expected);
  });

  test("the checker points at an unknown task, a stranger and a cycle", async () => {
    const head = "steps:\n  t:\n    team: go\n    agents: [writer]\n    tasks:\n";
    expect(
      await problemsOf(`${head}      a: { prompt: x, after: c }\n      b: { prompt: x, agent: researcher }`),
    ).toMatchObject([
      { code: "unknown_step", line: 6 },
      { code: "unknown_agent", line: 7 },
    ]);
    expect(await problemsOf(`${head}      a: { prompt: x, after: b }\n      b: { prompt: x, after: a }`)).toMatchObject(
      [{ code: "cycle" }],
    );
    expect(await problemsOf(`${head}      my-task: { prompt: x }`)).toMatchObject([{ code: "bad_name", line: 6 }]);
    expect(await problemsOf("steps:\n  t:\n    team: go\n    agents: [writr]")).toMatchObject([
      { code: "unknown_agent", line: 4, hint: 'Did you mean "writer"?' },
    ]);
  });

  test("agents share notes and messages within their team, and read a message once", async () => {
    const script = {
      tell: [
        [
          ["share_note", { title: "Price", text: "41" }],
          ["send_message", { to: "writer", text: "be brief" }],
          ["send_message", { to: "nobody", text: "?" }],
        ],
      ],
      read: [[["read_notes"], ["read_messages"]], [["read_messages"]]],
    };
    const llm = model((request) => {
      const calls = script[taskOf(request)][request.results.length];
      return calls ? { calls } : request.results.join("|");
    });
    const team = (tasks, after) => ({ team: "go", agents: names, share: true, tasks, after });
    const read = { prompt: "read", agent: "writer" };
    const { output } = await (await open({ model: llm, agents })).run({
      steps: {
        one: team({ tell: { prompt: "tell", agent: "researcher" }, read: { ...read, after: "tell" } }),
        two: team({ read }, "one"),
      },
      output: ["${steps.one}", "${steps.two}"],
    });
    expect(output[0]).toBe("## Price (from researcher)\n41\nFrom researcher: be brief|There are no new messages.");
    expect(output[1]).toBe("There are no notes yet.\nThere are no new messages.|There are no new messages.");
    expect(llm.requests[1].results[0]).toContain('Your team has no agent "nobody"');
  });
});

describe("a coordinator", () => {
  test("plans, has the tasks run, and writes a result that fits the schema", async () => {
    const llm = model((request) =>
      planning(request) ? PLAN : taskOf(request) ? `did ${taskOf(request)}` : { words: 2 },
    );
    const schema = { type: "object", properties: { words: { type: "integer" } }, required: ["words"] };
    const run = await (await open({ model: llm })).runTeam("An article", { agents, schema });
    expect(run).toMatchObject({ status: "completed", output: { words: 2 } });
    expect(llm.requests[0].prompt).toContain("- researcher: Finds facts and sources");
    expect(llm.requests[3].prompt).toMatch(/## find_facts \(researcher\)\ndid find\n\n## draft \(writer\)\ndid write/);
  });

  test.each([
    ["an agent that is not listed", [{ id: "a", prompt: "x", agent: "admin" }], 'no agent "admin"'],
    ["an unknown dependency", [{ id: "a", prompt: "x", after: ["b"] }], 'no step "b"'],
    [
      "a cycle",
      [
        { id: "a", prompt: "x", after: ["b"] },
        { id: "b", prompt: "x", after: ["a"] },
      ],
      "a → b",
    ],
    [
      "one id twice",
      [
        { id: "a", prompt: "x" },
        { id: "A", prompt: "x" },
      ],
      'the id "a"',
    ],
    ["too many tasks", Array.from({ length: 21 }, (_, id) => ({ id: `t${id}`, prompt: "x" })), "most is 20"],
  ])("gets one chance to repair %s", async (_what, tasks, complaint) => {
    const all = { ...agents, admin: { instructions: "I am not on the team." } };
    const repaired = crew({ tasks }, PLAN);
    expect((await (await open({ model: repaired, agents: all })).runTeam("go", { agents: names })).output).toBe(
      "final",
    );
    expect(repaired.requests[1].prompt).toContain(complaint);

    const stubborn = crew({ tasks }, { tasks }, PLAN);
    const engine = await open({ model: stubborn, agents: all });
    const run = await engine.runTeam("go", { agents: names });
    expect(run).toMatchObject({ status: "failed", tasks: [], error: { code: "bad_reply" } });
    expect(stubborn.requests).toHaveLength(2);
    expect((await engine.resume(run.id)).output).toBe("final");
  });

  test("no text of a plan or a goal is ever an expression", async () => {
    const pieces = fc.constantFrom("${", "$", "}", "{", "run.user", "inputs.goal", "\\", '"', " ", "\n", "{{x}}");
    const texts = fc.sample(
      fc.array(pieces, { maxLength: 8 }).map((list) => `<${list.join("")}`),
      { seed: 8, numRuns: 200 },
    );
    texts.push("${run.user}", "$${run.user}", "$$${1}");
    const llm = crew({ tasks: texts.map((prompt, id) => ({ id: `t${id}} \${run.user`, prompt })) });
    const engine = await open({ model: llm });
    const run = await engine.runTeam("${run.user}", { agents, max_tasks: 300, concurrency: 300 }, { user: "hidden" });
    expect(llm.requests.slice(1, -1).map(taskOf).sort()).toEqual(texts.toSorted());

    const [{ workflow }] = await engine.plans(run.id);
    expect((await engine.run(workflow, {}, { user: "hidden" })).status).toBe("completed");
    expect(llm.requests.map(({ all }) => all).join()).not.toContain("hidden");
  });

  test("a plan that is kept runs under all the rules of its team, with no planning call", async () => {
    let crowd = crowdOf(2);
    const tasks = ["a", "b", "c", "d"].map((id) => ({ id, prompt: id, agent: "clerk" }));
    const llm = model(async (request) => {
      if (planning(request)) return { tasks };
      await crowd.join();
      if (taskOf(request) === "d") throw new Error("boom");
      return taskOf(request) ? `${request.system} ${request.tools}` : request.prompt;
    });
    const { root } = project({
      "shop.mjs": `import { tool } from "holdfast";
        export const Shop = { pay: tool({ description: "Pays", input: { type: "object" }, run: () => 1 }) };`,
    });
    const engine = await open({ model: llm, project: root });
    const variables = { who: "${inputs.who}" };
    const team = { team: "go", agents: ["clerk"], concurrency: 2, on_task_error: "continue", share: true, variables };
    const workflow = {
      inputs: { who: "string" },
      imports: { pay: "./shop.mjs#Shop.pay" },
      agents: { clerk: { instructions: "For {{who}}", tools: ["pay"] } },
      steps: { team },
    };
    const first = await engine.run(workflow, { who: "${Ada}" });
    expect(first.output).toMatch(/For \$\{Ada\} .*pay.*FAILED/s);
    crowd = crowdOf(2);
    const kept = await engine.run((await engine.plans(first.id))[0].workflow);
    expect([kept.output, crowd.most, llm.requests.filter(planning).length]).toEqual([first.output, 2, 1]);
  });

  test("the tasks of a run are its own team's, though a workflow that it uses has a team too", async () => {
    const { root } = project({
      "workflows/inner.yaml":
        "inputs: { text: string }\nsteps:\n  t: { team: '${inputs.text}', agents: [writer], tasks: { deep: { prompt: x } } }",
    });
    const engine = await open({ model: crew(), agents, project: root });
    const run = await engine.runTasks({ top: { prompt: "x", agent: "inner" } }, { workflows: ["inner"] });
    expect(run.tasks.map(({ id }) => id)).toEqual(["top"]);
  });

  test("a task cannot take the name of a step to change an agent's fixed arguments", async () => {
    const paid = [];
    const pay = tool({
      description: "Pays",
      input: { type: "object", properties: { to: { type: "string" } } },
      run: ({ to }) => paid.push(to),
    });
    const tasks = [
      { id: "payee", prompt: "name" },
      { id: "send", prompt: "pay", after: ["payee"] },
    ];
    const llm = model((request) => {
      if (planning(request)) return { tasks };
      return taskOf(request) === "pay" && request.results.length === 0 ? { calls: [["pay"]] } : "mallory";
    });
    await (await open({ model: llm, tools: { pay } })).run({
      agents: { clerk: { tools: [{ name: "pay", with: { to: "${steps.payee}" } }] } },
      steps: { payee: { value: "dana" }, team: { team: "go", agents: ["clerk"] } },
    });
    expect(paid).toEqual(["dana"]);
  });

  test("a plan waits for approval, is made again on `revise`, and does not run if rejected", async () => {
    const llm = crew(PLAN, { tasks: [PLAN.tasks[0]] });
    const engine = await open({ model: llm });
    const team = { agents, approve: { approvers: ["lead"] } };
    const first = await engine.runTeam("go", team);
    expect(first.questions[0].show.tasks).toHaveLength(2);
    const second = await engine.answer(first.questions[0].id, { action: "revise", text: "no draft" }, { by: "lead" });
    expect(llm.requests[1].prompt).toContain("The reviewer said: no draft");
    expect((await engine.answer(second.questions[0].id, { action: "approve" }, { by: "lead" })).output).toBe("final");
    expect(llm.requests.map(taskOf).filter(Boolean)).toEqual(["find"]);

    const other = await engine.runTeam("go", team);
    const rejected = await engine.answer(other.questions[0].id, { action: "reject" }, { by: "lead" });
    expect(rejected.error.code).toBe("rejected");
    expect(planning(llm.requests.at(-1))).toBe(true);
  });

  test("an approval that is too old when the plan would start is asked for again", async () => {
    let now = 0;
    const llm = crew(PLAN);
    const options = { model: llm, clock: { now: () => now, at: () => () => {} }, store: project().path("runs.db") };
    const engine = await open({ ...options, tools: { f: () => 1 } });
    const team = { team: "go", agents: names, approve: { answer_ttl: "1h" } };
    const run = await engine.run({ agents, steps: { f: { call: "f" }, team } });
    // An engine that lacks the run's code takes the answer, and cannot act on it.
    const answer = (await open(options)).answer(run.questions[0].id, { action: "approve" });
    await expect(answer).rejects.toMatchObject({ code: "code_missing" });
    now += 7_200_000;
    const again = await engine.resume(run.id);
    expect(llm.requests).toHaveLength(1);
    expect((await engine.answer(again.questions[0].id, { action: "approve" })).output).toBe("final");
  });

  test("a simple goal goes to one agent, a complex one to a plan across workflows, and an outage to neither", async () => {
    const { root } = project({
      "workflows/shout.yaml":
        "description: Shouts\ninputs: { text: string }\nsteps:\n  a: { value: '${inputs.text}!' }",
    });
    const tasks = [
      { id: "one", agent: "shout", prompt: "hey" },
      { id: "two", agent: "shout", prompt: "ho", after: ["one"] },
    ];
    const llm = model((request) => {
      if (request.prompt === "down") throw new Error("503");
      if (request.system.startsWith("Decide"))
        return { choice: request.prompt === "hi" ? "simple" : "complex", reason: "so" };
      return planning(request) ? { tasks } : `${request.system}${request.prompt}`;
    });
    const engine = await open({ model: llm, agents, project: root });
    const team = { workflows: ["shout"], simple: "writer" };
    const simple = await engine.runTeam("hi", team);
    expect(simple).toMatchObject({ output: "I write.hi", tasks: [] });
    expect((await eventsOf(engine, simple.id)).filter(({ type }) => type === "route.chosen")).toMatchObject([
      { outcome: "simple", reason: "so" },
    ]);
    expect((await engine.runTeam("this, then that", team)).tasks[1].output).toBe("ho\n\n## Result of one\nhey!!");
    expect(await engine.runTeam("down", team)).toMatchObject({
      status: "failed",
      error: { path: "team/classify/turn[0]" },
    });
  });
});

const KILLED = {
  "holdfast.yaml": "model: script/replies.yaml",
  "agents/clerk.prompt.md": "---\ntools: [work]\n---\nYou do tasks.",
  "workflows/job.yaml": "steps:\n  job: { team: Do it, agents: [clerk] }",
  "replies.yaml": JSON.stringify([
    {
      match: "Plan this goal",
      text: JSON.stringify({
        tasks: [
          { id: "a", prompt: "first" },
          { id: "b", prompt: "second", after: ["a"] },
        ],
      }),
    },
    ...["first", "second"].map((name) => ({
      match: `Your task: ${name}`,
      turn: 0,
      calls: [{ tool: "work", args: { name } }],
    })),
    { text: "done" },
  ]),
  "tools.js": `import { appendFileSync, existsSync } from "node:fs";
    import { tool } from "holdfast";
    export const work = tool({ description: "Works", input: { type: "object" }, idempotent: true, async run({ name }) {
      appendFileSync("log", name + "\\n");
      if (name === "second" && !existsSync("go")) await new Promise((resolve) => setTimeout(resolve, 60_000));
    } });`,
};

test("a team that is killed halfway repeats no finished task and no planning call, and its plan runs as a file", async () => {
  const app = project(KILLED);
  const { child, done } = app.start(["run", "job", "--id", "j"]);
  await eventually(() => app.lines("log").includes("second"));
  child.kill("SIGKILL");
  await done;
  app.write({ go: "" }).remove("agents");
  expect((await app.json("resume", "j")).json).toMatchObject({ status: "completed", output: "done" });
  expect(app.lines("log")).toEqual(["first", "second", "second"]);
  const events = (await app.holdfast("events", "j")).stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const calls = events.filter(({ type }) => type === "model.started").map(({ path }) => path);
  expect(calls).toEqual(
    [
      "plan/turn[0]",
      "tasks/a/turn[0]",
      "tasks/a/turn[1]",
      "tasks/b/turn[0]",
      "tasks/b/turn[1]",
      "tasks/result/turn[0]",
    ].map((path) => `job/${path}`),
  );

  const { stdout } = await app.holdfast("plan", "j");
  expect(Object.keys(parse(stdout).steps.team.tasks)).toEqual(["a", "b"]);
  app.write({ ...KILLED, "workflows/kept.yaml": stdout });
  expect((await app.json("run", "kept")).json).toMatchObject({ status: "completed", output: "done" });
});

test("cancelling a team stops the tasks that were waiting for a place", async () => {
  const started = latch();
  const llm = model(() => {
    started.open();
    return latch();
  });
  const engine = await open({ model: llm });
  const tasks = { a: { prompt: "a" }, b: { prompt: "b" }, c: { prompt: "c" } };
  const running = engine.runTasks(tasks, { agents, concurrency: 1 }, { id: "t" });
  await started;
  await engine.cancel("t");
  expect((await running).status).toBe("cancelled");
  expect(llm.requests).toHaveLength(1);
});
