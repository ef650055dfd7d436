// The `undo` option of a flow's calls, and `flow.finally`.
import * as z from "zod";
import { type CleanupRegistry, newRegistry } from "../../cleanup/code.js";
import type { Mount } from "../../cleanup/lookup.js";
import { planCleanup } from "../../cleanup/plan.js";
import type { Owed } from "../../kernel/journal/cleanups.js";
import type { JsonObject } from "../../plumbing/json.js";
import { withStub } from "../../steps/tools/tools.js";
import { cleanupSource, isFunction, undoSchema, writtenUndoSchema } from "../../tools/call/binding.js";
import { plainFrame, undoCode } from "../../tools/call/undo.js";
import type { Frame } from "../../workflow/run/frame.js";
import type { Request } from "../replay/call.js";
import { fault } from "../replay/faults.js";
import { checked, parseOptions, workKeys } from "./arguments.js";
import type { Binder, Bound } from "./binder.js";

export const undoKeys = { undo: z.union([z.boolean(), writtenUndoSchema]).optional() };

export const undoableSchema = z.strictObject({ ...workKeys, ...undoKeys });

type Undo = z.output<typeof undoKeys.undo>;

/** Gives a request its undo. `bind` gives the tools that it calls, for `undo: true`. */
export function withUndo(
  request: Request,
  name: string,
  undo: Undo,
  binder: Binder,
  bind?: (frame: Frame, resumed: boolean) => Bound<unknown> | Promise<Bound<unknown>>,
): Request {
  if (!undo) return request;
  if (undo === true) {
    if (!bind) throw new Error('"undo: true" is for flow.call and flow.prompt. Give a function here.');
    const tools: Mount = async (scope) => (await bind(plainFrame(scope, scope.path), true)).cleanups;
    const work: Request["work"] = async (frame, resumed) => {
      if ((await bind(frame, resumed)).cleanups.code.size === 0) throw noUndo(frame.path);
      return request.work(Object.assign(frame, { undoesCalls: true }), resumed);
    };
    return { ...request, work, hasUndo: true, mounts: [tools] };
  }

  const written = checked((reporter) => cleanupSource(`${name}.undo`, undo, ({ result }) => [result], reporter));
  const isCall = request.kind === "step" || request.kind === "call";
  const own: Mount = ({ path }): CleanupRegistry => {
    const registry = registryOf(path, written, ({ result }) => ({ result }), binder);
    registry.tools.set(placeAt(path), async (scope) => request.work(plainFrame(scope, scope.path), true));
    return registry;
  };
  const work: Request["work"] = (frame, resumed) => {
    const place = placeAt(frame.path);
    planCleanup(frame, { kind: "undo", place, tool: isCall ? place : undefined });
    return request.work(frame, resumed);
  };
  return { ...request, work, hasUndo: true, mounts: [own, ...(request.mounts ?? [])] };
}

const finallySchema = undoSchema.omit({ run: true });

/** Its step only records that the clean-up is owed. */
export function finallyRequest(name: string, run: unknown, options: unknown, binder: Binder): Request {
  if (!isFunction(run)) throw new Error("Give it a function, as in () => unlock(order).");
  const settings = { ...parseOptions(finallySchema, options ?? {}), run };
  const written = checked((reporter) => cleanupSource(name, settings, () => [], reporter));
  const work = (frame: Frame): null => {
    planCleanup(frame, { kind: "finally", place: placeAt(frame.path) });
    return null;
  };
  return { kind: "finally", digest: "", work, mounts: [({ path }) => registryOf(path, written, () => ({}), binder)] };
}

function registryOf(
  path: string,
  { source, retry }: ReturnType<typeof cleanupSource>,
  argumentsOf: (owed: Owed) => JsonObject,
  { resources }: Binder,
): CleanupRegistry {
  const registry = newRegistry();
  const binding = withStub({ ...source, id: source.name, secrets: resources.secrets }, resources);
  registry.code.set(placeAt(path), undoCode(binding, retry, argumentsOf));
  return registry;
}

function placeAt(path: string): string {
  return `#${path}`;
}

function noUndo(path: string): Error {
  const message = `The step "${path}" has "undo: true", and calls no tool that has an "undo". Add one to the tool, or give a function here.`;
  return fault("bad_call", message, path);
}
