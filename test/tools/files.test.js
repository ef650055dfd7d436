import { execFileSync } from "node:child_process";
import { chmodSync, statSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";
import { bench } from "./support.js";

test("a file is written, appended to, edited and read back", async () => {
  const { result, read } = await bench();
  expect(await result("write_file", { path: "out/a.txt", content: "one\ntwo\n" })).toEqual({
    path: "out/a.txt",
    bytes: 8,
  });
  await result("write_file", { path: "out/a.txt", content: "three\n", append: true });
  await result("edit_file", { path: "out/a.txt", old_string: "two", new_string: "$& 2" });
  expect(read("out/a.txt")).toBe("one\n$& 2\nthree\n");
  expect(await result("read_file", { path: "out/a.txt", offset: 2, limit: 1 })).toBe("$& 2\n");
});

test("an edit keeps a file's line ends, byte-order mark and mode, and must match exactly once", async () => {
  const { result, error, read, path } = await bench({ "a.txt": "\uFEFFa\r\nb\r\nb\r\n" });
  chmodSync(path("a.txt"), 0o750);
  expect(await error("edit_file", { path: "a.txt", old_string: "b", new_string: "c" })).toMatchObject({
    code: "many_matches",
  });
  expect(await error("edit_file", { path: "a.txt", old_string: "z", new_string: "c" })).toMatchObject({
    code: "no_match",
  });
  await result("edit_file", { path: "a.txt", old_string: "a\nb", new_string: "x\ny" });
  expect(read("a.txt")).toBe("\uFEFFx\r\ny\r\nb\r\n");
  expect(statSync(path("a.txt")).mode & 0o777).toBe(0o750);
});

test("a model's parallel edits of one file all land", async () => {
  const { agent, read } = await bench({ "a.txt": "a b c" });
  await agent(
    ["edit_file"],
    ...[..."abc"].map((it) => ["edit_file", { path: "a.txt", old_string: it, new_string: it.toUpperCase() }]),
  );
  expect(read("a.txt")).toBe("A B C");
});

test("another encoding is refused by name, and read when it is given", async () => {
  const { result, error } = await bench({ "a.txt": Buffer.from("café", "latin1") });
  expect((await error("read_file", { path: "a.txt" })).message).toContain('"encoding"');
  expect(await result("read_file", { path: "a.txt", encoding: "windows-1252" })).toBe("café");
});

describe("an image", () => {
  const data = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  const files = { "a.png": Buffer.from(data, "base64") };

  test("is read whole, so a step that asks for lines or an encoding is refused", async () => {
    const { result, error } = await bench(files);
    const whole = { text: "a.png", media: [{ mediaType: "image/png", data }] };
    expect(await result("read_file", { path: "a.png", offset: 1, encoding: "UTF-8" })).toEqual(whole);
    for (const [name, value] of Object.entries({ offset: 2, limit: 10, encoding: "latin1", page: 1 })) {
      const refusal = { code: "bad_arguments", message: expect.stringContaining(`Remove "${name}".`) };
      expect(await error("read_file", { path: "a.png", [name]: value })).toMatchObject(refusal);
    }
  });

  test.each([
    [{ offset: 1, page: 1, encoding: "utf-8" }, "a.png"],
    [{ limit: 2000, encoding: "base64" }, 'a.png\n(This is the whole image. Only text takes "limit" and "encoding".)'],
  ])("is shown to a model that gives %j, which is told of any that had no effect", async (args, told) => {
    const { agent, model } = await bench(files);
    await agent(["read_file"], ["read_file", { path: "a.png", ...args }]);
    const sent = JSON.stringify(model.requests[1].prompt.slice(2));
    expect([sent.includes(JSON.stringify(told)), sent.includes(data)]).toEqual([true, true]);
  });
});

describe("the root", () => {
  async function nested() {
    const tools = await bench({
      "holdfast.yaml": "files: { root: box }",
      "box/in.txt": "in",
      "outside/kept.csv": "kept",
    });
    symlinkSync(tools.path("outside"), tools.path("box/folder"));
    symlinkSync("../outside/kept.csv", tools.path("box/file"));
    symlinkSync("../outside/new.txt", tools.path("box/dangling"));
    symlinkSync("in.txt", tools.path("box/inner"));
    symlinkSync(".", tools.path("box/circle"));
    return tools;
  }

  test("../, absolute paths and symlinks do not leave it, through any tool", async () => {
    const { error, path, read, exists } = await nested();
    const paths = [
      "../outside/kept.csv",
      path("outside/kept.csv"),
      "folder/kept.csv",
      "file",
      "dangling",
      "folder/a/b.txt",
      "../box2/a",
    ];
    for (const target of paths) {
      const calls = {
        read_file: { path: target },
        write_file: { path: target, content: "x" },
        edit_file: { path: target, old_string: "kept", new_string: "x" },
        list_dir: { path: target },
        glob: { path: target, pattern: "*" },
        grep: { path: target, pattern: "kept" },
        read_table: { path: target },
        write_table: { path: target, rows: [] },
        sql: { database: target, query: "CREATE TABLE a (b)", write: true },
        run_command: { command: ["true"], cwd: target },
      };
      for (const [name, args] of Object.entries(calls))
        expect(await error(name, args), `${name} ${target}`).toMatchObject({ code: "outside_root" });
    }
    expect([read("outside/kept.csv"), exists("outside/new.txt"), exists("outside/a")]).toEqual(["kept", false, false]);
  });

  test("listings leave out what leads outside, and end despite a circular link", async () => {
    const { result, error, path } = await nested();
    expect(await result("glob", { pattern: "**" })).toEqual(["in.txt", "inner"]);
    expect((await result("list_dir")).map(({ name }) => name)).toEqual(["circle", "in.txt", "inner"]);
    expect(await result("grep", { pattern: "kept" })).toEqual([]);
    expect(await result("read_file", { path: path("box/inner") })).toBe("in");
    expect(await error("glob", { pattern: "../outside/*" })).toMatchObject({ code: "outside_root" });
  });

  test("a workflow can set it, and a model can neither see nor set it", async () => {
    const { agent, model } = await nested();
    const refused = await agent(["read_file"], ["read_file", { path: "kept.csv", root: "outside" }]);
    expect(refused.output).toContain("do not fit read_file");
    expect(model.requests[0].tools[0].inputSchema.properties).not.toHaveProperty("root");
    const fixed = await agent(
      [{ name: "read_file", with: { root: "outside" } }],
      ["read_file", { path: "kept.csv", root: "box" }],
    );
    expect(fixed.output).toBe("kept");
  });
});

test(".env, .git and the store are out of reach, by any name", async () => {
  const folder = project({
    ".env": "A=hidden",
    ".env.local": "hidden",
    ".env.example": "A=",
    ".git/config": "hidden",
    ".holdfast/x": "hidden",
  });
  symlinkSync(".env", folder.path("alias"));
  const engine = await open({ project: folder.root, store: folder.path("runs.db") });
  const call = (name, args) => engine.run({ steps: { it: { call: name, with: args } } });
  for (const path of [
    ".env",
    ".ENV",
    "./x/../.env",
    ".env.local",
    "alias",
    ".mcp.json",
    ".git/config",
    ".holdfast/x",
    "runs.db",
    "runs.db-wal",
  ]) {
    expect((await call("read_file", { path })).error, path).toMatchObject({ code: "private_path" });
    expect((await call("write_file", { path, content: "" })).error, path).toMatchObject({ code: "private_path" });
  }
  expect((await call("sql", { database: "runs.db", query: "SELECT 1" })).error).toMatchObject({ code: "private_path" });
  expect((await call("glob", { pattern: "**" })).output).toEqual([".env.example"]);
  expect((await call("grep", { pattern: "hidden" })).output).toEqual([]);
});

test("a pipe is refused, where reading it would never end", async () => {
  const { error, result, path } = await bench();
  execFileSync("mkfifo", [path("pipe")]);
  expect(await error("read_file", { path: "pipe" })).toMatchObject({ code: "bad_path" });
  expect(await result("grep", { pattern: "a" })).toEqual([]);
});

test("writing the project's definitions or code waits for approval, even through a link", async () => {
  const { call, engine, exists, read, path } = await bench({
    "holdfast.yaml": "files: { scratch: [out] }",
    "lib/a.js": "",
  });
  symlinkSync("lib/a.js", path("notes.txt"));
  for (const target of [
    "holdfast.yaml",
    "Tools.TS",
    "workflows/a.json",
    "agents/a.prompt.md",
    "a.context.md",
    ".prettierrc",
    "notes.txt",
  ])
    expect((await call("write_file", { path: target, content: "x" })).status, target).toBe("waiting");
  expect((await call("write_table", { path: "workflows/a.json", rows: [] })).status).toBe("waiting");
  expect((await call("edit_file", { path: "holdfast.yaml", old_string: "out", new_string: "." })).status).toBe(
    "waiting",
  );
  expect([exists("workflows"), read("lib/a.js")]).toEqual([false, ""]);
  for (const target of ["report.md", "data.json", "out/made.js"])
    expect((await call("write_file", { path: target, content: "x" })).status, target).toBe("completed");

  const { questions } = await call("write_file", { path: "lib/a.js", content: "new" });
  await engine.answer(questions[0].id, { action: "approve" });
  expect(read("lib/a.js")).toBe("new");
});

test("globs match names, folders, classes and choices", async () => {
  const names = ["a.ts", "b.js", "c(1).txt", "d/é.ts", "d/f/g.ts", "node_modules/h.ts"];
  const { result } = await bench(Object.fromEntries(names.map((name) => [name, ""])));
  const expected = {
    "*.ts": ["a.ts"],
    "./**/*.ts": ["a.ts", "d/f/g.ts", "d/é.ts"],
    "*.{ts,js}": ["a.ts", "b.js"],
    "[!a].?s": ["b.js"],
    "c(1).*": ["c(1).txt"],
    "d/é.*": ["d/é.ts"],
    "node_modules/*": ["node_modules/h.ts"],
  };
  for (const [pattern, paths] of Object.entries(expected))
    expect(await result("glob", { pattern }), pattern).toEqual(paths);
});

test("grep gives each line's place, across CRLF and the pieces of a large file, and skips binary files", async () => {
  const { result } = await bench({
    "d/a.md": `${"é filler\r\n".repeat(60_000)}Total: 5\r\n`,
    "b.txt": "total: 6",
    "c.md": "\0total: 7",
  });
  expect(await result("grep", { pattern: "^total: \\d$", ignore_case: true, glob: "*.md" })).toEqual([
    { path: "d/a.md", line: 60_001, text: "Total: 5" },
  ]);
  expect(await result("grep", { pattern: "^é filler$" })).toHaveLength(60_000);
});

test("patterns that make a RegExp backtrack for ever give an answer", async () => {
  const { result, error } = await bench({ ["a".repeat(200)]: `${"a".repeat(5000)}!` });
  expect(await result("grep", { pattern: "^(a+)+$" })).toEqual([]);
  expect(await result("glob", { pattern: `${"*a".repeat(30)}*b` })).toEqual([]);
  expect(await error("grep", { pattern: "(a)\\1" })).toMatchObject({ code: "bad_pattern" });
});

test("a search that would take long is stopped, and a line that would block the process is refused", async () => {
  const files = {
    "holdfast.yaml": "tools: { grep: { timeout: 1ms } }",
    "many.txt": `${"ab".repeat(500)}\n`.repeat(2000),
    "one.txt": "a".repeat(1e6),
  };
  const { error } = await bench(files);
  expect(await error("grep", { pattern: "a[ab]{999}[cd]", path: "many.txt" })).toMatchObject({ code: "timeout" });
  expect(await error("grep", { pattern: "a[ab]{999}[cd]", path: "one.txt" })).toMatchObject({ code: "bad_pattern" });
});

test("a step gets every result, and a model gets the first and is told so", async () => {
  const { result, agent } = await bench({ "a.txt": "x\n".repeat(2500) });
  expect(await result("grep", { pattern: "x" })).toHaveLength(2500);
  expect((await agent(["grep"], ["grep", { pattern: "x" }])).output).toContain(
    "a.txt:200: x\n(These are the first 200.",
  );
  expect((await agent(["read_file"], ["read_file", { path: "a.txt" }])).output).toContain("Lines 1 to 2000 of 2500");
});

test("files that hold a person's keys are private, in a project that is their home folder", async () => {
  const keys =
    ".env~ .env-prod .env_old prod.env .ssh/id .aws/credentials .npmrc .netrc .pgpass .git-credentials .config/holdfast/providers.json".split(
      " ",
    );
  const { error, result } = await bench(Object.fromEntries([...keys, ".environment.md"].map((file) => [file, "key"])));
  for (const path of keys) expect(await error("read_file", { path }), path).toMatchObject({ code: "private_path" });
  expect(await result("grep", { pattern: "key" })).toMatchObject([{ path: ".environment.md" }]);
});

test("arguments that come whole from data cannot move the root", async () => {
  const { engine } = await bench({ "holdfast.yaml": { files: { root: "work" } }, "work/a.txt": "in", "a.txt": "out" });
  const workflow = { inputs: { args: "object" }, steps: { it: { call: "read_file", with: "${inputs.args}" } } };
  expect((await engine.run(workflow, { args: { path: "a.txt" } })).output).toBe("in");
  expect((await engine.run(workflow, { args: { path: "a.txt", root: "." } })).error?.code).toBe("bad_arguments");
});

test.each(["new/", "a.txt/b"])("%s is not the path of a file to write", async (path) => {
  const { error } = await bench({ "a.txt": "" });
  expect(await error("write_file", { path, content: "x" })).toMatchObject({ code: "bad_path" });
});
