import type { Json } from "../../plumbing/json.js";
import type { AcceptedBy, GivenBy, ObjectOf, ResultOf } from "../../schema/inferred.js";

// Types for definitions that are written in TypeScript. They describe; the checker decides.

export interface WorkflowObject {
  readonly name?: string;
  readonly inputs?: { readonly [name: string]: string | { readonly [keyword: string]: Json } };
  readonly steps: { readonly [name: string]: { readonly [key: string]: Json } };
  readonly output?: Json;
  readonly [key: string]: Json | undefined;
}

/** A name stands for the tool or the schema that the engine was given under it. */
type Named<Name, Tools> = string extends keyof Tools ? Name : Name extends keyof Tools ? Tools[Name] : Name;

type Declared<Definition> = Definition extends { readonly inputs: infer Inputs } ? Inputs : Record<never, never>;

type Accepted<Inputs, Tools> = { -readonly [Name in keyof Inputs]: AcceptedBy<Named<Inputs[Name], Tools>> };

type RequiredInputs<Inputs, Tools> = {
  [Name in keyof Inputs]: Inputs[Name] extends { readonly default: unknown }
    ? never
    : undefined extends AcceptedBy<Named<Inputs[Name], Tools>>
      ? never
      : Name;
}[keyof Inputs];

/** The inputs that a definition takes. `Tools` is the type of what `createEngine` gets as `tools`. */
export type InputsOf<Definition, Tools = unknown> = ObjectOf<
  Accepted<Declared<Definition>, Tools>,
  RequiredInputs<Declared<Definition>, Tools>
>;

type Filled<Inputs, Tools> = {
  [Name in keyof Inputs]:
    | GivenBy<Named<Inputs[Name], Tools>>
    | (Inputs[Name] extends { readonly default: null } ? null : never);
};

type Select<Value, Path> = Path extends `${infer Key}.${infer Rest}`
  ? Select<Select<Value, Key>, Rest>
  : Path extends keyof NonNullable<Value>
    ? NonNullable<Value>[Path]
    : Json;

/** What an expression can see: the workflow's inputs, and the steps of the block and of those around it. */
interface Visible {
  readonly inputs: unknown;
  readonly steps: unknown;
  readonly tools: unknown;
}

type Read<Source, Seen extends Visible> = Source extends `inputs.${infer Path}`
  ? Select<Seen["inputs"], Path>
  : Source extends `steps.${infer Name}.${infer Path}`
    ? Select<StepResult<Select<Seen["steps"], Name>, Seen>, Path>
    : Source extends `steps.${infer Name}`
      ? StepResult<Select<Seen["steps"], Name>, Seen>
      : Json;

type Rendered<Value, Seen extends Visible> = Value extends `\${${infer Source}}`
  ? Read<Source, Seen>
  : Value extends string
    ? string
    : Value extends object
      ? { -readonly [Key in keyof Value]: Rendered<Value[Key], Seen> }
      : Value;

type BlockResult<Block, Seen extends Visible> = Block extends {
  readonly steps: infer Steps;
  readonly output: infer Output;
}
  ? Rendered<Output, { inputs: Seen["inputs"]; steps: Steps & Omit<Seen["steps"], keyof Steps>; tools: Seen["tools"] }>
  : Block extends { readonly steps: infer Steps }
    ? StepResult<Sole<Steps>, { inputs: Seen["inputs"]; steps: Seen["steps"]; tools: Seen["tools"] }>
    : Json;

/** The step of a block that has only one. Types do not keep the order of keys, so the last of several is unknown. */
type Sole<Steps> = string extends keyof Steps
  ? unknown
  : { [Name in keyof Steps]: [keyof Steps] extends [Name] ? Steps[Name] : unknown }[keyof Steps];

type Skippable<Step> = Step extends
  | { readonly if: unknown }
  | { readonly after: unknown }
  | { readonly on_error: "continue" }
  ? null
  : never;

type StepResult<Step, Seen extends Visible> = Skippable<Step> | KindResult<Step, Seen>;

type KindResult<Step, Seen extends Visible> = Step extends { readonly value: infer Value }
  ? Rendered<Value, Seen>
  : Step extends { readonly ask: string }
    ? { action: string | null; text: string; value: Json; by: string | null; at: string | null }
    : Step extends { readonly call: infer Name }
      ? Step extends { readonly wait: { readonly detach: true } }
        ? Json
        : ResultOf<Named<Name, Seen["tools"]>>
      : Step extends { readonly schema: infer Schema }
        ? GivenBy<Named<Schema, Seen["tools"]>>
        : Step extends { readonly route: unknown; readonly to: infer To }
          ? To extends readonly (infer Outcome)[]
            ? Outcome
            : keyof To
          : Step extends { readonly each: unknown }
            ? (BlockResult<Step, Seen> | (Step extends { readonly on_item_error: "continue" } ? null : never))[]
            : Step extends { readonly prompt: string; readonly agent?: never }
              ? string
              : BlockResult<Step, Seen>;

// The condition keeps this type's name in a user's declarations. Without it, tsc tries to write `BlockResult` out, and never ends.
/** Follows `output` through plain paths such as `${steps.x.total}`. Whatever it cannot follow is `Json`. */
export type OutputOf<Definition, Tools = unknown> = Definition extends unknown
  ? BlockResult<Definition, { inputs: Filled<Declared<Definition>, Tools>; steps: Record<never, never>; tools: Tools }>
  : never;
