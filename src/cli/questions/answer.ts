import type { Engine } from "../../client/engine.js";
import type { Run } from "../../kernel/run.js";
import { HoldfastError } from "../../plumbing/errors.js";
import type { Answer } from "../../schema/policy.js";
import type { Action } from "../action.js";
import { driveAndReport, driving } from "../drive.js";
import { EXIT, type Output, oneLine } from "../terminal/output.js";
import { reportAll, worstExitCode } from "../terminal/report.js";
import { reportUndelivered } from "../terminal/undelivered.js";
import { expand, parseData, parseMap, wholeNumber } from "../values.js";
import { type EngineFlags, whoAmI, withEngine } from "../with-engine.js";
import { interview } from "./interview.js";

interface Flags extends EngineFlags {
  readonly text?: string;
  readonly value?: string;
  readonly args?: string;
  readonly revision?: string;
}

export const answer: Action<Flags> = ([id, action], flags, output) =>
  withEngine(flags, output, async (engine) => {
    const given = await answerOf(action, flags, engine);
    const blank = Object.values(given).every((part) => part === undefined);
    if (blank && output.interactive) return goThrough(engine, id, flags, output);
    if (id === undefined) {
      const fix =
        "List them with `holdfast questions`, or run `holdfast answer` alone on a terminal to go through them.";
      throw new HoldfastError("bad_usage", `Give the id of the question to answer. ${fix}`);
    }
    return driveAndReport(engine, flags, output, () => engine.answer(id, given, { by: whoAmI(flags) }));
  });

export const signal: Action<Flags & { readonly id?: string; readonly user?: string }> = (
  [correlation = "", action],
  flags,
  output,
) =>
  withEngine(flags, output, async (engine) => {
    const given = await answerOf(action, flags, engine);
    const { status, run } = await engine.signal(correlation, given, {
      by: whoAmI(flags),
      id: flags.id,
      user: flags.user,
    });
    if (run) return driveAndReport(engine, flags, output, async () => run);
    const fates = {
      kept: `No question waits for ${oneLine(correlation)} yet, so the signal is kept for the next that does.`,
      duplicate: "This signal has been sent before, so it changes nothing. If it is a new event, give it a new --id.",
      used: "The signal answered a question. Another process is executing its run.",
    };
    output.result({ status }, () => fates[status]);
    return EXIT.done;
  });

async function answerOf(action: string | undefined, flags: Flags, { project }: Engine): Promise<Answer> {
  const limit = ["question", project.limits.question] as const;
  const value =
    flags.value === undefined ? undefined : await parseData((await expand(flags.value, limit)).text, "--value");
  const args = flags.args === undefined ? undefined : await parseMap(flags.args, "--args", limit);
  return { action, text: flags.text, value, args, revision: wholeNumber(flags.revision, "--revision") };
}

/** Asks every open question, oldest first, with those that the answers lead to. Given an id, it asks that one. */
async function goThrough(engine: Engine, only: string | undefined, flags: Flags, output: Output): Promise<number> {
  const runs = new Map<string, Run>();
  // A set's iterator also visits what is added on the way.
  const ids = new Set(only === undefined ? (await engine.questions()).map(({ id }) => id) : [only]);
  if (ids.size === 0) output.note(`No open questions in ${await engine.internal.location()}.`);
  let left = false;
  for (const id of ids) {
    const question = await engine.question(id);
    if (question.state !== "open") {
      output.note(`${id} is ${question.state} by now.`);
      continue;
    }
    const outcome = await interview(engine, question, flags, output, (given, by) =>
      driving(engine, output, () => engine.answer(id, given, { by })),
    );
    left ||= typeof outcome === "string";
    if (outcome === "quit") break;
    if (outcome === "later") continue;
    runs.set(outcome.id, outcome);
    if (only === undefined) for (const next of outcome.questions) ids.add(next.id);
  }
  await reportUndelivered(engine, output);
  const driven = [...runs.values()];
  await reportAll(engine, driven, driven, output);
  return worstExitCode(driven) || (left ? EXIT.waiting : EXIT.done);
}
