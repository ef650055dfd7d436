import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { workflow } from "holdfast";
import { expect, test } from "vitest";
import { open } from "../../support/engine.js";
import { eventually, project, REPOSITORY } from "../../support/project.js";
import { pythonOf } from "../../support/python.js";
import { problemsOf, pythonProject, withTools } from "./support.js";

const IT = { "workflows/it.yaml": { steps: { it: { call: "it" } } } };

test("imports and functions name Python in files, packages and classes", async () => {
  const { run } = await withTools("import os\ndef where(): return 'root'", {
    files: {
      "src/shop/till.py":
        "from . import rate\nclass Till:\n    sold = 0\n    def sell(self):\n        self.sold += rate.STEP\n        return self.sold",
      "src/shop/rate.py": "\ufeffSTEP = 3\r\n",
      "other/tools.py": "import near\ndef where(): return near.NAME",
      "other/near.py": "NAME = 'other'",
      "json.py.d/my-file.py": "def where(): return 'dashed'",
      "re.py.d/json.py": "def where(): return 'named like a module'",
    },
  });
  const { output, error } = await run(`
imports:
  sell: { python: "shop.till:Till.sell" }
  again: ./src/shop/till.py#Till.sell
  other: ./other/tools.py#where
  dashed: ./json.py.d/my-file.py#where
  named: ./re.py.d/json.py#where
steps:
  a: { call: sell }
  b: { call: again, after: a }
  c: { call: other }
  d: { call: where }
  e: { call: dashed }
  f: { call: named }
output: \${[steps.a, steps.b, steps.c, steps.d, steps.e, steps.f]}`);
  expect(output, error?.message).toEqual([3, 6, "other", "root", "dashed", "named like a module"]);
  expect((await run("{ functions: ./other/tools.py, steps: { a: { call: where } } }")).output).toBe("other");
  expect(await problemsOf(run('{ imports: { a: "./other/near.py#gone" }, steps: { a: { call: a } } }'))).toMatchObject([
    { code: "unbound_import", message: expect.stringContaining('There is no "gone" in other/near.py.') },
  ]);
});

test("a workflow in TypeScript calls Python by name", async () => {
  const { engine } = await withTools("def add(a: int, b: int): return a + b");
  const sum = workflow({ name: "sum", run: (_, flow) => flow.call("add", "add", { a: 1, b: 2 }) });
  expect((await engine.run(sum)).output).toBe(3);
});

test("only the project's own public functions are tools, and Python's own need scripts to be allowed", async () => {
  const code = "from os import getcwd\nfrom shop import price\ndef _hidden(): ...\ndef refund(): ...";
  const { call, result, run } = await withTools(code, { files: { "shop.py": "def price(): return 5" } });
  expect(await result("price")).toBe(5);
  for (const name of ["getcwd", "_hidden"])
    expect(await problemsOf(call(name))).toMatchObject([{ code: "unknown_function" }]);
  expect(await problemsOf(call("refnd"))).toMatchObject([
    { message: expect.stringMatching(/no function "refnd" in .*tools\.py/), hint: 'Did you mean "refund"?' },
  ]);
  const naming = (python) => `{ imports: { it: { python: "${python}" } }, steps: { a: { call: it } } }`;
  for (const python of ["os:getcwd", "tools:getcwd", "builtins:dir", "os:environ", "os:"])
    expect(await problemsOf(run(naming(python)))).toMatchObject([{ code: "scripts_disabled" }]);
  const trusting = await withTools(code, { dotenv: "HOLDFAST_ALLOW_SCRIPTS=1" });
  expect((await trusting.run(naming("os:getcwd"))).output).toBe(trusting.root);
});

test("a gate under a misspelt name is an error", async () => {
  const { call } = await withTools("def refund(): ...", {
    files: { "holdfast.yaml": "tools: { refnd: { wait: true } }" },
  });
  expect(await problemsOf(call("refund"))).toMatchObject([{ code: "unknown_setting", hint: 'Did you mean "refund"?' }]);
});

test.each([
  ["def it(:\n", /^tools\.py could not be loaded: SyntaxError: .*\(tools\.py:1\)\.$/, /Fix that module/],
  [
    "\nimport no_such_thing",
    /No module named 'no_such_thing' \(tools\.py:2\)/,
    /python -m pip install`, or set HOLDFAST_PYTHON/,
  ],
  ["import os\nos._exit(7)", /exited with code 7 while it imported/, /Fix that module/],
])("check says once why tools.py cannot be imported: %j", async (code, message, hint) => {
  const steps = { a: { call: "it" }, b: { call: "other" } };
  const { json } = await pythonProject({ "tools.py": code, "workflows/it.yaml": { steps } }).json("check");
  expect(json.problems).toMatchObject([
    { code: "bad_code", message: expect.stringMatching(message), hint: expect.stringMatching(hint) },
  ]);
});

test("the interpreter is HOLDFAST_PYTHON, else .venv, else python3", async () => {
  const here = project({ ...IT, "tools.py": "import sys\ndef it(): return sys.executable" });
  mkdirSync(here.path("bin"));
  for (const name of ["python3", "mine"]) symlinkSync(pythonOf(), here.path(`bin/${name}`));
  const used = async (env) =>
    (await here.start(["run", "it", "--json"], { env: { PATH: here.path("bin"), ...env } }).done).json.output;
  expect(await used()).toBe(here.path("bin/python3"));
  execFileSync(pythonOf(), ["-m", "venv", "--without-pip", here.path(".venv")]);
  expect(await used()).toBe(here.path(".venv/bin/python"));
  expect(await used({ HOLDFAST_PYTHON: "mine" })).toBe(here.path("bin/mine"));
});

test("an interpreter that is too old says so", async () => {
  const pretending = 'import runpy, sys; sys.version_info = (3, 9); sys.version = "3.9.1"; runpy.run_path(sys.argv[1])';
  const here = pythonProject(
    { ...IT, "tools.py": "def it(): ...", "old.sh": `#!/bin/sh\nexec "${pythonOf()}" -c '${pretending}' "$@"\n` },
    "HOLDFAST_PYTHON=./old.sh",
  );
  chmodSync(here.path("old.sh"), 0o755);
  expect((await here.json("check")).json.problems).toMatchObject([
    { message: expect.stringContaining("It is Python 3.9.1, and Holdfast needs 3.10 or later.") },
  ]);
});

test("an edit reaches an engine that is running, and a call in flight ends on the old code", async () => {
  const tools = (word) => `
import os, time
import words
def it(): return "${word} " + words.WORD
def slow():
    open("began", "w").close()
    while not os.path.exists("go"): time.sleep(0.01)
    return it()
`;
  const here = await withTools(tools("one"), { files: { "words.py": "WORD = 'a'" } });
  const slow = here.call("slow");
  await eventually(() => here.exists("began"));
  expect(await here.result("it")).toBe("one a");
  here.write({ "tools.py": tools("two") });
  expect(await here.result("it")).toBe("two a");
  // Python's own cache of bytecode would miss an edit that keeps the size and the second.
  const second = Math.floor(statSync(here.path("words.py")).mtimeMs / 1000);
  here.write({ "words.py": "WORD = 'b'", go: "" });
  utimesSync(here.path("words.py"), second + 0.5, second + 0.5);
  expect([await here.result("it"), (await slow).output]).toEqual(["two b", "one a"]);
  expect(here.exists("__pycache__")).toBe(false);
});

test("a server finds a new tools.py, and goes on with the last one that worked", async () => {
  const here = pythonProject(IT);
  const engine = await open({ project: here.root });
  const listed = async () => (await engine.internal.catalog()).workflows.get("it");
  const output = async () => (await engine.run((await listed()).version)).output;
  expect((await listed()).version).toBeUndefined();
  here.write({ "tools.py": "def it(): return 1" });
  await eventually(async () => (await listed()).version);
  here.write({ "tools.py": "def it(): return (" });
  await eventually(async () => (await listed()).problems.length > 0);
  expect(await output()).toBe(1);
  here.write({ "tools.py": "def it(): return 22" });
  await eventually(async () => (await output()) === 22);
});

test("a run that waits stays as it is while its Python is missing", async () => {
  const here = pythonProject({
    "tools.py": "def it(): return 'ran'",
    "workflows/it.yaml": { steps: { it: { call: "it", wait: true } } },
  });
  const { questions } = (await here.json("run", "it", "--id", "r")).json;
  const broken = await here.start(["answer", questions[0].id, "approve"], { env: { HOLDFAST_PYTHON: "./gone" } }).done;
  expect(broken.stderr).toMatch(/stays as it is\. There is no Python at/);
  await here.holdfast("answer", questions[0].id, "approve");
  expect((await here.json("resume", "r")).json.output).toBe("ran");
});

test("holdfast test records a Python tool, stubs it, and imports it once for all its cases", async () => {
  const here = pythonProject({
    ...IT,
    "tools.py":
      "def note(text): print(text, file=open('log', 'a'), flush=True)\nnote('imported')\ndef it():\n    note('ran')\n    return {'n': 1}",
  });
  await here.holdfast("run", "it", "--id", "r");
  expect((await here.holdfast("test", "--record", "r")).code).toBe(0);
  here.write({ log: "", "tests/real.test.yaml": { workflow: "it", allow: ["it"], expect: "output.n == 1" } });
  expect((await here.holdfast("test")).stdout).toContain("2 passed, 0 failed");
  expect(here.lines("log")).toEqual(["imported", "ran"]);
});

test("the packed package holds the host, and no bytecode", async () => {
  const here = pythonProject({ ...IT, "tools.py": "import holdfast\ndef it(): return holdfast.__file__" });
  const packing = ["pack", "--ignore-scripts", "--json", "--pack-destination", here.root];
  const [{ filename, files }] = JSON.parse(execFileSync("npm", packing, { cwd: REPOSITORY, stdio: "pipe" }));
  expect(files.filter(({ path }) => /pyc|_cache/.test(path))).toEqual([]);
  execFileSync("tar", ["xzf", filename], { cwd: here.root });
  symlinkSync(`${REPOSITORY}/node_modules`, here.path("package/node_modules"));
  const { stdout } = await here.spawn(process.execPath, ["package/dist/cli/main.js", "run", "it"]).done;
  expect(stdout).toBe(`${here.path("package/python/holdfast/__init__.py")}\n`);
});
