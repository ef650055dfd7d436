import { readdirSync } from "node:fs";
import { tool } from "holdfast";
import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { call, obedient } from "./model.js";

const TOOLS = ["pay", "save_artifact", "read_artifact", "list_artifacts", "scratchpad", "remember"];

/** What a prune, a resume and a fork do to what a session keeps. `locate` is as for `sessionContract`. */
export function keepingContract(locate) {
  async function setUp(files = {}) {
    const app = project(files);
    const llm = obedient();
    const state = { down: false };
    const flaky = () => {
      if (state.down) throw new Error("down");
    };
    const options = {
      model: llm,
      tools: {
        pay: tool({ description: "Pays", input: { type: "object" }, wait: true, run: () => "paid" }),
        flaky: tool({ idempotent: true, run: flaky }),
      },
      agents: {
        clerk: { tools: TOOLS, memory: { retention: "session" } },
        guarded: { before_run: "flaky", tools: ["pay"] },
      },
      project: app.root,
      store: (await locate()) ?? app.path("runs.db"),
    };
    const engine = await open(options);
    const say = (message, more = {}) => engine.chat("clerk", message, { session: "s", user: "ann", ...more });
    const prune = async (more) => {
      const now = Date.now();
      await eventually(() => Date.now() > now + 2);
      return engine.prune({ olderThan: "1ms", ...more });
    };
    return { app, llm, state, engine, say, prune, another: (more) => open({ ...options, ...more }) };
  }
  const ann = { session: "s", user: "ann" };

  test("a prune spares the history of a message that waits for approval", async () => {
    const { llm, say, prune, another } = await setUp();
    await say("order 1042");
    await say("other", { user: "bob" });
    const { questions } = await say(call(["pay"]));
    const pruned = await prune();
    const run = await (await another()).answer(questions[0].id, { action: "approve" });
    expect([run.error, run.output, pruned.completed]).toEqual([null, "paid", 1]);
    expect(llm.requests.at(-1).said[0]).toBe("order 1042");
  });

  test("a fork that waits goes on when the history before it is pruned", async () => {
    const { engine, say, prune, another } = await setUp();
    await say("order 1042");
    const { id } = await say(call(["pay"]));
    const { questions } = await engine.fork(id);
    await engine.cancel(id);
    await prune();
    expect(await (await another()).answer(questions[0].id, { action: "approve" })).toMatchObject({ output: "paid" });
  });

  test.each([[{}], [{ "holdfast.yaml": "{ memory: { folder: memories }, artifacts: kept }" }]])(
    "a prune removes what only its runs could reach, with %j",
    async (files) => {
      const { app, engine, say, prune, another } = await setUp(files);
      const keep = call(["save_artifact", { name: "a", content: "passport" }], ["remember", { text: "passport" }]);
      await say(keep);
      await say(keep, { session: undefined, id: "alone" });
      await say(keep, { user: "bob" });
      await say(call(["pay"]), { user: "bob" });
      await engine.memory.add("likes tea", { agent: "clerk", user: "ann" });
      const kept = async (scope) => (await engine.artifacts.list(scope)).length;
      const texts = async (user) => (await engine.memory.list({ agent: "clerk", user })).map(({ text }) => text);

      await prune({ dryRun: true });
      expect([await kept(ann), (await texts("ann")).length]).toEqual([1, 3]);
      await (await another()).prune({ olderThan: "1ms" });
      expect([await kept(ann), await kept({ user: "ann", run: "alone" }), await texts("ann")]).toEqual([
        0,
        0,
        ["likes tea"],
      ]);
      expect([await kept({ ...ann, user: "bob" }), await texts("bob")]).toEqual([1, ["passport"]]);
      const left = readdirSync(app.root, { recursive: true });
      expect(left.filter((name) => /^kept.*ann/.test(name))).toEqual([]);
    },
  );

  test("a step that is resumed twice before it speaks, and then replayed, keeps its place", async () => {
    const { llm, state, engine, say, another } = await setUp();
    state.down = true;
    const { id } = await engine.chat("guarded", call(["pay"]), ann);
    await say("one");
    await engine.resume(id);
    await say("two");
    state.down = false;
    const { questions } = await engine.resume(id);
    await (await another()).answer(questions[0].id, { action: "approve" });
    await say("three");
    expect(llm.requests.at(-1).said).toEqual(["one", "two", call(["pay"]), "three"]);
  });

  test("what a session keeps is found from any host that has its store", async () => {
    const { say, another } = await setUp();
    await say(call(["scratchpad", { text: "notes" }]));
    const elsewhere = await another({ project: project().root });
    expect((await elsewhere.chat("clerk", call(["scratchpad"]), ann)).output).toBe("notes");
  });

  test("a prune spares a state that was saved for later runs", async () => {
    const { engine, prune } = await setUp();
    await engine.run({ name: "a", steps: { s: { call: "save_state", with: { name: "n" } } } }, {}, ann);
    await prune();
    const loaded = await engine.run({ name: "b", steps: { s: { call: "load_state", with: { name: "n" } } } }, {}, ann);
    expect(loaded.output).toBe(true);
  });

  test("a message that failed before its model was called is in the history once it is resumed", async () => {
    const { llm, state, engine, say, another } = await setUp();
    await say("one");
    state.down = true;
    const { id, status } = await engine.chat("guarded", "two", ann);
    await say("three");
    state.down = false;
    expect([status, (await (await another()).resume(id)).status]).toEqual(["failed", "completed"]);
    await say("four");
    expect(llm.requests.at(-1).said).toEqual(["one", "three", "two", "four"]);
  });

  test("what a resumed run says after later messages is in the history", async () => {
    const { llm, state, engine, say } = await setUp();
    const steps = {
      a: { prompt: "one", history: "session" },
      b: { after: "a", call: "flaky" },
      c: { after: "b", prompt: "three", history: "session" },
    };
    state.down = true;
    const { id } = await engine.run({ name: "w", steps }, {}, ann);
    await say("two");
    state.down = false;
    await engine.resume(id);
    await say("four");
    expect(llm.requests.at(-1).said).toEqual(["one", "two", "three", "four"]);
  });

  test("the artifact tools reach no saved state and no scratchpad", async () => {
    const { engine, say } = await setUp();
    await say(call(["scratchpad", { text: "private" }]));
    await say(call(["save_artifact", { name: "state/account", content: { verified: true } }]));
    const load = { name: "w", steps: { s: { call: "load_state", with: { name: "account" } } } };
    expect((await engine.run(load, {}, ann)).output).toBe(false);
    expect((await say(call(["read_artifact", { name: "scratchpad/clerk" }]))).output).not.toContain("private");
  });

  test.each([[{}], [ann]])(
    "a fork has the artifacts that it reuses, and changes none of its parent's: %j",
    async (scope) => {
      const { engine } = await setUp();
      const steps = {
        a: { call: "save_artifact", with: { name: "a", content: "first" } },
        pad: { after: "a", call: "scratchpad", with: { agent: "clerk", text: "notes" } },
        b: { after: "pad", call: "read_artifact", with: { name: "a" } },
        c: { after: "b", call: "save_artifact", with: { name: "a", content: "${inputs.text}" } },
        d: { after: "c", call: "read_artifact", with: { name: "a" } },
        e: { after: "d", call: "scratchpad", with: { agent: "clerk" } },
      };
      const workflow = { name: "w", inputs: { text: "string" }, steps, output: "${steps.b} ${steps.d} ${steps.e}" };
      const { id } = await engine.run(workflow, { text: "real" }, scope);
      const fork = await engine.fork(id, { from: "b", inputs: { text: "trial" } });
      expect([fork.error, fork.output]).toEqual([null, "first trial notes"]);
      expect((await engine.artifacts.get("a", { run: id, ...scope })).content).toBe("real");
    },
  );

  test("a fork loads what it saves, and leaves its session's saved state as it is", async () => {
    const { engine } = await setUp();
    const load = { call: "load_state", with: { name: "n" } };
    const steps = {
      set: { value: 1, set: { text: "${inputs.text}" } },
      save: { after: "set", call: "save_state", with: { name: "n" } },
      load: { after: "save", ...load },
    };
    const output = "${state.text}";
    const { id } = await engine.run({ name: "w", inputs: { text: "string" }, steps, output }, { text: "real" }, ann);
    expect((await engine.fork(id, { inputs: { text: "trial" } })).output).toBe("trial");
    expect((await engine.run({ state: { text: "" }, steps: { load }, output }, {}, ann)).output).toBe("real");
  });

  test("a run with no user is not given the run of a user who had its id", async () => {
    const { say } = await setUp();
    await say("hi", { id: "m1" });
    await expect(say("hi", { id: "m1", user: undefined })).rejects.toMatchObject({ code: "id_conflict" });
  });
}
