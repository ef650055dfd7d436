import type { DeltaEvent, EventOf, RunEvent } from "../../src/events/event.js";
import { type Line, Outline } from "../../src/events/outline.js";
import { parentOf } from "../../src/kernel/journal/paths.js";
import { cached } from "../../src/plumbing/maps.js";
import { deedOf } from "./deeds.js";

export interface Draft {
  text: string;
  reasoning: string;
}

export interface Items {
  /** Undefined for a run from before lists were counted. */
  readonly total: number | undefined;
  readonly done: number;
  readonly failed: number;
}

/** One generation of a run, as far as its events have come. It grows in place, at a cost for each event that is fixed. */
export class Story {
  readonly outline = new Outline();
  /** The replies that are being written, by the path of their call. */
  readonly drafts = new Map<string, Draft>();
  /** The events of the audit trail. */
  readonly deeds: RunEvent[] = [];
  /** Those that have not fired, by path. */
  readonly timers = new Map<string, EventOf<"timer.set">>();
  /** Steering messages by id, with the turns at which each was read. */
  readonly messages = new Map<string, { readonly received: EventOf<"steer.received">; readonly readAt: string[] }>();
  /** The calls that were cut off, and whose outcome nobody has settled. */
  readonly uncertain = new Set<string>();
  /** It has called a model. */
  hasAgents = false;
  /** Every attempt counts. */
  calls = 0;
  /** The `seq` of the newest event that may have changed the run's status or questions. */
  turn = 0;
  last: RunEvent | undefined;
  readonly #byPath = new Map<string, RunEvent[]>();
  /** From each failure of the run to its retry. */
  readonly #pauses: (readonly [number, number])[] = [];

  add(event: RunEvent | DeltaEvent): void {
    const { path, type } = event;
    if (type === "model.delta") {
      const draft = this.drafts.get(path) ?? { text: "", reasoning: "" };
      draft[event.kind] += event.text;
      this.drafts.set(path, draft);
      return;
    }
    if (type.startsWith("model.")) this.drafts.delete(path);
    if (type === "model.discarded") return;
    this.outline.hear(event);
    if (!("seq" in event)) return;
    if (isEnd(event)) this.drafts.clear();
    if (type === "model.started" || type === "tool.started") this.calls++;
    if (type === "model.started") this.hasAgents = true;
    if (type === "steer.received") this.messages.set(event.id, { received: event, readAt: [] });
    if (type === "steer.delivered") this.messages.get(event.id)?.readAt.push(path);
    if (type === "tool.interrupted" || (type === "tool.failed" && event.uncertain && event.output === undefined))
      this.uncertain.add(path);
    else if (this.uncertain.has(path) && settles(event)) this.uncertain.delete(path);
    if (type === "timer.set") this.timers.set(path, event);
    if (type === "timer.fired") this.timers.delete(path);
    if (type === "run.resumed")
      this.#pauses.push([Date.parse(this.newest("", "run.failed")?.at ?? event.at), Date.parse(event.at)]);
    if (/^(run|question|timer|throttle|session)\./.test(type)) this.turn = event.seq;
    if (deedOf(event)) this.deeds.push(event);
    cached(this.#byPath, path, () => []).push(event);
    this.last = event;
  }

  at(path: string): readonly RunEvent[] {
    return this.#byPath.get(path) ?? [];
  }

  newest<Type extends RunEvent["type"]>(path: string, ...types: Type[]): EventOf<Type> | undefined {
    return this.at(path).findLast((event): event is EventOf<Type> => types.some((type) => type === event.type));
  }

  /** How much of a span of time the run spent failed, until someone retried it. */
  pausedWithin(from: number, to: number): number {
    return this.#pauses.reduce((sum, [start, end]) => sum + Math.max(0, Math.min(end, to) - Math.max(start, from)), 0);
  }

  /** For a call, the length of its newest attempt. For anything else, from start to end, less the run's pauses. */
  took({ path, startedAt, endedAt }: Line): number | undefined {
    if (endedAt === undefined) return undefined;
    const call = this.newest(path, "tool.started", "model.started");
    const [from, to] = [Date.parse(call?.at ?? startedAt), Date.parse(endedAt)];
    return to - from - this.pausedWithin(from, to);
  }

  itemsOf({ path, kind }: Line): Items | undefined {
    if (kind !== "each") return undefined;
    let [done, failed] = [0, 0];
    for (const item of this.outline.beneath(path)) {
      if (item.kind === "item" && item.status === "finished") done++;
      if (item.kind === "item" && item.status === "failed") failed++;
    }
    return { total: this.newest(path, "items.listed")?.count, done, failed };
  }

  /** The start of an item's value. */
  previewOf({ path, kind, label }: Line): string | undefined {
    return kind === "item"
      ? this.newest(parentOf(path), "items.listed")?.previews?.[Number(label.slice(1, -1))]
      : undefined;
  }

  /** When a step that waits for a timer goes on, and why it waits. */
  wakeOf({ path, status }: Line): { readonly at: string; readonly retry: boolean } | undefined {
    const timer = status === "waiting" ? this.timers.get(path) : undefined;
    const before = timer && this.at(path).findLast(({ seq }) => seq < timer.seq);
    return timer && { at: new Date(timer.until).toISOString(), retry: before?.type === "step.retried" };
  }
}

/** Whether someone has found out what became of a lost call. An attempt that fails does not say. */
function settles(event: RunEvent): boolean {
  if (event.type === "tool.reconciled") return event.found !== "unknown";
  return event.type === "tool.finished" || event.type === "question.answered";
}

export function isEnd({ type }: RunEvent): boolean {
  return type === "run.completed" || type === "run.failed" || type === "run.cancelled";
}

export function itemsText({ total, done, failed }: Items): string {
  const ended =
    total === undefined ? `${done.toLocaleString()} done` : `${done.toLocaleString()}/${total.toLocaleString()}`;
  return failed > 0 ? `${ended}, ${failed.toLocaleString()} failed` : ended;
}
