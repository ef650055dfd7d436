import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

const COMMAND = join(import.meta.dirname, "../dist/cli/main.js");
const range = (length) => Array.from({ length }, (_, index) => index);
const tools = { echo: ({ n }) => n };
const echo = (n) => ({ call: "echo", with: { n } });

/** Times one run of the workflow, from its check to its end. */
const running = (size, build) => ({
  size,
  async prepare(size, open) {
    const engine = await open({ tools });
    const workflow = { limits: { visits: 1e6, steps: 1e6 }, ...build(size) };
    return async () => (await engine.run(workflow)).output === size;
  },
});

/** Times the command, process start included, on a file of these steps. */
const checking = (step, ok) => ({
  size: 1000,
  prepare(size, _open, folder) {
    writeFileSync(
      join(folder, "flow.yaml"),
      `steps:\n  s0: { value: 0 }\n${range(size - 1)
        .map(step)
        .join("")}`,
    );
    return () => {
      try {
        return (
          JSON.parse(
            execFileSync(process.execPath, [COMMAND, "check", "flow.yaml", "--json"], { cwd: folder, maxBuffer: 1e9 }),
          ).ok === ok
        );
      } catch (error) {
        return JSON.parse(error.stdout).ok === ok;
      }
    };
  },
});

/** `prepare` is not timed. It gives the function that is, which says whether its result was right. */
export const CASES = {
  check: checking((n) => `  s${n + 1}:\n    if: steps.s${n} >= 0\n    value: \${steps.s${n} + 1}\n`, true),
  "check, with state": checking(
    (n) => `  s${n + 1}:\n    after: s${n}\n    value: 1\n    set: { n: "\${state.n + result}" }\n`,
    true,
  ),
  "check, every step wrong": checking((n) => `  s${n + 1}:\n    value: \${steps.t${n}}\n`, false),

  diamond: running(1000, (size) => ({
    steps: {
      top: echo(1),
      ...Object.fromEntries(range(size).map((n) => [`s${n}`, echo("${steps.top}")])),
      all: { value: range(size).map((n) => `\${steps.s${n}}`) },
    },
    output: "${sum(steps.all)}",
  })),
  "nested each": running(1000, (size) => ({
    steps: {
      all: {
        each: range(size / 10),
        steps: { inner: { each: range(10), steps: { one: echo(1) } } },
        output: "${sum(steps.inner)}",
      },
    },
    output: "${sum(steps.all)}",
  })),
  again: running(500, (size) => ({
    steps: {
      count: { again: "more.yes", ...echo("${last.count == null ? 1 : last.count + 1}") },
      more: { route: `\${steps.count < ${size} ? "yes" : "no"}`, to: ["yes", "no"] },
    },
    output: "${steps.count}",
  })),
  "loop with earlier": running(500, (size) => ({
    steps: { all: { loop: size, steps: { one: echo("${size(earlier) + 1}") } } },
  })),
  "large state": running(500, (size) => ({
    state: { count: 0, rows: range(size * 10) },
    steps: { all: { loop: size, steps: { one: { ...echo("${state.count + 1}"), set: { count: "${result}" } } } } },
  })),
  "1 MB values": running(5, (size) => ({
    steps: { all: { loop: size, steps: { one: echo(`\${index}${"x".repeat(1e6)}`) }, output: "${index + 1}" } },
  })),

  "open questions, answered one by one": {
    size: 100,
    async prepare(size, open) {
      const engine = await open({ tools });
      const steps = { all: { each: range(size), steps: { one: { ...echo(1), wait: { timeout: "2d" } } } } };
      let run = await engine.run({ steps, output: "${sum(steps.all)}" });
      return async () => {
        for (const { id } of run.questions) run = await engine.answer(id, { action: "approve" });
        return run.output === size;
      };
    },
  },
  "resume of recorded effects": {
    size: 1000,
    async prepare(size, open) {
      const item = { one: echo(1), gate: { if: "index == 0", ask: "Go?" } };
      const steps = { all: { each: range(size), concurrency: 100, steps: item, output: "${steps.one}" } };
      const { questions } = await (await open({ tools })).run({ steps, output: "${sum(steps.all)}" });
      const fresh = await open({ tools });
      return async () => (await fresh.answer(questions[0].id, { action: "approve" })).output === size;
    },
  },
};
