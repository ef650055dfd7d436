import { isoTime } from "../kernel/clock.js";
import { isCutByCancel } from "../kernel/journal/cancelled-calls.js";
import type { Batch, EffectKind, Entry, EntryOf } from "../kernel/journal/entries.js";
import type { Delta } from "../kernel/run.js";
import type { Json } from "../plumbing/json.js";

/** What every event says. The run's own events have the path `""`. */
export interface Origin {
  readonly run: string;
  readonly path: string;
  readonly at: string;
}

/** Entries and fields that only replay has a use for. */
const HIDDEN_ENTRIES = ["step.clocked", "run.cancelling", "value.kept", "value.noted"] as const;
const HIDDEN_FIELDS = [
  "key",
  "bounded",
  "terms",
  "carried",
  "derivedLabels",
  "repeatable",
  "lineage",
  "final",
  "digest",
  "edits",
  "keyed",
  "sawRunId",
  "sawState",
  "initial",
  "reused",
  "voided",
  "idempotent",
  "place",
  "values",
  "hashes",
  "large",
  "ticket",
  "call",
  "late",
] as const;
const UNCOPIED: ReadonlySet<string> = new Set(["type", ...HIDDEN_FIELDS]);

type EffectEntry = Extract<Entry, { type: `effect.${string}` }>;
type Visible<Fields> = Fields extends unknown ? Omit<Fields, (typeof HIDDEN_FIELDS)[number]> : never;

/** `effect.started` is seen as `model.started` or `tool.started`, and so on. */
type CallEvent<Kind extends EffectKind, Of extends EffectEntry = EffectEntry> = Of extends {
  type: `effect.${infer Phase}`;
}
  ? Omit<Of, "type" | "kind"> & { readonly type: `${Kind}.${Phase}` }
  : never;

/** A fork took the result from its parent, and made no call. */
type ReusedEvent<Kind extends EffectKind> = Omit<EntryOf<"effect.finished">, "type" | "kind" | "usage"> & {
  readonly type: `${Kind}.reused`;
};

/** Its run was cancelled before its outcome was known, so it may have taken effect. */
type InterruptedEvent = Omit<EntryOf<"effect.failed">, "type" | "kind"> & { readonly type: "tool.interrupted" };

type Fact =
  | Exclude<Entry, EffectEntry | { type: "step.finished" | (typeof HIDDEN_ENTRIES)[number] }>
  | (EntryOf<"step.finished"> & { readonly output: Json })
  | InterruptedEvent
  | { [Kind in EffectKind]: CallEvent<Kind> | ReusedEvent<Kind> }[EffectKind];

/** Something that happened in a run, and is stored. `seq` rises within a run, and may skip numbers. */
export type RunEvent = Visible<Fact> & Origin & { readonly seq: number };

export type EventOf<Type extends RunEvent["type"]> = Extract<RunEvent, { type: Type }>;

export type DeltaEvent = Delta & Origin;

/**
 * The events of a batch that are numbered above `after`. They depend on nothing but the batch, so a reader that joins
 * at any point sees the same as one that was there from the start.
 */
export function eventsOf(run: string, { seq, at, entries }: Batch, after = 0): RunEvent[] {
  const time = isoTime(at);
  const outputs = new Map<string, Json>();
  const events: RunEvent[] = [];
  for (const [index, entry] of entries.entries()) {
    if (entry.type === "effect.finished") outputs.set(entry.path, entry.output);
    const type = typeOf(entry);
    if (type === undefined || seq + index <= after) continue;
    const event = { type, run, path: "", seq: seq + index, at: time };
    const fields: Record<string, unknown> = event;
    for (const field in entry) if (isVisible(entry, field)) fields[field] = entry[field as keyof Entry];
    if (entry.type === "step.finished" && entry.output === undefined) fields.output = outputs.get(entry.path) ?? null;
    events.push(event as RunEvent);
  }
  return events;
}

function typeOf(entry: Entry): string | undefined {
  if (HIDDEN_ENTRIES.some((type) => type === entry.type)) return undefined;
  if (!isEffect(entry)) return entry.type;
  if (entry.type === "effect.started" && entry.reused) return undefined;
  if (entry.type === "effect.finished" && entry.reused) return `${entry.kind}.reused`;
  if (isCutByCancel(entry)) return "tool.interrupted";
  return entry.type.replace("effect", entry.kind);
}

function isVisible(entry: Entry, field: string): boolean {
  // A reused call keeps its count of tokens, by which its conversation is compacted, but the fork spent none.
  if (field === "usage") return !(isEffect(entry) && entry.reused);
  return field === "kind" ? !isEffect(entry) : !UNCOPIED.has(field);
}

function isEffect(entry: Entry): entry is EffectEntry {
  return entry.type.startsWith("effect.");
}
