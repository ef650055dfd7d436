import type { Engine } from "../../client/engine.js";
import { isCleanupFailure } from "../../kernel/journal/cleanups.js";
import type { Run } from "../../kernel/run.js";
import { EXIT, type Output, safe } from "./output.js";
import { questionText, withVotes } from "./question-text.js";
import { sourcesLines } from "./sources-text.js";
import { undoLines } from "./undo-text.js";
import { tokensText } from "./usage-text.js";
import { waitText } from "./wait-text.js";

const MOST_QUESTIONS_SHOWN = 20;

function exitCodeOf({ status }: Run): number {
  if (status === "completed") return EXIT.done;
  return status === "failed" || status === "cancelled" ? EXIT.failed : EXIT.waiting;
}

/** One failure outweighs any waiting, and any waiting all that completed. */
export function worstExitCode(runs: readonly Run[]): number {
  const codes = runs.map(exitCodeOf);
  return [EXIT.failed, EXIT.waiting].find((code) => codes.includes(code)) ?? EXIT.done;
}

/** Says how a run stands, and gives its result as text, if it has one. */
export async function report(engine: Engine, run: Run, output: Output): Promise<string | undefined> {
  const { id, status, error, questions, usage } = run;
  const tokens = tokensText(usage, run.cost).replace(/.+/, " ($&)");
  if (status === "completed") {
    output.note(`${output.paint("green", "completed")} ${id}${tokens}`);
    if (typeof run.output !== "string") return safe(JSON.stringify(run.output, null, 2));
    return process.stdout.isTTY ? safe(run.output) : run.output;
  }
  if (status === "failed" || status === "cancelled") {
    output.note(
      `${output.paint("red", status)} ${id}${error?.path ? ` at ${error.path}` : ""}${tokens}: ${safe(error?.message ?? "")}`,
    );
    for (const line of undoLines(run)) output.note(line);
    if (status === "cancelled") return undefined;
    if (isCleanupFailure(error)) {
      output.note(`To finish the clean-up: holdfast resume ${id}`);
      output.note(`To leave the rest done: holdfast cancel ${id} --no-undo`);
      return undefined;
    }
    if (await hasCleanedUp(engine, id)) {
      output.note(`It has been cleaned up, so a resume tries nothing again. To go again: holdfast fork ${id}`);
      return undefined;
    }
    if (run.undo?.standing.length) output.note(`To undo what it has done: holdfast cancel ${id}`);
    output.note(`To try again from there, keeping what succeeded: holdfast resume ${id}`);
    output.note(`If the fix is in a workflow or an agent, outside "limits": holdfast fork ${id} --latest`);
    return undefined;
  }
  if (error) output.note(`${output.paint("red", "error")} ${safe(error.message)}`);
  if (error || questions.length === 0) {
    const cause = status === "waiting" && !error ? await waitText(engine, run) : "for a process";
    output.note(`${output.paint("yellow", "waiting")} ${id} ${cause}. Continue it with: holdfast resume ${id}`);
    return undefined;
  }
  output.note(
    `${output.paint("yellow", "waiting")} ${id} for ${questions.length === 1 ? "an answer" : `${questions.length} answers`}${tokens}`,
  );
  const first = await withVotes(engine, questions.slice(0, MOST_QUESTIONS_SHOWN));
  const shown = first.map((question) => questionText(question, output));
  if (questions.length > shown.length)
    shown.push(`…and ${questions.length - shown.length} more: holdfast questions --run ${id}`);
  return shown.join("\n\n");
}

async function hasCleanedUp(engine: Engine, id: string): Promise<boolean> {
  for await (const { type, path } of engine.events(id, { live: false }))
    if (type === "cleanup.started" && path === "") return true;
  return false;
}

/** Prints a command's result: `value` under `--json`, and otherwise how each run stands. */
export async function reportAll(engine: Engine, value: unknown, runs: readonly Run[], output: Output): Promise<void> {
  const texts: string[] = [];
  for (const run of output.json ? [] : runs) {
    const text = await report(engine, run, output);
    if (text !== undefined) texts.push(text);
  }
  output.result(value, () => (texts.length > 0 ? texts.join("\n") : undefined));
  // They go where notes go, so that a pipe gets only the answer.
  for (const line of output.json ? [] : sourcesLines(runs.flatMap(({ sources = [] }) => sources))) output.note(line);
}
