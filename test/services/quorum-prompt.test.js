import { expect, test } from "vitest";
import { COMMAND, eventually, project } from "../support/project.js";

const FILES = { "w.yaml": "steps: { a: { ask: Go on?, approvers: [dana, kim], quorum: 2 } }" };

/** Runs the command on a terminal, which `script` of util-linux gives it, and types one line at its prompt. */
async function typing(home, args, line) {
  const command = `"${process.execPath}" "${COMMAND}" ${args}`;
  const { child, seen, done } = home.spawn("script", ["-qefc", command, "/dev/null"]);
  await eventually(() => seen.stdout.includes("for later): "));
  const before = seen.stdout;
  child.stdin.write(`${line}\r`);
  return { before, after: (await done).stdout.slice(before.length) };
}

test("answer with no id, and the prompt after run, show the approvals that a quorum has had", async () => {
  const home = project(FILES);
  await home.holdfast("run", "w.yaml", "--id", "one");
  expect((await typing(home, "answer --as dana", "approve")).after).toContain("Approved by: dana at ");
  expect((await typing(home, "run w.yaml --id one", "")).before).toContain("Approved by: dana at ");
});
