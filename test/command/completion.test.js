import { chmodSync } from "node:fs";
import { expect, test } from "vitest";
import { COMMAND, project } from "../support/project.js";

const MARK = 'import { writeFileSync } from "node:fs"; writeFileSync("loaded", "");';
const FILES = {
  "holdfast.yaml": "",
  "compose.yaml": "services: {}",
  "loose.yaml": "steps: { a: { value: 1 } }",
  "tools.ts": MARK,
  "workflows/refunds.yaml": "steps: { a: { call: pay } }",
  "workflows/refunds.test.yaml": "cases: []",
  "workflows/broken.yaml": "steps: [",
  "workflows/old/file.yaml": "name: renamed\nsteps: { a: { value: 1 } }",
  "workflows/two words.yaml": "steps: { a: { value: 1 } }",
  "workflows/orders.workflow.ts": MARK,
  "agents/support.prompt.md": "Help.",
};
const WORKFLOWS = ["broken", "renamed", "orders", "refunds", "loose"];

/** What bash offers for a line. The words are given as bash splits them, and the last as readline would replace it. */
async function offered(here, line) {
  const words = line.match(/"[^"]*"|=|[^\s=]+|(?<= )$/g);
  const script = `eval "$(holdfast completion bash)"
    COMP_LINE=$1 COMP_POINT=\${#1} COMP_WORDS=("\${@:3}") COMP_CWORD=$(($# - 3))
    _holdfast holdfast "$2"; echo "\${COMPREPLY[*]}"`;
  const env = { PATH: `${here.path("bin")}:${process.env.PATH}` };
  const args = ["-c", script, "bash", line, words.at(-1).replace("=", ""), ...words];
  const { stdout, stderr } = await here.spawn("bash", args, { env }).done;
  expect(stderr).toBe("");
  return stdout.match(/\S+/g) ?? [];
}

test("bash completes commands, flags, choices and names, and neither loads code nor makes a store", async () => {
  const here = project({ ...FILES, "bin/holdfast": `#!/bin/sh\nexec "${process.execPath}" "${COMMAND}" "$@"` });
  chmodSync(here.path("bin/holdfast"), 0o755);
  const expected = {
    "holdfast ru": ["run", "runs"],
    "holdfast help mcp log": ["login", "logout"],
    "holdfast run --in": ["--input", "--inputs"],
    "holdfast runs --status c": ["completed", "cancelled"],
    "holdfast runs --status=c": ["completed", "cancelled"],
    "holdfast init --example inv": ["invoices"],
    'holdfast run --detach -i a=b --id "x y" ': WORKFLOWS,
    "holdfast run refunds ": [],
    "holdfast chat s": ["support"],
    "holdfast mcp add files -- npx --": [],
  };
  const found = await Promise.all(Object.keys(expected).map(async (line) => [line, await offered(here, line)]));
  expect(Object.fromEntries(found)).toEqual(expected);
  expect([here.exists("loaded"), here.exists(".holdfast")]).toEqual([false, false]);
});

test("a shell that has no script is refused", async () => {
  const { code, json } = await project().json("completion", "csh");
  expect([code, json.error.message]).toEqual([2, expect.stringContaining("bash, zsh or fish")]);
});

test("--help lists the commands by task, in 80 columns", async () => {
  const { stdout } = await project().holdfast("--help");
  expect(stdout).toMatch(/^Approve and answer:\n {2}questions .*\n {2}answer /m);
  expect(stdout).not.toMatch(/^Commands:|__complete|.{81}/m);
});
