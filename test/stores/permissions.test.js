import { chmodSync, readdirSync, statSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

const PRIVATE = { "runs.db": "600", "runs.db-shm": "600", "runs.db-wal": "600" };

/** A store in a folder that every account may read. */
function shared() {
  const umask = process.umask(0o022);
  onTestFinished(() => void process.umask(umask));
  const { root, path } = project();
  return {
    use: async () => (await open({ project: root, store: path("runs.db") })).run({ steps: { a: { value: 1 } } }),
    chmod: (mode) => readdirSync(root).map((file) => chmodSync(path(file), mode)),
    modes: () =>
      Object.fromEntries(readdirSync(root).map((file) => [file, (statSync(path(file)).mode & 0o777).toString(8)])),
  };
}

test("a new store, its log and its index are for their owner alone", async () => {
  const { use, modes } = shared();
  await use();
  expect(modes()).toEqual(PRIVATE);
});

test("a store that was left open to every account is closed, and one that was shared on purpose is not", async () => {
  const { use, chmod, modes } = shared();
  await use();
  chmod(0o644);
  await use();
  expect(modes()).toEqual(PRIVATE);
  chmod(0o660);
  await use();
  expect(modes()["runs.db"]).toBe("660");
});
