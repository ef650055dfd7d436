import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { isList, isObject, type Json, type JsonObject, own, type Trail, toJson } from "../plumbing/json.js";
import { withFormats } from "../schema/keywords.js";
import { jsonIssues } from "../schema/schema.js";
import { type Open, opened } from "./call.js";
import type { DescribedSchema, Handle } from "./protocol.js";

type Result = StandardSchemaV1.Result<unknown>;
type PythonSchema = StandardSchemaV1 & StandardJSONSchemaV1;

/**
 * The JSON Schema comes first, so a gate never sees "500" where Pydantic would take it for a number. Python gets the
 * arguments as they were given, with their defaults, so that its validators' changes are applied once.
 */
export function argumentsSchema(schema: JsonObject, validate: Handle | null, open: Open): PythonSchema {
  const check = checker(schema);
  const properties = Object.entries(isObject(schema.properties) ? schema.properties : {});
  const defaults = Object.fromEntries(
    properties.flatMap(([name, one]) => (isObject(one) && one.default !== undefined ? [[name, one.default]] : [])),
  );
  return standard(schema, (given) => {
    const checked = check(given);
    if (checked.issues) return checked;
    const value = isObject(given) ? { ...defaults, ...given } : given;
    return validate
      ? askPython(open, validate, value, false).then((said) => (said.issues ? said : { value }))
      : { value };
  });
}

export function resultSchema(schema: JsonObject): PythonSchema {
  return standard(schema, checker(schema));
}

/** A class as a `schema`. It gives the value that Python makes of one, as JSON. */
export function valueSchema({ schema, validate, recheck }: DescribedSchema, open: Open): PythonSchema {
  const check = checker(schema);
  if (!validate) return standard(schema, check);
  return standard(schema, async (value) => {
    const said = await askPython(open, validate, value, true);
    return recheck && !said.issues ? check(toJson(said.value, "It")) : said;
  });
}

function standard(schema: JsonObject, validate: (value: Json) => Result | Promise<Result>): PythonSchema {
  return {
    "~standard": {
      version: 1,
      vendor: "python",
      jsonSchema: { input: () => schema, output: () => schema },
      validate: (value) =>
        value === undefined ? { issues: [{ message: "is missing" }] } : validate(toJson(value, "It")),
    },
  };
}

async function askPython(open: Open, handle: Handle, value: Json, keep: boolean): Promise<Result> {
  return (await opened(open)).request("validate", { handle, value, keep }).reply;
}

/** Formats are left to Python, whose dates need no time zone. A whole number that is too long for a double is text. */
function checker(schema: JsonObject): (value: Json) => Result {
  const relaxed = withFormats(schema, () => false);
  return (value) => {
    const found = jsonIssues(relaxed, value);
    const long = found.filter(({ trail, message }) => /\binteger"?, not/.test(message) && isLongInteger(value, trail));
    const issues = found.filter(({ trail }) => !long.some((one) => String(one.trail) === String(trail)));
    return issues.length > 0 ? { issues: issues.map(({ trail, message }) => ({ path: trail, message })) } : { value };
  };
}

function isLongInteger(value: Json | undefined, [key, ...rest]: Trail): boolean {
  if (key === undefined) return typeof value === "string" && /^-?\d{16,}$/.test(value);
  return isLongInteger(isList(value) ? value[Number(key)] : own(isObject(value) ? value : {}, String(key)), rest);
}
