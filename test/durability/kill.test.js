import { describe, expect, test } from "vitest";
import { eventually, project } from "../support/project.js";

/** `pay` logs each call outside the store. The call numbered DIE_AT kills its process, before or after doing its work. */
const TOOLS = `
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { tool } from "holdfast";
let calls = 0;
async function pay({ n }, ctx) {
  const [at, when] = (process.env.DIE_AT ?? "").split(" ");
  const fatal = ++calls === Number(at);
  if (fatal && when === "before") process.kill(process.pid, "SIGKILL");
  appendFileSync("paid.log", ctx.key + "\\n");
  await delay(n % 3);
  if (fatal) process.kill(process.pid, "SIGKILL");
  return n * 2;
}
const declare = (idempotent) => tool({ description: "Pay", idempotent, run: pay });
export const safe = declare(true);
export const unsafe = declare(false);
export const note = ({ what }) => appendFileSync("notes.log", what + "\\n");
export async function hold(_args, ctx) {
  appendFileSync("notes.log", "holding\\n");
  while (!existsSync("go") && !ctx.signal.aborted) await delay(10);
  appendFileSync("notes.log", ctx.signal.aborted ? "aborted\\n" : "held\\n");
}`;

const numbers = Array.from({ length: 12 }, (_, n) => n);
const SHAPES = {
  "fan-out": (call) => ({
    files: {
      "flow.json": {
        steps: { all: { each: numbers, concurrency: 4, steps: { one: { call, with: { n: "${item}" } } } } },
      },
    },
    keys: numbers.map((n) => `r/all[${n}]/one`),
    output: numbers.map((n) => n * 2),
  }),
  "tool loop": (tool) => ({
    files: {
      "flow.json": { model: "script/replies.json", steps: { agent: { prompt: "Pay", tools: [tool] } } },
      "replies.json": [
        ...[0, 1, 2, 3].map((turn) => ({
          turn,
          calls: [0, 1, 2].map((call) => ({ tool, args: { n: turn * 3 + call } })),
        })),
        { match: "18\n20\n22", text: "All paid." },
      ],
    },
    keys: numbers.map((n) => `r/agent/turn[${Math.floor(n / 3)}]/tool[${n % 3}]`),
    output: "All paid.",
  }),
};
const DEATHS = ["1 before", "2 after", "5 before", "6 after", "8 after", "12 after"];

describe.each(Object.keys(SHAPES))("after kill -9 in a %s", (shape) => {
  async function killed(name, death) {
    const { files, ...expected } = SHAPES[shape](name);
    const here = project({ ...files, "tools.mjs": TOOLS });
    const { signal } = await here.start(["run", "flow.json", "--id", "r"], { env: { DIE_AT: death } }).done;
    expect(signal).toBe("SIGKILL");
    const { steps } = (await here.json("show", "r")).json;
    const keys = (status) =>
      steps.filter((line) => line.name === name && line.status === status).map(({ path }) => `r/${path}`);
    return {
      here,
      ...expected,
      finished: keys("finished"),
      interrupted: keys("running"),
      before: here.lines("paid.log"),
    };
  }

  test.each(DEATHS)(
    "at call %s, an idempotent call reruns with the same key, and no finished call does",
    async (death) => {
      const { here, keys, output, finished, interrupted, before } = await killed("safe", death);
      expect(await here.json("resume", "r")).toMatchObject({ code: 0, json: { output } });
      const after = here.lines("paid.log").slice(before.length);
      expect(interrupted.length).toBeGreaterThan(0);
      expect(after.toSorted()).toEqual(keys.filter((key) => !finished.includes(key)).sort());
      expect(after).toEqual(expect.arrayContaining(interrupted));
    },
  );

  test.each(DEATHS)("at call %s, any other call asks, and each is paid exactly once", async (death) => {
    const { here, keys, output, interrupted, before } = await killed("unsafe", death);
    let { code, json: run } = await here.json("resume", "r");
    expect([code, run.questions.map(({ kind, path }) => `${kind} r/${path}`).sort()]).toEqual([
      3,
      interrupted.map((key) => `unknown-outcome ${key}`).sort(),
    ]);
    for (const { id, path, question } of run.questions) {
      const answer = before.includes(`r/${path}`) ? ["done", "--value", String(question.args.n * 2)] : ["retry"];
      ({ code, json: run } = await here.json("answer", id, ...answer));
    }
    expect([code, run.output, here.lines("paid.log").sort()]).toEqual([0, output, keys.toSorted()]);
  });
});

test("a second crash asks again, and `fail` fails the step without a retry", async () => {
  const here = project({
    "tools.mjs": TOOLS,
    "flow.yaml": "steps: { pay: { call: unsafe, with: { n: 1 }, retry: 3 } }",
  });
  const dying = { env: { DIE_AT: "1 after" } };
  await here.start(["run", "flow.yaml", "--id", "r"], dying).done;
  const [first] = (await here.json("resume")).json[0].questions;
  await here.start(["answer", first.id, "retry"], dying).done;
  const [second] = (await here.json("run", "flow.yaml", "--id", "r")).json.questions;
  expect(second).toMatchObject({
    kind: "unknown-outcome",
    question: { function: "unsafe", args: { n: 1 } },
    actions: ["retry", "done", "fail"],
  });
  expect(await here.json("answer", second.id, "fail")).toMatchObject({
    code: 1,
    json: { error: { code: "unknown_outcome" } },
  });
  expect(here.lines("paid.log")).toHaveLength(2);
});

describe("while a call is in flight", () => {
  async function holding() {
    const flow =
      "steps: { hold: { call: hold }, next: { after: hold, call: note, with: { what: next } }, gate: { ask: Ok? }, side: { after: gate.approve, call: note, with: { what: side } } }";
    const here = project({ "tools.mjs": TOOLS, "flow.yaml": flow });
    const running = here.start(["run", "flow.yaml", "--id", "r", "--json"]);
    await eventually(() => here.lines("notes.log").includes("holding"));
    return { here, running };
  }

  test.each(["SIGTERM", "SIGINT"])("%s lets it finish, starts nothing more, and releases the run", async (signal) => {
    const { here, running } = await holding();
    running.child.kill(signal);
    await eventually(() => running.seen.stderr.includes("Letting calls in flight finish"));
    here.write({ go: "" });
    expect([(await running.done).code, here.lines("notes.log")]).toEqual([3, ["holding", "held"]]);
    expect((await here.json("resume", "r")).json.questions).toMatchObject([{ kind: "ask" }]);
    expect(here.lines("notes.log")).toEqual(["holding", "held", "next"]);
  });

  test("a second signal stops at once", async () => {
    const { running } = await holding();
    running.child.kill("SIGINT");
    await eventually(() => running.seen.stderr.includes("Letting"));
    running.child.kill("SIGINT");
    expect((await running.done).code).toBe(130);
  });

  test("another process's answer reaches the holder, and that process follows the run to its end", async () => {
    const { here, running } = await holding();
    const [question] = (await here.json("questions")).json;
    const answering = here.start(["answer", question.id, "approve", "--json"]);
    await eventually(() => here.lines("notes.log").includes("side"));
    here.write({ go: "" });
    expect([(await running.done).json.status, (await answering.done).json.status]).toEqual(["completed", "completed"]);
    expect(here.lines("notes.log")).toEqual(["holding", "side", "held", "next"]);
  });

  test("another process's cancel stops it and withdraws the questions", async () => {
    const { here, running } = await holding();
    expect(await here.json("cancel", "r")).toMatchObject({ code: 0, json: { status: "cancelled", questions: [] } });
    expect([
      (await running.done).code,
      (await here.json("questions")).json,
      (await here.json("resume", "r")).code,
    ]).toEqual([1, [], 1]);
    expect(here.lines("notes.log")).not.toContain("next");
  });
});
