import type { Run } from "../engine/run.js";
import type { Engine } from "../project/engine.js";
import { HoldfastError } from "../workflow/errors.js";
import { interview } from "./interview.js";
import { EXIT, type Output, safe } from "./output.js";
import { withProgress } from "./progress.js";
import { questionText, withVotes } from "./question-text.js";
import type { SessionFlags } from "./session.js";
import { reportUndelivered } from "./undelivered.js";

const MOST_QUESTIONS_SHOWN = 20;

/** Shows progress while `work` drives a run. If the run is left as it was for want of something, says what. */
export async function driving(engine: Engine, output: Output, work: () => Promise<Run>): Promise<Run> {
  try {
    return await withProgress(engine, output, work);
  } catch (error) {
    if (!(error instanceof HoldfastError) || error.run === undefined) throw error;
    const { code, message } = error;
    const run = await engine.get(error.run).catch(() => undefined);
    if (!run) throw new HoldfastError("run_interrupted", message);
    return { ...run, error: { code, message } };
  }
}

/** On a terminal, asks the run's questions in place for as long as the person answers them. */
export async function converse(engine: Engine, first: Run, flags: SessionFlags, output: Output): Promise<Run> {
  let run = first;
  const passed = new Set<string>();
  while (output.interactive && run.status === "waiting" && !run.error) {
    const question = run.questions.find(({ id }) => !passed.has(id));
    if (!question) break;
    passed.add(question.id);
    const outcome = await interview(question, flags, output, (answer, by) =>
      driving(engine, output, () => engine.answer(question.id, answer, { by })),
    );
    if (outcome === "quit") break;
    run = outcome === "later" ? await engine.get(run.id) : outcome;
  }
  return run;
}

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
export function report(run: Run, output: Output): string | undefined {
  const { id, status, error, questions, usage } = run;
  const tokens = usage.input + usage.output > 0 ? ` (${usage.input} tokens in, ${usage.output} out)` : "";
  if (status === "completed") {
    output.note(`${output.paint("green", "completed")} ${id}${tokens}`);
    if (typeof run.output !== "string") return JSON.stringify(run.output, null, 2);
    return process.stdout.isTTY ? safe(run.output) : run.output;
  }
  if (status === "failed" || status === "cancelled") {
    output.note(
      `${output.paint("red", status)} ${id}${error?.path ? ` at ${error.path}` : ""}${tokens}: ${safe(error?.message ?? "")}`,
    );
    if (status === "failed") output.note(`To try again from there, keeping what succeeded: holdfast resume ${id}`);
    return undefined;
  }
  if (error) output.note(`${output.paint("red", "error")} ${safe(error.message)}`);
  if (error || questions.length === 0) {
    const cause =
      status === "waiting" && !error ? "for a timer, or for an earlier run of its session" : "for a process";
    output.note(`${output.paint("yellow", "waiting")} ${id} ${cause}. Continue it with: holdfast resume ${id}`);
    return undefined;
  }
  output.note(
    `${output.paint("yellow", "waiting")} ${id} for ${questions.length === 1 ? "an answer" : `${questions.length} answers`}${tokens}`,
  );
  const shown = questions.slice(0, MOST_QUESTIONS_SHOWN).map((question) => questionText(question, output));
  if (questions.length > shown.length)
    shown.push(`…and ${questions.length - shown.length} more: holdfast questions --run ${id}`);
  return shown.join("\n\n");
}

/** The common end of `run`, `answer` and `resume ID`. */
export async function driveAndReport(
  engine: Engine,
  flags: SessionFlags,
  output: Output,
  work: () => Promise<Run>,
): Promise<number> {
  const run = await converse(engine, await driving(engine, output, work), flags, output);
  const questions = await withVotes(engine, run.questions);
  output.result(run, () => report({ ...run, questions }, output));
  await reportUndelivered(engine, output);
  return exitCodeOf(run);
}
