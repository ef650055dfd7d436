// The console bundles this file for the browser, so it imports nothing of Node's.

import { isCleanupStep, isInCleanup, parentOf } from "../kernel/journal/paths.js";
import { addUsage, type Decision, type Failure, NO_USAGE, type Usage } from "../kernel/run.js";
import type { Json } from "../plumbing/json.js";
import { callOf } from "../questions/summary.js";
import type { RunEvent } from "./event.js";
import { isDetached } from "./paths.js";
import { planningSteps } from "./planning-steps.js";
import { UndoStates } from "./undo-states.js";

/** One step, item, call or question of a run. */
export interface Line {
  readonly path: string;
  /** A step's kind, `model`, `tool`, a question's kind, or `item` for an item or a pass. */
  kind: string;
  /** How many lines enclose it. */
  readonly depth: number;
  /** Its path beneath the line that encloses it. */
  readonly label: string;
  /** The model or function that it called. */
  name?: string;
  status: "running" | "waiting" | "finished" | "reused" | "skipped" | "failed" | "stopped" | "interrupted";
  readonly startedAt: string;
  endedAt?: string;
  /** Its own tokens and those of all beneath it. */
  usage?: Usage;
  error?: Failure;
  /** What a route chose, and why. */
  route?: { readonly outcome: string; readonly by: string; readonly reason?: string | undefined };
  decisions?: Decision[];
  expired?: true;
  /** For one that has an undo, and has taken effect or may have. */
  undo?: "undone" | "standing" | "unknown";
  /** The run of its fork group that relies on it, and for which it was not undone. */
  keptFor?: string;
  retries?: number;
  /** The latest report of its tool's newest attempt. `progressText` puts the value in words. */
  progress?: { readonly value: Json; readonly at: string };
  /** What its tool's `reconcile` found, each time that a call was lost. */
  reconciled?: { readonly found: "done" | "retry" | "unknown"; readonly reason?: string | undefined }[];
  warnings?: string[];
}

interface Node {
  readonly line: Line;
  readonly parent: Node | undefined;
  readonly children: Node[];
  /** Its own open questions and timers. */
  waits: number;
  /** It failed, and what encloses it went on. */
  handled: boolean;
  /** It is an item, whose end is only that of the last line beneath it. */
  derived: boolean;
}

/** What became of everything in a run: each line, then those beneath it, in the order in which they began. */
export function outline(events: Iterable<RunEvent>): Line[] {
  const whole = new Outline();
  for (const event of events) whole.hear(event);
  return whole.lines();
}

/** An outline that is kept up while its run goes on. Its lines are changed in place. */
export class Outline {
  #tree = new Tree();
  #undos = new UndoStates();
  #ended = false;
  readonly #onlyPlans = planningSteps();

  hear(event: RunEvent): void {
    if (this.#onlyPlans(event)) return;
    this.#undos.hear(event);
    if (/^run\.(completed|failed|cancelled|resumed)$/.test(event.type)) this.#ended = event.type !== "run.resumed";
    if (event.type === "run.continued") [this.#tree, this.#undos] = [new Tree(), new UndoStates()];
    if (event.path !== "" && event.type !== "cleanup.planned") update(this.#tree.at(event.path, event.at), event);
  }

  /** Also brings up to date the lines that take their status from those beneath them. */
  lines(): Line[] {
    const lines: Line[] = [];
    for (const root of this.#tree.roots) settle(root, this.#ended, lines);
    for (const [path, state] of this.#undos.all()) Object.assign(this.line(path) ?? {}, state);
    return lines;
  }

  line(path: string): Line | undefined {
    return this.#tree.nodes.get(path)?.line;
  }

  /** The lines one level down. */
  beneath(path: string): Line[] {
    return this.#tree.nodes.get(path)?.children.map(({ line }) => line) ?? [];
  }
}

class Tree {
  readonly roots: Node[] = [];
  readonly nodes = new Map<string, Node>();

  at(path: string, time: string): Node {
    const known = this.nodes.get(path);
    if (known) return known;
    // A model's calls are listed after its turn, not beneath it: the turn has ended before they begin.
    let outer = parentOf(path);
    while (outer !== "" && !this.#encloses(outer)) outer = parentOf(outer);
    const parent = outer === "" ? undefined : this.at(outer, time);
    const label = path.slice(outer.length).replace(/^\//, "");
    const depth = parent ? parent.line.depth + 1 : 0;
    const kind = /^\[\d+\]$/.test(label) ? "item" : "";
    const node: Node = {
      line: { path, kind, depth, label, status: "running", startedAt: time },
      parent,
      children: [],
      waits: 0,
      handled: false,
      derived: false,
    };
    this.nodes.set(path, node);
    (parent?.children ?? this.roots).push(node);
    return node;
  }

  #encloses(path: string): boolean {
    if (this.nodes.has(path)) return this.nodes.get(path)?.line.kind !== "model";
    return path.endsWith("]") && this.nodes.has(parentOf(path));
  }
}

function update(node: Node, event: RunEvent): void {
  const { line } = node;
  const end = (status: Line["status"]): void => {
    line.status = status;
    line.endedAt = event.at;
    node.derived = false;
  };
  const begin = (kind: string): void => {
    line.kind ||= kind;
    // A retry or a resume goes on inside steps that had failed.
    for (let open: Node | undefined = node; open; open = open.parent) {
      if (open.line.kind === "item" && (open.derived || !open.line.endedAt)) continue;
      if (!open.line.endedAt) break;
      if (open !== node && open.line.status !== "failed") break;
      // A clean-up leaves the step that it follows as that ended.
      if (open !== node && isInCleanup(event.path) && !isInCleanup(open.line.path)) break;
      open.line.status = "running";
      delete open.line.endedAt;
      delete open.line.error;
    }
  };
  if ("name" in event && /^(model|tool)\./.test(event.type)) {
    line.name = event.name;
    if (line.kind === "" || line.kind === "gate") line.kind = event.type.replace(/\..*/, "");
  }
  if ("usage" in event && event.usage)
    for (let sum: Node | undefined = node; sum; sum = sum.parent)
      sum.line.usage = addUsage(sum.line.usage ?? NO_USAGE, event.usage);
  switch (event.type) {
    case "step.started":
      begin(event.kind);
      break;
    case "model.started":
    case "tool.started":
      delete line.progress;
      begin("");
      break;
    case "tool.progress":
      line.progress = { value: event.value, at: event.at };
      break;
    case "model.reused":
    case "tool.reused":
      end("reused");
      break;
    case "step.finished":
    case "model.finished":
    case "tool.finished":
      delete line.error;
      end(line.status === "reused" ? "reused" : "finished");
      break;
    case "step.skipped":
      end("skipped");
      break;
    case "tool.interrupted":
      line.error = event.error;
      end("interrupted");
      break;
    case "step.handled":
      node.handled = true;
      break;
    case "step.failed":
    case "model.failed":
    case "tool.failed":
      // Code is told of a cancel through its step's failure, which must not hide that the call may have taken effect.
      if (line.status === "interrupted") break;
      line.error = event.error;
      node.handled = event.handled === true;
      end(event.error.code === "cancelled" ? "stopped" : "failed");
      break;
    case "model.abandoned":
    case "tool.abandoned":
      end("stopped");
      break;
    case "step.retried":
      line.retries = (line.retries ?? 0) + 1;
      break;
    case "tool.reconciled":
      line.reconciled = [...(line.reconciled ?? []), { found: event.found, reason: event.reason }];
      break;
    case "route.chosen":
      line.route = { outcome: event.outcome, by: event.by, reason: event.reason };
      break;
    case "warning":
      line.warnings = [...(line.warnings ?? []), event.message];
      break;
    case "question.raised":
    case "question.reused": {
      const call = callOf(event.question);
      if (call) line.name = call.name;
      node.waits++;
      begin(event.question.kind);
      break;
    }
    case "question.voted":
    case "question.answered":
      line.decisions = [...(line.decisions ?? []), event.decision];
      if (event.type === "question.answered") node.waits = Math.max(0, node.waits - 1);
      break;
    case "question.withdrawn":
      node.waits = Math.max(0, node.waits - 1);
      end("stopped");
      break;
    case "timer.set":
      node.waits++;
      begin("");
      break;
    case "question.expired":
      line.expired = true;
      node.waits = Math.max(0, node.waits - 1);
      break;
    case "timer.fired":
      node.waits = Math.max(0, node.waits - 1);
      break;
  }
}

/** Lists a node and those beneath it. A line with no end of its own takes its status from them. */
function settle(node: Node, ended: boolean, lines: Line[]): void {
  const { line, children, waits } = node;
  lines.push(line);
  const hasOwnEnd = line.endedAt !== undefined && !node.derived;
  const over = ended || hasOwnEnd;
  for (const child of children)
    settle(child, isDetached(child.line.path) || isCleanupStep(child.line.path) ? ended : over, lines);
  if (hasOwnEnd) return;
  node.derived = false;
  const has = (status: Line["status"]): boolean => children.some((child) => child.line.status === status);
  if (has("running")) line.status = "running";
  else if (!ended && (waits > 0 || has("waiting"))) line.status = "waiting";
  else if (line.kind !== "item") line.status = ended ? "stopped" : "running";
  else {
    const failed = children.some((child) => child.line.status === "failed" && !child.handled);
    line.status = failed ? "failed" : has("stopped") || has("interrupted") ? "stopped" : "finished";
    const endedAt = children.reduce((last, { line: { endedAt = "" } }) => (endedAt > last ? endedAt : last), "");
    node.derived = endedAt !== "";
    if (node.derived) line.endedAt = endedAt;
  }
  if (!node.derived) delete line.endedAt;
}
