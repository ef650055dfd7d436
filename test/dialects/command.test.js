import { expect, test } from "vitest";
import { eventually, project } from "../support/project.js";

const TOOLS = `
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
export async function work({ row }, { update }) {
  appendFileSync("log", row + "\\n");
  while (row === "c" && !existsSync("go")) await delay(10);
  update("done", (done = 0) => done + 1);
  return row.toUpperCase();
}`;

test("a flow killed in the middle of an each resumes with its outputs whole", async () => {
  const folder = project({
    "tools.mjs": TOOLS,
    "flow.yaml": `name: F
methods:
  seed: { start: true, do: { ref: "app:work", with: { row: s } } }
  rows:
    listen: seed
    do: { call: each, in: state.rows, do: [{ name: one, action: { call: code, ref: "app:work", with: { row: "\${item}" } } }] }
  end: { listen: rows, do: { call: expression, expr: "[outputs.seed, outputs.rows, state.done]" } }`,
  });
  const { child, done } = folder.start(["run", "flow.yaml", "--id", "r", "-i", 'rows=["a","b","c","d"]']);
  await eventually(() => folder.lines("log").includes("c"));
  child.kill("SIGKILL");
  await done;
  folder.write({ go: "" }).remove("flow.yaml");
  const [question] = (await folder.json("resume", "r")).json.questions;
  expect(question.kind).toBe("unknown-outcome");
  expect((await folder.json("answer", question.id, "retry")).json.output).toEqual(["S", ["A", "B", "C", "D"], 5]);
  expect(folder.lines("log")).toEqual(["s", "a", "b", "c", "c", "d"]);
});

test("a flow parked on feedback beside a parallel branch resumes in another process with its outputs whole", async () => {
  const folder = project({
    "tools.mjs": TOOLS,
    "flow.yaml": `name: F
methods:
  seed: { start: true, do: { ref: "app:work", with: { row: s } } }
  draft:
    listen: { or: [seed, revise] }
    do: { ref: "app:work", with: { row: d } }
    human_feedback: { message: Good?, emit: [fine, revise] }
  side: { listen: seed, do: { ref: "app:work", with: { row: x } } }
  end: { listen: { and: [fine, side] }, do: { call: expression, expr: "[outputs.seed, outputs.draft, outputs.side]" } }`,
  });
  const answer = ({ json }, action) => folder.json("answer", json.questions[0].id, action);
  const parked = await folder.json("run", "flow.yaml");
  expect([parked.code, folder.lines("log").sort()]).toEqual([3, ["d", "s", "x"]]);
  expect((await answer(await answer(parked, "revise"), "fine")).json.output).toEqual(["S", "D", "X"]);
  expect(folder.lines("log").sort()).toEqual(["d", "d", "s", "x"]);
});

test("convert --stubs adds what is missing, once, and the flow then passes the checker", async () => {
  const folder = project({
    "tools.ts": "export const load = () => 1;",
    "flow.yaml": `name: F
methods:
  a: { start: true, do: { ref: "app:Flow.load" } }
  b: { listen: a, do: { ref: "app:Flow.delete", with: { class: 1, id: 2 } } }
  c: { listen: b, do: { call: agent, with: { role: R, goal: G, backstory: B, input: Hi, tools: [Web], response_format: { python: app.Reply } } } }`,
  });
  expect((await folder.holdfast("check", "flow.yaml")).code).toBe(2);
  const converted = await folder.holdfast("convert", "flow.yaml", "--stubs");
  expect(converted.stderr).toContain("Added to tools.ts");
  const written = folder.read("tools.ts");
  await folder.holdfast("convert", "flow.yaml", "--stubs");
  expect([folder.read("tools.ts"), written.split("\n")[0]]).toEqual([written, "export const load = () => 1;"]);
  expect((await folder.json("check", "flow.yaml")).json).toMatchObject({ ok: true, problems: [] });
  folder.write({ "native.yaml": converted.stdout });
  expect((await folder.json("run", "native.yaml", "--model", "ollama/none")).json.error.message).toContain(
    "is not written yet",
  );
});

test("convert refuses a file with faults of its own, and one that is already native", async () => {
  const folder = project({
    "bad.yaml": "name: F\nmethods: { a: { start: true } }",
    "ours.yaml": "steps: { a: { value: 1 } }",
  });
  expect(await folder.holdfast("convert", "bad.yaml")).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining("bad.yaml:2"),
  });
  expect((await folder.json("convert", "ours.yaml")).json.error.code).toBe("bad_usage");
});
