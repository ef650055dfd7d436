import { basename } from "node:path";
import { textSchema } from "../workflow/definition.js";

/** An entry of `run_command`'s `allow`: the words that a command begins with, and what may follow them. */
export function parseAllowed(entry: string): { words: string[]; rest: "nothing" | "operands" | "anything" } {
  const words = entry.trim().split(/\s+/);
  const rest = words.at(-1) === "*" ? "operands" : words.at(-1) === "**" ? "anything" : "nothing";
  return { words: rest === "nothing" ? words : words.slice(0, -1), rest };
}

/** Programs whose first operand is code, or says what they are to run. */
const RUNS_OPERAND = new RegExp(
  `^(${(
    "(ba|da|z|k|fi)?sh pwsh powershell cmd node deno bun tsx python[\\d.]* perl ruby php [gm]?awk sed " +
      "env xargs sudo nice nohup time timeout watch git make npm npx pnpm yarn pip3? uvx? cargo go docker kubectl"
  ).replaceAll(" ", "|")})(\\.exe)?$`,
);

/** Whether the word after these would be code, or would say what is to run. */
export function leadsToCode([program, ...others]: readonly string[]): boolean {
  if (program === undefined) return true;
  const name = basename(program);
  const isShellLine = name.endsWith("sh") && /^-[a-z]*c$/.test(others.at(-1) ?? "");
  return RUNS_OPERAND.test(name) && (isShellLine || others.every((word) => word.startsWith("-")));
}

/** `*` promises that the arguments are checked, and no check of code could keep that. */
function isCheckable(entry: string): boolean {
  const { words, rest } = parseAllowed(entry);
  return rest !== "operands" || !leadsToCode(words);
}

export const allowedSchema = () =>
  textSchema.refine(
    isCheckable,
    'would let a model run anything\nName the script or the subcommand before "*", or write "**" if that is what you mean.',
  );
