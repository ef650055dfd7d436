// Finds the code of an undo. A file's is in its program. That of a workflow in code exists only once the code has come to
// its step, so a process that has not run that code replays it.
import { outwards } from "../kernel/journal/paths.js";
import type { Scope } from "../kernel/program/scope.js";
import { hasCode } from "../plumbing/errors.js";
import { isObject, type Json, type JsonObject } from "../plumbing/json.js";
import { cached } from "../plumbing/maps.js";
import type { CallAgain, CleanupCode, CleanupRegistry } from "./code.js";

/** Gives the clean-up code that a step brings with it. It may have to load that. */
export type Mount = (scope: Scope) => CleanupRegistry | Promise<CleanupRegistry>;

/** Comes before the path of a workflow in code, among the values of a plan. No expression can have such a name. */
const WORKFLOW = "(workflow)";

const mountsOf = () => new Map<string, { readonly mounts: readonly Mount[] } & Pick<Scope, "idempotent">>();
/** What it takes to replay each workflow in code that has run in this process, by its path. */
const enteredOf = () => new Map<string, JsonObject>();
const replaysOf = () => new Map<string, Promise<void>>();

/** Notes the clean-up code that a step of a workflow in code brings, for itself and all beneath it. */
export function mount({ execution, path, idempotent }: Scope, mounts: readonly Mount[]): void {
  execution.local(mountsOf).set(path, { mounts, idempotent });
}

/** Notes that a workflow in code runs at this path. `place` names it among the `workflows` of its program. */
export function enterCode({ execution, path }: Scope, place: string, variables: JsonObject): void {
  execution.local(enteredOf).set(path, { place, variables });
}

export function hasEntered({ execution, path }: Scope): boolean {
  return execution.local(enteredOf).has(path);
}

/** Lets the workflows in code that a cancelled program has called run their clean-up, if its replay did not come to them. */
export async function cancelCode(scope: Scope, { workflows }: CleanupRegistry): Promise<void> {
  if (hasCode(scope.aborted, "cancelled")) await Promise.all([...workflows.values()].map((code) => code.cancel(scope)));
}

/** What a plan must record of the workflows in code around it. */
export function codeAround({ execution, path }: Scope): [string, Json][] {
  const entered = execution.local(enteredOf);
  if (entered.size === 0) return [];
  return [...outwards(path), ""].flatMap((outer): [string, Json][] => {
    const workflow = entered.get(outer);
    return workflow ? [[WORKFLOW + outer, workflow]] : [];
  });
}

export interface Found {
  readonly code: CleanupCode | undefined;
  readonly callAgain: CallAgain | undefined;
}

/** `values` are those of the plan. */
export async function findCode(
  scope: Scope,
  root: CleanupRegistry,
  { path, place, tool = "" }: { readonly path: string; readonly place: string; readonly tool?: string | undefined },
  values: JsonObject,
): Promise<Found> {
  const entered = scope.execution.local(enteredOf);
  const replays = scope.execution.local(replaysOf);
  const around = Object.keys(values).filter((name) => name.startsWith(WORKFLOW));
  // Each brings the code of the next one inside it.
  for (const name of around.sort((a, b) => a.length - b.length)) {
    const [at, workflow] = [name.slice(WORKFLOW.length), values[name]];
    if (!isObject(workflow) || (entered.has(at) && !replays.has(at))) continue;
    await cached(replays, at, async () => {
      const code = await nearest(scope, root, at, ({ workflows }) => workflows.get(String(workflow.place)));
      await code?.recall(scope.at(at), isObject(workflow.variables) ? workflow.variables : {});
    });
  }
  return {
    code: await nearest(scope, root, path, ({ code }) => code.get(place)),
    callAgain: tool === "" ? undefined : await nearest(scope, root, path, ({ tools }) => tools.get(tool)),
  };
}

async function nearest<Value>(
  scope: Scope,
  root: CleanupRegistry,
  path: string,
  find: (registry: CleanupRegistry) => Value | undefined,
): Promise<Value | undefined> {
  for (const outer of outwards(path)) {
    const { mounts = [], idempotent } = scope.execution.local(mountsOf).get(outer) ?? {};
    for (const registryOf of mounts) {
      const found = find(await registryOf(Object.assign(scope.at(outer), { idempotent })));
      if (found) return found;
    }
  }
  return find(root);
}
