import * as z from "zod";
import { mapSchema, textSchema } from "../../workflow/definition.js";
import { OTHER_INPUTS } from "../../workflow/inputs.js";
import { isList, isObject, type Json, type JsonObject, own } from "../../workflow/json.js";
import type { Reporter } from "../../workflow/reporter.js";
import { readKeys } from "../keys.js";
import { bindReference } from "../reference.js";
import { functionStub } from "../stubs.js";
import type { Translation } from "../translation.js";

const stateSchema = z.object({
  type: z.enum(["dict", "json_schema", "pydantic", "unknown"]),
  default: mapSchema.default({}),
  json_schema: mapSchema.optional(),
  ref: textSchema.optional(),
});

export interface State {
  readonly inputs: Readonly<Record<string, Json>>;
  /** The first values of the keys that are not declared as inputs. */
  readonly defaults: JsonObject;
  /** The step that fills in and checks the state of a Pydantic class. */
  readonly check: JsonObject | undefined;
}

/** A flow has no inputs of its own: what it is given is merged into its state. */
export function readState(source: Json | undefined, place: Reporter, translation: Translation): State {
  const keys = source === undefined ? undefined : readKeys(stateSchema, source, place, { strict: true });
  const { type = "dict", default: defaults = {}, json_schema: schema, ref } = keys ?? {};
  if (type === "json_schema" && !schema)
    place.error("missing_key", ["json_schema"], '"json_schema" is missing.', "Add it.");
  const typed = schema && (type === "json_schema" || type === "pydantic");
  if (typed && ref !== undefined) {
    const hint = "Move any validator of the class into the schema.";
    place.warn("changed_meaning", ["ref"], `The state is checked by "json_schema", not by ${ref}.`, hint);
  }
  const inputs = typed ? inputsOf(schema, defaults, place, translation) : { [OTHER_INPUTS]: "any" };
  const outline = (about: string) => functionStub(about, [], "check ctx.state, and fill in its defaults");
  const call =
    type === "pydantic" && !typed && ref ? bindReference(ref, outline, place.under("ref"), translation) : undefined;
  return {
    inputs,
    defaults: Object.fromEntries(Object.entries(defaults).filter(([name]) => !Object.hasOwn(inputs, name))),
    check: call === undefined ? undefined : translation.from(place, { call, idempotent: true }, { call: ["ref"] }),
  };
}

function inputsOf(
  schema: JsonObject,
  defaults: JsonObject,
  state: Reporter,
  translation: Translation,
): Record<string, Json> {
  const required = isList(schema.required) ? schema.required.map(String) : [];
  const properties = Object.entries(isObject(schema.properties) ? schema.properties : {}).map(([name, property]) => {
    const keys = isObject(property) ? property : {};
    const fallback = [own(defaults, name), keys.default, required.includes(name) ? undefined : null].find(
      (value) => value !== undefined,
    );
    const shared = JSON.stringify(keys).includes('"$ref"')
      ? { $defs: schema.$defs, definitions: schema.definitions }
      : {};
    const place = state.under("json_schema", "properties", name);
    return [name, translation.from(place, { ...keys, ...shared, default: fallback })] as const;
  });
  return {
    ...Object.fromEntries([...required.map((name) => [name, "any"] as const), ...properties]),
    id: { type: "string", default: null },
    ...(schema.additionalProperties ? { [OTHER_INPUTS]: "any" } : {}),
  };
}
