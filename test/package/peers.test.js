import { expect, test } from "vitest";
import { globalCommand, linkPackages } from "../support/global.js";
import { freePort } from "../support/port.js";
import { project } from "../support/project.js";

test("a global command asks for an optional package, and then finds it in the project", async () => {
  const command = globalCommand();
  const database = `postgres://app@127.0.0.1:${await freePort()}/app`;
  const here = project({
    "holdfast.yaml": {},
    "workflows/w.yaml": { steps: { a: { call: "sql", with: { database, query: "SELECT 1" } } } },
  });
  const run = async () =>
    (await here.spawn(process.execPath, [command, "run", "w", "--json"], { cwd: here.path("workflows") }).done).json;
  expect((await run()).error.message).toContain("Run: npm install pg");
  linkPackages(here.root, ["pg"]);
  expect((await run()).error.message).toContain("ECONNREFUSED");
});
