import type { Engine } from "../../client/engine.js";
import type { Question, Run } from "../../kernel/run.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { isObject } from "../../plumbing/json.js";
import { shownArguments } from "../../questions/answer-form.js";
import { changesBetween } from "../../questions/approval-text.js";
import type { Answer } from "../../schema/policy.js";
import { type Output, oneLine, safe } from "../terminal/output.js";
import { prompt, yesOrNo } from "../terminal/prompt.js";
import { describeQuestion, withVotes } from "../terminal/question-text.js";
import { parseData } from "../values.js";
import { type EngineFlags, whoAmI } from "../with-engine.js";

const WORTH_ANOTHER_TRY = ["bad_answer", "bad_usage", "not_approver"];
const EDIT = "edit";

/** Asks one question on the terminal, until an answer is accepted or the person leaves it. */
export async function interview(
  engine: Engine,
  question: Question,
  flags: EngineFlags,
  output: Output,
  send: (answer: Answer, by: string) => Promise<Run>,
): Promise<Run | "later" | "quit"> {
  const [shown = question] = await withVotes(engine, [question]);
  output.note(`\n${describeQuestion(shown, output, process.stderr).join("\n")}`);
  for (;;) {
    try {
      const answer = await readAnswer(shown, output);
      if (typeof answer === "string") return answer;
      const me = whoAmI(flags);
      const by =
        (question.approvers || question.quorum) && flags.as === undefined ? await prompt(`Answer as (${me}): `) : me;
      return by === undefined ? "quit" : await send({ ...answer, revision: shown.revision }, by || me);
    } catch (error) {
      if (!(error instanceof HoldfastError)) throw error;
      output.note(output.paint("red", safe(error.message)));
      if (!WORTH_ANOTHER_TRY.includes(error.code)) return "later";
    }
  }
}

async function readAnswer(question: Question, output: Output): Promise<Answer | "later" | "quit"> {
  const { kind, actions, schema, freeText } = question;
  const choices = [
    ...actions,
    ...(kind === "gate" && question.editable?.length !== 0 ? [EDIT] : []),
    ...(freeText ? ["or your own words"] : []),
  ];
  const wanted = actions.length > 0 ? oneLine(choices.join(" / ")) : schema ? "Value, as JSON" : "Answer";
  const typed = await prompt(`${wanted} (Enter leaves it for later): `);
  if (!typed) return typed === undefined ? "quit" : "later";
  if (actions.length === 0) return schema ? { value: await parseData(typed, "The value") } : { text: typed };
  if (kind === "gate" && typed.toLowerCase() === EDIT) return readEdits(question, output);

  const action = actions.find((known) => known.toLowerCase() === typed.toLowerCase());
  if (action === undefined && freeText) return { text: typed };
  if (action === undefined) throw new HoldfastError("bad_answer", `Type one of: ${choices.join(", ")}.`);
  const value = action === "done" || (kind === "ask" && schema) ? await prompt("Value, as JSON: ") : "";
  const text = value === undefined || action === "approve" ? "" : await prompt("Reason or feedback (optional): ");
  if (value === undefined || text === undefined) return "quit";
  return { action, ...(text && { text }), ...(value && { value: await parseData(value, "The value") }) };
}

/** An approval of the call with some arguments changed, once the person has seen each change. To change none is no approval. */
async function readEdits(question: Question, output: Output): Promise<Answer | "later" | "quit"> {
  const typed = await prompt("The arguments to change, as JSON: ");
  if (typed === undefined) return "quit";
  const args = typed === "" ? {} : await parseData(typed, "The arguments");
  if (!isObject(args)) throw new HoldfastError("bad_answer", 'Type an object, such as {"amount": 100}.');
  const asked = shownArguments(question);
  const changes = changesBetween(asked, { ...asked, ...args }, question.schema);
  output.note(changes.map((change) => `  ${oneLine(change)}`).join("\n") || "  Nothing is changed.");
  const agreed = changes.length > 0 && (await yesOrNo("Approve with these changes?"));
  if (agreed === undefined) return "quit";
  return agreed ? { action: "approve", args } : readAnswer(question, output);
}
