import { APICallError } from "ai";
import { tool, workflow } from "holdfast";
import { describe, expect, test } from "vitest";
import { eventsOf, latch } from "../support/engine.js";
import { eventually } from "../support/project.js";
import { model } from "../teams/model.js";
import { APPROVE, steeringContract, task, timesIn, worker, workshop } from "./steering-contract.js";

describe("on SQLite", () => steeringContract(() => undefined));

const clerk = (prompt, keys) => ({ agent: "clerk", prompt, ...keys });
const statuses = async (engine, id) => (await engine.steering(id)).map(({ status }) => status);

/** Runs a workflow, and steers it while its tool `slow` runs. */
async function steered(shop, definition, ...message) {
  const running = shop.engine.run(definition, {}, { id: "r" });
  await shop.entered;
  await shop.engine.steer("r", ...message);
  shop.go.open();
  return running;
}

describe("who gets a message", () => {
  const steps = { a: clerk("do slow"), b: clerk("do slow look"), later: clerk("do", { after: ["a", "b"] }) };
  const output = ["${steps.a}", "${steps.b}", "${steps.later}"];

  test("with no path, the agents at work, and none that begins after them", async () => {
    const run = await steered(await workshop(), { steps, output }, "NOW");
    expect(run.output).toEqual(["heard NOW", "heard NOW", "heard nothing"]);
  });

  test("with a path, every agent under it, also those that begin later, and no other", async () => {
    const definition = {
      steps: { block: { steps, output }, block2: clerk("do slow") },
      output: ["${steps.block}", "${steps.block2}"],
    };
    const run = await steered(await workshop(), definition, "ALL", { path: "block" });
    expect(run.output).toEqual([["heard ALL", "heard ALL", "heard ALL"], "heard nothing"]);
  });

  test("the next agent to begin, if none is at work", async () => {
    const definition = { steps: { first: { call: "slow" }, work: clerk("do", { after: "first" }) } };
    expect((await steered(await workshop(), definition, "NEXT")).output).toBe("heard NEXT");
  });

  test("an agent that continues a conversation which has it is not given it again", async () => {
    const talk = (prompt, keys) => clerk(prompt, { history: "session", ...keys });
    const definition = { steps: { block: { steps: { a: talk("do slow"), b: talk("do", { after: "a" }) } } } };
    expect((await steered(await workshop(), definition, "ONCE", { path: "block" })).output).toBe("heard ONCE");
  });

  test("an agent of a workflow in code", async () => {
    const code = workflow({ name: "code", run: (_, flow) => flow.prompt("work", clerk("do slow")) });
    expect((await steered(await workshop(), code, "CODE", { path: "work" })).output).toBe("heard CODE");
  });

  test("before_run sees it first, and keeps from the agent one that it throws on", async () => {
    const guard = ({ prompt }) => {
      if (prompt === "EVIL") throw new Error("Not that.");
      return prompt.replace("CARD", "HIDDEN");
    };
    const shop = await workshop({ tools: { guard }, agents: { clerk: { tools: ["slow"], before_run: "guard" } } });
    const running = shop.engine.run(task("do slow"), {}, { id: "r" });
    await shop.entered;
    for (const text of ["EVIL", "CARD"]) await shop.engine.steer("r", text);
    shop.go.open();
    expect((await running).output).toBe("heard HIDDEN");
    expect(await statuses(shop.engine, "r")).toEqual(["undelivered", "delivered"]);
    expect((await shop.engine.fork("r")).output).toBe("heard HIDDEN");
    expect(shop.llm.requests).toHaveLength(2);
  });
});

test("a run that is parked calls no hook for a message until its agent goes on", async () => {
  const seen = [];
  const guard = ({ prompt }) => void seen.push(prompt);
  const { engine, another } = await workshop({
    tools: { guard },
    agents: { clerk: { tools: ["pay"], before_run: "guard" } },
  });
  const { questions } = await engine.run(task("do pay"), {}, { id: "r" });
  const other = await another();
  await other.steer("r", "SOON");
  await other.close();
  expect([(await engine.get("r")).status, seen]).toEqual(["waiting", ["do pay"]]);
  expect([(await engine.answer(questions[0].id, APPROVE)).output, seen]).toEqual(["heard SOON", ["do pay", "SOON"]]);
});

describe("no message is lost in silence", () => {
  test("one that no agent takes is reported when the run ends, and a later one is refused", async () => {
    const shop = await workshop();
    await steered(shop, { steps: { only: { call: "slow" } } }, "NOBODY", { by: "dana", id: "m" });
    expect((await eventsOf(shop.engine, "r")).slice(-2)).toMatchObject([
      { code: "steer_undelivered", message: expect.stringContaining("m from dana") },
      { type: "run.completed" },
    ]);
    expect(await statuses(shop.engine, "r")).toEqual(["undelivered"]);
    await expect(shop.engine.steer("r", "again")).rejects.toMatchObject({ code: "run_ended" });
  });

  test("whenever it races with the run's end, it is delivered, or refused, or listed as undelivered", async () => {
    const { engine } = await workshop();
    for (let ticks = 0; ticks < 12; ticks++) {
      const { id } = await engine.start(task("do look"));
      for (let tick = 0; tick < ticks; tick++) await new Promise(setImmediate);
      const sent = await engine.steer(id, "RACE").catch((error) => error);
      const { output } = await engine.resume(id);
      const listed = await statuses(engine, id);
      if (output === "heard RACE") expect([sent.code, listed]).toEqual([undefined, ["delivered"]]);
      else expect(listed).toEqual(sent.code === "run_ended" && listed.length === 0 ? [] : ["undelivered"]);
    }
  });

  test("it does not take an agent past its turns", async () => {
    const [writing, written] = [latch(), latch()];
    const { engine } = await workshop({ llm: worker(() => writing.open() ?? written) });
    const running = engine.run(task("do", { turns: 1 }), {}, { id: "r" });
    await writing;
    await engine.steer("r", "LATE");
    written.open();
    expect([(await running).output, await statuses(engine, "r")]).toEqual(["heard nothing", ["undelivered"]]);
  });

  test("a result that was given with finish is asked for again", async () => {
    const [writing, written] = [latch(), latch()];
    const llm = model(async ({ all }) => {
      writing.open();
      await written;
      return { calls: [["finish", { result: all.includes("LATE") ? "second" : "first" }]] };
    });
    const { engine } = await workshop({ llm });
    const running = engine.run(task("do", { finish: true }), {}, { id: "r" });
    await writing;
    await engine.steer("r", "LATE");
    written.open();
    expect((await running).output).toBe("second");
    expect((await engine.inspect("r", "work/turn[1]"))[0].sent.messages).toEqual(llm.requests[1].messages);
  });

  test("a turn that fails leaves it for the resume", async () => {
    let down = true;
    const llm = worker(({ all }) => {
      if (down && all.includes("KEEP")) throw new Error("The model is down.");
    });
    const shop = await workshop({ llm });
    expect((await steered(shop, task("do slow"), "KEEP")).status).toBe("failed");
    down = false;
    expect((await shop.engine.resume("r")).output).toBe("heard KEEP");
  });

  test("a server that refuses a user's message after a tool's result is sent both as text", async () => {
    const llm = model(({ messages, all }) => {
      if (
        !messages
          .map(({ role }) => role)
          .join()
          .includes("tool,user")
      )
        return messages.length === 1 ? { calls: [["slow"]] } : all;
      const message = "Unexpected role 'user' after role 'tool'";
      throw new APICallError({ message, url: "", requestBodyValues: {}, statusCode: 400 });
    });
    expect((await steered(await workshop({ llm }), task("do"), "STRICT")).output).toMatch(/waited.*STRICT/s);
    expect(llm.requests.at(-1).messages.map(({ role }) => role)).toEqual(["user", "assistant", "user"]);
  });

  test("it goes on to the next generation of an endless run", async () => {
    const steps = {
      wait: { if: "run.generation == 0", call: "slow" },
      next: { after: "wait", continue: {} },
      work: clerk("do", { if: "run.generation == 1" }),
    };
    const shop = await workshop();
    expect((await steered(shop, { steps, output: "${steps.work}" }, "CARRY")).output).toBe("heard CARRY");
    expect(await statuses(shop.engine, "r")).toEqual(["delivered"]);
  });

  test("compaction keeps it", async () => {
    let turns = 0;
    const llm = model(() => (++turns < 12 ? { calls: [[turns === 1 ? "slow" : "big", { turns }]] } : "done"));
    const big = tool({ description: "Big", input: { type: "object" }, run: () => "x".repeat(400) });
    const shop = await workshop({ llm, tools: { big } });
    await steered(shop, task("do", { tools: ["slow", "big"], context: { tokens: 400 } }), "STAY");
    expect(llm.requests.at(-1).all).toContain("left out to save space");
    expect(llm.requests.slice(1).map(({ all }) => timesIn(all, "STAY"))).toEqual(Array(11).fill(1));
  });

  test("bad messages are refused, with the fix", async () => {
    const { engine } = await workshop();
    await engine.run(task("do pay"), {}, { id: "r" });
    await engine.steer("r", "one", { id: "m" });
    const refusals = [
      [["nope", "a"], "unknown_run"],
      [["r", " "], "bad_usage"],
      [["r", "a", { paht: "work" }], "bad_usage", 'Did you mean "path"'],
      [["r", "a", { path: "wrok" }], "unknown_path", 'Did you mean "work"'],
      [["r", "a", { path: "work/" }], "unknown_path"],
      [["r", "two", { id: "m" }], "id_conflict"],
      [["r", "a".repeat(300_000)], "limit_question"],
    ];
    for (const [args, code, hint = ""] of refusals)
      await expect(engine.steer(...args)).rejects.toMatchObject({ code, message: expect.stringContaining(hint) });
  });
});

describe("repairs", () => {
  const steps = { first: clerk("do"), work: clerk("do slow look", { after: "first" }) };

  test("a fork reuses steered turns, and gives the message again only to the agent that had it", async () => {
    const shop = await workshop();
    await steered(shop, { steps }, "FORK");
    const { engine, llm } = shop;
    llm.requests.length = 0;
    const same = await engine.fork("r");
    expect([same.output, llm.requests, await statuses(engine, same.id)]).toEqual(["heard FORK", [], ["delivered"]]);
    expect((await engine.fork("r", { from: "work/turn[2]" })).output).toBe("heard FORK");
    const afresh = await engine.fork("r", { from: "first" });
    expect(llm.requests.slice(1).map(({ all }) => timesIn(all, "FORK"))).toEqual([0, 1]);
    expect(await engine.steering(afresh.id)).toMatchObject([{ deliveredTo: ["work/turn[0]"] }]);
  });

  test("a run migrates with the messages that it has delivered, and those that it has not", async () => {
    const shop = await workshop();
    const { engine } = shop;
    const { questions } = await steered(shop, task("do slow pay"), "OLD");
    await engine.steer("r", "NEW");
    await eventually(async () => (await engine.get("r")).status === "waiting");
    const changed = { steps: { ...task("do slow pay").steps, last: { value: "${steps.work}!" } } };
    expect(await engine.migrate({ runs: ["r"], workflow: changed })).toMatchObject([{ status: "migrated" }]);
    expect((await engine.answer(questions[0].id, APPROVE)).output).toBe("heard OLD,NEW!");
  });

  test("a checkpoint keeps them", async () => {
    const big = () => "x".repeat(1_000_000);
    const shop = await workshop({ tools: { big } });
    const definition = { steps: { big: { call: "big" }, work: clerk("do slow pay", { after: "big" }) } };
    const running = shop.engine.run(definition, {}, { id: "r" });
    await shop.entered;
    await shop.engine.steer("r", "ONE");
    await shop.engine.steer("r", "TWO", { path: "big" });
    shop.go.open();
    const { questions } = await running;
    const other = await shop.another();
    expect((await other.answer(questions[0].id, APPROVE)).output).toBe("heard ONE");
    expect((await eventsOf(other, "r")).filter(({ code }) => code === "steer_undelivered")).toHaveLength(1);
  });
});

describe("busy: steer", () => {
  const options = { session: "s", busy: "steer" };
  const chat = (steps) => ({
    inputs: { message: "string", tone: { type: "string", default: "plain" } },
    steps: { tone: { value: "${[inputs.tone, inputs.message]}" }, ...steps },
  });
  const reply = (keys) => clerk("${inputs.message}", { history: "session", ...keys });

  /** Sends a second message while the first is in its tool `slow`, and gives both runs. */
  async function interrupted(shop, definition, inputs) {
    const first = shop.engine.run(definition, { message: "do slow" }, options);
    await shop.entered;
    const { id } = await shop.engine.start(definition, inputs, options);
    shop.go.open();
    return [await first, await shop.engine.run(definition, inputs, { ...options, id })];
  }

  test("a message reaches no agent outside the conversation, and gets a run of its own if none inside takes it", async () => {
    const shop = await workshop();
    const definition = chat({ reply: reply({ prompt: "do" }), review: clerk("do slow", { after: "reply" }) });
    const runs = await interrupted(shop, definition, { message: "PASS" });
    expect(runs.map(({ output }) => output)).toEqual(["heard nothing", "heard nothing"]);
    expect((await eventsOf(shop.engine, runs[1].id)).filter(({ type }) => type === "step.finished")).toHaveLength(3);
    expect((await eventsOf(shop.engine, runs[0].id)).filter(({ code }) => code === "steer_undelivered")).toEqual([]);
  });

  test("a message with other inputs waits its turn", async () => {
    const runs = await interrupted(await workshop(), chat({ reply: reply() }), { message: "LOUD", tone: "loud" });
    expect(runs.map(({ output }) => output)).toEqual(["heard nothing", "heard LOUD"]);
  });

  test("if the run fails before its agent has had the message, a resume does not give it a second time", async () => {
    let failures = 1;
    const llm = worker(({ all }) => {
      if (all.includes("ONCE") && failures-- > 0) throw new Error("The model is down.");
    });
    const shop = await workshop({ llm });
    const [first, second] = await interrupted(shop, chat({ reply: reply() }), { message: "ONCE" });
    expect([first.status, second.output]).toEqual(["failed", "heard ONCE"]);
    expect((await shop.engine.resume(first.id)).output).toBe("heard nothing");
  });

  test("if the run fails after that, the message's run fails too, and repeats nothing", async () => {
    const llm = model(({ all, messages }) => {
      if (messages.length > 5) throw new Error("The model is down.");
      return { calls: [[all.includes("ACT") ? "look" : "slow"]] };
    });
    const [first, second] = await interrupted(await workshop({ llm }), chat({ reply: reply() }), { message: "ACT" });
    expect(second.error).toMatchObject({ code: "run_failed", message: expect.stringContaining(first.id) });
    expect(llm.requests).toHaveLength(3);
  });

  test("a message while an approval waits approves nothing, and is given after the answer", async () => {
    const { engine, paid } = await workshop();
    const { questions } = await engine.chat("clerk", "do pay", options);
    const second = await engine.chat("clerk", "YES", options);
    expect([second.status, paid]).toEqual(["waiting", []]);
    await engine.answer(questions[0].id, APPROVE);
    await engine.sessions.settled();
    expect([(await engine.get(second.id)).output, paid]).toEqual(["heard YES", ["pay"]]);
  });
});
