import { tool, UnknownOutcome } from "holdfast";
import { manualClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { rekey } from "../encryption/contract.js";
import { newKey } from "../encryption/workload.js";
import { mounted, shop } from "./support.js";

const APPROVE = { action: "approve" };

export const PAYMENT = {
  type: "object",
  properties: {
    order: { type: "string" },
    cents: { type: "integer", minimum: 1, "x-money": { currency: "EUR", unit: "minor" } },
  },
  required: ["order", "cents"],
};

/** A server whose workflow `pay` waits for finance. `paid` has each payment, and an order's name can make it go wrong. */
export async function payments({ wait, steps, files, ...options } = {}) {
  const paid = [];
  const send = tool({
    input: PAYMENT,
    run(args) {
      if (args.order === "BROKEN") throw new Error("bank.internal said no");
      if (args.order === "LOST") throw new UnknownOutcome("The reply was lost.");
      return paid.push(args);
    },
    undo: () => paid.pop(),
  });
  const workflow = {
    inputs: { order: "string", cents: "integer", note: { default: "None" }, within: { default: "2d" } },
    steps: {
      sent: {
        call: "send",
        with: { order: "${inputs.order}", cents: "${inputs.cents}" },
        wait: { approvers: ["finance"], timeout: "${inputs.within}", show: { note: "${inputs.note}" }, ...wait },
        undo: true,
      },
      ...steps,
    },
  };
  const server = await mounted(
    { ...shop(), "workflows/pay.yaml": workflow, ...files },
    { tools: { send }, ...options },
  );
  return {
    ...server,
    paid,
    /** Gives the question. */
    ask: async (order, cents, more, as) => (await server.run("pay", { order, cents, ...more }, as)).questions[0],
    answer: ({ id }, as, answer = APPROVE) => server.post(`/v1/questions/${id}/answer?wait=true`, answer, as),
    inbox: async (query = "", as = "dana") => (await server.get(`/v1/inbox?${query}`, as)).body,
    history: async (query = "", as = "dana") => (await server.get(`/v1/inbox/history?${query}`, as)).body,
  };
}

const ordersIn = ({ items }) => items.map(({ about }) => about.split(" · ")[0]);

/** `fresh` gives an empty store. */
export function inboxContract(fresh) {
  test.each([
    ["in clear", {}],
    ["encrypted", { HOLDFAST_ENCRYPTION_KEY: newKey() }],
  ])("%s, an inbox is searched, filtered, sorted and paged, and follows every change", async (_name, secrets) => {
    const clock = manualClock();
    const files = { "workflows/other.yaml": { steps: { ok: { ask: "Hire Zoë?", approvers: ["finance"] } } } };
    const { ask, answer, inbox, history, run, engine } = await payments({
      store: await fresh(),
      secrets,
      clock,
      files,
    });
    expect(await inbox()).toEqual({ items: [], next: null, total: 0, yours: 0, workflows: [] });
    const asked = {};
    for (const [order, cents, within] of [
      ["A", 4100000, "3d"],
      ["B", 1250, "30m"],
      ["C", 99, "2d"],
    ]) {
      asked[order] = await ask(order, cents, { within, note: `Ticket about ${order === "C" ? "teapots" : "tea"}` });
      await clock.advance(1000);
    }
    await run("other");
    const all = await inbox("kind=gate");
    expect(all).toMatchObject({ total: 3, yours: 4, workflows: ["other", "pay"] });
    expect(all.items[0]).toMatchObject({
      id: asked.B.id,
      title: "Send",
      amount: "EUR 12.50",
      about: "B · Ticket about tea",
    });
    const expected = {
      "": ["B", "C", "A", ""],
      "sort=oldest&workflow=pay": ["A", "B", "C"],
      "sort=newest&kind=gate": ["C", "B", "A"],
      "due=1h": ["B"],
      "search=TEAPOT ticket": ["C"],
      "search=zoe": [""],
      "search=41.000": ["A"],
      "search=41,000.00": ["A"],
      "search=12,50": ["B"],
      "search=%25": [],
    };
    for (const [query, orders] of Object.entries(expected)) expect(ordersIn(await inbox(query)), query).toEqual(orders);

    const first = await inbox("limit=2");
    await answer(asked.C, "erik");
    expect(ordersIn(await inbox(`limit=2&after=${first.next}`))).toEqual(["A", ""]);
    await engine.erase(asked.A.run, { cancel: true });
    await clock.advance(3_600_000);
    expect(ordersIn(await inbox())).toEqual([""]);
    expect(ordersIn(await history("search=teapots", "erik"))).toEqual(["C"]);
    await engine.erase(asked.C.run);
    expect(await history("", "erik")).toEqual({ items: [], next: null });
  });

  test("a history has each person's own answers, newest first, and outlasts the encryption of its store", async () => {
    const [store, clock] = [await fresh(), manualClock()];
    const before = await payments({ store, clock, wait: { quorum: 2 } });
    const [a, b, c] = [await before.ask("A", 500), await before.ask("B", 600), await before.ask("C", 700)];
    for (const [question, as, given] of [
      [c, "dana", APPROVE],
      [a, "dana", APPROVE],
      [b, "dana", { action: "reject" }],
      [c, "dana", { ...APPROVE, args: { cents: 650 } }],
      [a, "erik", { ...APPROVE, args: { cents: 400 } }],
    ]) {
      await clock.advance(1000);
      await before.answer(question, as, given);
    }
    // Her approval of C counts, and that of A no longer does.
    expect(await before.inbox()).toMatchObject({
      yours: 1,
      items: [{ id: a.id, amount: "EUR 4.00", approvalsDue: 1 }],
    });
    await before.answer(c, "erik", { ...APPROVE, revision: 1 });
    await before.stop();
    const key = newKey();
    await rekey(store, key);
    const { history } = await payments({ store, clock, secrets: { HOLDFAST_ENCRYPTION_KEY: key } });
    const first = await history("limit=2");
    expect([...first.items, ...(await history(`after=${first.next}`)).items]).toMatchObject([
      { id: c.id, amount: "EUR 6.50", answer: APPROVE, outcome: "succeeded", editedSince: false },
      { id: b.id, amount: "EUR 6.00", answer: { action: "reject" }, outcome: "not_made" },
      { id: a.id, amount: "EUR 5.00", state: "open", approvalsDue: 1, editedSince: true },
    ]);
    expect(ordersIn(await history("", "erik"))).toEqual(["C", "A"]);
    expect((await history("", "vera")).items).toEqual([]);
  });
}
