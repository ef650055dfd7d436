import { expect, test } from "vitest";
import { COMMAND, eventually, project } from "../support/project.js";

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

  // `script`, of util-linux, gives the command a terminal.
  const { child, seen, done } = home.spawn("script", [
    "-qefc",
    `"${process.execPath}" "${COMMAND}" answer`,
    "/dev/null",
  ]);
  let read = 0;
  const type = async (after, line) => {
    await eventually(() => after.test(seen.stdout.slice(read)));
    read = seen.stdout.length;
    child.stdin.write(`${line}\r`);
  };
  await type(/Another day\?[\s\S]*for later\): /, "");
  await type(/41000[\s\S]*for later\): /, "approve");
  await type(/Answer as .*: /, "mallory");
  await type(/Only dana may answer[\s\S]*for later\): /, "edit");
  await type(/to change.*: /, '{"amount": 90}');
  await type(/Answer as .*: /, "dana");
  await type(/Why that much\?[\s\S]*for later\): /, "it was late");
  expect(await done).toMatchObject({ code: 3, stdout: expect.stringContaining("Paid 90 because it was late") });
  expect((await home.json("questions")).json).toMatchObject([{ question: "Another day?" }]);
});
