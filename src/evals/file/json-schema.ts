import * as z from "zod";
import { evalSchema } from "./keys.js";

/** The JSON Schema of an eval's file, by file name. It ships for editors. */
export function jsonSchemas(): Record<string, unknown> {
  const schema = z.toJSONSchema(evalSchema, { target: "draft-7", io: "input", unrepresentable: "any", reused: "ref" });
  return { "eval.json": { ...schema, title: "Holdfast eval" } };
}
