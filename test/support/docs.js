import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { COMMAND, REPOSITORY } from "./project.js";

/** The fenced blocks of a page. One that opens as "```yaml workflows/a.yaml" has that `file`. */
export function blocksOf(page) {
  const text = readFileSync(join(REPOSITORY, page), "utf8");
  const fences = text.matchAll(/^(`{3,})(\w*) ?(.*)\n([\s\S]*?)^\1$/gm);
  return [...fences].map(([, , language, file, code]) => ({ language, file, code }));
}

/** The blocks of a page that name a file, as the files of a project. */
export function filesOf(page) {
  return Object.fromEntries(
    blocksOf(page)
      .filter(({ file }) => file)
      .map(({ file, code }) => [file, code]),
  );
}

/**
 * Runs the `console` blocks of a page in a project. A line that starts with `$ ` is a command, and the lines up to the
 * next are its stdout; with none, it must only not fail. QUESTION stands for the id of the oldest open question. With
 * `writing`, each block that names a file is written when it is reached, so a page can show a file as it grows.
 */
export async function runTranscripts(page, here, { writing = false } = {}) {
  let count = 0;
  for (const { language, file, code } of blocksOf(page)) {
    if (file && writing) here.write({ [file]: code });
    if (language !== "console") continue;
    for (const exchange of code.split(/^\$ /m).slice(1)) {
      await runExchange(exchange, here);
      count++;
    }
  }
  return count;
}

/** The lines of a page's `sh` blocks: the commands that have no output to compare, or do not end. */
export function commandsOf(page) {
  return blocksOf(page).flatMap(({ language, code }) => (language === "sh" ? code.trim().split("\n") : []));
}

/** Runs one of those to its end, and gives its stdout. */
export function runCommand(command, here) {
  return runExchange(`${command}\n`, here);
}

/** Starts one of those that goes on until it is stopped. The program takes the shell's place, so a signal reaches it. */
export function startCommand(command, here, env) {
  const program = command.replace(/^holdfast\b/, `node "${COMMAND}"`).replace(/^node\b/, `exec "${process.execPath}"`);
  return here.spawn("sh", ["-c", program], { env });
}

const SHELL = `holdfast() { "${process.execPath}" "${COMMAND}" "$@"; }; node() { "${process.execPath}" "$@"; };`;

async function runExchange(exchange, here) {
  const [command, expected] = exchange.split(/\n(.*)/s);
  const question = command.includes("QUESTION") ? (await here.json("questions")).json[0].id : "";
  const { code, stdout, stderr } = await here.spawn("sh", ["-c", SHELL + command.replace("QUESTION", question)]).done;
  expect([0, 3], `${command}\n${stderr}`).toContain(code);
  if (expected !== "") expect(stdout, command).toBe(expected);
  return stdout;
}
