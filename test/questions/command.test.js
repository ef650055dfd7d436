import { expect, test } from "vitest";
import { project } from "../support/project.js";

const FILES = {
  "tools.mjs": "export const pay = ({ amount }) => amount;",
  "w.yaml": `
steps:
  pay:
    call: pay
    with: { amount: 41000 }
    wait: { when: args.amount > 25000, approvers: [dana, kim], quorum: 2, timeout: 2d, default: reject }`,
};

test("questions shows what, why, who may answer, who has, and the time left", async () => {
  const home = project(FILES);
  const [{ id }] = (await home.json("run", "w.yaml")).json.questions;
  expect((await home.holdfast("answer", id, "approve", "--as", "mallory")).code).toBe(2);
  expect((await home.holdfast("answer", id, "approve", "--as", "dana", "--args", '{"amount": 9}')).code).toBe(3);
  const { stdout } = await home.holdfast("questions");
  expect(stdout).toMatch(/May pay run with these arguments\?\s+\{\s+"amount": 9\s+\}\s+Edited: amount from 41000 to 9/);
  expect(stdout).toContain("Why: The workflow needs approval when args.amount > 25000.");
  expect(stdout).toContain("For: dana or kim (2 must approve)");
  expect(stdout).toMatch(/Approved by: dana at .*\s+Still needed: 1 more/);
  expect(stdout).toMatch(/Deadline: .* \(1d23h left\), then reject is assumed/);
});

test("answer with no id is refused where there is no terminal", async () => {
  expect(await project(FILES).json("answer")).toMatchObject({ code: 2, json: { error: { code: "bad_usage" } } });
});
