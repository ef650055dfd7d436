import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { example } from "../examples/support.js";
import { filesOf } from "../support/docs.js";
import { project } from "../support/project.js";

const receipt = (response) => response.end('{"receipt": "R-1"}');
const status = (code, headers) => (response) => response.writeHead(code, headers).end();
const drop = (response) => response.socket.destroy();

test.each([
  ["is declined", [status(402)], { output: "declined" }],
  ["finds the bank busy", [status(429, { "retry-after": "1" }), receipt], { output: "R-1" }],
  ["loses its reply", [drop, receipt], { output: "R-1" }],
  ["is lost without a trace", [drop, status(404)], { questions: [{ kind: "unknown-outcome" }] }],
])("the checkout of tools.md does what the page says when its charge %s", async (_, replies, expected) => {
  let requests = 0;
  const bank = createServer((_request, response) => replies[requests++](response)).listen(0, "127.0.0.1");
  await once(bank, "listening");
  onTestFinished(() => bank.close().closeAllConnections());
  const files = filesOf("docs/guides/tools.md");
  const here = project({
    "workflows/checkout.yaml": files["workflows/checkout.yaml"],
    "cards.ts": files["cards.ts"].replace("https://bank.example.com", `http://127.0.0.1:${bank.address().port}`),
  });
  expect((await here.json("run", "checkout", "-i", "cents=500")).json).toMatchObject(expected);
  expect(requests).toBe(replies.length);
});

test.each([
  ["refunds", "issue_refund", { order: "A-1017", amount: 4900 }, { refunded: 4900 }],
  ["invoices", "pay_supplier", { supplier: "Acme", cents: 5, currency: "EUR", reference: "1" }, null],
])("the %s example finds a payment in its ledger after kill -9, and asks nobody", async (name, call, args, output) => {
  const here = await example(name);
  const dying = '\\n`);\n    if (process.env.DIE) process.kill(process.pid, "SIGKILL");';
  here.write({
    "tools.ts": here.read("tools.ts").replace("\\n`);", dying),
    "workflows/one.json": { steps: { pay: { call, with: args } } },
  });
  expect((await here.start(["run", "one", "--id", "r"], { env: { DIE: "1" } }).done).signal).toBe("SIGKILL");
  expect((await here.json("resume", "r")).json).toMatchObject({ status: "completed", output });
  expect(here.lines("ledger.jsonl")).toHaveLength(1);
});
