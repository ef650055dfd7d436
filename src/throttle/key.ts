// A throttle's `key`. Settings serve every workflow, so it sees only the call and its run.
import * as z from "zod";
import type { Scope } from "../kernel/program/scope.js";
import { type Json, type JsonObject, own } from "../plumbing/json.js";
import { suggest } from "../plumbing/suggest.js";
import { celMessage } from "../workflow/expression/cel.js";
import { compileExpression, type Reference } from "../workflow/expression/expression.js";
import { ANY } from "../workflow/expression/shape.js";
import { compileTemplate, splitText, type Template } from "../workflow/expression/template.js";

const RUN_FIELDS = ["id", "session", "user"];

/** `root` is what the key sees besides `run`. */
export function keySchema(root: string, example: string) {
  return z.string().superRefine((key, context) => {
    const fault = faultIn(key, root, example);
    if (fault) context.addIssue(fault);
  });
}

function faultIn(key: string, root: string, example: string): string | undefined {
  const pieces = splitText(key).filter((piece) => typeof piece !== "string");
  if (pieces.length === 0) return `is the same for every call\nWrite an expression, such as "\${${example}}".`;
  if (pieces.some(({ closed }) => !closed)) return "has a ${ that is never closed\nClose it with }.";
  try {
    for (const { root: read, fields } of referencesOf(key)) {
      const [field = "id"] = fields;
      if (read !== root && read !== "run") return `reads "${read}"\nIt can read only ${root} and run.`;
      if (read === "run" && !RUN_FIELDS.includes(field)) return `reads run.${field}\n${suggest(field, RUN_FIELDS)}`;
    }
  } catch (error) {
    return `is not a valid expression: ${celMessage(error)}\nExpressions are CEL: see docs/guides/expressions.md.`;
  }
  return undefined;
}

export function referencesOf(key: string): Reference[] {
  return splitText(key).flatMap((piece) =>
    typeof piece === "string" ? [] : compileExpression(piece.source).references,
  );
}

const compiled = new Map<string, Template>();

export function keyFor(key: string, { execution, limits }: Scope, variables: JsonObject): Json {
  const template =
    compiled.get(key) ??
    compileTemplate(key, [], ({ source }) => ({ evaluate: compileExpression(source).evaluate, shape: () => ANY }));
  compiled.set(key, template);
  const { session = null, user = null } = execution.journal.started;
  const roots = { ...variables, run: { id: execution.id, session, user } };
  return template.evaluate({ limits, root: (name) => own(roots, name) ?? null, member: () => undefined });
}
