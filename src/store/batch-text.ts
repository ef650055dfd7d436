// A batch of entries as it is stored: a JSON list. Most of a journal is steps and tool calls with nothing unusual about them,
// so those entries are lists without keys, and a third of the size. Every other entry is the object itself.
import type { Entry, EntryOf } from "../kernel/journal/entries.js";
import { unknownType } from "../kernel/journal/failure.js";
import type { Json } from "../plumbing/json.js";

/** 0 stands for the path of the list before. */
type Path = string | 0;

type Packed =
  | readonly [type: 0, path: Path, kind: string, call?: string]
  | readonly [type: 1, path: Path, name: string, input: Json]
  | readonly [type: 2, path: Path, name: string, output: Json]
  | readonly [type: 3, path: Path]
  | readonly [type: 4, path: Path, value: Json];

/** About what an entry takes in memory besides its text. It counts towards a journal's size. */
export const ENTRY_BYTES = 50;

export function batchText(entries: readonly Entry[]): string {
  const stored: (Entry | Packed)[] = entries.slice();
  let last: string | undefined;
  for (let index = 0; index < entries.length; index++) {
    const entry = entries[index] as Entry & { readonly path: string };
    const { path } = entry;
    const packed = pack(entry, path === last ? 0 : path);
    if (packed === undefined) continue;
    stored[index] = packed;
    last = path;
  }
  return JSON.stringify(stored);
}

export function parseBatch(text: string): Entry[] {
  let path = "";
  return JSON.parse(text).map((stored: Entry | Packed) => {
    if ("type" in stored) return stored;
    if (stored[1] !== 0) path = stored[1];
    return unpack(stored, path);
  });
}

/** An entry, if these are all of its keys. When it gains one, `pack` does not compile until it has dealt with that. */
type Whole<Type extends Entry["type"], Keys> = [Exclude<keyof EntryOf<Type>, Keys | "type" | "path">] extends [never]
  ? EntryOf<Type>
  : never;

type OfEffect = "kind" | "name" | "edits" | "reused";
type Seen = "keyed" | "sawRunId" | "sawState" | "initial";

function pack(entry: Entry, path: Path): Packed | undefined {
  switch (entry.type) {
    case "step.started": {
      const { kind, call, late } = entry satisfies Whole<"step.started", "kind" | "call" | "late">;
      if (late) return undefined;
      return call === undefined ? [0, path, kind] : [0, path, kind, call];
    }
    case "effect.started": {
      entry satisfies Whole<"effect.started", OfEffect | "input" | "digest" | "idempotent" | "key">;
      const more = entry.digest ?? entry.idempotent ?? entry.key ?? entry.edits ?? entry.reused;
      if (entry.kind !== "tool" || entry.input === undefined || more !== undefined) return undefined;
      return [1, path, entry.name, entry.input];
    }
    case "effect.finished": {
      entry satisfies Whole<"effect.finished", OfEffect | Seen | "output" | "text" | "usage" | "set">;
      const seen = entry.keyed ?? entry.sawRunId ?? entry.sawState ?? entry.initial;
      const more = entry.text ?? entry.usage ?? entry.set ?? entry.edits ?? entry.reused ?? seen;
      return entry.kind === "tool" && more === undefined ? [2, path, entry.name, entry.output] : undefined;
    }
    case "step.finished": {
      entry satisfies Whole<"step.finished", "output" | "expired" | "errors" | "set" | "lineage">;
      const more = entry.expired ?? entry.errors ?? entry.set ?? entry.lineage;
      return entry.output === undefined && more === undefined ? [3, path] : undefined;
    }
    case "value.noted":
      return [4, path, (entry satisfies Whole<"value.noted", "value">).value];
    default:
      return undefined;
  }
}

function unpack(packed: Packed, path: string): Entry {
  switch (packed[0]) {
    case 0:
      return { type: "step.started", path, kind: packed[2], ...(packed[3] !== undefined && { call: packed[3] }) };
    case 1:
      return { type: "effect.started", path, kind: "tool", name: packed[2], input: packed[3] };
    case 2:
      return { type: "effect.finished", path, kind: "tool", name: packed[2], output: packed[3] };
    case 3:
      return { type: "step.finished", path };
    case 4:
      return { type: "value.noted", path, value: packed[2] };
    default:
      throw unknownType({ type: (packed satisfies never)[0] });
  }
}
