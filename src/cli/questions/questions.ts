import type { Action } from "../action.js";
import { questionText, withVotes } from "../terminal/question-text.js";
import { withEngine } from "../with-engine.js";

export const questions: Action<{ run?: string }> = (_args, { run }, output) =>
  withEngine({}, output, async (engine) => {
    const listed = run === undefined ? await engine.questions() : (await engine.get(run)).questions;
    const open = await withVotes(engine, listed);
    if (open.length === 0) output.note(`No open questions in ${await engine.internal.location()}.`);
    return output.result(open, () => open.map((question) => questionText(question, output)).join("\n\n") || undefined);
  });
