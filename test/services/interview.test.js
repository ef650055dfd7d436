import { expect, test } from "vitest";
import { shop } from "../server/support.js";
import { project } from "../support/project.js";
import { onTerminal } from "../support/terminal.js";

test("on a terminal, answer goes through the open questions and those that follow", async () => {
  const home = project({
    "tools.mjs": "export const pay = ({ amount }) => amount;",
    "other.yaml": "steps: { a: { ask: Another day? } }",
    "w.yaml": `
steps:
  pay: { call: pay, with: { amount: 41000 }, wait: { approvers: [dana] } }
  why: { after: pay, ask: Why that much?, actions: [] }
output: Paid \${steps.pay} because \${steps.why.text}`,
  });
  for (const file of ["other.yaml", "w.yaml"]) await home.holdfast("run", file);

  const { type, done } = onTerminal(home, "answer");
  await type(/Another day\?[\s\S]*for later\): /, "");
  await type(/41000[\s\S]*for later\): /, "approve");
  await type(/Answer as .*: /, "mallory");
  await type(/Only dana may answer[\s\S]*for later\): /, "edit");
  await type(/to change.*: /, '{"amount": 41000}');
  await type(/Nothing is changed[\s\S]*for later\): /, "edit");
  await type(/to change.*: /, '{"amount": 900}');
  await type(/amount from 41000 to 900\s+.*these changes\? \[y\/N\] /, "");
  await type(/for later\): /, "edit");
  await type(/to change.*: /, '{"amount": 90}');
  await type(/amount from 41000 to 90\s+.*these changes\? \[y\/N\] /, "y");
  await type(/Answer as .*: /, "dana");
  await type(/Why that much\?[\s\S]*for later\): /, "it was late");
  expect(await done).toMatchObject({ code: 3, stdout: expect.stringContaining("Paid 90 because it was late") });
  expect((await home.json("questions")).json).toMatchObject([{ question: "Another day?" }]);
});

test("answer with no id, and the prompt after run, show the approvals that a quorum has had", async () => {
  const home = project({ "w.yaml": "steps: { a: { ask: Go on?, approvers: [dana, kim], quorum: 2 } }" });
  await home.holdfast("run", "w.yaml", "--id", "one");
  const answering = onTerminal(home, "answer --as dana");
  await answering.type(/for later\): /, "approve");
  expect((await answering.done).stdout).toContain("Approved by: dana at ");
  expect(await onTerminal(home, "run w.yaml --id one").type(/for later\): /, "")).toContain("Approved by: dana at ");
});

test("chat asks for an approval in place, and the reply follows it", async () => {
  const home = project(shop());
  const { type, done } = onTerminal(home, "chat support --session s");
  await type(/> /, "refund me");
  await type(/May pay run[\s\S]*41000[\s\S]*for later\): /, "approve");
  await type(/Answer as .*: /, "vera");
  await type(/Only finance may answer[\s\S]*for later\): /, "approve");
  expect(home.lines("ledger")).toEqual([]);
  await type(/Answer as .*: /, "dana");
  await type(/Refunded\.[\s\S]*> /, "/exit");
  const { code, stdout } = await done;
  expect([code, stdout.split("Refunded.").length - 1, home.lines("ledger").length]).toEqual([0, 1, 1]);
});

test("chat keeps what is said behind an approval that is left for later, and a later chat answers both", async () => {
  const home = project(shop());
  const first = onTerminal(home, "chat support --session s --as dana");
  await first.type(/> /, "refund me");
  await first.type(/for later\): /, "");
  await first.type(/> /, "My name is Ada");
  await first.type(/Your message is queued[\s\S]*for later\): /, "");
  await first.type(/> /, "/exit");
  expect((await first.done).code).toBe(3);

  const second = onTerminal(home, "chat support --session s --as dana");
  await second.type(/41000[\s\S]*for later\): /, "reject");
  await second.type(/Reason.*: /, "No receipt");
  await second.type(/It was not approved\.[\s\S]*Hello, Ada\.[\s\S]*> /, "/exit");
  expect([(await second.done).code, home.lines("ledger")]).toEqual([0, []]);
});
