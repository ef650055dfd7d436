import { createRequire } from "node:module";
import type { OutputUnit, Validator } from "@cfworker/json-schema";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { Issue } from "../plumbing/errors.js";
import { clip, copyOf, type Json, type JsonObject, trailText } from "../plumbing/json.js";
import { cached } from "../plumbing/maps.js";
import { toDraft2020 } from "./drafts.js";
import { withoutDialect } from "./keywords.js";

/** What users may write wherever a schema is wanted. */
export type SchemaSource = StandardSchemaV1 | JsonObject;

export type { Issue };

export type Verdict = { readonly value: unknown; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** A JSON Schema or a Standard Schema, behind one face. */
export interface Schema {
  /** What it accepts, as JSON Schema. Undefined if its library cannot say. */
  readonly accepts: JsonObject | undefined;
  /** What it gives back, after defaults and transforms. */
  readonly gives: JsonObject | undefined;
  /** Undefined is a value that was left out. */
  validate(value: Json | undefined): Verdict | Promise<Verdict>;
}

export function isStandardSchema(value: unknown): value is StandardSchemaV1 {
  return (typeof value === "object" || typeof value === "function") && value !== null && "~standard" in value;
}

const compiled = new WeakMap<SchemaSource, Schema>();

export function compileSchema(source: SchemaSource): Schema {
  return cached(compiled, source, () => (isStandardSchema(source) ? fromStandard(source) : fromJson(source)));
}

function fromJson(source: JsonObject): Schema {
  return {
    accepts: source,
    gives: source,
    validate(value = source.default) {
      if (value === undefined) return { issues: [{ trail: [], message: "is missing" }] };
      const issues = jsonIssues(source, value);
      return issues.length > 0 ? { issues } : { value };
    },
  };
}

const validators = new WeakMap<JsonObject, Validator>();

export function jsonIssues(schema: JsonObject, value: Json): Issue[] {
  // Most inputs are a bare `string` or `number`, and the validator is slow to warm up.
  if (typeof value !== "object" && schema.type === typeof value && Object.keys(schema).length === 1) return [];
  return jsonFaults(schema, value).map(({ trail, message }) => ({ trail, message }));
}

/** An issue, with the keyword that a value fails. */
type Fault = Issue & { readonly keyword: string };

export function jsonFaults(schema: JsonObject, value: Json): Fault[] {
  const validator = cached(validators, schema, () => {
    const library: typeof import("@cfworker/json-schema") = createRequire(import.meta.url)("@cfworker/json-schema");
    // The validator annotates the schema that it is given.
    return new library.Validator(copyOf(toDraft2020(schema)), "2020-12", false);
  });
  const { valid, errors } = validator.validate(value);
  return valid ? [] : causes(errors);
}

/** The validator also reports each enclosing keyword that failed. Only the causes help a reader. */
function causes(errors: readonly OutputUnit[]): Fault[] {
  const enclosing = ["properties", "additionalProperties", "items", "prefixItems", "$ref", "allOf", "anyOf", "oneOf"];
  const inner = errors.filter(({ keyword }) => !enclosing.includes(keyword));
  const explained = new Set(inner.filter(({ keyword }) => keyword !== "false").map((unit) => unit.instanceLocation));
  const isEcho = ({ keyword, instanceLocation }: OutputUnit): boolean =>
    keyword === "false" && explained.has(instanceLocation);
  return (inner.length > 0 ? inner.filter((unit) => !isEcho(unit)) : errors).map(
    ({ instanceLocation, keyword, error }) => ({
      keyword,
      trail: instanceLocation
        .split("/")
        .slice(1)
        .map((key) => (/^\d+$/.test(key) ? Number(key) : decodeURI(key).replaceAll("~1", "/").replaceAll("~0", "~"))),
      message:
        keyword === "false"
          ? "is not allowed"
          : error
              .replace(/^Instance type "(\w+)" is invalid\. Expected (.*)\.$/, "must be of type $2, not $1")
              .replace(/^Instance does not have required property/, "lacks")
              .replace(/^Instance /, "")
              .replace(/\.$/, ""),
    }),
  );
}

function fromStandard(source: StandardSchemaV1): Schema {
  const standard: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props> = source["~standard"];
  const describe = (side: "input" | "output"): JsonObject | undefined => {
    try {
      const options = { target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } };
      return withoutDialect(standard.jsonSchema?.[side](options));
    } catch {
      // Whoever needs the JSON form reports that there is none; validation works without it.
      return undefined;
    }
  };
  const verdict = (result: StandardSchemaV1.Result<unknown>): Verdict =>
    result.issues ? { issues: standardIssues(result.issues) } : { value: result.value };
  return {
    accepts: describe("input"),
    gives: describe("output"),
    validate(value) {
      const result = standard.validate(value);
      return result instanceof Promise ? result.then(verdict) : verdict(result);
    },
  };
}

export function standardIssues(issues: readonly StandardSchemaV1.Issue[]): Issue[] {
  const keyOf = (segment: PropertyKey | StandardSchemaV1.PathSegment): string | number => {
    const key = typeof segment === "object" ? segment.key : segment;
    return typeof key === "number" ? key : String(key);
  };
  return issues.map(({ path = [], message }) => ({ trail: path.map(keyOf), message }));
}

export const MOST_ISSUES = 8;

export function issuesText(issues: readonly Issue[], root = ""): string {
  const lines = issues.slice(0, MOST_ISSUES).map(({ trail, message }) => {
    const place = trailText(root, trail);
    return clip(place === "" ? message : `${place}: ${message}`, 300);
  });
  if (issues.length > MOST_ISSUES) lines.push(`and ${issues.length - MOST_ISSUES} more`);
  return lines.join("; ");
}
