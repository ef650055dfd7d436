import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { eventually, project, REPOSITORY } from "../support/project.js";

/** A fresh copy of an example, made as its README says. Its `check` must find nothing, not even a warning. */
export async function example(name, env) {
  const here = project({}, env);
  expect((await here.holdfast("init", "--example", name)).code).toBe(0);
  expect((await here.json("check")).json.problems).toEqual([]);
  return here;
}

/** What `npm install holdfast` would give an example whose own programs import it. */
export function installHoldfast(here) {
  mkdirSync(here.path("node_modules"));
  symlinkSync(REPOSITORY, here.path("node_modules/holdfast"));
  symlinkSync(join(REPOSITORY, "node_modules/zod"), here.path("node_modules/zod"));
}

/** Starts a server, and gives it with the first loopback address that it prints. */
export async function listening(started) {
  const { child, seen } = started;
  const url = await eventually(() => {
    if (child.exitCode !== null) throw new Error(`It stopped: ${seen.stderr}`);
    return /http:\/\/127\.0\.0\.1:\d+/.exec(seen.stdout)?.[0];
  });
  return { ...started, url };
}
