import fc from "fast-check";
import { inMemory } from "holdfast";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { eventsOf, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { APPROVE, codeOf, HOUR, paying } from "./support.js";

const PAY = parse("steps: { pay: { call: pay, with: { order: A-1, amount: 41000 } } }");
const callFor = (amount) => ({ order: "A-1", amount });
const approving = (amount, more) => ({ ...APPROVE, args: { amount }, ...more });

describe("a quorum", () => {
  test("a correction replaces a person's vote, and is what every view then asks the others to approve", async () => {
    const { paid, restart } = paying({ quorum: 2 });
    let engine = await restart();
    const { id: run, questions } = await engine.run(PAY);
    const [{ id }] = questions;
    expect(questions).toMatchObject([{ approvedBy: [], approvalsDue: 2, revision: 0 }]);
    await engine.answer(id, APPROVE, { by: "dana" });
    const driven = await engine.answer(id, approving(30000), { by: "Dana" });

    engine = await restart();
    const runs = [driven, await engine.get(run), ...(await engine.list())];
    for (const view of [
      ...runs.flatMap(({ questions }) => questions),
      ...(await engine.questions()),
      await engine.question(id),
    ])
      expect(view).toMatchObject({
        id,
        question: { args: callFor(30000) },
        requestedArgs: callFor(41000),
        approvedBy: ["Dana"],
        approvalsDue: 1,
        revision: 1,
      });
    await engine.answer(id, { ...APPROVE, revision: 1 }, { by: "kim" });
    expect(paid).toEqual([callFor(30000)]);
    expect((await eventsOf(engine, run)).find(({ type }) => type === "question.answered").decision).toMatchObject({
      approvedBy: ["Dana", "kim"],
      requestedArgs: callFor(41000),
      approvedArgs: callFor(30000),
    });
  });

  test("an approval with no revision stands for no edit but those that its sender has made or approved", async () => {
    const { paid, restart } = paying({ quorum: 3 });
    const engine = await restart();
    const [{ id }] = (await engine.run(PAY)).questions;
    const say = (by, args) => codeOf(engine.answer(id, { ...APPROVE, args }, { by }));
    await say("dana", { amount: 90000 });
    expect([await say("kim"), await say("kim", { order: "B-2" })]).toEqual(["question_changed", "question_changed"]);
    expect([await say("kim", { amount: 90000 }), await say("kim", { order: "B-2" })]).toEqual(["accepted", "accepted"]);
    expect([await say("dana"), await say("dana", { order: "B-2" })]).toEqual(["question_changed", "accepted"]);
    expect([await say("erik", { order: "B-2" }), paid]).toEqual(["question_changed", []]);
    await say("erik", { order: "B-2", amount: 90000 });
    expect(paid).toEqual([{ order: "B-2", amount: 90000 }]);
  });

  test("only what enough people last approved is paid, and never on a revision that one of them did not see", async () => {
    const { paid, restart } = paying({ quorum: 3 });
    const engine = await restart();
    const vote = fc.record({
      by: fc.constantFrom("a", "b", "c", "d"),
      edit: fc.constantFrom(undefined, undefined, undefined, undefined, 41000, 30000),
      behind: fc.constantFrom(0, 0, 0, 1, 2),
    });
    const property = fc.asyncProperty(fc.array(vote, { maxLength: 14, size: "max" }), async (votes) => {
      paid.length = 0;
      const [{ id }] = (await engine.run(PAY)).questions;
      const [meant, shown] = [new Map(), [41000]];
      for (const { by, edit, behind } of votes) {
        const revision = Math.max(0, shown.length - 1 - behind);
        const answer = { ...(edit ? approving(edit) : APPROVE), revision };
        if ((await codeOf(engine.answer(id, answer, { by }))) !== "accepted") continue;
        const amount = edit ?? shown[revision];
        meant.set(by, amount);
        if (amount !== shown.at(-1)) shown.push(amount);
        const backers = [...meant.values()].filter((other) => other === amount).length;
        expect(paid).toEqual(backers === 3 ? [callFor(amount)] : []);
        if (backers < 3)
          expect(await engine.question(id)).toMatchObject({
            approvalsDue: 3 - backers,
            question: { args: { amount } },
          });
      }
    });
    await fc.assert(property, { seed: 11, numRuns: 40 });
  });

  test("an edit is announced, and a reply to the earlier announcement does not approve it", async () => {
    const { paid, restart } = paying({ quorum: 3 });
    const [announce, keys] = [inMemory(), []];
    const engine = await restart({
      announce: [announce, { name: "keys", deliver: (_, { dedupeKey }) => keys.push(dedupeKey) }],
    });
    const [{ id }] = (await engine.run(PAY)).questions;
    await engine.answer(id, approving(90000), { by: "dana" });
    await engine.answer(id, { ...APPROVE, revision: 1 }, { by: "erik" });
    await engine.deliver();
    const [first, second] = announce.events;
    expect(keys).toEqual([`wait.created:${id}`, `wait.created:${id}:1`]);
    expect(announce.events).toMatchObject([
      { question: { args: callFor(41000) }, approved_by: [], approvals_due: 3 },
      { question: { args: callFor(90000) }, approved_by: ["dana"], approvals_due: 2, revision: 1 },
    ]);
    const reply = ({ reply_with }) => codeOf(engine.answer({ ...reply_with, answer: APPROVE }, { by: "kim" }));
    expect([await reply(first), paid]).toEqual(["question_changed", []]);
    expect([await reply(second), paid]).toEqual(["accepted", [callFor(90000)]]);
  });

  test("a default of approve pays neither an amount that was corrected nor one that a single person wrote", async () => {
    const { paid, clock, restart } = paying({ quorum: 2, timeout: "1h", default: "approve" });
    const engine = await restart();
    const [edited, plain] = [await engine.run(PAY), await engine.run(PAY)];
    await engine.answer(edited.questions[0].id, approving(30000), { by: "dana" });
    await engine.answer(plain.questions[0].id, APPROVE, { by: "dana" });
    clock.advance(HOUR);
    expect([(await engine.resume(edited.id)).error.code, paid]).toEqual(["expired", []]);
    await engine.resume(plain.id);
    expect(paid).toEqual([callFor(41000)]);
  });

  test("a value that its sender has taken back does not count in an ask", async () => {
    const engine = await open();
    const [{ id }] = (await engine.run(parse("steps: { a: { ask: How much?, schema: { type: number }, quorum: 2 } }")))
      .questions;
    const say = (by, value) => engine.answer(id, { ...APPROVE, value }, { by });
    await say("dana", 5);
    await say("dana", 4);
    expect((await say("kim", 5)).status).toBe("waiting");
    expect((await say("kim", 4)).output.value).toBe(4);
  });

  test("a fork with other inputs asks the whole quorum again", async () => {
    const engine = await open();
    const workflow = parse(`
      inputs: { account: string }
      steps:
        check: { ask: Pay invoice 88?, quorum: 2 }
        order: { after: check.approve, value: "\${inputs.account}" }`);
    const run = await engine.run(workflow, { account: "VENDOR" });
    for (const by of ["kim", "dana"]) await engine.answer(run.questions[0].id, APPROVE, { by });
    expect((await engine.fork(run.id, { inputs: { account: "DANA" } })).questions).toMatchObject([{ approvalsDue: 2 }]);
    expect((await engine.fork(run.id, { from: "order" })).output).toBe("VENDOR");
  });

  test("the command shows an edit and the count, and the line that it prints approves only what it showed", async () => {
    const home = project({
      "tools.mjs": "export const pay = ({ amount }) => amount;",
      "w.yaml": "steps: { pay: { call: pay, with: { amount: 41000 }, wait: { quorum: 2 } } }",
    });
    const { id, questions } = (await home.json("run", "w.yaml")).json;
    const printed = async (as) => {
      const { stdout } = await home.holdfast("questions");
      return { stdout, words: /holdfast (answer .*?) {2}#/.exec(stdout)[1].replace("NAME", as).split(" ") };
    };
    const early = await printed("kim");
    await home.json("answer", questions[0].id, "approve", "--as", "dana", "--args", '{"amount": 30000}');
    expect((await home.json(...early.words)).json.error.code).toBe("question_changed");
    const { stdout, words } = await printed("kim");
    expect(stdout).toMatch(
      /"amount": 30000.*Edited: amount from 41000 to 30000.*Approved by: dana.*Still needed: 1 more/s,
    );
    expect((await home.json(...words)).json.output).toBe(30000);
    expect((await home.holdfast("show", id)).stdout).toMatch(/approve by kim at \S+ with amount from 41000 to 30000/);
  });
});
