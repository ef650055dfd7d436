import type { Json, JsonObject, Trail } from "../../plumbing/json.js";
import { suggest } from "../../plumbing/suggest.js";
import type { Limits } from "../../schema/limits.js";
import { compileOver, unwrapped, valuesIn } from "../../testing/cases/expressions.js";
import type { Reporter } from "../../workflow/check/reporter.js";
import type { Expression, Values } from "../../workflow/expression/expression.js";
import { compileTemplate, constantTemplate } from "../../workflow/expression/template.js";

/** An expression or a template, as a function of the roots that it reads. */
export type Formula = (roots: JsonObject) => Json;

/** Compiles the expressions of one file, and reports what is wrong with them. */
export class Formulas {
  readonly #columns: { readonly name: string; readonly at: Trail }[] = [];

  constructor(
    private readonly place: Reporter,
    private readonly limits: Limits,
  ) {}

  /** It may be written with or without `${…}` around it. */
  expression(written: string, at: Trail, roots: readonly string[]): Formula {
    return this.#formula(this.#compile(unwrapped(written), at, roots));
  }

  template(written: Json, at: Trail, roots: readonly string[]): Formula {
    const template = compileTemplate(written, at, ({ source, closed }, trail) => {
      if (!closed) this.place.error("bad_expression", trail, "This ${ is never closed.", "Add the }.");
      const expression = closed ? this.#compile(source, trail, roots) : undefined;
      return expression ? { evaluate: expression.evaluate, shape: () => ({}) } : constantTemplate(null);
    });
    return this.#formula(template);
  }

  /** Reports each `row.name` that is none of these. */
  checkColumns(known: ReadonlySet<string>): void {
    for (const { name, at } of this.#columns.filter(({ name }) => !known.has(name)))
      this.place.error("unknown_field", at, `No row has "${name}".`, suggest(name, known));
  }

  #compile(source: string, at: Trail, roots: readonly string[]): Expression | undefined {
    const expression = compileOver(roots, source, this.place, at);
    for (const { root, fields } of expression?.references ?? [])
      if (root === "row" && fields[0] !== undefined) this.#columns.push({ name: fields[0], at });
    return expression;
  }

  #formula(compiled: { evaluate(values: Values): Json } | undefined): Formula {
    return (roots) => compiled?.evaluate(valuesIn(roots, this.limits)) ?? null;
  }
}
