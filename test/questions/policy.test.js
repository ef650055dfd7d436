import { MockLanguageModelV3 } from "ai/test";
import fc from "fast-check";
import { tool } from "holdfast";
import { manualClock } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { eventsOf, latch, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { APPROVE, codeOf, HOUR, paying, REJECT, scripted } from "./support.js";

const PAY = parse("steps: { pay: { call: pay, with: { order: A-1, amount: 500 } } }");

describe("deadlines", () => {
  test("a deadline survives downtime, refuses a late answer with no worker running, and fires once", async () => {
    const { paid, clock, restart } = paying({ timeout: "2h", default: "approve" });
    const run = await (await restart()).run(PAY);
    const [{ id, expiresAt }] = run.questions;
    expect(expiresAt).toBe("2030-01-01T02:00:00.000Z");

    clock.advance(HOUR);
    expect((await (await restart()).resume(run.id)).questions).toMatchObject([{ id, expiresAt }]);
    clock.advance(HOUR);
    const [one, other] = [await restart(), await restart({}, { keep: true })];
    expect(await codeOf(one.answer(id, REJECT))).toBe("question_expired");
    expect((await one.question(id)).state).toBe("expired");
    expect(paid).toEqual([]);

    await Promise.all([one.resume(run.id), other.resume(run.id)]);
    expect(paid).toEqual([{ order: "A-1", amount: 500 }]);
    const answers = (await eventsOf(one, run.id)).filter(({ type }) => type === "question.answered");
    expect(answers).toMatchObject([{ decision: { action: "approve", by: null, at: expiresAt, assumed: true } }]);
    expect(await codeOf(one.answer(id, APPROVE))).toBe("question_expired");
  });

  test("with no default the call does not run, and a resume asks anew", async () => {
    const { paid, clock, restart } = paying({ timeout: "1h" });
    const engine = await restart();
    const run = await engine.run(PAY);
    clock.advance(HOUR);
    expect((await engine.resume(run.id)).error.code).toBe("expired");
    const [again] = (await engine.resume(run.id)).questions;
    expect(again.id).not.toBe(run.questions[0].id);
    expect(again.expiresAt).toBe("2030-01-01T02:00:00.000Z");
    expect(paid).toEqual([]);
  });
});

test.each([
  "{ ask: Go?, timeout: 1h, default: approve, schema: { type: number } }",
  "{ ask: Go?, timeout: 1h, default: none, actions: [], schema: { type: number } }",
  "{ ask: Go?, timeout: 1h, default: { action: approve }, actions: [] }",
  "{ ask: Go?, timeout: 1h, default: { action: approve, value: 1 } }",
  "{ call: pay, wait: { timeout: 1h, default: { action: approve, args: { amount: 1 } } } }",
])("a default that nobody could give as an answer is refused: %s", async (step) => {
  const { problems } = await (await open({ tools: { pay: () => 1 } })).check(parse(`steps: { a: ${step} }`));
  expect(problems.map(({ code }) => code)).toContain("bad_policy");
});

describe("approvers", () => {
  test("a person who is not an approver is refused, and the run still waits", async () => {
    const { paid, restart } = paying(
      { approvers: ["finance"] },
      { "holdfast.yaml": "users: { dana: { roles: [finance] } }" },
    );
    const engine = await restart();
    const run = await engine.run(PAY);
    const [{ id }] = run.questions;
    for (const who of [{ by: "mallory" }, { by: "mallory", roles: ["support"] }, {}, { by: "constructor" }])
      for (const answer of [APPROVE, REJECT]) expect(await codeOf(engine.answer(id, answer, who))).toBe("not_approver");
    expect(await engine.get(run.id)).toMatchObject({ status: "waiting", questions: [{ id }] });
    expect(paid).toEqual([]);
    expect((await engine.answer(id, APPROVE, { by: "dana" })).status).toBe("completed");
  });

  test("approvers can come from data, and data that names nobody fails the step", async () => {
    const engine = await open();
    const workflow = parse(`
      inputs: { boss: any }
      steps: { ok: { ask: Go?, approvers: ["\${inputs.boss}"], tags: { boss: "\${inputs.boss}" } } }`);
    expect((await engine.run(workflow, { boss: "kim" })).questions).toMatchObject([
      { approvers: ["kim"], tags: { boss: "kim" } },
    ]);
    expect((await engine.run(workflow, { boss: ["a", "b"] })).questions).toMatchObject([{ approvers: ["a", "b"] }]);
    for (const boss of [null, "", [], ["a", null]])
      expect((await engine.run(workflow, { boss })).error.code).toBe("bad_policy");
  });

  test("one person cannot fill a quorum of two, however they spell their name or race", async () => {
    const { paid, restart } = paying({ quorum: 2 });
    const engine = await restart();
    const [{ id }] = (await engine.run(PAY)).questions;
    const tries = ["dana", "dana", "Dana", " dana "].map((by) => codeOf(engine.answer(id, APPROVE, { by })));
    expect((await Promise.all(tries)).filter((code) => code === "already_answered")).toHaveLength(3);
    expect(await codeOf(engine.answer(id, APPROVE))).toBe("not_approver");
    expect(paid).toEqual([]);

    const later = await restart();
    await later.answer(id, { ...APPROVE, args: { amount: 500 } }, { by: "kim" });
    expect(paid).toHaveLength(1);
    expect((await later.question(id)).decisions.at(-1).approvedBy).toEqual(["dana", "kim"]);
  });

  test("a quorum is met exactly when enough people approve the same arguments, and one rejection decides", async () => {
    const { paid, restart } = paying({ quorum: 3 });
    const engine = await restart();
    const vote = fc.record({
      by: fc.constantFrom("a", "b", "c", "d"),
      amount: fc.constantFrom(500, 500, 500, 500, 1, 1, 0),
    });
    const property = fc.asyncProperty(fc.array(vote, { maxLength: 12, size: "max" }), async (votes) => {
      paid.length = 0;
      const run = await engine.run(PAY);
      const latest = new Map();
      let expected = ["waiting", []];
      for (const { by, amount } of votes) {
        await codeOf(engine.answer(run.questions[0].id, amount ? { ...APPROVE, args: { amount } } : REJECT, { by }));
        if (expected[0] !== "waiting") continue;
        if (!amount) expected = ["failed", []];
        else if ([...latest.set(by, amount).values()].filter((other) => other === amount).length === 3)
          expected = ["completed", [{ order: "A-1", amount }]];
      }
      expect([(await engine.get(run.id)).status, paid]).toEqual(expected);
    });
    await fc.assert(property, { seed: 7, numRuns: 40 });
  });
});

describe("edited arguments", () => {
  test("edits that break the schema, or name a fixed argument, are refused and the question stays open", async () => {
    const { paid, restart } = paying(
      true,
      scripted([{ turn: 0, calls: [{ tool: "pay", args: { amount: 500 } }] }, { text: "Done." }]),
    );
    const engine = await restart();
    const run = await engine.run(parse("steps: { a: { prompt: Pay, tools: [{ name: pay, with: { order: A-1 } }] } }"));
    const [{ id, fixed }] = run.questions;
    expect(fixed).toEqual(["order"]);
    for (const args of [{ amount: "lots" }, { amount: -1 }, { order: "B-2" }, { order: "A-1" }, { ammount: 5 }]) {
      expect(await codeOf(engine.answer(id, { ...APPROVE, args }))).toBe("bad_answer");
      expect(await engine.question(id)).toMatchObject({ state: "open", decisions: [] });
    }
    expect(await codeOf(engine.answer(id, { ...REJECT, args: { amount: 1 } }))).toBe("bad_answer");
    await engine.answer(id, { ...APPROVE, args: { amount: 200 } });
    expect(paid).toEqual([{ order: "A-1", amount: 200 }]);
  });

  test("the record keeps who, when and why, and the arguments as shown and as run", async () => {
    const { clock, restart } = paying({ reason: ({ amount }) => `${amount} is a lot.` });
    const engine = await restart();
    const run = await engine.run(PAY);
    clock.advance(HOUR);
    await engine.answer(run.questions[0].id, { ...APPROVE, text: "Half.", args: { amount: 250 } }, { by: "dana" });
    const events = Object.fromEntries((await eventsOf(engine, run.id)).map((event) => [event.type, event]));
    expect(events["question.raised"].question).toMatchObject({
      reason: "500 is a lot.",
      question: { args: { amount: 500 } },
    });
    expect(events["question.answered"].decision).toMatchObject({
      by: "dana",
      at: "2030-01-01T01:00:00.000Z",
      text: "Half.",
    });
    expect(events["tool.started"].input).toEqual({ order: "A-1", amount: 250 });
  });

  test("an edit at one gate sends the call back to a gate that approved other arguments", async () => {
    const { paid, restart } = paying({ approvers: ["finance"] });
    const workflow = parse(
      "steps: { pay: { call: pay, with: { order: A-1, amount: 500 }, wait: { approvers: [boss] } } }",
    );
    let run = await (await restart()).run(workflow);
    const answer = async (by, more) =>
      (run = await (await restart()).answer(run.questions[0].id, { ...APPROVE, ...more }, { by }));
    await answer("boss");
    await answer("finance", { args: { amount: 90_000 } });
    expect(run.questions).toMatchObject([{ approvers: ["boss"], question: { args: { amount: 90_000 } } }]);
    await answer("boss");
    expect(paid).toEqual([{ order: "A-1", amount: 90_000 }]);
  });

  test("`when` is evaluated once, across restarts and retries", async () => {
    let asked = 0;
    const { paid, restart } = paying({ when: () => asked++ === 0 });
    const run = await (await restart()).run(PAY);
    expect((await (await restart()).answer(run.questions[0].id, REJECT)).error.code).toBe("rejected");
    expect((await (await restart()).resume(run.id)).error.code).toBe("rejected");
    expect([asked, paid]).toEqual([1, []]);
  });
});

describe("answer_ttl", () => {
  test("an approval that has aged behind another gate is asked for again, with its edits", async () => {
    const { paid, clock, restart } = paying(true);
    const workflow = parse(
      "steps: { pay: { call: pay, with: { order: A-1, amount: 500 }, wait: { answer_ttl: 1h } } }",
    );
    let run = await (await restart()).run(workflow);
    run = await (await restart()).answer(run.questions[0].id, { ...APPROVE, args: { amount: 9 } }, { by: "dana" });
    clock.advance(HOUR);
    run = await (await restart()).answer(run.questions[0].id, APPROVE);
    expect(paid).toEqual([]);
    expect(run.questions).toMatchObject([
      { answerTtl: HOUR, question: { args: { amount: 9 } }, reason: expect.stringMatching(/dana.*too old/) },
    ]);
    clock.advance(5 * HOUR);
    await (await restart()).answer(run.questions[0].id, APPROVE);
    expect(paid).toEqual([{ order: "A-1", amount: 9 }]);
  });

  test("an approval that ages while its call queues for a slot is asked for again", async () => {
    const [clock, begun, finish, paid] = [manualClock(), latch(), latch(), []];
    const pay = tool({
      input: z.object({ n: z.number() }),
      wait: { answer_ttl: "1h" },
      async run({ n }) {
        if (paid.push(n) === 2) begun.open();
        await finish;
      },
    });
    const engine = await open({ clock, tools: { pay } });
    const run = await engine.run(
      parse(
        `steps: { all: { each: "[0, 1, 2]", concurrency: 2, steps: { pay: { call: pay, with: { n: "\${item}" } } } } }`,
      ),
    );
    const read = latch();
    engine.on(({ type, id }) => type === "question.answered" && id === run.questions[2].id && read.open());
    const answers = run.questions.map(({ id }) => engine.answer(id, APPROVE));
    await Promise.all([begun, read]);
    clock.advance(HOUR);
    finish.open();
    await Promise.all(answers);
    expect(paid).toEqual([0, 1]);
    expect((await engine.get(run.id)).questions).toMatchObject([{ question: { args: { n: 2 } } }]);
  });

  test("an old vote does not count towards a quorum, and can be given again", async () => {
    const { paid, clock, restart } = paying({ quorum: 2, answer_ttl: "1h" });
    const engine = await restart();
    const [{ id }] = (await engine.run(PAY)).questions;
    await engine.answer(id, APPROVE, { by: "dana" });
    clock.advance(HOUR);
    expect((await engine.answer(id, APPROVE, { by: "kim" })).status).toBe("waiting");
    expect((await engine.answer(id, APPROVE, { by: "dana" })).status).toBe("completed");
    expect(paid).toHaveLength(1);
  });

  test("an ask does not act on a default that aged while nothing ran", async () => {
    const clock = manualClock();
    const engine = await open({ clock });
    const run = await engine.run(parse("steps: { ok: { ask: Go?, timeout: 1h, default: approve, answer_ttl: 1h } }"));
    clock.advance(3 * HOUR);
    const [again] = (await engine.resume(run.id)).questions;
    expect(again.reason).toMatch(/too old/);
    expect((await engine.answer(again.id, REJECT)).output.action).toBe("reject");
  });
});

describe("decides", () => {
  test("the tool runs on any answer and reads it, but not on an expiry", async () => {
    const clock = manualClock();
    const pay = tool({ wait: { decides: true, timeout: "1h" }, run: (_, { decision }) => decision });
    const engine = await open({ clock, tools: { pay } });
    const [first, second] = [await engine.run(PAY), await engine.run(PAY)];
    const { output } = await engine.answer(first.questions[0].id, { ...REJECT, text: "No." }, { by: "dana" });
    expect(output).toMatchObject({ action: "reject", text: "No.", by: "dana" });
    clock.advance(HOUR);
    expect((await engine.resume(second.id)).error.code).toBe("expired");
  });

  test("a workflow's `decides` does not take a call past the tool's own gate", async () => {
    const { paid, restart } = paying(true);
    const engine = await restart();
    let run = await engine.run(
      parse("steps: { pay: { call: pay, with: { order: A, amount: 1 }, wait: { decides: true } } }"),
    );
    run = await engine.answer(run.questions[0].id, REJECT);
    run = await engine.answer(run.questions[0].id, REJECT);
    expect([run.error.code, paid]).toEqual(["rejected", []]);
  });
});

describe("detach", () => {
  const DETACHING = parse(`
    steps:
      pay: { call: pay, with: { order: A-1, amount: 500 } }
      told: { value: "\${steps.pay}" }`);

  test("the caller goes on at once, and after a restart the call runs on approval before the run completes", async () => {
    const { paid, restart } = paying({ detach: true });
    const run = await (await restart()).run(DETACHING);
    const [{ id, path }] = run.questions;
    expect([run.status, path]).toEqual(["waiting", "pay/detached"]);
    const engine = await restart();
    expect(await eventsOf(engine, run.id)).toContainEqual(
      expect.objectContaining({ type: "step.finished", path: "told" }),
    );
    const done = await engine.answer(id, { ...APPROVE, args: { amount: 5 } });
    expect(done).toMatchObject({ status: "completed", output: { status: "pending_approval", question_id: id } });
    expect(paid).toEqual([{ order: "A-1", amount: 5 }]);
  });

  test("two identical calls of a model are two questions, and a rejection or an expiry fails nothing", async () => {
    const call = { tool: "pay", args: { order: "A-1", amount: 5 } };
    const replies = [
      { turn: 0, calls: [call, call, call] },
      { match: "pending_approval", text: "Asked." },
    ];
    const { paid, clock, restart } = paying({ detach: true, timeout: "1h" }, scripted(replies));
    const run = await (await restart()).run(parse("steps: { a: { prompt: Pay, tools: [pay] } }"));
    await (await restart()).answer(run.questions[0].id, REJECT);
    await (await restart()).answer(run.questions[1].id, APPROVE);
    clock.advance(HOUR);
    expect(await (await restart()).resume(run.id)).toMatchObject({ status: "completed", output: "Asked." });
    expect(paid).toHaveLength(1);
  });

  test("a step's policy, filled in for each item, outlives the step", async () => {
    const { paid, restart } = paying(true);
    const workflow = parse(`
      steps:
        all:
          each: '["kim", "lee"]'
          steps:
            pay:
              call: pay
              with: { order: "\${item}", amount: 5 }
              wait: { detach: true, when: item != "", approvers: ["\${item}"] }`);
    let run = await (await restart()).run(workflow);
    await (await restart()).answer(run.questions[0].id, REJECT, { by: "kim" });
    run = await (await restart()).answer(run.questions[1].id, APPROVE, { by: "lee" });
    run = await (await restart()).answer(run.questions[0].id, { ...APPROVE, args: { amount: 6 } });
    expect(run.questions).toMatchObject([{ approvers: ["lee"] }]);
    run = await (await restart()).answer(run.questions[0].id, APPROVE, { by: "lee" });
    expect([run.status, paid]).toEqual(["completed", [{ order: "lee", amount: 6 }]]);
  });

  test("a detached call that throws fails the run, and a resume runs it without asking again", async () => {
    let calls = 0;
    const pay = tool({
      wait: { detach: true },
      run: () => (calls++ === 0 ? Promise.reject(new Error("Bank down")) : "paid"),
    });
    const engine = await open({ tools: { pay } });
    const run = await engine.run(DETACHING);
    expect((await engine.answer(run.questions[0].id, APPROVE)).error).toMatchObject({
      code: "tool_failed",
      path: "pay/detached",
    });
    expect([(await engine.resume(run.id)).status, calls]).toEqual(["completed", 2]);
  });

  test("a failure or a cancel withdraws it, and a resume asks again", async () => {
    let broken = true;
    const { paid, restart } = paying({ detach: true });
    const engine = await restart({ tools: { next: () => (broken ? Promise.reject(new Error("No")) : 1) } });
    const run = await engine.run(
      parse("steps: { pay: { call: pay, with: { order: A, amount: 1 } }, next: { after: pay, call: next } }"),
    );
    expect([run.status, await engine.questions()]).toEqual(["failed", []]);
    broken = false;
    const [{ id }] = (await engine.resume(run.id)).questions;
    expect((await engine.cancel(run.id)).status).toBe("cancelled");
    expect([await codeOf(engine.answer(id, APPROVE)), paid]).toEqual(["question_withdrawn", []]);
  });

  test("killed while it runs, it is not repeated without asking, and the run still waits for it", async () => {
    const home = project({
      "w.yaml": "steps: { pay: { call: pay, wait: { detach: true } } }",
      "tools.mjs": `import { appendFileSync } from "node:fs";
        export const pay = () => appendFileSync("paid", "once\\n") ?? process.kill(process.pid, "SIGKILL");`,
    });
    const run = (await home.json("run", "w.yaml")).json;
    expect((await home.json("answer", run.questions[0].id, "approve")).signal).toBe("SIGKILL");
    const [{ id, kind }] = (await home.json("resume", run.id)).json.questions;
    expect(kind).toBe("unknown-outcome");
    expect([(await home.json("answer", id, "done")).json.status, home.lines("paid")]).toEqual(["completed", ["once"]]);
  });

  test("a call that its gate lets by is not detached", async () => {
    const { restart } = paying({ detach: true, when: () => false });
    expect((await (await restart()).run(DETACHING)).output).toBe("paid");
  });
});

describe("ask", () => {
  const REVIEW = parse(`
    steps:
      review:
        ask: Send it?
        timeout: 2h
        actions: { send: It is fine as it is, revise: It needs changes }`);
  const reviewing = (replies) => paying(false, scripted(replies));

  test("a model maps free text to an action, once", async () => {
    const { restart } = reviewing([{ match: "shorter", text: '{"choice": "revise", "reason": "Wants it cut"}' }]);
    const run = await (await restart()).run(REVIEW);
    const { output } = await (await restart()).answer(run.questions[0].id, { text: "Make it shorter" }, { by: "kim" });
    expect(output).toMatchObject({ action: "revise", text: "Make it shorter", by: "kim" });
  });

  test.each([
    ["the model finds it unclear", '{"choice": "unclear", "reason": "Hedged"}'],
    ["the model names no action", "I would not send it"],
  ])("a reply is asked for again, by the same deadline, when %s", async (_, text) => {
    const { clock, restart } = reviewing([{ text }]);
    const run = await (await restart()).run(REVIEW);
    clock.advance(HOUR);
    const [again] = (await (await restart()).answer(run.questions[0].id, { text: "Hmm, maybe" })).questions;
    expect(again).toMatchObject({
      expiresAt: run.questions[0].expiresAt,
      reason: expect.stringContaining("Hmm, maybe"),
    });
    expect(again.id).not.toBe(run.questions[0].id);
    expect((await (await restart()).answer(again.id, { text: " Send " })).output.action).toBe("send");
  });

  test("a model object reads free text too", async () => {
    const content = [{ type: "text", text: '{"choice": "send", "reason": "Agrees"}' }];
    const reply = {
      content,
      finishReason: { unified: "stop" },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    };
    const engine = await open({ model: new MockLanguageModelV3({ doGenerate: reply }) });
    expect((await engine.answer((await engine.run(REVIEW)).questions[0].id, { text: "Ship it" })).output.action).toBe(
      "send",
    );
  });

  test("text alone is refused where no model could read it, and never passes a gate", async () => {
    const bare = await open({ project: project().root });
    expect(await codeOf(bare.answer((await bare.run(REVIEW)).questions[0].id, { text: "send" }))).toBe("bad_answer");
    const engine = await paying(true, scripted([{ text: "approve" }])).restart();
    expect(await codeOf(engine.answer((await engine.run(PAY)).questions[0].id, { text: "approve" }))).toBe(
      "bad_answer",
    );
    expect(await codeOf(engine.answer((await engine.run(REVIEW)).questions[0].id, { text: " " }))).toBe("bad_answer");
  });

  test("`blank` names the action that an empty reply means", async () => {
    const engine = await open();
    const run = await engine.run(parse("steps: { a: { ask: Changes?, actions: [keep, revise], blank: keep } }"));
    expect((await engine.answer(run.questions[0].id, { text: "" })).output.action).toBe("keep");
  });

  test("a value must fit the schema, and free text is taken as it is", async () => {
    const engine = await open({
      tools: { Slot: z.object({ hour: z.number().refine((hour) => hour !== 13), room: z.string().default("A") }) },
    });
    const [{ id }] = (await engine.run(parse("steps: { a: { ask: When?, actions: [], schema: Slot } }"))).questions;
    for (const answer of [{ value: { hour: 13 } }, { text: "noon" }, { action: "approve", value: { hour: 1 } }])
      expect(await codeOf(engine.answer(id, answer))).toBe("bad_answer");
    expect((await engine.answer(id, { value: { hour: 9 } })).output.value).toEqual({ hour: 9, room: "A" });
    const free = await engine.run(parse("steps: { a: { ask: Why?, actions: [] } }"));
    expect((await engine.answer(free.questions[0].id, { text: "${1 + 1}" })).output.text).toBe("${1 + 1}");
  });
});

describe("agent-wait's answer message", () => {
  const messageTo = ({ id, questions }, answer, more) => ({
    thread_id: id,
    question_id: questions[0].id,
    answer,
    ...more,
  });

  test("it is held to the same policy, and names nobody by itself", async () => {
    const { paid, restart } = paying({ approvers: ["dana"] });
    const engine = await restart();
    const run = await engine.run(PAY);
    const send = (answer, more) => codeOf(engine.answer(messageTo(run, answer, more), { by: "dana" }));
    expect(await codeOf(engine.answer(messageTo(run, { ...APPROVE, by: "dana" }, { by: "dana" })))).toBe(
      "not_approver",
    );
    for (const answer of ["approve", true, null, {}, { ...APPROVE, arg: { amount: 1 } }])
      expect(await send(answer)).toBe("bad_answer");
    expect(await send(APPROVE, { thread_id: "other" })).toBe("bad_answer");
    expect(await send(APPROVE, { valid_until: "tomorrow" })).toBe("bad_answer");
    expect(await send(APPROVE, { valid_until: "2029-12-31T23:59:59Z" })).toBe("answer_lapsed");
    expect(await send({ ...APPROVE, note: "Fine", args: { amount: 7 } }, { valid_until: 2_000_000_000 })).toBe(
      "accepted",
    );
    expect(await send(APPROVE)).toBe("already_answered");
    expect(paid).toEqual([{ order: "A-1", amount: 7 }]);
  });

  test("a question with no actions takes any JSON", async () => {
    const engine = await open();
    const free = await engine.run(parse("steps: { a: { ask: Why?, actions: [] } }"));
    expect((await engine.answer(messageTo(free, "Because"))).output.text).toBe("Because");
    const form = await engine.run(parse("steps: { a: { ask: Who?, actions: [], schema: { type: object } } }"));
    expect((await engine.answer(messageTo(form, { value: 1, by: "x" }))).output.value).toEqual({ value: 1, by: "x" });
  });
});

test("an answer that does not wait gives the run once it is durable, and the run goes on", async () => {
  const [begun, finish] = [latch(), latch()];
  const engine = await open({ tools: { pay: tool({ wait: true, run: () => begun.open() ?? finish }) } });
  const run = await engine.run(PAY);
  expect((await engine.answer(run.questions[0].id, APPROVE, { wait: false })).questions).toEqual([]);
  await begun;
  finish.open();
  expect((await engine.resume(run.id)).status).toBe("completed");
});
