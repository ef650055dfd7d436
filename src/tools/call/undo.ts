// An undo or a `finally` that is written as a function. It is called like any tool.
import type { CleanupCode, CleanupRegistry } from "../../cleanup/code.js";
import type { Owed } from "../../kernel/journal/cleanups.js";
import { cleanupPath } from "../../kernel/journal/paths.js";
import type { Scope } from "../../kernel/program/scope.js";
import { step } from "../../kernel/program/step.js";
import type { JsonObject } from "../../plumbing/json.js";
import { Frame } from "../../workflow/run/frame.js";
import type { Retry } from "../../workflow/syntax/definition.js";
import type { Binding } from "./binding.js";
import { callTool } from "./call.js";

/** Lets a run's clean-up settle the calls of a tool, and undo them with `undo` if the tool has one. */
export function registerTool(registry: CleanupRegistry, binding: Binding, undo: Binding | undefined): void {
  registry.tools.set(binding.id, (scope, input) => callTool(plainFrame(scope, scope.path), binding, input));
  const argumentsOf = ({ result, start, plan }: Owed) => ({ args: start?.entry.input ?? plan.input ?? {}, result });
  if (undo) registry.code.set(binding.id, undoCode(undo, binding.undo?.retry, argumentsOf));
}

/** Its arguments say what was done, so no approver can edit them. */
export function undoCode(
  undo: Binding,
  retry: Retry | undefined,
  argumentsOf: (owed: Owed) => JsonObject,
): CleanupCode {
  const run: CleanupCode["run"] = (scope, owed) => {
    const args = argumentsOf(owed);
    const call = (frame: Frame) => callTool(frame, undo, args, { fixed: Object.keys(args) });
    return step(plainFrame(scope, cleanupPath(scope.path, owed.plan.kind)), { kind: "call", retry }, call);
  };
  return { run, readsResult: true };
}

/** A frame whose calls are not undone in their turn. */
export function plainFrame(scope: Scope, path: string): Frame {
  return Object.assign(new Frame(scope, path), { undoesCalls: false });
}
