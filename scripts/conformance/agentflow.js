// AgentFlow context folders. Each must load, and each of its workflows must run and agree with its conversion.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describeErrors, echo, errorsOf, filesIn, inCopy, runBoth, standIns } from "./dialects.js";

/** The names that a folder's files mention, of agents, workflows and context files that it does not hold. */
const ABSENT = new Set(["unknown_agent", "unknown_context", "unknown_target", "unknown_workflow"]);

export async function* cases(corpus) {
  for (const name of readdirSync(join(corpus, "agentflow")).sort()) {
    const folder = join(corpus, "agentflow", name, "context");
    if (!existsSync(folder)) continue;
    const { absent, others } = await inCopy(folder, load);
    const skip =
      absent.length > 0 && others.length === 0 && `it is not complete, and is refused for lacking ${absent.join(", ")}`;
    yield { name, skip, run: () => inCopy(folder, runFolder) };
  }
}

async function load(path, open) {
  // A handler gives a list under every name that a `foreach` takes.
  const texts = filesIn(path, /\.workflow\.md$/).map((file) => readFileSync(join(path, file), "utf8"));
  const lists = [...texts.join("").matchAll(/artifacts\.(\w+)/g)].map(([, name]) => [name, ["one", "two"]]);
  const handled = (name, { message }) => ({ text: `${name} ${message}`, artifacts: Object.fromEntries(lists) });
  const engine = await open(standIns(errorsOf(await (await open({}, echo, path)).check(path)), handled), echo, path);
  const errors = errorsOf(await engine.check(path));
  const absent = errors.filter(({ code }) => ABSENT.has(code)).map(({ message }) => /"(.*?)"/.exec(message)[1]);
  return { engine, errors, absent: [...new Set(absent)], others: errors.filter(({ code }) => !ABSENT.has(code)) };
}

async function runFolder(path, open) {
  const { engine, errors } = await load(path, open);
  assert.equal(describeErrors(errors), "");
  for (const name of filesIn(path, /\.workflow\.md$/)) {
    const run = await runBoth(engine, join(path, name), (file) => engine.run(file, { message: "a sample" }));
    assert.equal(run.status, "completed", run.error?.message);
    assert.deepEqual(run.output.failed, []);
  }
}
