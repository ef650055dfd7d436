import * as z from "zod";
import type { Frame } from "../engine/frame.js";
import { ask as askQuestion } from "../engine/question.js";
import { jsonSchema, schemaSchema, textSchema } from "../workflow/definition.js";
import { HoldfastError } from "../workflow/errors.js";
import { asText, isObject, type Json, toJson, trailText } from "../workflow/json.js";
import { APPROVAL, checkPolicy, policyKeys } from "../workflow/policy.js";
import { issuesText, type Schema } from "../workflow/schema.js";
import { ANY, objectShape, type Shape, TEXT } from "../workflow/shape.js";
import { defineKind } from "./kind.js";
import { findSchema } from "./user-code.js";

const OPTIONAL_TEXT: Shape = { type: ["string", "null"] };

export const ask = defineKind({
  key: "ask",
  summary: "Waits for a person, and gives `{action, text, value, by, at}`.",
  keys: {
    ask: textSchema.describe("The question."),
    show: jsonSchema.optional().describe("What the person is shown with it."),
    actions: z.array(textSchema).default(APPROVAL).describe("What they may choose. `[]` takes free text."),
    schema: schemaSchema.optional().describe("The schema of the answer's `value`."),
    ...policyKeys,
  },
  async compile(step, check, resources) {
    const { actions } = step;
    const text = check.prose(step.ask, ["ask"]);
    const show = step.show === undefined ? undefined : check.template(step.show, ["show"]);
    const schema = step.schema === undefined ? undefined : await findSchema(step.schema, ["schema"], check, resources);
    checkPolicy(step, actions, [], check);
    if (actions.includes("expired"))
      check.error("bad_name", ["actions"], '"expired" is the outcome of a passed deadline.', "Rename the action.");
    // A JSON Schema travels with the question. A schema in code may check more than its JSON form says.
    const validator = typeof step.schema === "string" ? trailText(check.document.file, check.trail) : undefined;
    if (validator && schema)
      resources.validators.set(validator, async ({ value = null }) => faultIn(await schema.validate(value)));

    const run = async (frame: Frame): Promise<Json> => {
      const decision = await askQuestion(frame, "ask", () => ({
        kind: "ask",
        question: asText(text.evaluate(frame)),
        show: show?.evaluate(frame),
        schema: schema?.accepts,
        actions,
        policy: step,
        terms: { validator },
      }));
      const value =
        schema && decision.value !== undefined ? await frame.execution.busy(validated(schema, decision.value)) : null;
      return { action: decision.action ?? null, text: decision.text ?? "", value, by: decision.by, at: decision.at };
    };
    const expires = step.timeout !== undefined && step.default === undefined;
    const action =
      actions.length > 0 ? { type: "string", enum: expires ? [...actions, "expired"] : actions } : OPTIONAL_TEXT;
    return {
      run,
      shape: () =>
        objectShape({ action, text: TEXT, value: schema?.gives ?? ANY, by: OPTIONAL_TEXT, at: OPTIONAL_TEXT }),
      outcomes: actions,
      outcomeOf: (result) => field(result, "action"),
      feedbackOf: (result) => field(result, "text"),
      ownsTimeout: true,
      ...(actions.length > 1 && { choice: { field: "action" } }),
      ...(expires && { expiry: { action: "expired", text: "", value: null, by: null, at: null } }),
    };
  },
});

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
