import { type ReactNode, useId, useState } from "react";
import { isObject, type JsonObject, own, type Trail } from "../../src/plumbing/json.js";
import { sameData } from "../../src/plumbing/same-data.js";
import type { Issue } from "../../src/schema/schema.js";
import { Controls, type Surroundings } from "./controls.js";
import { type Field, fieldsIn, formOf, type Typed } from "./fields.js";
import { useKept } from "./kept.js";

export interface Form {
  readonly controls: ReactNode;
  readonly edited: boolean;
  /** What has been filled in, leaving out given values that were not changed. Undefined once faults are shown. */
  collect(): JsonObject | undefined;
  /** Shows at its field each fault that the server found. */
  show(issues: readonly Issue[]): void;
  reset(): void;
}

interface Options {
  /** The values to edit. */
  readonly values?: JsonObject | undefined;
  locked?(name: string): boolean;
  /** What was typed is kept under this name, should the form be left and opened again. */
  readonly keep?: string | undefined;
}

const UNTOUCHED: Typed = new Map();

/** A form for the properties of a JSON Schema. */
export function useForm(schema: JsonObject, { values, locked, keep }: Options = {}): Form {
  const [typed, setTyped] = useKept(keep, UNTOUCHED);
  const [checking, setChecking] = useState(false);
  const [refused, setRefused] = useState<ReadonlyMap<string, string>>(new Map());
  const id = useId();
  const form = formOf(schema, values, typed);
  const fields = [...fieldsIn(form)];
  const idOf = ({ key }: Pick<Field, "key">): string => id + encodeURIComponent(key);
  const focus = (field: Field | undefined): void => field && document.getElementById(idOf(field))?.focus();
  const filled = isObject(form.value) ? form.value : {};
  const changes = Object.entries(filled).filter(([name, value]) => !sameData(value, own(values, name)));
  const faulty = fields.find(({ fault }) => fault);

  const surroundings: Surroundings = {
    idOf,
    // Not as each field is left: the message would move the button that is being pressed.
    faultOf: ({ key, fault }) => (checking ? fault : undefined) ?? refused.get(key),
    isLocked: ({ trail }) => locked?.(String(trail[0])) === true,
    onChange({ key }, text) {
      setTyped(new Map(typed).set(key, text));
      setRefused(new Map());
    },
  };
  return {
    controls: form.members.length > 0 && <Controls fields={form.members} form={surroundings} />,
    edited: typed.size > 0 && (faulty !== undefined || !sameData(filled, formOf(schema, values, UNTOUCHED).value)),
    collect() {
      setChecking(true);
      focus(faulty);
      return faulty ? undefined : Object.fromEntries(changes);
    },
    show(issues) {
      const placed = issues.flatMap(({ trail, message }) => {
        const field = fields.slice(1).findLast((field) => startsWith(trail, field.trail));
        return field
          ? [{ field, message: `${message.charAt(0).toUpperCase()}${message.slice(1).replace(/\.?$/, ".")}` }]
          : [];
      });
      setRefused(new Map(placed.map(({ field, message }) => [field.key, message])));
      focus(placed[0]?.field);
    },
    reset() {
      setTyped(UNTOUCHED);
      setChecking(false);
      setRefused(new Map());
    },
  };
}

function startsWith(trail: Trail, start: Trail): boolean {
  return start.every((key, index) => String(key) === String(trail[index]));
}
