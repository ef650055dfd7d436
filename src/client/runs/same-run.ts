// A request under a known id continues that run. To hand back another request's result would be a wrong answer.

import type { RunStarted } from "../../kernel/journal/entries.js";
import type { Store } from "../../kernel/store.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { isObject, type Json, type JsonObject, own, sameJson } from "../../plumbing/json.js";
import { startOf } from "../../questions/approvers.js";

/** Throws `id_conflict` unless the run with this id began with the same request. */
export async function checkSameRun(
  store: Store,
  id: string,
  workflow: string | undefined,
  inputs: JsonObject,
  { user, session, labels = {}, files }: Pick<RunStarted, "user" | "session" | "labels" | "files">,
): Promise<void> {
  const started = await startOf(store, id);
  if (!started) return;
  const changed = changedInput(inputs, started.inputs) ?? (await changedByDefault(store, id, inputs, started.inputs));
  const relabelled = changedInput(labels, started.labels ?? {});
  // The user comes first: any other difference would tell a stranger about the run.
  const difference =
    (user !== started.user && "is another user's") ||
    (workflow !== undefined && workflow !== started.workflow && `is of the workflow ${started.workflow}`) ||
    (changed !== undefined && `began with another value of the input "${changed}"`) ||
    (files !== undefined && !sameJson(files, started.files) && "began with other files") ||
    (session !== undefined && session !== started.session && "is of another session") ||
    (relabelled !== undefined && `began with another value of the label "${relabelled}"`);
  if (difference) throw new HoldfastError("id_conflict", `The run ${id} exists, and ${difference}. Choose another id.`);
}

/** The first of the inputs `given` that a run began with another value of. */
export function changedInput(given: JsonObject, began: JsonObject): string | undefined {
  return Object.keys(given).find((name) => !sameJson(given[name], own(began, name)));
}

/**
 * The first input that is left out, and whose default is not what the run began with. The defaults are those of the
 * run's own definition, so a request that is sent again after they have changed is still the same.
 */
async function changedByDefault(
  store: Store,
  id: string,
  given: JsonObject,
  began: JsonObject,
): Promise<string | undefined> {
  const omitted = Object.keys(began).filter((name) => !Object.hasOwn(given, name));
  const run = omitted.length > 0 ? await store.run(id) : undefined;
  const definition = run && (await store.definition(run.hash));
  if (!definition) return undefined;
  const declared = memberOf(own(definition.documents, definition.entry), "inputs");
  const defaultOf = (name: string): Json | undefined => memberOf(memberOf(declared, name), "default");
  const isRequired = (name: string): boolean => memberOf(declared, name) !== undefined && defaultOf(name) === undefined;
  // With no inputs at all where some are required, it could not start a run. It only asks to continue this one.
  if (Object.keys(given).length === 0 && omitted.some(isRequired)) return undefined;
  return omitted.find((name) => !sameJson(defaultOf(name), began[name]));
}

function memberOf(value: Json | undefined, name: string): Json | undefined {
  return isObject(value) ? own(value, name) : undefined;
}
