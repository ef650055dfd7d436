// The `undo` option of a flow's calls, and `flow.finally`.
import * as z from "zod";
import { type CallAgain, type CleanupRegistry, newRegistry } from "../../cleanup/code.js";
import type { Mount } from "../../cleanup/lookup.js";
import { planCleanup } from "../../cleanup/plan.js";
import type { Owed } from "../../kernel/journal/cleanups.js";
import type { Scope } from "../../kernel/program/scope.js";
import { HoldfastError } from "../../plumbing/errors.js";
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
    const tools: Mount = async (scope) => asToday((await bind(plainFrame(scope, scope.path), true)).cleanups, scope);
    const work: Request["work"] = async (frame, resumed) => {
      if ((await bind(frame, resumed)).cleanups.code.size === 0) await noUndo(frame);
      return request.work(Object.assign(frame, { undoesCalls: true }), resumed);
    };
    return { ...request, work, hasUndo: true, mounts: [tools] };
  }

  const written = checked((reporter) => cleanupSource(`${name}.undo`, undo, ({ result }) => [result], reporter));
  const isCall = request.kind === "step" || request.kind === "call";
  const own: Mount = (step): CleanupRegistry => {
    const { path } = step;
    const registry = registryOf(path, written, ({ result }) => ({ result }), binder);
    registry.tools.set(placeAt(path), async (scope) => request.work(plainFrame(scope, scope.path), true));
    return asToday(registry, step);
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

/** A plan has the `idempotent` of the code that made it. Today's code has to say the same for a call to be repeated. */
function asToday(registry: CleanupRegistry, { idempotent }: Scope): CleanupRegistry {
  const tools = [...registry.tools].map(([name, callAgain]): [string, CallAgain] => [
    name,
    (scope, input) => callAgain(Object.assign(scope, { idempotent: scope.idempotent !== false && idempotent }), input),
  ]);
  return { ...registry, tools: new Map(tools) };
}

function placeAt(path: string): string {
  return `#${path}`;
}

/** A call that began with an undo is left to a process whose tool still has it. */
function noUndo(frame: Frame): Promise<never> {
  const { execution, path } = frame;
  const message = `The step "${path}" has "undo: true", and calls no tool that has an "undo". Add one to the tool, or give a function here.`;
  if (!execution.journal.cleanup?.within.has(path)) throw fault("bad_call", message, path);
  return frame.handOver(
    new HoldfastError("code_missing", `The run cannot go on here, and stays as it is. ${message}`, { path }),
  );
}
