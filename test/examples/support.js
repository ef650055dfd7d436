import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { commandsOf, runCommand } from "../support/docs.js";
import { eventually, project, REPOSITORY } from "../support/project.js";

/** A fresh copy of an example, made as its README says. Its `check` must find nothing, not even a warning. */
export async function example(name, env) {
  const [init] = commandsOf(`examples/${name}/README.md`);
  const root = (await runCommand(`${init} && pwd -P`, project())).trim().split("\n").at(-1);
  const here = project({}, env, root);
  expect((await here.json("check")).json.problems).toEqual([]);
  return here;
}

/** What `npm install holdfast` and these others would give a project whose own programs import them. */
export function installHoldfast(here, ...others) {
  mkdirSync(here.path("node_modules"));
  symlinkSync(REPOSITORY, here.path("node_modules/holdfast"));
  for (const name of ["zod", ...others])
    symlinkSync(join(REPOSITORY, "node_modules", name), here.path(`node_modules/${name}`));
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
