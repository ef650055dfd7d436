// What the suites for other systems' files share. Each case runs in a temporary copy, with a scripted model.
import assert from "node:assert/strict";
import { cpSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { createEngine, tool } from "holdfast";

/** The built-ins that would reach a file, a shell, a database or the network. No case may run the real ones. */
const OUTWARD =
  "read_file write_file edit_file list_dir glob grep read_table write_table run_command http fetch_page web_search sql";

export const stubTool = (name) =>
  tool({ description: name, input: { type: "object" }, run: (args) => `${name} ${JSON.stringify(args)}` });

export function filesIn(folder, pattern) {
  return readdirSync(folder, { recursive: true })
    .filter((name) => pattern.test(name))
    .sort();
}

/** A model that gives `reply(request)`, where a request is `{system, user, choices, structured}`. */
function scripted(reply) {
  const doGenerate = async ({ prompt, responseFormat }) => {
    const textOf = ({ content }) => (typeof content === "string" ? content : content.map(({ text }) => text).join(""));
    const said = (wanted) =>
      prompt
        .filter(({ role }) => role === wanted)
        .map(textOf)
        .join("\n");
    const choices = responseFormat?.schema?.properties?.choice?.enum;
    const text = reply({
      system: said("system"),
      user: said("user"),
      choices,
      structured: /JSON/.test(said("system")) || !!responseFormat,
    });
    const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
    return { content: [{ type: "text", text }], finishReason: { unified: "stop" }, usage, warnings: [] };
  };
  return { specificationVersion: "v3", provider: "scripted", modelId: "scripted", supportedUrls: {}, doGenerate };
}

/** It takes the first choice, and otherwise gives back what it was told, so that any change in a prompt shows. */
export const echo = ({ system, user, choices, structured }) =>
  choices?.[0] ?? (structured ? JSON.stringify({ user }) : `${system}|${user}`);

/** Gives `use` a copy of a file or a folder, and a way to open engines on it. */
export async function inCopy(source, use) {
  const root = mkdtempSync(join(tmpdir(), "holdfast-conformance-"));
  const path = join(root, basename(source));
  cpSync(source, path, { recursive: true });
  const engines = [];
  const open = async (tools = {}, reply = echo, project = root) => {
    const outward = Object.fromEntries(OUTWARD.split(" ").map((name) => [name, stubTool(name)]));
    const secrets = (name) => `the secret ${name}`;
    const model = scripted(reply);
    engines.push(await createEngine({ project, store: ":memory:", model, secrets, tools: { ...outward, ...tools } }));
    return engines.at(-1);
  };
  try {
    return await use(path, open);
  } finally {
    for (const engine of engines) await engine.close();
    rmSync(root, { recursive: true });
  }
}

export const errorsOf = ({ problems }) => problems.filter(({ severity }) => severity === "error");

export const describeErrors = (errors) =>
  errors.map(({ file, line, message }) => `${basename(file)}:${line} ${message}`).join("\n");

/** A stand-in for each function, tool and schema that the checker asks for. */
export function standIns(errors, result) {
  const standIn = (hint, word, name, isTool) => {
    if (word === "const") return isTool ? stubTool(name) : { type: "object" };
    return hint.includes("return true") ? () => true : (args) => result(name, args);
  };
  return Object.fromEntries(
    errors.flatMap(({ hint }) =>
      Array.from(hint.matchAll(/export (function|const) (\w+)( = tool)?/g), ([, word, name, isTool]) => [
        name,
        standIn(hint, word, name, isTool),
      ]),
    ),
  );
}

/** Runs a file, and then what it converts to. Gives the first run, once the two are seen to agree. */
export async function runBoth(engine, file, drive) {
  const converted = join(dirname(file), "converted.yaml");
  writeFileSync(converted, (await engine.convert(file)).text);
  const [original, native] = [await drive(file), await drive(converted)];
  rmSync(converted);
  const outcome = ({ status, output, error }) => ({ status, output, code: error?.code });
  assert.deepEqual(outcome(native), outcome(original), "The converted file gave another result.");
  return original;
}
