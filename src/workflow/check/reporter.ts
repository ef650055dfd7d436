import type * as z from "zod";
import { refusal } from "../../plumbing/errors.js";
import { describe, isObject, type Json, type Trail, trailText } from "../../plumbing/json.js";
import type { Problem } from "../../plumbing/problem.js";
import { isError } from "../../plumbing/problem.js";
import { suggest } from "../../plumbing/suggest.js";
import type { Document, Spot } from "../syntax/document.js";

/** A document's data as the schema gives it. If the document has any error, this throws them all under `code`. */
export function parseOrRefuse<T>(
  schema: z.ZodType<T>,
  document: Document,
  code: string,
  data: unknown = document.data,
): T {
  const reporter = new Reporter(document, [...document.problems]);
  const parsed = data === undefined ? undefined : reporter.parse(schema, data);
  if (parsed === undefined || reporter.problems.some(isError)) throw refusal(code, reporter.problems);
  return parsed;
}

/** Reports problems at places under one part of a document. Trails are relative to that part. */
export class Reporter {
  constructor(
    readonly document: Document,
    readonly problems: Problem[],
    readonly trail: Trail = [],
  ) {}

  under(...trail: Trail): Reporter {
    return new Reporter(this.document, this.problems, [...this.trail, ...trail]);
  }

  error(code: string, at: Trail | Spot, message: string, hint: string): void {
    this.#report("error", code, at, message, hint);
  }

  warn(code: string, at: Trail | Spot, message: string, hint: string): void {
    this.#report("warning", code, at, message, hint);
  }

  #report(severity: Problem["severity"], code: string, at: Trail | Spot, message: string, hint: string): void {
    const spot = "trail" in at ? at : { trail: at };
    const trail = [...this.trail, ...spot.trail];
    const place = this.document.locate({ ...spot, trail });
    // With no text to point into, the key's path is the only way to tell where.
    const where = place.frame === undefined && trail.length > 0 ? ` (at ${trailText("", trail)})` : "";
    const found = { ...place, code, severity, message: message + where, hint };
    const problem = this.document.reword ? this.document.reword(found, trail) : found;
    if (problem) this.problems.push(problem);
  }

  /** The value as the schema gives it, or undefined once its faults are reported. */
  parse<T>(schema: z.ZodType<T>, value: unknown, at: Trail = []): T | undefined {
    const result = schema.safeParse(value, { jitless: true, reportInput: true, error: explain });
    for (const issue of result.error?.issues ?? []) this.#issue(issue, at);
    return result.data;
  }

  /** Like `parse` for a map, but it goes on without the faulty keys if it can, so one slip does not hide the next. */
  salvage<T>(schema: z.ZodType<T>, value: Json): { keys: T | undefined; whole: boolean } {
    const keys = this.parse(schema, value);
    if (keys !== undefined || !isObject(value)) return { keys, whole: keys !== undefined };
    const issues = schema.safeParse(value).error?.issues ?? [];
    const faulty = new Set(issues.flatMap((issue) => ("keys" in issue && !issue.path[0] ? issue.keys : issue.path[0])));
    const rest = Object.fromEntries(Object.entries(value).filter(([key]) => !faulty.has(key)));
    return { keys: schema.safeParse(rest).data, whole: false };
  }

  #issue(issue: z.core.$ZodIssue, at: Trail): void {
    const trail = [...at, ...issue.path.map((key) => (typeof key === "number" ? key : String(key)))];
    const full = [...this.trail, ...trail];
    const name =
      full.length === 0 ? "The file" : `"${trailText("", full.slice(typeof full.at(-1) === "number" ? -2 : -1))}"`;
    const branch = issue.code === "invalid_union" ? intendedBranch(issue.errors) : undefined;
    if (branch) {
      for (const inner of branch) this.#issue(inner, trail);
    } else if (issue.code === "unrecognized_keys") {
      for (const key of issue.keys) {
        const hint = suggest(key, issue.message.split(" "));
        this.error("unknown_key", { trail: [...trail, key], key: true }, `"${key}" is not a key here.`, hint);
      }
    } else if (issue.code === "invalid_key") {
      this.error("bad_name", { trail, key: true }, `${name} is not a valid name.`, issue.issues[0]?.message ?? "");
    } else if (issue.input === undefined && (issue.code !== "custom" || issue.path.length > 0)) {
      this.error("missing_key", trail, `${name} is missing.`, "Add it.");
    } else {
      const [fault, hint = "See docs/reference/README.md."] = issue.message.split("\n");
      this.error("bad_value", trail, `${name} ${fault}.`, hint);
    }
  }
}

/** Of a union's branches, the one whose type the value has. Its complaints are the useful ones. */
function intendedBranch(branches: readonly z.core.$ZodIssue[][]): z.core.$ZodIssue[] | undefined {
  const isWrongType = ({ code, path }: z.core.$ZodIssue): boolean =>
    path.length === 0 && (code === "invalid_type" || code === "invalid_value");
  const fitting = branches.filter((issues) => !issues.some(isWrongType));
  return fitting.sort((a, b) => a.length - b.length)[0];
}

const EXPECTED: Readonly<Record<string, string>> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a map",
  record: "a map",
};

function typeHint(expected: string, input: unknown): string {
  if (input === null) return "It is empty. Fill it in, or indent what belongs under it.";
  if (typeof input === "object") return "Check its indentation.";
  if (expected === "string") return "Put it in quotes.";
  if (expected === "array") return "Put it in brackets, as in [a, b].";
  if (String(input).includes("${")) return "This key takes no ${…}. Write the value itself.";
  return expected === "object" || expected === "record" ? "Check its indentation." : "Write one, with no quotes.";
}

/** Words a schema's complaint to follow the key's name. A second line is the hint. */
function explain(issue: z.core.$ZodRawIssue): string | undefined {
  const given = describe(issue.input as Json);
  switch (issue.code) {
    case "unrecognized_keys": {
      const definition = issue.inst?._zod.def;
      return Object.keys(
        definition && "shape" in definition && isObject(definition.shape) ? definition.shape : {},
      ).join(" ");
    }
    case "invalid_type":
      return `must be ${EXPECTED[issue.expected] ?? issue.expected}, not ${given}\n${typeHint(issue.expected, issue.input)}`;
    case "invalid_value":
      return `cannot be ${given}\n${suggest(String(issue.input), issue.values.map(String))}`;
    case "too_small":
      if (issue.origin !== "number" && issue.origin !== "int") return "cannot be empty\nFill it in, or remove the key.";
      return `must be ${issue.inclusive ? "at least" : "above"} ${issue.minimum}\nRaise it.`;
    case "too_big":
      return `must be at most ${issue.maximum}\nLower it.`;
    case "invalid_union":
      return `cannot be ${given}`;
    default:
      return undefined;
  }
}
