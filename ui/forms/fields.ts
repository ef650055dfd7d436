// A form is worked out afresh from its schema, the values that it came with, and what has been typed.
import { isList, isObject, type Json, type JsonObject, own, type Trail } from "../../src/plumbing/json.js";
import { sameData } from "../../src/plumbing/same-data.js";
import { mentionsMoney, moneyOf } from "../../src/schema/money.js";
import { memberSchema, plainSchema } from "../../src/schema/plain.js";
import { choicesOf, type Entry, entryOf, type Reading, read, textOf, typeOf, typesOf } from "./entries.js";
import { faultOf, labelOf } from "./wording.js";

/** By the key of each field that was touched: an entry's text, a list's rows, or whether a group is there. */
export type Typed = ReadonlyMap<string, string>;

interface Place {
  /** It stays the same when rows are added and removed. */
  readonly key: string;
  readonly trail: Trail;
  readonly name: string;
  readonly schema: JsonObject;
  readonly required: boolean;
  /** The value that it came with, which stands until it is touched. */
  readonly given: Json | undefined;
  /** What it begins with, if it was given nothing. */
  readonly preset: Json | undefined;
  readonly siblings: JsonObject;
  /** It is one of the values that are edited in place, so it cannot be left out. */
  readonly stays?: boolean;
}

interface Common extends Place, Reading {
  readonly label: string;
  readonly optional: boolean;
}

export type EntryField = Common & { kind: "entry"; entry: Entry; text: string; initial: string };
export type ListField = Common & { kind: "list"; rows: readonly number[]; members: readonly Field[] };
export type TicksField = Common & { kind: "ticks"; ticked: readonly Json[]; items: JsonObject };
export type GroupField = Common & { kind: "group"; present: boolean; members: readonly Field[] };
export type Field = EntryField | ListField | TicksField | GroupField;

const FILL_IN = "Fill this in.";
/** Past these, a value is edited as JSON. */
const DEEPEST = 8;
const MOST_MEMBERS = 200;
/** The field for the properties that a schema allows, and does not name. */
const OTHERS = "*";

/** With `values`, the form edits those, and a default is not put in the place of one that they lack. */
export function formOf(root: JsonObject, values: JsonObject | undefined, typed: Typed): GroupField {
  const schema = plainSchema(root, root);
  const place = { key: "", trail: [], name: "", schema, required: true, given: values, siblings: {} };
  return new Builder(root, typed, values !== undefined).group({ ...place, preset: schema.default });
}

export function* fieldsIn(field: Field): Generator<Field> {
  yield field;
  if ("members" in field) for (const member of field.members) yield* fieldsIn(member);
}

class Builder {
  constructor(
    private readonly root: JsonObject,
    private readonly typed: Typed,
    private readonly editing: boolean,
  ) {}

  #field(place: Place): Field {
    const { schema, given, preset, trail } = place;
    const start = given ?? preset;
    const type = typeOf(schema, start);
    const size = typeof start === "object" && start !== null ? Object.keys(start).length : 0;
    if (trail.length > DEEPEST || size > MOST_MEMBERS) return this.#entry(place);
    if (type === "object" && (isObject(schema.properties) || size > 0)) return this.group(place);
    if (type !== "array") return this.#entry(place);
    const items = plainSchema(schema.items, this.root);
    const choices = schema.uniqueItems === true ? choicesOf(items) : [];
    const known = (item: Json): boolean => choices.some(({ value }) => sameData(value, item));
    return choices.length > 0 && (!isList(start) || start.every(known)) ? this.#ticks(place, items) : this.#list(place);
  }

  #common(place: Place, money?: Entry["money"]): Common {
    const optional = !place.required || typesOf(place.schema).includes("null");
    return { ...place, label: labelOf(place.name, place.schema, money), optional };
  }

  #entry(place: Place): EntryField {
    const { key, schema, given, preset, siblings } = place;
    const start = given === undefined ? preset : given;
    const entry = entryOf(schema, start, moneyOf(schema, siblings));
    const initial = textOf(entry, start);
    const text = this.typed.get(key) ?? initial;
    const field = { ...this.#common(place, entry.money), kind: "entry", entry, text, initial } as const;
    if (text === initial && start !== undefined) return { ...field, value: start };
    if (text.trim() === "") return { ...field, ...blank(place, entry.kind === "text" ? "" : undefined) };
    const { value, fault } = read(entry, text, initial);
    return { ...field, value, fault: value === undefined ? fault : faultOf(value, schema, entry.money) };
  }

  #ticks(place: Place, items: JsonObject): TicksField {
    const start = place.given ?? place.preset;
    const typed = this.typed.get(place.key);
    const ticked: readonly Json[] = typed === undefined ? (isList(start) ? start : []) : JSON.parse(typed);
    return { ...this.#common(place), kind: "ticks", ticked, items, ...listed(place, ticked) };
  }

  #list(place: Place): ListField {
    const { key, trail, schema, given, preset, siblings } = place;
    const start = given ?? preset;
    const least = place.required ? Math.min(Number(schema.minItems ?? 0), MOST_MEMBERS) : 0;
    const typed = this.typed.get(key);
    const rows: number[] = typed ? JSON.parse(typed) : [...Array(isList(start) ? start.length : least).keys()];
    const { label } = this.#common(place);
    const members = rows.map((row, index) => {
      const { title: _title, ...written } = memberSchema(schema, index, this.root);
      // With no schema, a new row is of the kind of those that are there.
      const like = isList(start) && typeof start[0] !== "object" && start.length > 0 && { type: typeof start[0] };
      return this.#field({
        key: `${key}[${row}]`,
        trail: [...trail, index],
        name: `${label} ${index + 1}`,
        schema: { ...like, ...written },
        required: true,
        given: isList(given) ? given[row] : undefined,
        preset: given === undefined && isList(preset) ? preset[row] : undefined,
        siblings,
      });
    });
    const items = members.map(({ value }) => value ?? null);
    const reading = members.some(({ value }) => value === undefined) ? { value: items } : listed(place, items);
    return { ...this.#common(place), kind: "list", rows, members, ...reading };
  }

  group(place: Place): GroupField {
    const { key, trail, schema, given, preset } = place;
    const common = { ...this.#common(place), kind: "group" } as const;
    const chosen = this.typed.get(key);
    const present = chosen === undefined ? !common.optional || isObject(given ?? preset) : chosen === "true";
    if (!present)
      return { ...common, present, members: [], ...(chosen ? blank(place) : { value: given ?? blank(place).value }) };

    const [values, presets] = [isObject(given) ? given : {}, isObject(preset) ? preset : {}];
    const names = Object.keys({ ...(isObject(schema.properties) && schema.properties), ...presets, ...values });
    const required = isList(schema.required) ? schema.required : [];
    const schemas = names.map((name) => [name, memberSchema(schema, name, this.root)] as const);
    const built = new Map<string, Field>();
    const valueSoFar = (): JsonObject =>
      Object.fromEntries(
        names.flatMap((name) => (built.get(name)?.value === undefined ? [] : [[name, built.get(name)?.value ?? null]])),
      );
    // An amount is read in the currency that is chosen beside it, so it comes after that.
    for (const [name, inner] of schemas.toSorted((a, b) => Number(mentionsMoney(a[1])) - Number(mentionsMoney(b[1])))) {
      const member = this.#field({
        key: `${key}/${JSON.stringify(name)}`,
        trail: [...trail, name],
        name,
        schema: inner,
        required: required.includes(name),
        given: own(values, name),
        preset: own(presets, name) ?? (this.editing && given !== undefined ? undefined : inner.default),
        siblings: mentionsMoney(inner) ? valueSoFar() : {},
        stays: trail.length === 0 && Object.hasOwn(values, name),
      });
      built.set(name, member);
    }
    const members = names.flatMap((name) => built.get(name) ?? []);
    if (!isObject(schema.additionalProperties) || given !== undefined)
      return { ...common, present, members, value: valueSoFar() };
    const others = this.#others(place);
    const value = { ...(isObject(others.value) && others.value), ...valueSoFar() };
    return { ...common, present, members: [...members, others], value };
  }

  #others({ key, trail }: Place): EntryField {
    const schema = {
      type: "object",
      title: "Anything else",
      description: 'More values by name, as {"name": "value"}.',
    };
    const place = { key: `${key}/${OTHERS}`, trail: [...trail, OTHERS], name: OTHERS, schema, required: false };
    const field = this.#entry({ ...place, given: undefined, preset: undefined, siblings: {} });
    return field.value === undefined || isObject(field.value) ? field : { ...field, fault: "Put these in { and }." };
  }
}

/** What a field that is left empty stands for. `empty` is its type's own way to say nothing. */
function blank({ schema, required, given, stays }: Place, empty?: Json): Reading {
  if (typesOf(schema).includes("null") && (required || given !== undefined)) return { value: null };
  if (required) return { fault: FILL_IN };
  if (!stays) return {};
  const value = schema.default === undefined ? empty : schema.default;
  return value === undefined ? { fault: FILL_IN } : { value };
}

function listed({ schema, required, given, preset }: Place, items: readonly Json[]): Reading {
  if (sameData(items, given) || (given === null && items.length === 0)) return { value: given };
  if (items.length === 0 && !required && given === undefined && !isList(preset)) return {};
  return { value: items, fault: faultOf(items, schema, undefined) };
}
