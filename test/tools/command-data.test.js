import { symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { bench } from "./support.js";

const TEXT = "${inputs.text}";
const NODE = process.execPath;
const FILES = {
  "notes.txt": "one\n",
  "sub/notes.txt": "two\n",
  ".env": "A=b",
  "echo.js": "console.log(process.argv[2] ?? process.env.TEXT ?? require('fs').readFileSync(0, 'utf8'))",
};

/** Runs a step with text from someone who is not the author. */
async function withText(args, text, allow = [], options = {}) {
  const { engine } = await bench({ ...FILES, "holdfast.yaml": { tools: { run_command: { allow } } } });
  return engine.run(
    { inputs: { text: "string" }, steps: { it: { call: "run_command", with: args } } },
    { text },
    options,
  );
}

describe("a stranger's text in a step's command", () => {
  test.each([
    [{ command: ["sh"], stdin: TEXT }, "true"],
    [{ shell: "cat | sh", stdin: TEXT }, "true"],
    [{ command: ["timeout", "10", "sh", "-c", TEXT] }, "true"],
    [{ command: ["sh", "-c", "-e", TEXT] }, "true"],
    [{ command: ["sh", "-c", "sh"], stdin: TEXT }, "true"],
    [{ command: [NODE, "--input-type", "commonjs", "-e", TEXT] }, "1"],
    [{ command: [NODE, "-r", "./echo.js", TEXT] }, "notes.txt"],
    [{ command: ["a-program-nobody-listed", TEXT] }, "word"],
    [{ command: ["find", ".", TEXT] }, "-print"],
    [{ command: ["./cat", TEXT] }, "notes.txt"],
    [{ command: ["sort", "--compress-program", TEXT, "notes.txt"] }, "sh"],
    [{ command: ["sort", TEXT, "notes.txt"] }, "-oplanted"],
    [{ command: ["cat", TEXT] }, ".env"],
    [{ command: ["grep", "-r", TEXT] }, "A"],
    [{ command: ["cp", "notes.txt", TEXT] }, "tools.ts"],
    [{ command: [NODE, "echo.js", "a"], cwd: TEXT }, "sub"],
    [{ command: [NODE, "echo.js", "a"], env: { NODE_OPTIONS: TEXT } }, "--no-warnings"],
    [{ command: ["make"], env: { CC: TEXT } }, "true"],
    [{ command: ["echo"], env: "${{inputs.text: 'a'}}" }, "PATH"],
  ])("waits in %j", async (args, text) => {
    expect((await withText(args, text)).questions).toMatchObject([{ kind: "gate" }]);
  });

  test.each([
    [{ command: ["echo", "got", TEXT] }, "-x; /etc", "got -x; /etc"],
    [{ command: ["cat", TEXT] }, "notes.txt", "one"],
    [{ command: ["cat", "notes.txt"], cwd: TEXT }, "sub", "two"],
    [{ command: ["sort"], stdin: TEXT }, "b\na", "a\nb"],
    [{ command: [NODE, "echo.js", TEXT] }, "-e", "-e"],
    [{ command: [NODE, "echo.js"], stdin: TEXT }, "1 + 1", "1 + 1"],
    [{ command: [NODE, "echo.js"], env: { TEXT } }, "$(id)", "$(id)"],
    [{ command: ["sh", "-c", 'echo "$1"', "sh", TEXT] }, "$(id)", "$(id)"],
    [{ shell: 'echo "$TEXT"', env: { TEXT } }, "$(id)", "$(id)"],
  ])("is only data in %j", async (args, text, printed) => {
    expect((await withText(args, text)).output?.stdout).toBe(`${printed}\n`);
  });

  test("runs in an unknown place if an entry allows it, or if the input is the author's own", async () => {
    const args = { command: ["expr", "length", TEXT] };
    expect((await withText(args, "four")).status).toBe("waiting");
    expect((await withText(args, "four", ["expr <data>"])).output.stdout).toBe("4\n");
    expect((await withText(args, "four", [], { trusted: true })).output.stdout).toBe("4\n");
  });
});

test("an entry of allow does not let a program write where the file tools would refuse or ask", async () => {
  const { agent, path, read, exists } = await bench({
    "holdfast.yaml": { tools: { run_command: { root: "work", allow: ["uniq *", "cp *", "echo *", "expr <data>"] } } },
    "work/notes.txt": "one\n",
    "work/workflows/readme.txt": "",
    "elsewhere/readme.txt": "",
  });
  symlinkSync("../absent.txt", path("work/dangling"));
  symlinkSync("../elsewhere", path("work/door"));
  const statusOf = async (...command) => (await agent(["run_command"], ["run_command", { command }])).status;
  const outside = [path("new.txt"), "../new.txt", "a/../../new.txt", "dangling", "door/new.txt", "door/../new.txt"];
  for (const target of [
    ...outside,
    "~/new.txt",
    "of=../new.txt",
    ".env.local",
    "workflows/new",
    "workflows",
    "tools.ts",
  ])
    expect(await statusOf("cp", "notes.txt", target), target).toBe("waiting");
  expect(exists("new.txt")).toBe(false);

  await statusOf("uniq", "notes.txt", "copy.txt");
  expect(read("work/copy.txt")).toBe("one\n");
  for (const word of ["https://example.com/a/b", "x".repeat(5000), "a, b: c"])
    expect(await statusOf("expr", "length", word), word).toBe("completed");
  expect(await statusOf("echo", "/no/such/route", "tools.ts")).toBe("completed");
});

test.each(["lua *", "pytest -q *", "timeout 10 *", "timeout 10 sh -c *", "node --input-type module -e *"])(
  "the entry `%s` has not settled what runs, so the checker warns, and an operand or input waits",
  async (entry) => {
    const { engine } = await bench({ "holdfast.yaml": { tools: { run_command: { allow: [entry] } } } });
    const words = entry.split(" ").slice(0, -1);
    for (const args of [{ command: [...words, TEXT] }, { command: words, stdin: TEXT }]) {
      const workflow = {
        inputs: { text: "string" },
        steps: { it: { call: "run_command", with: args }, other: { call: "run_command", with: args } },
      };
      expect((await engine.run(workflow, { text: "1" })).status).toBe("waiting");
      expect((await engine.check(workflow)).problems).toMatchObject([
        { code: "unchecked_operands", hint: expect.stringContaining("<data>") },
      ]);
    }
  },
);

test("an entry whose words have settled what runs gets no warning", async () => {
  const allow = ["wc -c *", "./check.sh *", "git log --oneline *", "git commit -m *", "pdftotext <data>", "make"];
  const { engine } = await bench({ "holdfast.yaml": { tools: { run_command: { allow } } } });
  expect(
    (await engine.check({ steps: { it: { call: "run_command", with: { command: ["make"] } } } })).problems,
  ).toEqual([]);
});
