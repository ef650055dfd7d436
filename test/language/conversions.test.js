import { expect, test } from "vitest";
import { run } from "../support/engine.js";

test.each([
  ["12", 12],
  ["-012", -12],
  [12.9, 12],
  ["", "expression_failed"],
  ["0b11", "expression_failed"],
  ["0o17", "expression_failed"],
])("int(%j) gives %j", async (given, expected) => {
  const { output, error } = await run('{ inputs: { x: any }, steps: { a: { value: "${int(inputs.x)}" } } }', {
    x: given,
  });
  expect(error?.code ?? output).toBe(expected);
});
