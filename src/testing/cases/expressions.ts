// Expressions in the files of cases and evals, which read plain facts and no run.
import { isObject, type JsonObject, own, type Trail } from "../../plumbing/json.js";
import { suggest } from "../../plumbing/suggest.js";
import type { Limits } from "../../schema/limits.js";
import type { Reporter } from "../../workflow/check/reporter.js";
import { celMessage } from "../../workflow/expression/cel.js";
import { compileExpression, type Expression, type Values } from "../../workflow/expression/expression.js";

/** An expression may be written with or without `${…}` around it. */
export function unwrapped(written: string): string {
  return written.trim().replace(/^\$\{(.*)\}$/s, "$1");
}

/** Reports each root that it reads and may not. Undefined once its syntax is reported as wrong. */
export function compileOver(
  roots: readonly string[],
  source: string,
  place: Reporter,
  at: Trail,
): Expression | undefined {
  try {
    const expression = compileExpression(source);
    for (const { root } of expression.references)
      if (!roots.includes(root)) place.error("unknown_root", at, `This cannot read "${root}".`, suggest(root, roots));
    return expression;
  } catch (error) {
    place.error(
      "bad_expression",
      at,
      `This is not valid CEL: ${celMessage(error)}.`,
      "See docs/guides/expressions.md.",
    );
    return undefined;
  }
}

export function valuesIn(facts: JsonObject, limits: Limits): Values {
  return {
    limits,
    root: (name) => own(facts, name) ?? null,
    member(root, name) {
      const value = own(facts, root);
      return isObject(value) ? own(value, name) : undefined;
    },
  };
}
