// The part of the workflow language that a draft may use. None of it loads or runs code, and the model is told of no other.
import * as z from "zod";
import { KINDS } from "../steps/language.js";
import { stepKeys } from "../workflow/syntax/definition.js";

const words = (text: string): string[] => text.split(" ");

export const WORKFLOW_KEYS = words("name description inputs state triggers steps output finally");
export const AGENT_KEYS = words("name description tools schema temperature");
export const TOOL_KEYS = words("name with wait");
const COMMON_KEYS = words("after if again set retry timeout on_error undo");

const KIND_KEYS: Readonly<Record<string, string[]>> = {
  call: words("with wait"),
  prompt: words("agent tools schema"),
  ask: words("show actions schema approvers default"),
  route: words("to rules default"),
  each: words("as steps"),
  loop: words("until steps"),
  workflow: words("with"),
  value: [],
  sleep: [],
  fail: [],
};

export const STEP_KEYS = [
  ...COMMON_KEYS,
  ...words("description needs output finally concurrency quorum reason"),
  ...Object.entries(KIND_KEYS).flat(2),
];

/** In the words of the schemas that the checker uses. */
export function languageText(): string {
  const line = (shape: Readonly<Record<string, z.ZodType>>, key: string): string => {
    const schema = shape[key];
    const inner = schema instanceof z.ZodOptional ? (schema.unwrap() as z.ZodType) : undefined;
    return `  ${key}: ${schema?.description ?? inner?.description}`;
  };
  const kinds = KINDS.flatMap(({ key, summary, keys }) => {
    const own = KIND_KEYS[key];
    return own ? [`${key}: ${summary}`, ...own.map((name) => line(keys, name))] : [];
  });
  return [...kinds, "Any step may also have:", ...COMMON_KEYS.map((key) => line(stepKeys, key))].join("\n");
}
