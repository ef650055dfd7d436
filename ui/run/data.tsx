import type { ReactNode } from "react";
import type { Json } from "../../src/plumbing/json.js";
import { Labelled, Value } from "../parts/value.js";

/** A step's values come one after another, so a long one must not bury the rest. */
const FIRST = 1500;

export function Data({ label, value }: { label?: string; value: Json | undefined }): ReactNode {
  if (value === undefined) return null;
  const shown = <Value value={value} first={FIRST} copy />;
  return label ? <Labelled label={label}>{shown}</Labelled> : shown;
}
