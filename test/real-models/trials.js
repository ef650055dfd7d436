// How often a real model does the right thing in the examples, and with Holdfast's own prompts.
//   npm run trials -- [--times N] [--show] [NAME…]
// It uses HOLDFAST_MODEL if that is set, and otherwise the tested model on Ollama. --show prints each conversation.
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { createEngine } from "holdfast";
import { DRAFTS } from "./draft-trials.js";
import { EXAMPLES } from "./example-trials.js";
import { PROMPTS } from "./prompt-trials.js";
import { startOllama } from "./servers.js";

const REPOSITORY = join(import.meta.dirname, "../..");
const options = { times: { type: "string", default: "5" }, show: { type: "boolean" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const trials = { ...EXAMPLES, ...PROMPTS, ...DRAFTS };
const unknown = positionals.find((name) => !(name in trials));
if (unknown) throw new Error(`There is no trial "${unknown}". There are: ${Object.keys(trials).join(", ")}.`);

// The server is stopped when this process exits.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
const server = process.env.HOLDFAST_MODEL ? undefined : await startOllama(8192);
Object.assign(process.env, server?.env, { HOLDFAST_SIGNING_KEY: crypto.randomUUID() });
const model = server?.model ?? process.env.HOLDFAST_MODEL;

for (const name of positionals.length > 0 ? positionals : Object.keys(trials)) {
  const { example, cases = Array.from({ length: Number(values.times) }), run } = trials[name];
  let passed = 0;
  for (const given of cases) {
    const fault = await attempt(example, (open, root) => run({ open, root, model, given }));
    if (fault) console.error(`  ${name}: ${fault.replace(/\s+/g, " ").slice(0, 300)}`);
    else passed++;
  }
  console.log(`${name}: ${passed} of ${cases.length} on ${model}`);
}
await server?.stop();

/** Runs a trial in a fresh copy of its example, and says what went wrong, if anything. */
async function attempt(example, trial) {
  const root = mkdtempSync(join(tmpdir(), "holdfast-trial-"));
  if (example) cpSync(join(REPOSITORY, "examples", example), root, { recursive: true });
  mkdirSync(join(root, "node_modules"));
  symlinkSync(REPOSITORY, join(root, "node_modules/holdfast"));
  process.chdir(root);
  let engine;
  const open = async (more) => {
    engine = await createEngine({ project: root, store: ":memory:", model, announce: [], ...more });
    return engine;
  };
  try {
    await trial(open, root);
  } catch (error) {
    if (error.code !== "ERR_ASSERTION") throw error;
    return error.message;
  } finally {
    if (values.show && engine) await show(engine);
    await engine?.close();
    process.chdir(REPOSITORY);
    rmSync(root, { recursive: true });
  }
}

async function show(engine) {
  for (const { id } of (await engine.list()).reverse())
    for await (const { type, path, run, seq, at, ...rest } of engine.events(id, { live: false }))
      if (/^(?:model|tool)\.(?:finished|failed)$|^warning$/.test(type)) console.error(type, path, JSON.stringify(rest));
}
