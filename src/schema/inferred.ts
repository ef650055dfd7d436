// The TypeScript types that schemas and user code imply.
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Json } from "../plumbing/json.js";

interface Primitives {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
}

type Flat<T> = { -readonly [Key in keyof T]: T[Key] } & {};
type RequiredOf<Schema> = Schema extends { readonly required: readonly (infer Name)[] } ? Name : never;

/** The values that a type name or a JSON Schema allows. */
export type FromSchema<Schema> = Schema extends keyof Primitives
  ? Primitives[Schema]
  : Schema extends "array"
    ? Json[]
    : Schema extends "object"
      ? Record<string, Json>
      : Schema extends { readonly enum: readonly (infer Choice)[] }
        ? Choice
        : Schema extends { readonly items: infer Items }
          ? FromSchema<Items>[]
          : Schema extends { readonly properties: infer Fields }
            ? ObjectOf<{ [Name in keyof Fields]: FromSchema<Fields[Name]> }, RequiredOf<Schema>>
            : Schema extends { readonly type: infer Type }
              ? FromSchema<Type extends readonly (infer One)[] ? One : Type>
              : Json;

export type ObjectOf<Fields, Needed> = Flat<
  { [Name in keyof Fields as Name extends Needed ? Name : never]: Fields[Name] } & {
    [Name in keyof Fields as Name extends Needed ? never : Name]?: Fields[Name];
  }
>;

/** A value as it is recorded, and so as later steps see it: `undefined` is null, and a date is text. */
export type Recorded<Value> = unknown extends Value
  ? Json
  : Value extends Json
    ? Value
    : Value extends Date
      ? string
      : Value extends readonly (infer Item)[]
        ? Recorded<Item>[]
        : Value extends object
          ? { [Key in keyof Value]: Recorded<Exclude<Value[Key], undefined>> | Extract<Value[Key], undefined> }
          : null;

/** What a Standard Schema or a JSON Schema accepts. */
export type AcceptedBy<Schema> = Schema extends StandardSchemaV1
  ? StandardSchemaV1.InferInput<Schema>
  : FromSchema<Schema>;

/** What it gives back, after defaults and transforms. */
export type GivenBy<Schema> = Schema extends StandardSchemaV1
  ? Recorded<StandardSchemaV1.InferOutput<Schema>>
  : FromSchema<Schema>;

/** Carries the type of a tool's result. No value has this key. */
export interface Giving<Result> {
  readonly "~result"?: Result;
}

/** What a tool's code comes to. For an async generator that is what it returns, or else the last value that it yields. */
export type Outcome<Returned> = 0 extends 1 & Returned
  ? Returned
  : Returned extends AsyncGenerator<infer Yielded, infer Final, never>
    ? undefined extends Final
      ? Yielded | Exclude<Final, void>
      : Final
    : Awaited<Returned>;

/** The result of a call of a tool or a plain function. */
export type ResultOf<Callable> = Callable extends (...args: never) => infer Result
  ? Recorded<Outcome<Result>>
  : Callable extends Giving<infer Result>
    ? Recorded<Result>
    : Json;

/** The last parameters of a call. Its arguments may be left out only if none is required. */
export type Then<Args, Options> =
  Record<never, never> extends Args ? [args?: Args | undefined, options?: Options] : [args: Args, options?: Options];
