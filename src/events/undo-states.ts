// The console bundles this file for the browser, so it imports nothing of Node's.
import { DETACHED, isInCleanup, parentOf } from "../kernel/journal/paths.js";
import type { RunEvent } from "./event.js";

interface State {
  undo?: "undone" | "standing" | "unknown" | undefined;
  keptFor?: string | undefined;
}

/** Which of a run's steps and calls have been undone, and which still stand. */
export class UndoStates {
  readonly #states = new Map<string, State & { call: string | undefined }>();

  hear(event: RunEvent): void {
    const { path, type } = event;
    if (type === "cleanup.planned" && event.kind === "undo" && !this.#states.has(path) && !isInCleanup(path))
      this.#states.set(path, { call: event.tool === undefined ? undefined : path });
    if (path.endsWith("/(undo)")) this.#hearUndo(this.#states.get(parentOf(path)), event);
    const state = this.#states.get(path.endsWith(DETACHED) && !this.#states.has(path) ? parentOf(path) : path);
    if (!state) return;
    if (type === "undo.kept") state.keptFor = event.for;
    else if (state.call === undefined) {
      if (type === "step.finished" && this.#states.has(path) && !event.expired) this.#set(state, "standing");
    } else if (path.endsWith(DETACHED) && state.call !== path) Object.assign(state, { call: path, undo: undefined });
    else if (path !== state.call) return;
    else if (type === "tool.finished" || type === "tool.reused") this.#set(state, "standing");
    else if (type === "tool.started") this.#set(state, "unknown");
    else if (didNothing(event)) this.#set(state, undefined);
    else if (type === "question.answered" && /^(retry|fail)$/.test(event.decision.action ?? ""))
      this.#set(state, undefined);
  }

  of({ path }: { readonly path: string }): State {
    const { undo, keptFor } = this.#states.get(path) ?? {};
    return { undo, keptFor };
  }

  *all(): Generator<[path: string, State]> {
    for (const path of this.#states.keys()) yield [path, this.of({ path })];
  }

  #hearUndo(state: State | undefined, event: RunEvent): void {
    const { type } = event;
    if (type === "step.finished") this.#set(state, "undone");
    else if (type === "step.skipped") this.#set(state, undefined);
    else if (type === "tool.started") this.#set(state, "unknown");
    else if (didNothing(event)) this.#set(state, "standing");
  }

  #set(state: State | undefined, undo: State["undo"]): void {
    Object.assign(state ?? {}, { undo });
  }
}

function didNothing(event: RunEvent): boolean {
  return event.type === "tool.abandoned" || (event.type === "tool.failed" && !event.uncertain);
}
