import type * as z from "zod";
import { HoldfastError } from "../../plumbing/errors.js";
import { describe, isObject, type Json, type Trail, toJson, trailText } from "../../plumbing/json.js";
import type { Limits } from "../../schema/limits.js";
import { celMessage } from "../expression/cel.js";
import { BY_MEMBER, compileExpression } from "../expression/expression.js";
import { infer, type TypeScope } from "../expression/infer.js";
import { ANY, mayBe, mismatches, type Shape, shapeName } from "../expression/shape.js";
import { compileTemplate, constantTemplate, splitText, type Template } from "../expression/template.js";
import { nameFault, type StepKeys } from "../syntax/definition.js";
import type { Document, Library, Spot } from "../syntax/document.js";
import type { BlockDraft, Level, WorkflowDraft } from "./draft.js";
import { checkTemplateText } from "./literals.js";
import type { Behaviour, Block, Deferred, Plan } from "./plan.js";
import { resolve, typeScope } from "./references.js";
import { Reporter } from "./reporter.js";

export interface StepKind<Run> {
  /** The key whose presence names the kind. */
  readonly key: string;
  /** Other kinds have this key too, so it names this one only when it stands alone. */
  readonly shared?: boolean;
  readonly schema: z.ZodObject;
  /** Parses a step of this kind. It gives nothing when the keys are too broken to go on with. */
  read(
    source: Json,
    check: Check<Run>,
  ): { keys: StepKeys; compile(): Behaviour<Run> | Promise<Behaviour<Run>> } | undefined;
}

export type Variables = Readonly<Record<string, () => Shape>>;

/** What the checker as a whole does for the check of one place. */
export interface Checker<Run> {
  readonly library: Library;
  readonly limits: Limits;
  block(
    check: Check<Run>,
    source: BlockSource,
    variables: Variables,
  ): Promise<{ block: Block<Run>; inside: Check<Run> }>;
  /** Like `block`, for steps that are written under another key. The caller finishes the draft. */
  draft(
    check: Check<Run>,
    source: BlockSource,
    variables: Variables,
    key: Deferred<Run>["kind"],
  ): Promise<{ draft: BlockDraft<Run> }>;
  /** Tells the language of an `undo`, or of the `finally` of `owner`. */
  defer(deferred: Deferred<Run>, owner: Block<Run> | undefined): void;
  workflow(document: Document, check: Check<Run>, at: Trail): Promise<Plan<Run> | undefined>;
}

export interface BlockSource {
  readonly steps: Readonly<Record<string, Json>>;
  readonly output?: Json | undefined;
  readonly finally?: Readonly<Record<string, Json>> | undefined;
}

/** Stands in for what could not be compiled. A plan with errors is never started. */
export function broken(): never {
  throw new HoldfastError("bad_definition", "This step has a problem that `holdfast check` reports.", { final: true });
}

const BROKEN: Template = { evaluate: broken, shape: () => ANY };

/** The checker, as seen from one step. A step kind compiles its keys through this, and trails start at the step. */
export class Check<Run> extends Reporter {
  constructor(
    place: Reporter,
    readonly checker: Checker<Run>,
    readonly workflow: WorkflowDraft,
    readonly level: Level<Run>,
  ) {
    super(place.document, place.problems, place.trail);
  }

  /** The same place, with more variables in sight. */
  seeing(variables: Variables): Check<Run> {
    const merged = new Map([...this.level.variables, ...Object.entries(variables)]);
    return new Check(this, this.checker, this.workflow, { ...this.level, variables: merged });
  }

  /** The same names in sight, for keys that are written elsewhere: in an agent's file, say. */
  at(place: Reporter): Check<Run> {
    return new Check(place, this.checker, this.workflow, this.level);
  }

  /** Runs once the shape of every step is known. */
  later(task: () => void): void {
    this.workflow.later.push(task);
  }

  /** Any value, with `${…}` in its strings. */
  template(value: Json, at: Trail): Template {
    checkTemplateText(value, at, this);
    return compileTemplate(value, at, ({ source, closed }, trail) => {
      if (closed) return this.#compile(source, { trail, text: `\${${source}`, offset: 2 });
      const hint = "Close it with }, or write $${ for a literal ${.";
      return this.#refuse({ trail, text: `\${${source.slice(0, 8)}` }, "This ${ is never closed.", hint);
    });
  }

  /** A template whose value is recorded. Lists and maps share their parts, so it could double for free. */
  result(value: Json, at: Trail): Template {
    const template = this.template(value, at);
    if (template.constant !== undefined) return template;
    const name = trailText("", at);
    const evaluate: Template["evaluate"] = (values) => {
      const result = template.evaluate(values);
      if (typeof result === "object") toJson(result, name, { limit: values.limits.value });
      return result;
    };
    return { ...template, evaluate };
  }

  /** Text for a person or a model. Other systems' placeholders would reach them unfilled. */
  prose(text: string, at: Trail): Template {
    const literal = splitText(text).filter((piece) => typeof piece === "string");
    for (const [placeholder, , name = ""] of literal.join(" ").matchAll(/(?<!\$)\{(\{ ?)?([\w.]{1,80}) ?\}\}?/g)) {
      const meant = Object.hasOwn(this.workflow.inputs, name) ? `inputs.${name}` : name;
      if (!/^(inputs|steps|state)\.\w|^item\b/.test(meant)) continue;
      this.warn(
        "foreign_placeholder",
        { trail: at, text: placeholder },
        `${placeholder} is sent as it is written.`,
        `To fill it in, write \${${meant}}.`,
      );
    }
    return this.template(text, at);
  }

  /** A value that is always an expression, so its `${…}` is optional. */
  expression(value: Json, at: Trail): Template {
    if (typeof value !== "string") return this.template(value, at);
    const source = value.trim();
    if (!source.startsWith("${")) return this.#compile(source, { trail: at, text: source });
    if (splitText(source).length === 1) return this.template(source, at);
    return this.#refuse(
      { trail: at },
      "This would be text, not one expression.",
      "Put all of it inside one ${…}, or none of it.",
    );
  }

  /** An expression that must give true or false. Nothing else counts as either. */
  condition(value: string | boolean, at: Trail): Template {
    const template = typeof value === "boolean" ? constantTemplate(value) : this.expression(value, at);
    return this.typed(template, "boolean", at, `"${value}"`, 'Compare it, as in x != null, x != "" or size(x) > 0.');
  }

  /** Holds a template to a type: now if its shape tells, and otherwise when it is evaluated. */
  typed(template: Template, type: "boolean" | "object", at: Trail, name: string, hint: string): Template {
    this.expect(template, type, at, hint);
    const evaluate: Template["evaluate"] = (values) => {
      const result = template.evaluate(values);
      if (type === "object" ? isObject(result) : typeof result === "boolean") return result;
      const message = `${name} gave ${describe(result)}, not ${shapeName({ type })}. ${hint}`;
      throw new HoldfastError("expression_failed", message, { final: true });
    };
    return { ...template, evaluate };
  }

  expect(template: Template, type: string, at: Trail, hint: string): void {
    this.later(() => {
      const shape = template.shape();
      if (mayBe(shape, type)) return;
      this.error("wrong_type", at, `This gives ${shapeName(shape)}, where ${shapeName({ type })} is needed.`, hint);
    });
  }

  /** Refuses arguments that `taker` could never accept. */
  fit(template: Template, schema: Shape, at: Trail, taker: string): void {
    this.later(() => {
      for (const { trail, fault, hint, key = false } of mismatches(template.shape(), schema)) {
        this.error(
          "bad_arguments",
          { trail: [...at, ...trail], key },
          `For ${taker}, ${trailText("with", trail)} ${fault}.`,
          hint,
        );
      }
    });
  }

  /** The nested steps of this one. `inside` sees them, for an expression that follows the block. */
  block(source: BlockSource, variables: Variables = {}): Promise<{ block: Block<Run>; inside: Check<Run> }> {
    return this.checker.block(this, source, variables);
  }

  /** Refuses a name for a variable that expressions could not use. */
  variableName(name: string, at: Trail): void {
    const taken =
      BY_MEMBER.has(name) || "inputs run feedback index earlier result args cel optional".split(" ").includes(name);
    const fault = taken ? "Expressions already use that name. Choose another." : nameFault(name);
    if (fault) this.error("bad_name", at, `"${name}" cannot name a variable.`, fault);
  }

  #compile(source: string, spot: Spot): Template {
    const at = (offset: number): Spot => ({ ...spot, offset: (spot.offset ?? 0) + offset });
    try {
      const { ast, references, evaluate } = compileExpression(source);
      for (const reference of references) {
        resolve(reference, this.level, this.workflow, { reporter: this, spot: at(reference.offset) });
      }
      const shape = (): Shape =>
        infer(
          ast,
          typeScope(this.level, this.workflow, () => {}),
        );
      const report: TypeScope["report"] = (code, offset, message, hint, level = "error") =>
        this[level](code, at(offset), message, hint);
      this.later(() => infer(ast, typeScope(this.level, this.workflow, report)));
      return { evaluate, shape };
    } catch (error) {
      const range = error instanceof Error && error.name === "ParseError" && "range" in error ? error.range : undefined;
      const offset = typeof range === "object" && range && "start" in range ? Number(range.start) : 0;
      return this.#refuse(at(offset), `This expression is not valid: ${celMessage(error)}.`, expressionHint(source));
    }
  }

  #refuse(spot: Spot, message: string, hint: string): Template {
    this.workflow.whole = false;
    this.error("bad_expression", spot, message, hint);
    return BROKEN;
  }
}

function expressionHint(source: string): string {
  if (source.includes("${")) return "Inside an expression, name values without ${…}.";
  if (/^\{[^:]*\}$/.test(source)) return "Write one pair of braces, as in ${inputs.name}.";
  if (/[=!]==/.test(source)) return "Compare with == and !=.";
  if (/\s(and|or)\s|\bnot\s/.test(source)) return "Write &&, || and ! for and, or and not.";
  if (source.includes("??")) return "For a fallback, write a.?b.orValue(x).";
  return "Expressions are CEL: see docs/guides/expressions.md. Write $${ for a literal ${.";
}
