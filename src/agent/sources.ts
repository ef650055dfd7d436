// What an answer rests on: the passages of documents that its agent was shown.
import { turnPath } from "../events/paths.js";
import type { Source } from "../kernel/run.js";
import { locationOf } from "../memory/citation.js";
import type { Memory } from "../memory/memory.js";
import { asText, isList, isObject, type Json } from "../plumbing/json.js";
import type { Frame } from "../workflow/run/frame.js";

type Passage = Pick<Memory, "title" | "page" | "line" | "collection"> & { readonly source: string };

/** Records the sources of the answer that the agent at `frame` has just given, if it has any. */
export function citeSources(frame: Frame, answer: Json): void {
  const shown = [...passagesShown(frame)];
  if (shown.length === 0) return;
  const named = namedIn(asText(answer), shown);
  const unique = new Map(
    (named.length > 0 ? named : shown).map((hit) => [`${hit.collection}\n${locationOf(hit)}`, hit]),
  );
  frame.execution.record({ type: "sources.cited", path: frame.path, sources: [...unique.values()].map(sourceOf) });
}

/** Those that were recalled for the prompt, and then those that the model asked for. */
function* passagesShown({ execution: { journal }, path }: Frame): Generator<Passage> {
  const places = [`${path}/recall`];
  const exists = (at: string): boolean => journal.effects.has(at) || journal.steps.has(at);
  for (let turn = 0; exists(turnPath(path, turn)); turn++)
    for (let call = 0; exists(`${turnPath(path, turn)}/tool[${call}]`); call++)
      places.push(`${turnPath(path, turn)}/tool[${call}]`);
  for (const place of places) {
    const entry = journal.effects.get(place)?.entry;
    if (entry?.type !== "effect.finished" || entry.name !== "recall" || !isList(entry.output)) continue;
    for (const hit of entry.output) if (isObject(hit) && typeof hit.source === "string") yield hit as Passage;
  }
}

/** The passages whose place a text gives, and all those of a file that it names with no such place. */
function namedIn(text: string, passages: readonly Passage[]): Passage[] {
  const mentions = (name: string): boolean =>
    new RegExp(`(?<![\\w.-])${name.replace(/\W/g, "\\$&")}(?!\\w)`, "i").test(text);
  const nameOf = ({ source }: Passage): string => source.slice(source.lastIndexOf("/") + 1);
  const placed = passages.filter((hit) => mentions(locationOf({ ...hit, source: nameOf(hit) })));
  const isPlaced = (file: string): boolean => placed.some(({ source }) => source === file);
  return passages.filter((hit) => placed.includes(hit) || (!isPlaced(hit.source) && mentions(nameOf(hit))));
}

function sourceOf({ source: file, title, page, line, collection }: Passage): Source {
  return {
    file,
    ...(typeof title === "string" && { title }),
    ...(typeof page === "number" && { page }),
    ...(typeof line === "number" && { line }),
    ...(typeof collection === "string" && { collection }),
  };
}
