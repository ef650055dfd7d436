// Graphs that Neurosurfer refuses. Each must be refused here too, and not just for want of its Python.
import assert from "node:assert/strict";
import { join } from "node:path";
import { errorsOf, filesIn, inCopy } from "./dialects.js";

export function cases(corpus) {
  const folder = join(corpus, "neurosurfer/tests-invalid");
  const refused = async (path, open) => {
    const errors = errorsOf(await (await open()).check(path));
    assert.ok(
      errors.some(({ code }) => code !== "unbound_import"),
      "It should have been refused.",
    );
  };
  return filesIn(folder, /\.yaml$/).map((name) => ({ name, run: () => inCopy(join(folder, name), refused) }));
}
