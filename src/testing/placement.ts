import * as z from "zod";
import { outwards, placeOf } from "../kernel/journal/paths.js";
import { cached } from "../plumbing/maps.js";
import { textSchema } from "../schema/basics.js";

/** The keys that say which calls a reply or a stub is for. */
export const placementKeys = {
  path: textSchema.optional().describe("It answers only calls at or beneath this path. Without `[n]`, any item's."),
  times: z
    .int()
    .positive()
    .optional()
    .describe("The stub answers this many calls, and is then skipped. Default: any number."),
};

export const errorSchema = z.union([
  textSchema.transform((message) => ({ message, code: undefined, permanent: undefined })),
  z.strictObject({
    message: textSchema.describe("Its message."),
    code: textSchema.optional().describe("Its code."),
    permanent: z.boolean().optional().describe("`retry` makes no further attempt."),
  }),
]);

interface Placed {
  readonly path?: string | undefined;
  readonly times?: number | undefined;
}

/** The paths that a case may write to mean this one: its own and those around it, each with or without its numbers. */
export function spellingsOf(path: string): Set<string> {
  return new Set([...outwards(path)].flatMap((outer) => [outer, placeOf(outer)]));
}

/** Whether a tool is in a list of names, where `server.*` is all of an MCP server's. */
export function isAmong(names: readonly string[], tool: string): boolean {
  return names.includes(tool) || names.includes(tool.replace(/\..*/, ".*"));
}

/** Hands out the entries of a list, each as often as it allows. */
export class ScriptedEntries<Entry extends Placed> {
  /** A recorded case has an entry for every call, so they are looked up by path. Those with none are under `""`. */
  readonly #byPath = new Map<string, { readonly entry: Entry; readonly position: number; used: number }[]>();

  constructor(entries: readonly Entry[]) {
    for (const [position, entry] of entries.entries())
      cached(this.#byPath, entry.path ?? "", () => []).push({ entry, position, used: 0 });
  }

  /** The first that is for this path, fits, and is not used up. */
  take(path: string, fits: (entry: Entry) => boolean): Entry | undefined {
    const [first] = ["", ...spellingsOf(path)]
      .flatMap(
        (key) =>
          this.#byPath.get(key)?.find(({ entry, used }) => used < (entry.times ?? Infinity) && fits(entry)) ?? [],
      )
      .sort((a, b) => a.position - b.position);
    if (first) first.used++;
    return first?.entry;
  }

  unused(): Entry[] {
    return [...this.#byPath.values()].flat().flatMap(({ entry, used }) => (used === 0 ? [entry] : []));
  }
}
