import { expect, test } from "vitest";
import { serve } from "../tools/support.js";
import { errors, evaluated, means } from "./support.js";

const TOOLS = `import { appendFileSync } from "node:fs";
import { tool } from "holdfast";
const noted = (name, more) => tool({ description: name, input: { type: "object" }, ...more,
  run: () => (appendFileSync("ran.log", name + "\\n"), "done") });
export const look = noted("look");
export const pay = noted("pay", { wait: { approvers: ["finance"], quorum: 2, timeout: "2d" } });`;

test("no tool runs unless it is allowed, questions get their scripted answers, and nobody hears of any of it", async () => {
  const receiver = await serve(() => ({}));
  const settings = { model: "openai/good", announce: [{ webhook: receiver.url, runs: ["failed"] }] };
  const steps = { act: { prompt: "${inputs.text}", tools: ["look", "pay"] } };
  const files = {
    "holdfast.yaml": settings,
    "tools.ts": TOOLS,
    "workflows/triage.yaml": { inputs: { text: "string" }, steps },
    "evals/tickets.csv": "text,verdict\nlook,approve\npay,approve\npay,reject\n",
  };
  const scores = { right: "true", paid: "calls.pay.size()", asked: "asked.pay.size()" };
  const { here, run, redefine } = await evaluated({ scores }, files, ({ turn, last }) =>
    turn === 0 ? { calls: [{ name: last.text }] } : "Done.",
  );
  expect(errors(await run())).toEqual(["not_stubbed", "not_answered", "not_answered"]);
  redefine({ answers: "approve" });
  expect(errors(await run())).toEqual(["not_stubbed", "not_stubbed", "not_stubbed"]);
  expect(here.lines("ran.log")).toEqual([]);

  const tools = { allow: ["look"], tools: { pay: { result: "paid" } } };
  const counts = ({ rows }) =>
    rows.map(({ variants: [{ scores }] }) => [scores.right, scores.asked, scores.paid].join(""));
  redefine({ ...tools, answers: [{ path: "act", answer: "${row.verdict}" }] });
  expect(counts(await run())).toEqual(["100", "111", "110"]);
  expect(here.lines("ran.log")).toEqual(["look"]);
  redefine({ ...tools, answers: [{ expire: true }] });
  expect(counts(await run())).toEqual(["100", "110", "110"]);

  expect(receiver.requests).toEqual([]);
  expect([(await here.json("runs")).json, (await here.json("questions")).json]).toEqual([[], []]);
});

test("a row does not see what another has remembered", async () => {
  const agents = { keeper: { memory: { recall: 5 }, tools: ["remember"] } };
  const files = { "workflows/triage.yaml": { agents, steps: { note: { agent: "keeper", prompt: "The kettle?" } } } };
  const keys = { concurrency: 1, allow: ["remember"], scores: { right: "calls.remember.size() == 1" } };
  const { run } = await evaluated(keys, files, ({ turn }) =>
    turn === 0 ? { calls: [{ name: "remember", args: { text: "The kettle is blue." } }] } : "Noted.",
  );
  const result = await run();
  // Every row sent the same first request.
  expect([means(result), result.requests.filter(({ turn }) => turn === 0).length]).toEqual([[1], 1]);
});

test("a run's waits take no time, a call's timeout passes, and a run that never ends fails", async () => {
  const steps = {
    flaky: { call: "look", retry: { times: 2, delay: "1h" } },
    hung: { after: "flaky", if: "inputs.text == 'hang'", prompt: "Wait.", timeout: "50ms" },
    again: { after: "flaky", if: "inputs.text == 'loop'", continue: { with: { text: "loop" } } },
  };
  const files = {
    "tools.ts": TOOLS,
    "workflows/triage.yaml": { inputs: { text: "string" }, steps },
    "evals/tickets.csv": "text\nloop\nhang\nplain\n",
  };
  const tools = { look: [{ error: "Down.", times: 2 }, { result: "up" }] };
  const { run } = await evaluated(
    { tools, scores: { right: "true" }, concurrency: 1 },
    files,
    () => new Promise(() => {}),
  );
  expect(errors(await run())).toEqual(["never_ended", "timeout", null]);
});

test("an agent answers from the project's collections, unasked and with recall, and from nobody's own documents", async () => {
  const agents = { keeper: { memory: { collections: ["handbook"] }, tools: ["recall"] } };
  const files = {
    "workflows/triage.yaml": { agents, steps: { said: { agent: "keeper", prompt: "The kettle?" } } },
    "agents/keeper.prompt.md": "Keep.",
    "kettle.md": "The kettle is blue.",
    "diary.md": "My kettle is a secret.",
  };
  const { here, run } = await evaluated({ allow: ["recall"], scores: { right: "true" } }, files, ({ turn }) =>
    turn === 0 ? { calls: [{ name: "recall", args: { query: "kettle" } }] } : "Blue.",
  );
  expect((await here.holdfast("memory", "add", "kettle.md", "--collection", "handbook")).code).toBe(0);
  expect((await here.holdfast("memory", "add", "diary.md", "--agent", "keeper")).code).toBe(0);
  const { requests, stderr } = await run();
  expect(JSON.stringify(requests[0].body)).toContain("The kettle is blue.");
  expect(JSON.stringify(requests[1].last)).toContain("The kettle is blue.");
  expect(JSON.stringify(requests) + stderr).not.toMatch(/a secret|holds no documents/);
});
