import { tool, UnknownOutcome } from "holdfast";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";
import { call, model, obedient } from "../teams/model.js";
import { APPROVE, codeOf, paying, receiver } from "./support.js";

const callFor = (amount) => ({ order: "A-1", amount });
const approving = (amount, more) => ({ ...APPROVE, args: { amount }, ...more });

describe("an edit cannot widen a call", () => {
  const gated = (call, args, wait) => ({ steps: { a: { call, with: args, wait } } });

  test("`owner` edits only what is listed, and a list binds every approver", async () => {
    const { paid, restart } = paying(false);
    const engine = await restart();
    const tried = async (wait, args, who) => {
      const [{ id }] = (await engine.run(gated("pay", callFor(5), wait))).questions;
      return codeOf(engine.answer(id, { ...APPROVE, args }, who));
    };
    const owner = { by: "ann", roles: ["owner"] };
    expect(await tried({ approvers: ["owner"] }, { amount: 99999 }, owner)).toBe("bad_answer");
    expect(await tried({ approvers: ["owner"] }, { amount: 99999 }, { by: "owner" })).toBe("bad_answer");
    expect(await tried({ editable: ["order"] }, { amount: 99999 }, { by: "dana" })).toBe("bad_answer");
    expect(paid).toEqual([]);
    await tried({ approvers: ["owner"] }, callFor(5), owner);
    await tried({ approvers: ["owner"], editable: ["order"] }, { order: "B-2" }, owner);
    await tried({ approvers: ["owner", "dana"] }, { amount: 6 }, { by: "dana" });
    expect(paid).toEqual([callFor(5), { order: "B-2", amount: 5 }, callFor(6)]);
  });

  test("nobody edits an argument that only a workflow may set", async () => {
    const engine = await open({ project: project({ "docs/terms.txt": "terms", "outside.txt": "no" }).root });
    const [{ id }] = (await engine.run(gated("read_file", { path: "terms.txt", root: "docs" }, true))).questions;
    expect(await codeOf(engine.answer(id, { ...APPROVE, args: { root: ".", path: "outside.txt" } }))).toBe(
      "bad_answer",
    );
    for (const name of ["root", "pth"]) {
      const { problems } = await engine.check(gated("read_file", { path: "a" }, { editable: [name] }));
      expect(problems).toMatchObject([{ code: "bad_policy", message: expect.stringContaining(name) }]);
    }
  });

  test("an edited command waits as a model's would, across a restart", async () => {
    const { restart } = paying(false);
    const workflow = gated("run_command", { command: [process.execPath, "-v"] }, { approvers: ["dana"] });
    const run = await (await restart()).run(workflow);
    const args = { command: [process.execPath, "-p", "6 * 7"] };
    const { questions } = await (await restart()).answer(run.questions[0].id, { ...APPROVE, args }, { by: "dana" });
    expect(questions).toMatchObject([{ question: { args }, requestedArgs: { command: [process.execPath, "-v"] } }]);
    expect(questions[0].approvers).toBeUndefined();
    expect((await (await restart()).answer(questions[0].id, APPROVE)).output.stdout).toBe("42\n");
  });

  test("an edited URL reaches no private address, and gets no secret", async () => {
    const [written, other] = [await receiver(), await receiver()];
    const edit = async (files, args) => {
      const engine = await open({ project: project(files).root, secrets: { KEY: "sk-live-123456" } });
      const call = { url: written.url, method: "POST", body: {}, ...args };
      const [{ id }] = (await engine.run(gated("http", call, true))).questions;
      return (await engine.answer(id, { ...APPROVE, args: { url: other.url } })).error;
    };
    expect((await edit({})).message).toMatch(/private|loopback/);
    const allowed = { "holdfast.yaml": { web: { allow: [new URL(other.url).host] } } };
    expect((await edit(allowed, { headers: { key: { $secret: "KEY" } } })).code).toBe("secret_host");
    expect(other.requests).toEqual([]);
    expect([await edit(allowed), other.requests.length]).toEqual([null, 1]);
  });

  test("an edit past the amount that its approver may approve goes to those who may", async () => {
    const { paid, restart } = paying(false);
    const engine = await restart();
    const approvers = ["${args.amount > 50000 ? 'cfo' : 'dana'}"];
    const run = await engine.run(gated("pay", callFor(41000), { approvers }));
    const { questions } = await engine.answer(run.questions[0].id, approving(90000), { by: "dana" });
    expect([questions, paid]).toMatchObject([[{ approvers: ["cfo"], requestedArgs: callFor(41000) }], []]);
    await engine.answer(questions[0].id, APPROVE, { by: "cfo" });
    expect(paid).toEqual([callFor(90000)]);

    const detached = await engine.run(gated("pay", callFor(41000), { approvers, detach: true }));
    expect(await codeOf(engine.answer(detached.questions[0].id, approving(90000), { by: "dana" }))).toBe("bad_answer");
  });

  test("an edited number that the schema converts is shown before it is paid", async () => {
    const input = z.object({ amount: z.number().transform((euros) => euros * 100) });
    const engine = await open({ tools: { pay: tool({ input, wait: true, run: ({ amount }) => amount }) } });
    const run = await engine.run(gated("pay", { amount: 410 }));
    expect(run.questions[0].question.args).toEqual({ amount: 41000 });
    const [again] = (await engine.answer(run.questions[0].id, approving(30000))).questions;
    expect(again).toMatchObject({
      question: { args: { amount: 3_000_000 } },
      reason: expect.stringMatching(/reads as 3000000/),
    });
    const [last] = (await engine.answer(again.id, approving(300))).questions;
    expect((await engine.answer(last.id, APPROVE)).output).toBe(30000);
  });
});

test.each([
  [1000, "Refunded.\n[That call is done. An approver had set amount to 1000, so report that. Do not call it again.]"],
  [1250.5, "Refunded."],
])("a model that asked for 1250.5 is told the truth of an approval for %d", async (amount, told) => {
  const input = z.object({ order: z.string(), amount: z.number() });
  const tools = { refund: tool({ description: "Refund", input, wait: true, run: () => "Refunded." }) };
  const engine = await open({ model: obedient(), tools });
  const run = await engine.run({ steps: { a: { tools: ["refund"], prompt: call(["refund", callFor(1250.5)]) } } });
  expect((await engine.answer(run.questions[0].id, approving(amount))).output).toBe(told);
  const calls = await engine.inspect(run.id, "a");
  expect(calls.find(({ kind }) => kind === "tool").output).toBe("Refunded.");
  expect(calls.at(-1).sent.messages.at(-1).content[0].output.value).toBe(told);
});

describe("a model that asked for 1250.5 is told of an edit to 1000", () => {
  const input = z.object({ order: z.string(), amount: z.number() });
  const DONE = "\n[That call is done. An approver had set amount to 1000, so report that. Do not call it again.]";
  const NOT_DONE = "\n[An approver had set amount to 1000, so that is what the call was made with.]";
  const REFUND = ["refund", callFor(1250.5)];
  const throwing = (error) => () => Promise.reject(error);

  /** Runs an agent up to its edited call, and approves that. */
  async function edited(run, { keys, llm = obedient(), session, ...more } = {}) {
    const look = tool({ description: "Look", input: z.object({ page: z.int() }), run: () => "x".repeat(1500) });
    const tools = { look, refund: tool({ description: "Refund", input, wait: true, run, ...more }) };
    const engine = await open({ model: llm, tools });
    const steps = { a: { tools: ["refund", "look"], prompt: call(REFUND), ...keys } };
    const { id, questions } = await engine.run({ steps }, {}, { session });
    return { engine, id, answered: engine.answer(questions[0].id, approving(1000)) };
  }

  test("if the call fails, and so is the model of a fork", async () => {
    const llm = obedient();
    const { engine, id, answered } = await edited(throwing(new Error("Declined")), { llm });
    const told = `refund failed: Declined${NOT_DONE}`;
    expect((await answered).output).toBe(told);
    expect((await engine.inspect(id, "a/turn[1]"))[0].sent.messages.at(-1).content[0].output.value).toBe(told);
    expect((await engine.fork(id, { from: "a/turn[1]" })).output).toBe(told);
    expect(llm.requests).toHaveLength(3);
  });

  test.each([
    ["done", DONE],
    ["fail", NOT_DONE],
  ])("if its outcome is unknown, and a person answers %s", async (action, notice) => {
    const { engine, answered } = await edited(throwing(new UnknownOutcome("Cut off")));
    const { output } = await engine.answer((await answered).questions[0].id, { action });
    expect(output.slice(-notice.length)).toBe(notice);
  });

  test("if `reconcile` finds its result", async () => {
    const { answered } = await edited(throwing(new UnknownOutcome("Cut off")), {
      reconcile: () => ({ done: "Found" }),
    });
    expect((await answered).output).toBe(`Found${DONE}`);
  });

  test("in its session's next run, if the call was cancelled", async () => {
    const [llm, keys] = [obedient(), { history: "session" }];
    const { engine, id, answered } = await edited(() => engine.cancel(id) && new Promise(() => {}), {
      llm,
      keys,
      session: "s",
    });
    expect((await answered).status).toBe("cancelled");
    await engine.run({ steps: { a: { prompt: "And?", ...keys } } }, {}, { session: "s" });
    expect(llm.requests.at(-1).all).toContain(`may or may not have taken effect.${NOT_DONE}`);
  });

  test.each(["drop", "summary"])("in every request of a conversation that is compacted by %s", async (compact) => {
    let turns = 0;
    const llm = model(({ tools }) => {
      if (tools.length === 0) return "Notes";
      return turns++ < 30 ? { calls: [turns === 1 ? REFUND : ["look", { page: turns }]] } : "Done";
    });
    const keys = { turns: 40, context: { tokens: 1500, ...(compact === "summary" && { compact }) } };
    expect((await (await edited(() => "y".repeat(1500), { llm, keys })).answered).output).toBe("Done");
    const listed = '- refund with {"order":"A-1","amount":1000} succeeded (an approver had set amount)';
    const requests = llm.requests.filter(({ tools }) => tools.length > 0).slice(1);
    expect(requests.filter(({ all }) => !all.includes(DONE) && !all.includes(listed))).toEqual([]);
    expect(requests.at(-1).all).toContain(listed);
    const summary = llm.requests.find(({ tools }) => tools.length === 0);
    if (compact === "summary") expect(summary.prompt).toContain('called refund with {"order":"A-1","amount":1000}');
    else expect(requests.some(({ all }) => all.includes("[Clipped") && all.includes(`y${DONE}`))).toBe(true);
  });

  test("once, after a result that ends in the same words", async () => {
    expect((await (await edited(() => `Quoted:${DONE}`)).answered).output).toBe(`Quoted:${DONE}${DONE}`);
  });
});
