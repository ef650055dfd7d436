import { symlinkSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { eventsOf } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { bench, isRunning } from "./support.js";

const node = (code, ...args) => [process.execPath, "-e", code, "--", ...args];
const TREE = ["sh", "-c", "sleep 300 & echo $! >> pids; echo $$ >> pids; wait"];

test("shell operators in an argument stay literal, unless a shell is asked for", async () => {
  const { result, exists } = await bench();
  const words = ["a; touch made", "$(touch made)", "`touch made`", "> made", "|", "*", "$HOME"];
  const { stdout } = await result("run_command", {
    command: node("console.log(JSON.stringify(process.argv.slice(1)))", ...words),
  });
  expect([JSON.parse(stdout), exists("made")]).toEqual([words, false]);
  expect(await result("run_command", { shell: "tr a b | cat", stdin: "aa" })).toEqual({
    code: 0,
    stdout: "bb",
    stderr: "",
    truncated: false,
  });
});

test("a command sees only a minimal environment, and what it is given", async () => {
  process.env.PLANTED = "1";
  onTestFinished(() => void delete process.env.PLANTED);
  const { result } = await bench({
    ".env": "DOTTED=1",
    "holdfast.yaml": "tools: { run_command: { env: { A: set } } }",
  });
  const env = JSON.parse(
    (await result("run_command", { command: node("console.log(JSON.stringify(process.env))"), env: { B: "given" } }))
      .stdout,
  );
  expect(env).toMatchObject({ A: "set", B: "given", PATH: process.env.PATH });
  expect(Object.keys(env).filter((name) => /PLANTED|DOTTED/.test(name))).toEqual([]);
});

test("a failing command fails its step, with what it said, unless failure is allowed", async () => {
  const { result, error, call } = await bench();
  await expect(call("run_command")).rejects.toMatchObject({ problems: [{ code: "bad_tool" }] });
  const shell = "echo broke >&2; exit 3";
  expect(await error("run_command", { shell })).toMatchObject({
    code: "command_failed",
    message: expect.stringMatching(/code 3.\nbroke/),
  });
  expect(await result("run_command", { shell, allow_failure: true })).toMatchObject({ code: 3, stderr: "broke\n" });
  expect(await error("run_command", { command: ["no-such-program"] })).toMatchObject({ code: "no_program" });
});

test("output is bounded, keeping its start and its end", async () => {
  const { result } = await bench();
  const command = node('process.stdout.write("start" + "x".repeat(2e7) + "end")');
  const { stdout, truncated } = await result("run_command", { command, max_output: 20 });
  expect([stdout, truncated]).toEqual(["startxxxxx\n[19999988 characters left out]\nxxxxxxxend", true]);
});

test("a command that is stopped at its timeout is not repeated unasked", async () => {
  const { call, engine } = await bench();
  const run = await call("run_command", { command: TREE, timeout: "100ms" }, { retry: 2 });
  expect(run.error.code).toBe("timeout");
  expect((await engine.resume(run.id)).questions).toMatchObject([{ kind: "unknown-outcome" }]);
  expect((await eventsOf(engine, run.id)).filter(({ type }) => type === "tool.started")).toHaveLength(1);
});

test("a command that is stopped takes its whole process tree with it", async () => {
  const { engine, lines } = await bench();
  const run = engine.run({ steps: { it: { call: "run_command", with: { command: TREE } } } }, {}, { id: "r" });
  await eventually(() => lines("pids").length === 2);
  await Promise.all([engine.cancel("r"), run]);
  await eventually(() => !lines("pids").some(isRunning));
});

test("what a command leaves in the background ends with it", async () => {
  const { result } = await bench();
  const { stdout } = await result("run_command", { shell: "sleep 300 & echo $!" });
  await eventually(() => !isRunning(stdout.trim()));
});

test("no command outlives a process that is killed", async () => {
  const { start, lines } = project({ "a.yaml": { steps: { it: { call: "run_command", with: { command: TREE } } } } });
  const { child } = start(["run", "a.yaml"]);
  await eventually(() => lines("pids").length === 2);
  expect(lines("pids").every(isRunning)).toBe(true);
  child.kill("SIGKILL");
  await eventually(() => !lines("pids").some(isRunning));
});

test("a model's command waits for approval unless it is allow-listed", async () => {
  const { agent, engine, exists } = await bench({
    "holdfast.yaml": 'tools: { run_command: { allow: ["echo *", "uname -s", sh] } }',
  });
  const attempt = (args) => agent(["run_command"], ["run_command", args]);
  for (const command of [
    ["echo", "a", "b"],
    ["uname", "-s"],
  ])
    expect((await attempt({ command })).status).toBe("completed");
  const others = [
    { command: ["uname", "-s", "-r"] },
    { command: ["./echo"] },
    { shell: "echo a" },
    { command: ["sh"], stdin: "touch made" },
  ];
  for (const args of others) expect((await attempt(args)).status, JSON.stringify(args)).toBe("waiting");
  expect((await attempt({ command: ["echo"], env: { PATH: "." } })).output).toContain("do not fit");

  const { questions } = await attempt({ command: ["touch", "made"] });
  expect([questions[0].question, exists("made")]).toEqual([
    { function: "run_command", args: { command: ["touch", "made"] } },
    false,
  ]);
  await engine.answer(questions[0].id, { action: "approve" });
  expect(exists("made")).toBe(true);
});

test("an allow-listed command waits if it names a file that the file tools would refuse", async () => {
  const { agent, path } = await bench({
    "holdfast.yaml": 'tools: { run_command: { root: work, allow: ["cat *"] } }',
    "work/.env": "A=b",
    "work/sub/notes.txt": "",
    "outside.txt": "",
  });
  const statusOf = async (args) => (await agent(["run_command"], ["run_command", args])).status;
  for (const word of [".env", "../outside.txt", path("outside.txt"), "--from=.env"])
    expect(await statusOf({ command: ["cat", word] }), word).toBe("waiting");
  expect(await statusOf({ command: ["cat", "../.env"], cwd: "sub" })).toBe("waiting");
  for (const word of ["sub/notes.txt", "/no/such/route", "x".repeat(5000)])
    expect(await statusOf({ command: ["cat", word] })).toBe("completed");
});

test("an allow-listed command cannot search its way to a private file", async () => {
  const { agent, path } = await bench({
    "holdfast.yaml": 'tools: { run_command: { allow: ["grep *", "grep -rn *", "ls **"] } }',
    ".env": "KEY=planted",
    "deploy/eu/prod.env": "KEY=planted",
    "src/deep/a.txt": "KEY",
    "linked/a.txt": "",
  });
  symlinkSync("../deploy", path("linked/on"));
  symlinkSync(".", path("src/circle"));
  const attempt = (line, cwd) => agent(["run_command"], ["run_command", { command: line.split(" "), cwd }]);
  for (const line of [
    "grep -r KEY",
    "grep KEY . -R",
    "grep -f.env src/deep/a.txt",
    "grep -rn KEY",
    "grep -rn holdfast.yaml",
    "grep KEY deploy",
    "grep KEY linked",
    "grep KEY @.env",
    `grep KEY file://${path(".env")}`,
  ])
    expect((await attempt(line)).status, line).toBe("waiting");
  expect((await attempt("grep -rn KEY ..", "src")).status).toBe("waiting");
  expect((await attempt("grep -rn KEY", "src")).output).toContain("deep/a.txt:1:KEY");
  expect((await attempt("grep KEY src/deep/a.txt")).status).toBe("completed");
  expect((await attempt("ls -a .")).output).toContain(".env");
});

test("an entry of allow whose operand would be code is refused", async () => {
  for (const entry of ["*", "sh -c *", "/usr/bin/sed -n *", "git *", "python3 *"])
    await expect(
      bench({ "holdfast.yaml": { tools: { run_command: { allow: [entry] } } } }),
      entry,
    ).rejects.toMatchObject({
      problems: [{ hint: expect.stringContaining('"**"') }],
    });
  await bench({ "holdfast.yaml": { tools: { run_command: { allow: ["**", "git log *", "node check.js *", "sh"] } } } });
});

test("data does not become a command without a person's word", async () => {
  const { engine } = await bench();
  const workflow = (written) => ({
    inputs: { program: "string" },
    steps: {
      plan: { value: { argv: ["${inputs.program}", "a"], call: { shell: "echo a" } } },
      it: { call: "run_command", with: written },
    },
  });
  expect((await engine.check(workflow({ shell: "echo ${steps.plan.argv[1]}" }))).problems).toMatchObject([
    { code: "bad_tool", hint: expect.stringContaining('"env"') },
  ]);
  const statusOf = async (written, options) =>
    (await engine.run(workflow(written), { program: "echo" }, options)).status;
  for (const written of [
    { command: "${steps.plan.argv}" },
    { command: ["${steps.plan.argv[0]}"] },
    { command: ["sh", "-c", "echo ${steps.plan.argv[1]}"] },
    { command: ["bash", "-o", "pipefail", "-c", "${steps.plan.argv[0]}"] },
    "${steps.plan.call}",
  ])
    expect(await statusOf(written)).toBe("waiting");
  for (const written of [
    { command: ["${inputs.program}", "${steps.plan.argv[1]}"] },
    { shell: "echo $${HOME}" },
    { command: ["sh", "-c", 'echo "$0"', "${steps.plan.argv[1]}"] },
  ])
    expect(await statusOf(written, { trusted: true })).toBe("completed");
  expect(await statusOf({ command: ["${inputs.program}"] })).toBe("waiting");
});
