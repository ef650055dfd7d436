import { tool, UnknownOutcome } from "holdfast";
import { expect, test } from "vitest";
import { z } from "zod";
import { mounted, shop } from "../server/support.js";
import { useConsole } from "../support/console.js";

const visit = useConsole();

/** Starts a workflow, and opens the inbox. `faultAt` waits for words among those that describe a field. */
async function asking(workflow, { tools, as = "admin", ...options } = {}) {
  const server = await mounted({ ...shop(), "workflows/form.yaml": workflow }, { tools });
  const { id } = await server.run("form", {}, as);
  const visited = await visit(server.url, as, options);
  const field = (label) => visited.page.getByRole("article").getByLabel(label);
  const faultAt = async (label, text) => {
    const notes = await field(label).and(visited.page.locator("[aria-invalid=true]")).getAttribute("aria-describedby");
    await visited.page.locator(`[id="${notes}"]`).getByText(text).waitFor();
  };
  return {
    ...visited,
    ...server,
    id,
    field,
    faultAt,
    output: async () => (await server.until(id, "completed")).output,
  };
}

test("lists, choices, dates and nested objects are real fields, each with its own fault in plain words", async () => {
  const Terms = z.object({
    seats: z.int().min(1).max(50).meta({ title: "Number of seats" }),
    code: z
      .string()
      .regex(/^[A-Z]{2}-\d+$/)
      .meta({ examples: ["AB-123"] })
      .refine((code) => code !== "XX-1", "that code is taken"),
    start: z.iso.date(),
    call: z.iso.datetime().optional(),
    plan: z.enum(["basic", "pro"]),
    trial: z.boolean().nullable(),
    extras: z.array(z.enum(["support", "training"])).meta({ uniqueItems: true }),
    lines: z
      .array(z.object({ item: z.string(), cents: z.int().meta({ "x-money": { currency: "EUR", unit: "minor" } }) }))
      .min(1),
    contact: z.object({ email: z.email() }).optional(),
    note: z.string(),
  });
  const actions = { send: "It can go as it is", revise: "Sales must look again" };
  const workflow = { steps: { terms: { ask: "Terms?", actions, schema: "Terms" } }, output: "${steps.terms.value}" };
  const { page, button, see, field, faultAt, output, accessible } = await asking(workflow, {
    tools: { Terms },
    timezoneId: "Europe/Berlin",
  });
  for (const text of ["At least 1, and at most 50.", "Written like AB-123.", "Sales must look again"]) await see(text);
  await button("Revise").click();
  await see("You have not filled in the form.");
  await button("Go back").click();
  await button("Send").click();
  await faultAt("Number of seats", "Fill this in.");

  await button("Add Contact").click();
  const wrong = [
    ["Number of seats", "51", "This must be at most 50.", " 12 "],
    ["Code", "ab", "This must be written like AB-123.", "XX-1"],
    ["Email", "kim", "This must be an e-mail address", "kim@example.com"],
    ["Amount", "1.5055", "EUR has only 2 decimals.", "19.99"],
    ["Note", "   ", "Fill this in.", "007"],
  ];
  for (const [label, typed, fault] of wrong) {
    await field(label).fill(typed);
    await faultAt(label, fault);
  }
  await accessible();
  for (const [label, , , right] of wrong) await field(label).fill(right);
  await field("Start").fill("2030-12-31");
  await field("Call").fill("2030-07-01T17:00");
  await field("Plan").selectOption("pro");
  await field("training").check();
  await field("Item").fill("Gone");
  await button("Add to Lines").click();
  await field("Item").last().fill("Tea");
  await field("Amount").last().fill("1 019.99");
  await button("Remove Lines 1").click();
  await button("Send").click();
  await faultAt("Code", "That code is taken.");
  await field("Code").fill("AB-7");
  await button("Send").click();
  expect(await output()).toEqual({
    seats: 12,
    code: "AB-7",
    start: "2030-12-31",
    call: "2030-07-01T15:00:00Z",
    plan: "pro",
    trial: null,
    extras: ["training"],
    lines: [{ item: "Tea", cents: 101999 }],
    contact: { email: "kim@example.com" },
    note: "007",
  });
  await page.getByRole("article").getByText("EUR 1 019.99").waitFor();
});

test("an edit changes only what was touched and may be, however deep, and a new currency is a new amount", async () => {
  const sent = [];
  const cents = { type: "integer", "x-money": { currency_from: "currency", unit: "minor" } };
  const input = {
    type: "object",
    properties: { cents, currency: { enum: ["EUR", "JPY"] }, rush: { default: true }, fees: {}, account: {}, memo: {} },
  };
  const args = {
    account: "DE-1",
    cents: 41000,
    currency: "EUR",
    fees: { bank: 1.125, agent: 2000 },
    memo: "pay \u202e001",
  };
  const wait = { approvers: ["owner"], editable: ["cents", "currency", "fees"] };
  const { page, button, see, field, faultAt, output } = await asking(
    { steps: { sent: { call: "send", with: args, wait } } },
    { tools: { send: tool({ input, run: (given) => sent.push(given) }) }, as: "rita" },
  );
  for (const text of ["pay \\u202e001", "1.1250"]) await see(text);
  await button("Edit").click();
  expect(await field("Account").isEditable()).toBe(false);
  await field("Agent").fill("1,500");
  await button("Approve with changes").click();
  await faultAt("Agent", "1,500 could mean 1500 or 1.5.");
  await field("Agent").fill("1500");
  await field("Currency").selectOption("JPY");
  await button("Approve with changes").click();
  expect(await page.getByRole("dialog").getByRole("listitem").allInnerTexts()).toEqual([
    "Amount from EUR 410.00 to JPY 41 000",
    "Currency from EUR to JPY",
    "Fees › Agent from 2000 to 1500",
  ]);
  await button("Confirm and approve").click();
  await output();
  expect(sent).toEqual([{ ...args, currency: "JPY", fees: { bank: 1.125, agent: 1500 } }]);
});

test("after a crash, a result that a later step reads must be given, in a form of its own", async () => {
  const charge = tool({
    output: z.object({ receipt: z.string() }),
    run: () => Promise.reject(new UnknownOutcome("No reply.")),
  });
  const workflow = { steps: { paid: { call: "charge" } }, output: "${steps.paid.receipt}" };
  const { button, field, faultAt, output, engine, id } = await asking(workflow, { tools: { charge } });
  await engine.resume(id);
  await button("Yes, go on (done)").click();
  await faultAt("Receipt", "Fill this in.");
  await field("Receipt").fill("R-1");
  await button("Yes, go on (done)").click();
  expect(await output()).toBe("R-1");
});

test("free text is sent as it is typed, and spaces are no answer", async () => {
  const { button, field, output } = await asking({
    steps: { note: { ask: "Else?", actions: [] } },
    output: "${steps.note.text}",
  });
  await field("Your answer").fill("  ");
  expect(await button("Send").isDisabled()).toBe(true);
  await field("Your answer").fill("007");
  await button("Send").click();
  expect(await output()).toBe("007");
});

test("an input that is cleared takes its default, and * takes inputs of any name", async () => {
  const inputs = { size: { type: "integer", default: 3 }, tone: { type: "string", default: "dry" }, "*": "any" };
  const server = await mounted({
    ...shop(),
    "workflows/start.yaml": { inputs, steps: { all: { value: "${inputs}" } } },
  });
  const { page, button } = await visit(server.url, "admin", { at: "workflows/start" });
  for (const label of ["Size", "Tone"]) await page.getByLabel(label).fill("");
  await page.getByLabel("Anything else").fill('{"colour": "red"}');
  await button("Start").click();
  await page.waitForURL(/runs\/r_/);
  const [{ id }] = await server.engine.list();
  expect((await server.until(id, "completed")).output).toEqual({ size: 3, tone: "dry", colour: "red" });
});
