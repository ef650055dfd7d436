import type { Json, JsonObject } from "../../plumbing/json.js";
import { relocatable, toDraft2020 } from "../../schema/drafts.js";
import { withFormats } from "../../schema/keywords.js";
import { compileSchema, type Schema } from "../../schema/schema.js";
import { ANY, objectShape, TEXT } from "../../workflow/expression/shape.js";

const WITH_MEDIA = objectShape({ text: TEXT, media: { type: "array" }, structured: ANY });

/** Pydantic gives these formats to times that may have no zone, or must have none. */
const LOOSE_FORMATS: readonly Json[] = ["date-time", "time"];

/** The schema of a server's tool for its arguments. */
export function argumentsSchema(input: JsonObject): Schema {
  return { accepts: input, gives: input, validate: validator(input, (format) => !LOOSE_FORMATS.includes(format)) };
}

/** The schema of a server's tool for its result. A `format` there only describes: the call has already happened. */
export function resultSchema(given: JsonObject): Schema {
  // A `$ref` is resolved from the top of the schema that holds it.
  const { $defs, ...output } = relocatable(given);
  const schema = { ...($defs && { $defs }), anyOf: [output, WITH_MEDIA] };
  const check = validator(schema, () => false);
  // A long whole number has become text on its way here, and still counts as the number that the server promised.
  const asSent = (_key: string, part: unknown): unknown =>
    typeof part === "string" && /^-?\d{16,}$/.test(part) ? Number(part) : part;
  const validate: Schema["validate"] = async (value) => {
    const verdict = await check(value);
    return verdict.issues && (await check(JSON.parse(JSON.stringify(value), asSent))).issues ? verdict : { value };
  };
  return { accepts: schema, gives: schema, validate };
}

/** A server may list hundreds of tools, so each schema is prepared on its first use. */
function validator(source: JsonObject, asserts: (format: Json) => boolean): Schema["validate"] {
  let schema: Schema | undefined;
  return (value) => {
    try {
      schema ??= compileSchema(withFormats(toDraft2020(source), asserts));
      return schema.validate(value);
    } catch {
      // A schema that cannot be followed, such as one that only points at itself, is left to its server to enforce.
      return { value };
    }
  };
}
