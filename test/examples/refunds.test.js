import { expect, test } from "vitest";
import { parse } from "yaml";
import { example } from "./support.js";

test("the refunds example pays an order once, and no more than its total, whatever its model asks for", async () => {
  const here = await example("refunds");
  const refund = (turn, amount) => ({ turn, calls: [{ tool: "issue_refund", args: { order: "A-1017", amount } }] });
  const triage = { match: "Wants money back", text: "refund" };
  here.write({ "replies.yaml": [triage, refund(0, 9000), refund(1, 4900), refund(2, 4900), { text: "Done." }] });
  const { json } = await here.json("run", "refunds", "-i", 'tickets=[{"id": "T-1", "text": "Refund A-1017"}]');
  expect([json.status, here.lines("ledger.jsonl").map((line) => JSON.parse(line).amount)]).toEqual([
    "completed",
    [4900],
  ]);
});

test("the baseline of the example's eval is the triage step that its workflow has", async () => {
  const here = await example("refunds");
  const { triage } = parse(here.read("workflows/refunds.yaml")).steps.handled.steps;
  expect(parse(here.read("evals/triage-today.yaml")).steps.triage).toEqual({ ...triage, route: "${inputs.text}" });
  expect((await here.json("eval")).json).toMatchObject({
    variants: [{ failed: 0 }, { failed: 0 }],
    evals: [{ rows: 50 }],
  });
});
