import { messageOf } from "../../plumbing/errors.js";
import { clip, type Json } from "../../plumbing/json.js";
import type { Limits } from "../../schema/limits.js";
import type { Reporter } from "../../workflow/check/reporter.js";
import { type ASTNode, compileCel } from "../../workflow/expression/cel.js";
import { childrenOf } from "../../workflow/expression/expression.js";
import { compileOver, unwrapped, valuesIn } from "./expressions.js";

const ROOTS = [
  "status",
  "output",
  "error",
  "steps",
  "ran",
  "state",
  "calls",
  "requests",
  "questions",
  "usage",
  "undo",
] as const;

/** What an expectation can read. */
export type Facts = Readonly<Record<(typeof ROOTS)[number], Json>>;

export interface Expectation {
  readonly line: number;
  /** Says what was found instead, if it does not hold. */
  check(facts: Facts, limits: Limits): string | undefined;
}

/** Undefined once what is wrong with it is reported. */
export function compileExpectation(written: string, place: Reporter): Expectation | undefined {
  const source = unwrapped(written);
  const expression = compileOver(ROOTS, source, place, []);
  if (!expression) return undefined;

  const check: Expectation["check"] = (facts, limits) => {
    try {
      const value = expression.evaluate(valuesIn(facts, limits));
      if (value === true) return undefined;
      if (value !== false) return `${source}\ngave ${shown(value)}, and must give true or false.`;
      return [`${source}\nis false.`, ...new Set(evidence(expression.ast, source, facts, limits))].join("\n");
    } catch (error) {
      return messageOf(error);
    }
  };
  return { line: place.document.locate({ trail: place.trail }).line, check };
}

const LOGIC = new Set(["&&", "||", "!_", "==", "!=", "<", "<=", ">", ">=", "in"]);

/** The values that a comparison compared, or that a test such as `contains` was made of. */
function evidence(node: ASTNode, source: string, facts: Facts, limits: Limits): string[] {
  if (LOGIC.has(node.op)) return childrenOf(node).flatMap((child) => evidence(child, source, facts, limits));
  if (node.op === "value" || node.op === "list" || node.op === "map") return [];
  try {
    const value = compileCel(node)(facts, limits);
    const about =
      node.op === "rcall" && (typeof value === "boolean" || node.args[0] === "size") ? node.args[1] : undefined;
    return about
      ? evidence(about, source, facts, limits)
      : [`${source.slice(node.start, node.end)} is ${shown(value)}`];
  } catch {
    // `&&` and `||` never came to it.
    return [];
  }
}

function shown(value: Json): string {
  return clip(JSON.stringify(value), 600);
}
