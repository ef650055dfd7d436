// A replay does not enter finished steps, so all that an undo or a `finally` needs is recorded before its work begins.
import type { Cleanups } from "../kernel/journal/cleanups.js";
import { digestOf } from "../kernel/journal/digest.js";
import type { EntryOf } from "../kernel/journal/entries.js";
import { cleanupPath } from "../kernel/journal/paths.js";
import type { Scope } from "../kernel/program/scope.js";
import { type Json, type JsonObject, sameJson, sizeOf } from "../plumbing/json.js";
import { codeAround } from "./lookup.js";

type Planned = EntryOf<"cleanup.planned">;

/** A value of this many bytes is stored once, however many items' undos read it. */
const LARGE = 200;

/** The name among a plan's values of its workflow's initial state. No expression can have it. */
const INITIAL_STATE = "(state)";

const hashesOf = (): Map<Json, string> => new Map();

/**
 * Records that the step, call or block at this path has an undo or a `finally`. `values` are what that will read. To plan
 * it again changes nothing, unless they differ.
 */
export function planCleanup(
  scope: Scope,
  { kind, place, tool }: Pick<Planned, "kind" | "place" | "tool">,
  values: JsonObject = {},
): void {
  const { execution, path, workflow } = scope;
  const { cleanup, steps } = execution.journal;
  const own = cleanupPath(path, kind);
  if (steps.has(own)) return;
  const hasState = Object.keys(workflow.initialState).length > 0;
  const around = {
    ...(hasState && { [INITIAL_STATE]: workflow.initialState }),
    ...Object.fromEntries(codeAround(scope)),
  };
  const stored = store(scope, { ...values, ...around });
  const known = cleanup?.owed.get(own)?.plan;
  const same = known?.place === place && sameJson(known.values, stored.values) && sameJson(known.hashes, stored.hashes);
  if (same) return;
  const where = { scope: workflow.path || undefined, input: known?.input, idempotent: scope.idempotent };
  execution.record({ type: "cleanup.planned", path, kind, place, tool, ...where, ...stored });
}

function store({ execution }: Scope, given: JsonObject): Pick<Planned, "values" | "hashes" | "large"> {
  const known = execution.local(hashesOf);
  const values: [string, Json][] = [];
  const hashes: [string, string][] = [];
  const large: [string, Json][] = [];
  for (const [name, value] of Object.entries(given)) {
    if (sizeOf(value, LARGE) < LARGE) {
      values.push([name, value]);
      continue;
    }
    const hash = known.get(value) ?? digestOf(value);
    known.set(value, hash);
    hashes.push([name, hash]);
    if (!execution.journal.cleanup?.values.has(hash)) large.push([hash, value]);
  }
  const mapOf = <Value>(pairs: [string, Value][]) => (pairs.length > 0 ? Object.fromEntries(pairs) : undefined);
  return { values: mapOf(values), hashes: mapOf(hashes), large: mapOf(large) };
}

/** What was recorded with a plan. */
export function valuesOf({ values, hashes = {} }: Planned, all: Cleanups): { values: JsonObject; initialState: Json } {
  const large = Object.entries(hashes).map(([name, hash]) => [name, all.values.get(hash) ?? null] as const);
  const { [INITIAL_STATE]: initialState = {}, ...rest } = { ...values, ...Object.fromEntries(large) };
  return { values: rest, initialState };
}
