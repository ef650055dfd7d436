import { expect, test } from "vitest";
import { mounted, shop } from "../server/support.js";
import { useConsole } from "../support/console.js";

const visit = useConsole();

/** A server whose workflow `send` calls a tool with these arguments behind this gate. `sent` has each call. */
async function sending(args, wait) {
  const sent = [];
  const steps = { sent: { call: "send", with: args, wait } };
  const tools = { send: (given) => sent.push(given) };
  return { sent, ...(await mounted({ ...shop(), "workflows/send.yaml": { steps } }, { tools })) };
}

test.each([
  ["de-DE", "30000,5"],
  ["en-GB", "30000.5"],
])("in a %s browser, 30.000 is never paid as 30", async (locale, fraction) => {
  const args = { amount: 41000, fees: { bank: 1.125, agent: 2000 } };
  const { url, run, until, sent } = await sending(args, { approvers: ["finance"] });
  const { id } = await run("send");
  const { page, button, see } = await visit(url, "dana", { locale });
  await see(/^41\s000$/);
  await page.getByLabel("Amount").fill("30.000");
  await page.getByLabel("Fees").fill('{"bank": 1.125, "agent": 1.500}');
  await button("Approve with changes").click();
  await see("30.000 could mean 30000 or 30.");
  await see("1.500 could mean 1500 or 1.5.");
  await page.getByLabel("Amount").fill(fraction);
  await page.getByLabel("Fees").fill('{"bank": 1.125, "agent": 1500}');
  await button("Approve with changes").click();
  await until(id, "completed");
  expect(sent).toEqual([{ amount: 30000.5, fees: { bank: 1.125, agent: 1500 } }]);
});

test("an edit by one approver takes the other's form away, and both see how many more are due", async () => {
  const { url, run, until, sent } = await sending(
    { order: "UP-1", amount: 41000 },
    { approvers: ["finance"], quorum: 2 },
  );
  const { id } = await run("send");
  const [dana, erik] = [await visit(url, "dana"), await visit(url, "erik")];
  await erik.see("2 people must approve.");
  await dana.button("Approve").click();
  await dana.see("Approved by dana. 1 more must approve.");
  await dana.page.getByLabel("Order").press("Enter");
  await dana.page.getByLabel("Amount").fill("30000");
  await dana.button("Approve with changes").click();
  await dana.see("This approval no longer counts.");

  await erik.see("Edited since it was asked for: amount from 41000 to 30000.");
  expect(await erik.button("Approve").count()).toBe(0);
  await erik.button("Show the new details").click();
  expect(await erik.page.getByLabel("Amount").inputValue()).toBe("30000");
  await erik.button("Approve").click();
  await until(id, "completed");
  expect(sent).toEqual([{ order: "UP-1", amount: 30000 }]);
});

test("whoever confirms their own call can type only in what is editable", async () => {
  const { url, run } = await sending({ note: "Thanks", amount: 5 }, { approvers: ["owner"], editable: ["note"] });
  await run("send", {}, "rita");
  const { page } = await visit(url, "rita");
  expect([await page.getByLabel("Note").isEditable(), await page.getByLabel("Amount").isEditable()]).toEqual([
    true,
    false,
  ]);
});
