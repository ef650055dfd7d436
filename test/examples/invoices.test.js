import { copyFileSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { runTranscripts } from "../support/docs.js";
import { vendor } from "../support/vendor.js";
import { example } from "./support.js";

const paid = (here) => here.lines("ledger.jsonl").map((line) => JSON.parse(line).cents);
const statuses = (here, run) => here.lines(`reports/${run}.csv`).map((line) => line.split(",")[3]);

test("the invoices example does what its README says, and pays nothing twice", async () => {
  const here = await example("invoices");
  await runTranscripts("examples/invoices/README.md", here);
  expect(paid(here)).toEqual([48_000, 4_100_000]);

  expect((await here.holdfast("run", "invoices", "--id", "again")).code).toBe(0);
  expect(statuses(here, "again").slice(1, 3)).toEqual(["duplicate", "duplicate"]);
  expect(paid(here)).toEqual([48_000, 4_100_000]);
});

test("a hosted model is sent each PDF, and of two copies of an invoice one is paid", async () => {
  const { dotenv, requests } = await vendor(({ body }) => {
    const document = body.messages[0].content.find(({ type }) => type === "document");
    const text = Buffer.from(document.source.data, "base64").toString();
    const [supplier, number, order, total] = [...text.matchAll(/\((.*?)\) '/g)].map(([, line]) => line);
    const last = (line) => line.split(" ").at(-1).replaceAll(",", "");
    return JSON.stringify({ supplier, number: last(number), order: last(order), currency: "EUR", total: +last(total) });
  });
  const here = await example("invoices");
  here.write({ ".env": `${dotenv}HOLDFAST_MODEL=anthropic/claude-sonnet-4-5\n` });
  await here.holdfast("run", "samples");
  expect(readFileSync(here.path("inbox/1-paper.pdf"))).toEqual(readFileSync(here.path("tests/invoice.pdf")));
  copyFileSync(here.path("inbox/1-paper.pdf"), here.path("inbox/6-COPY.PDF"));

  const { questions } = (await here.json("run", "invoices", "--id", "copies")).json;
  expect(questions).toMatchObject([{ quorum: 2, remind: 86_400_000 }]);
  expect((await here.holdfast("answer", questions[0].id, "reject", "--as", "controller")).code).toBe(0);
  const [, first, large, , , , copy] = statuses(here, "copies");
  expect([[first, copy].sort(), large]).toEqual([["duplicate", "paid"], "rejected"]);
  expect([paid(here), requests.length]).toEqual([[48_000], 5]);

  // The rejection opened the order again.
  expect((await here.json("run", "invoices")).json.questions).toHaveLength(1);
});
