import { spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { onTestFinished } from "vitest";

export const REPOSITORY = join(import.meta.dirname, "../..");
export const COMMAND = join(REPOSITORY, "dist/cli/main.js");

/** A temporary project with these files, and the built command to use on it. It goes when the test ends. */
export function project(files = {}, env = {}, root = realpathSync(mkdtempSync(join(tmpdir(), "holdfast-test-")))) {
  const children = new Set();
  onTestFinished(async () => {
    for (const { child } of children) child.kill("SIGKILL");
    await Promise.all([...children].map(({ done }) => done));
    rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  });

  const self = {
    root,
    path: (file) => join(root, file),
    read: (file) => readFileSync(join(root, file), "utf8"),
    exists: (file) => existsSync(join(root, file)),
    remove: (file) => rmSync(join(root, file), { recursive: true }),
    /** The lines of a file that user code appends to: none if it has not. */
    lines: (file) => (self.exists(file) ? self.read(file).split("\n").filter(Boolean) : []),

    write(more) {
      for (const [file, content] of Object.entries(more)) {
        mkdirSync(dirname(join(root, file)), { recursive: true });
        const data = typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content);
        writeFileSync(join(root, file), data);
      }
      return self;
    },

    /** Starts any program. `done` gives `{code, signal, stdout, stderr, json}`. */
    spawn(program, args, options = {}) {
      const child = spawn(program, args, { cwd: root, ...options, env: { ...process.env, ...env, ...options.env } });
      const seen = { stdout: "", stderr: "" };
      for (const name of ["stdout", "stderr"])
        child[name].setEncoding("utf8").on("data", (text) => (seen[name] += text));
      const done = new Promise((resolve, reject) => {
        child.on("error", reject).on("close", (code, signal) => {
          resolve({
            code,
            signal,
            ...seen,
            json: args.includes("--json") && seen.stdout ? JSON.parse(seen.stdout) : undefined,
          });
        });
      });
      const started = { child, seen, done };
      children.add(started);
      return started;
    },
    start: (args, options) => self.spawn(process.execPath, [COMMAND, ...args], options),
    holdfast: (...args) => self.start(args).done,
    json: (...args) => self.holdfast(...args, "--json"),
  };
  return self.write(files);
}

/** Waits for something that another process will do, and gives it. */
export async function eventually(look, limit = 60_000) {
  for (const end = Date.now() + limit; Date.now() < end; await delay(10)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`This never happened: ${look}`);
}
