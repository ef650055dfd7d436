import { inMemory, tool, workflow } from "holdfast";
import { expect, test } from "vitest";
import { z } from "zod";
import { questionLetter } from "../../src/announce/channels/email-text.ts";
import { strictSchema } from "../../src/models/http/strict-schema.ts";
import { amountsIn } from "../../src/schema/money.ts";
import { readDecimal } from "../../ui/forms/numbers.ts";
import { eventsOf, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { APPROVE, paying, scripted } from "./support.js";

const money = (mark) => ({ "x-money": mark });
const CENTS = money({ currency: "EUR", unit: "minor" });
const PAY = { steps: { pay: { call: "pay", with: { order: "A-1", amount: 5 } } } };

test("a gate in a workflow shows its expressions, again after an edit at another gate, and when it is detached", async () => {
  const engine = await paying({ approvers: ["risk"] }).restart();
  const wait = { show: { why: "${inputs.why}", twice: "${args.amount * 2}" }, detach: true };
  const run = await engine.run(
    { inputs: { why: "string" }, steps: { pay: { ...PAY.steps.pay, wait } } },
    { why: "Broken" },
  );
  expect(run.questions[0].show).toEqual({ why: "Broken", twice: 10 });
  const [second] = (await engine.answer(run.questions[0].id, APPROVE)).questions;
  expect(second.show).toBeUndefined();
  const [third] = (await engine.answer(second.id, { ...APPROVE, args: { amount: 4 } }, { by: "risk" })).questions;
  expect(third.show.why).toBe("Broken");
});

test("a tool looks up what it shows once, beside what its agent's step shows, and no model sees either", async () => {
  let looks = 0;
  const show = async ({ order }) => ({ customer: `Owner of ${order}`, looks: ++looks });
  const replies = [{ turn: 0, calls: [{ tool: "pay", args: { order: "A-1", amount: 5 } }] }, { text: "Done." }];
  const { restart, paid } = paying({ show }, scripted(replies));
  const steps = { settle: { prompt: "Settle it.", tools: ["pay"], show: { ticket: "T-${1 + 1}" } } };
  const { id, questions } = await (await restart()).run({ steps });
  expect(questions[0].show).toEqual({ ticket: "T-2", customer: "Owner of A-1", looks: 1 });
  const engine = await restart();
  await engine.answer(questions[0].id, APPROVE);
  expect([paid.length, looks]).toEqual([1, 1]);
  expect(JSON.stringify(await engine.inspect(id, "settle"))).not.toMatch(/T-2|Owner of/);
});

test("a show that throws neither lets the call by nor stops it", async () => {
  const { restart, paid } = paying({ show: () => Promise.reject(new Error("CRM is down")) });
  const engine = await restart();
  const { id, questions } = await engine.run(PAY);
  expect([questions[0].show, paid]).toEqual([expect.stringContaining("could not be looked up"), []]);
  expect(await eventsOf(engine, id)).toContainEqual(expect.objectContaining({ code: "show_failed" }));
});

test("in code, a call and a prompt show what they are given, as it is", async () => {
  const replies = [{ turn: 0, calls: [{ tool: "pay", args: { order: "A-1", amount: 5 } }] }];
  const engine = await paying(true, scripted(replies)).restart();
  const run = (_input, flow) =>
    Promise.all([
      flow.call("one", () => 1, {}, { wait: { show: "${one}" } }),
      flow.prompt("two", { prompt: "Go", tools: ["pay"], show: "${two}" }),
    ]);
  const { questions } = await engine.run(workflow({ name: "both", run }));
  expect(questions.map(({ show }) => show)).toEqual(["${one}", "${two}"]);
});

test.each([
  [4100000, { currency: "EUR", unit: "minor" }, "EUR 41 000.00"],
  [-5, { currency: "USD", unit: "minor" }, "USD -0.05"],
  [41000, { currency: "JPY", unit: "minor" }, "JPY 41 000"],
  [1500, { currency: "KWD", unit: "minor" }, "KWD 1.5000"],
  [19.995, { currency: "EUR", unit: "major" }, "EUR 19.9950"],
  ["12345678901234567890.10", { currency: "GBP", unit: "major" }, "GBP 12 345 678 901 234 567 890.10"],
  [150000000, { currency: "BTC", unit: "minor", decimals: 8 }, "BTC 1.50000000"],
  [250, { currency_from: "good", unit: "minor" }, "CHF 2.50"],
  [250, { currency_from: "bad", unit: "minor" }, undefined],
])("%j as %j reads %j", (amount, mark, text) => {
  const schema = { properties: { amount: money(mark) } };
  expect(amountsIn({ amount, good: "chf", bad: "EURO" }, schema)[0]?.text).toBe(text);
});

test("money is found through Zod's references, lists and nullables", () => {
  const Cents = z.int().meta({ id: "Cents", ...CENTS });
  const schema = z.toJSONSchema(z.object({ lines: z.array(z.object({ net: Cents })), tip: Cents.nullable() }));
  expect(amountsIn({ lines: [{ net: 100 }], tip: 5 }, schema)).toEqual([
    { trail: ["lines", 0, "net"], text: "EUR 1.00" },
    { trail: ["tip"], text: "EUR 0.05" },
  ]);
});

test("a schema with money in it is still held to OpenAI's strict mode", () => {
  const schema = { type: "object", properties: { cents: { type: "integer", ...CENTS } }, required: ["cents"] };
  expect(strictSchema(schema).properties).toEqual({ cents: { type: "integer" } });
});

test("an amount that is written in any country's way is read as itself, or refused", () => {
  let seed = 7;
  const random = (below) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  for (const locale of ["en-US", "de-DE", "fr-FR", "de-CH", "en-IN", "sv-SE"]) {
    const format = new Intl.NumberFormat(locale, { maximumFractionDigits: 3 });
    let read = 0;
    for (let round = 0; round < 300; round++) {
      const number = (random(10 ** (1 + random(9))) / 10 ** random(4)) * (random(5) ? 1 : -1);
      const { decimal } = readDecimal(format.format(number));
      if (decimal !== undefined)
        expect([format.format(number), Number(decimal)]).toEqual([format.format(number), number]);
      if (decimal !== undefined) read++;
    }
    expect(read).toBeGreaterThan(50);
  }
});

test.each([
  [{ currency: "EUR" }, 'needs a "unit"'],
  [{ currency: "EURO", unit: "minor" }, "not an ISO 4217 currency"],
  [{ unit: "minor" }, 'one of "currency" and "currency_from"'],
  [{ currency_from: "curency", unit: "minor" }, 'names "curency"'],
  ["EUR", "must be a map"],
])("a gate and an ask refuse the mark %j", async (mark, message) => {
  const input = z.object({ currency: z.string(), amount: z.number().meta(money(mark)) });
  const engine = await open({ tools: { pay: tool({ input, wait: true, run() {} }) } });
  const steps = {
    pay: { call: "pay", with: { currency: "EUR", amount: 5 } },
    sum: { ask: "How much?", schema: z.toJSONSchema(input) },
  };
  const problem = { code: "bad_schema", message: expect.stringContaining(message) };
  expect((await engine.check({ steps })).problems).toMatchObject([problem, problem]);
});

test("an amount that its schema turns into another unit is shown as a bare number", async () => {
  const amount = z
    .number()
    .meta(money({ currency: "EUR", unit: "major" }))
    .transform((euros) => euros * 100);
  const announce = inMemory();
  const engine = await open({ announce, tools: { pay: tool({ input: z.object({ amount }), wait: true, run() {} }) } });
  await engine.run({ steps: { pay: { call: "pay", with: { amount: 5 } } } });
  await engine.deliver();
  expect(announce.last().question).toEqual({ function: "pay", args: { amount: 500 } });
});

test("an announcement keeps agent-wait's keys, and a message to a person gives the amount and what it is for", async () => {
  const announce = inMemory();
  const pay = tool({ input: z.object({ cents: z.int().meta(CENTS) }), wait: { show: "A broken teapot" }, run() {} });
  const engine = await open({ announce, tools: { pay } });
  const { questions } = await engine.run({ steps: { pay: { call: "pay", with: { cents: 4100000 } } } });
  await engine.deliver();
  expect(announce.last().question).toEqual({
    function: "pay",
    args: { cents: 4100000 },
    amounts: { cents: "EUR 41 000.00" },
    show: "A broken teapot",
  });
  const { subject, text } = questionLetter(announce.last(), questions[0], {});
  expect(subject).toBe("A call to pay for EUR 41 000.00");
  expect(text).toContain("> What it is for:\n> A broken teapot");
});

test("the terminal gives the amount of a gate, of an edit, and of a call whose outcome is unknown", async () => {
  const here = project({
    "tools.mjs": `import { tool, UnknownOutcome } from "holdfast";
      export const pay = tool({
        input: { type: "object", properties: { cents: ${JSON.stringify(CENTS)} } },
        wait: { show: "A broken teapot" },
        run() { throw new UnknownOutcome("No reply."); },
      });`,
    "pay.yaml": { steps: { pay: { call: "pay", with: { cents: 4100000 } } } },
  });
  const { stdout, stderr } = await here.holdfast("run", "pay.yaml", "--id", "one");
  expect(stdout + stderr).toMatch(/What it is for:\n +A broken teapot\n +Amount: EUR 41 000.00, in the field "cents"/);
  await here.holdfast("answer", /q_\w+/.exec(stdout + stderr)[0], "approve", "--args", '{"cents": 3000000}');
  await here.holdfast("resume", "one");
  const shown = (await here.holdfast("show", "one")).stdout;
  expect(shown).toContain("cents from EUR 41 000.00 to EUR 30 000.00");
  expect(shown).toMatch(/may or may not have taken effect.*Amount: EUR 30 000.00/s);
});
