import * as z from "zod";
import { caseFileSchema } from "../../testing/cases/case.js";
import { evalSchema } from "./keys.js";

/** The JSON Schemas of the files of cases and evals, by file name. They ship for editors. */
export function jsonSchemas(): Record<string, unknown> {
  const convert = (schema: z.ZodType, title: string) => ({
    ...z.toJSONSchema(schema, { target: "draft-7", io: "input", unrepresentable: "any", reused: "ref" }),
    title,
  });
  return { "cases.json": convert(caseFileSchema, "Holdfast cases"), "eval.json": convert(evalSchema, "Holdfast eval") };
}
