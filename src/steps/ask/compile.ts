import type { Agent } from "../../agent/agent.js";
import type { Asking } from "../../kernel/program/question.js";
import type { Question } from "../../kernel/run.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { asText, clip, isObject, type Json, toJson, trailText } from "../../plumbing/json.js";
import { suggest } from "../../plumbing/suggest.js";
import { type Asker, usableAnswer } from "../../questions/ask-again.js";
import { issuesText, type Schema } from "../../schema/schema.js";
import { checkMoney } from "../../workflow/check/money.js";
import type { Behaviour } from "../../workflow/check/plan.js";
import { ANY, objectShape, type Shape, TEXT } from "../../workflow/expression/shape.js";
import type { Frame, StepRun } from "../../workflow/run/frame.js";
import { decide } from "../agents/decide.js";
import { compileLearning } from "../agents/lessons.js";
import { modelFor } from "../agents/step-model.js";
import type { Check, Resources } from "../kind.js";
import { compilePolicy } from "../tools/policy.js";
import { findSchema } from "../tools/user-tools.js";
import type { AskStep } from "./keys.js";

const OPTIONAL_TEXT: Shape = { type: ["string", "null"] };

const keyOf = (round: number): string => (round === 0 ? "ask" : `ask@${round + 1}`);

export async function compileAsk(step: AskStep, check: Check, resources: Resources): Promise<Behaviour<StepRun>> {
  const meanings = new Map(
    Array.isArray(step.actions) ? step.actions.map((name) => [name, name]) : Object.entries(step.actions),
  );
  const actions = [...meanings.keys()];
  const text = check.prose(step.ask, ["ask"]);
  const show = step.show === undefined ? undefined : check.template(step.show, ["show"]);
  const schema = step.schema === undefined ? undefined : await findSchema(step.schema, ["schema"], check, resources);
  checkMoney(schema?.accepts, ["schema"], check);
  const policyOf = compilePolicy(
    step,
    actions,
    [],
    check,
    step.schema === undefined ? undefined : (schema?.accepts ?? {}),
  );
  if (actions.includes("expired"))
    check.error("bad_name", ["actions"], '"expired" is the outcome of a passed deadline.', "Rename the action.");
  if (step.blank !== undefined && !actions.includes(step.blank))
    check.error(
      "unknown_outcome",
      ["blank"],
      `"${step.blank}" is not listed under "actions".`,
      suggest(step.blank, actions),
    );
  // A JSON Schema travels with the question. A schema in code may check more than its JSON form says.
  const validator = typeof step.schema === "string" ? trailText(check.document.file, check.trail) : undefined;
  if (validator && schema)
    resources.validators.set(validator, async ({ value = null }) => {
      const verdict = await schema.validate(value);
      return { fault: faultIn(verdict), issues: verdict.issues };
    });

  const readable = actions.length > 0 && step.schema === undefined && (step.quorum ?? 1) === 1;

  if (step.model !== undefined && !readable) {
    const message = "A model reads replies only for a question that has actions, and no schema or quorum.";
    check.error("bad_value", ["model"], message, "Remove it.");
  }
  const model = modelFor(step.model, check, resources);
  const hasModel = ({ execution }: Frame): boolean =>
    resources.models.isChosen(step.model ?? check.workflow.keys.model, execution.journal.models);

  const learn = compileLearning(step.learn, check, resources);

  const run = async (frame: Frame): Promise<Json> => {
    const asking = (): Asking => ({
      kind: "ask",
      question: asText(text.evaluate(frame)),
      show: show?.evaluate(frame),
      schema: schema?.accepts,
      actions,
      meanings: Array.isArray(step.actions) ? undefined : step.actions,
      freeText: readable && hasModel(frame),
      blank: step.blank,
      policy: { ...policyOf(frame), ...(step.reason === undefined && { reason: step.description }) },
      terms: { validator },
    });
    const decision = await usableAnswer(frame, { keyOf, asking, interpret: interpreter(frame, meanings, model) });
    const value = schema && decision.value !== undefined ? await frame.busy(validated(schema, decision.value)) : null;
    if (learn) await learn(frame, decision);
    return { action: decision.action ?? null, text: decision.text ?? "", value, by: decision.by, at: decision.at };
  };
  const expires = step.timeout !== undefined && step.default === undefined;
  const action =
    actions.length > 0 ? { type: "string", enum: expires ? [...actions, "expired"] : actions } : OPTIONAL_TEXT;
  return {
    run,
    shape: () => objectShape({ action, text: TEXT, value: schema?.gives ?? ANY, by: OPTIONAL_TEXT, at: OPTIONAL_TEXT }),
    outcomes: actions,
    outcomeOf: (result) => field(result, "action"),
    feedbackOf: (result) => field(result, "text"),
    ownsTimeout: true,
    ...(actions.length > 1 && { choice: { field: "action", first: String(actions[0]) } }),
    ...(expires && { expiry: { action: "expired", text: "", value: null, by: null, at: null } }),
  };
}

/** What a reply in free text means, or the reason to ask again. */
function interpreter(frame: Frame, meanings: ReadonlyMap<string, string>, model: Agent["model"]): Asker["interpret"] {
  return async (question, text, round) => {
    const action = await actionMeant(frame.child(`/reply[${round}]`), question, text, meanings, model);
    return action === undefined
      ? { unclear: `The reply ${JSON.stringify(clip(text, 200))} did not clearly choose an action.` }
      : { action };
  };
}

/** The action that a reply in free text chooses, unless that is unclear. */
async function actionMeant(
  frame: Frame,
  { question, actions }: Question,
  reply: string,
  meanings: ReadonlyMap<string, string>,
  model: Agent["model"],
): Promise<string | undefined> {
  const named = actions.filter((action) => action.toLowerCase() === reply.trim().toLowerCase());
  if (named.length === 1) return named[0];
  let unclear = "unclear";
  while (meanings.has(unclear)) unclear += "_";
  const verdict = await decide(frame, model, {
    task: "A person was asked a question, and replied in their own words. Choose the action that the reply asks for.",
    choices: new Map(meanings).set(
      unclear,
      "The reply hedges, sets a condition, asks something back or fits no one action. When in doubt, choose this.",
    ),
    evidence: JSON.stringify({ question, reply }),
  });
  return verdict?.choice === unclear ? undefined : verdict?.choice;
}

function field(result: Json, name: string): string {
  return asText(isObject(result) ? (result[name] ?? null) : null);
}

function faultIn({ issues }: Awaited<ReturnType<Schema["validate"]>>): string | undefined {
  return issues && issuesText(issues, "value");
}

async function validated(schema: Schema, value: Json): Promise<Json> {
  const verdict = await schema.validate(value);
  if (verdict.issues)
    throw new HoldfastError("bad_answer", `The answer does not fit the schema: ${faultIn(verdict)}.`, { final: true });
  return toJson(verdict.value, "value");
}
