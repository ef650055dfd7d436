import { inMemory, questionIdFor } from "holdfast/wait";
import { afterEach, describe, expect, test, vi } from "vitest";
import { FRAMEWORKS, INVOICE } from "./frameworks.js";

for (const name of Object.keys(process.env)) if (/^LANG(SMITH|CHAIN)_/.test(name)) delete process.env[name];
Object.assign(process.env, { LANGSMITH_TRACING: "false", DO_NOT_TRACK: "1", AWS_EC2_METADATA_DISABLED: "true" });
afterEach(() => vi.useRealTimers());

const LARGE = { invoice: "inv-88", cents: 920_000 };
const SMALL = { invoice: "inv-1", cents: 5 };

describe.each(FRAMEWORKS)("$name", ({ agentOn, publishInterrupts }) => {
  async function begin(options, calls = [LARGE]) {
    const [ran, memory] = [[], inMemory()];
    function pay_invoice(args, _context, decision) {
      ran.push(decision === undefined ? args : { args, decision });
      return "paid";
    }
    const agent = agentOn(options, pay_invoice, calls);
    const publish = async (result) => publishInterrupts(await result, agent.thread, memory);
    const envelopes = await publish(agent.start());
    const answer = (given, { reply_with } = envelopes[0]) => publish(agent.resume({ ...reply_with, answer: given }));
    return { ran, memory, agent, envelopes, publish, answer };
  }

  test("a call parks, is published as agent-wait would, and runs once on approval", async () => {
    vi.useFakeTimers({ toFake: ["Date"], now: new Date("2026-01-01T16:00:00Z") });
    const policy = { timeout: "P2D", default: { action: "reject" }, answer_ttl: "PT1H", tags: { desk: "payables" } };
    const { ran, memory, agent, envelopes, answer } = await begin(policy);
    const [{ event_id, question_id }] = envelopes;
    const { thread: thread_id } = agent;
    expect(JSON.stringify(memory.events)).toBe(
      JSON.stringify([
        {
          type: "wait.created",
          event_id,
          thread_id,
          question_id,
          question: { function: "pay_invoice", args: LARGE },
          allowed_actions: ["approve", "reject"],
          expires_at: "2026-01-03T16:00:00Z",
          default: { action: "reject" },
          answer_ttl: "PT1H",
          source: { function: "pay_invoice" },
          reply_to: null,
          reply_with: { thread_id, question_id, answer: null },
          correlation: null,
          tags: { desk: "payables" },
        },
      ]),
    );
    expect(ran).toEqual([]);
    expect(await answer({ action: "approve" })).toEqual([]);
    expect(ran).toEqual([LARGE]);
    expect(agent.told()).toContain("paid");
  });

  test("publishing again keeps the id and the deadline", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    const { agent, envelopes, publish } = await begin({ timeout: 3600 });
    vi.setSystemTime(Date.now() + 600_000);
    const [again] = await publish(agent.reenter());
    expect(again).toEqual({ ...envelopes[0], event_id: again.event_id });
    expect(again.event_id).not.toBe(envelopes[0].event_id);
  });

  test.each([[{ action: "reject", text: "Too much" }], ["approve"], [true], [false], [null]])(
    "%j is no approval",
    async (given) => {
      const { ran, agent, answer } = await begin({});
      expect(await answer(given)).toEqual([]);
      expect(ran).toEqual([]);
      if (given?.text) expect(agent.told()).toContain(given.text);
    },
  );

  test("`when` lets a call by, and a `when` that throws does not", async () => {
    const passed = await begin({ when: ({ cents }) => cents > 100 }, [SMALL]);
    expect([passed.ran, passed.envelopes]).toEqual([[SMALL], []]);
    const thrown = await begin({ when: ({ missing }) => missing.cents > 100 });
    expect([thrown.ran, thrown.envelopes.length]).toEqual([[], 1]);
  });

  test.each([
    [{ action: "reject" }, []],
    [{ action: "approve", args: { cents: 100 } }, [{ ...LARGE, cents: 100 }]],
  ])("%j holds though `when` has turned false since the call parked", async (given, expected) => {
    let limit = 100;
    const { ran, answer } = await begin({ when: ({ cents }) => cents > limit });
    limit = Infinity;
    await answer(given);
    expect(ran).toEqual(expected);
  });

  test("edited arguments run", async () => {
    const { ran, answer } = await begin({});
    await answer({ action: "approve", args: { cents: 100 } });
    expect(ran).toEqual([{ ...LARGE, cents: 100 }]);
  });

  test.each([
    [{}, { cents: "100" }],
    [{}, { user: "admin" }],
    [{ input: INVOICE }, { cents: -1 }],
    [{ input: INVOICE }, { cent: 1 }],
  ])("unsound edits run nothing (%#)", async (options, args) => {
    const { ran, agent, answer } = await begin(options);
    await answer({ action: "approve", args });
    expect(ran).toEqual([]);
    expect(agent.told()).toContain("did not run");
  });

  test("a function that decides gets the whole answer, a rejection too", async () => {
    const { ran, answer } = await begin({ decides: true });
    const decision = { action: "reject", args: { cents: 1 } };
    await answer(decision);
    expect(ran).toEqual([{ args: LARGE, decision }]);
  });

  test("calls of one turn are separate questions, and none runs twice", async () => {
    const other = { invoice: "inv-89", cents: 700 };
    const { ran, memory, agent, envelopes, publish } = await begin({ when: ({ cents }) => cents > 100 }, [
      other,
      SMALL,
      LARGE,
    ]);
    const replyTo = ({ reply_with, question }) => ({
      ...reply_with,
      answer: { action: question.args.cents === 700 ? "approve" : "reject" },
    });
    for (let open = envelopes; open.length > 0; ) open = await publish(agent.resume(...open.map(replyTo)));
    expect(new Set(memory.events.map(({ question_id }) => question_id)).size).toBe(2);
    expect(ran).toEqual([SMALL, other]);
  });

  test("async mode publishes at the call, parks nothing and never runs the function", async () => {
    const announce = inMemory();
    const { ran, agent, envelopes } = await begin({ mode: "async", announce });
    const id = questionIdFor(agent.thread, "pay_invoice", LARGE);
    expect([ran, envelopes]).toEqual([[], []]);
    expect(announce.events).toMatchObject([{ thread_id: agent.thread, question_id: id, reply_to: null }]);
    expect(agent.told()).toMatch(new RegExp(`pending_approval.*${id}`));
  });

  test("async mode does not claim that someone was asked when nobody was", async () => {
    const { agent } = await begin({ mode: "async", announce: () => Promise.reject(new Error("Down")) });
    expect(agent.told()).toContain("reached nobody");
  });
});
