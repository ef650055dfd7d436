import type { Line } from "../../src/events/outline.js";
import { withoutVisits } from "../../src/events/paths.js";
import { placeOf } from "../../src/kernel/journal/paths.js";
import type { Mark } from "../graph/graph.js";
import { type Items, itemsText, type Story } from "./story.js";

/** Each step's status over all of its items, and the path of the item that has it. */
export type Marks = ReadonlyMap<string, Mark & { readonly path: string; readonly items: Items | undefined }>;

/** What someone most needs to see comes first. */
const URGENCY: readonly Line["status"][] = [
  "failed",
  "interrupted",
  "waiting",
  "running",
  "stopped",
  "finished",
  "reused",
  "skipped",
];

export function marksOf(story: Story, lines: readonly Line[]): Marks {
  // A later visit stands in place of the earlier ones.
  const revisits = new Map<string, Line>();
  for (const line of lines) if (line.path.includes("@")) revisits.set(withoutVisits(line.path), line);

  const places = new Map<string, { line: Line; ran: number; items?: Items }>();
  for (const line of lines) {
    if (line.kind === "item" || (revisits.size > 0 && (revisits.get(withoutVisits(line.path)) ?? line) !== line))
      continue;
    const id = placeOf(line.path);
    const place = places.get(id) ?? { line, ran: 0 };
    places.set(id, place);
    if (URGENCY.indexOf(line.status) < URGENCY.indexOf(place.line.status)) place.line = line;
    if (line.status !== "skipped") place.ran++;
    const items = line.status === "skipped" ? undefined : story.itemsOf(line);
    if (items) place.items = place.items ? sumOf(place.items, items) : items;
  }
  return new Map(
    Array.from(places, ([id, { line, ran, items }]) => {
      const note = items ? itemsText(items) : ran > 1 ? `×${ran.toLocaleString()}` : "";
      return [id, { status: line.status, path: line.path, note, items }];
    }),
  );
}

export function sumOf(a: Items, b: Items): Items {
  const total = a.total === undefined || b.total === undefined ? undefined : a.total + b.total;
  return { total, done: a.done + b.done, failed: a.failed + b.failed };
}
