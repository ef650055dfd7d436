import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { agent, tool } from "holdfast";
import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";
import { MODELS, vendor } from "../support/vendor.js";

const [model] = MODELS;
const ask = (keys = {}) => ({ steps: { a: { prompt: "Hello", ...keys } } });
const pdf = (size) => Buffer.concat([Buffer.from("%PDF-1.7\n"), randomBytes(size)]);

test("a file is stored once by content, whatever its name and however many runs attach it", async () => {
  const server = await vendor(["Seen"]);
  const bill = pdf(500_000);
  const here = server.project({ "a.pdf": bill, "b.pdf": bill });
  const engine = await open({ project: here.root, store: here.path("runs.db"), model });
  const steps = { all: { each: ["a.pdf", "b.pdf"], steps: { a: { prompt: "Read", attach: "${item}" } } } };
  for (let run = 0; run < 3; run++) expect((await engine.run({ steps })).output).toEqual(["Seen", "Seen"]);
  await engine.close();
  expect(statSync(here.path("runs.db")).size).toBeLessThan(900_000);
});

test("a run sees a file as it first was, after a hook, a restart and the file's deletion", async () => {
  const server = await vendor([{ calls: [{ name: "pay" }] }, "Paid"]);
  const bill = pdf(100);
  const here = server.project({ "bill.pdf": bill });
  const a = { tools: { pay: tool({ wait: true, run: () => 1 }) }, beforeRun: ({ files }) => `Pay ${files[0].name}` };
  const options = { project: here.root, store: here.path("runs.db"), model, agents: { a } };
  const first = await open(options);
  const { questions } = await first.run(ask({ agent: "a", attach: "bill.pdf" }));
  await first.close();
  here.remove("bill.pdf");
  await (await open(options)).answer(questions[0].id, { action: "approve" });
  expect(server.requests[1].messages[0]).toMatchObject({
    text: "Pay bill.pdf",
    files: [{ data: bill.toString("base64") }],
  });
});

test.each([
  ["gone.pdf", "no_file"],
  ["notes.pdf", "bad_attachment"],
  [".env", "private_path"],
  ["../outside.pdf", "outside_root"],
  [7, "bad_attachment"],
])("attaching %j fails with %s, and calls no model", async (attach, code) => {
  const server = await vendor(["Seen"]);
  const run = await (await server.open({ model }, { "notes.pdf": "Plain text" })).run(ask({ attach }));
  expect([run.error.code, server.requests]).toEqual([code, []]);
});

test("agent() takes bytes and data URLs, and its history keeps them", async () => {
  const server = await vendor(["Seen"]);
  const [one, two] = [pdf(10), pdf(10)];
  const reader = agent({ model, baseURL: server.url, project: project().root, store: ":memory:" });
  await reader.prompt("Read", { attach: [one, `data:application/pdf;base64,${two.toString("base64")}`] });
  await reader.prompt("And?");
  await reader.close();
  expect(server.requests[1].messages[0].files.map(({ data }) => Buffer.from(data, "base64"))).toEqual([one, two]);
});
