import { resolve } from "node:path";
import type { Engine } from "../../client/engine.js";
import type { Ingested, IngestProgress } from "../../client/ingest.js";
import { headingOf, locationOf } from "../../memory/citation.js";
import { emptyCollection } from "../../memory/collections.js";
import type { Memory } from "../../memory/memory.js";
import type { Scope } from "../../memory/place.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { clip } from "../../plumbing/json.js";
import { suggest } from "../../plumbing/suggest.js";
import { FORMAT_NAMES } from "../../tools/documents/document.js";
import type { Action } from "../action.js";
import { ProgressBar } from "../terminal/bar.js";
import { counted, EXIT, type Output, oneLine } from "../terminal/output.js";
import { wholeNumber } from "../values.js";
import { withEngine } from "../with-engine.js";

interface Flags {
  readonly agent?: string;
  readonly user?: string;
  readonly collection?: string;
  readonly shared?: boolean;
  readonly limit?: string;
  readonly by?: "words" | "meaning";
  readonly source?: string;
  readonly all?: boolean;
}

/** With no `--agent`, it is the project's only one. */
async function scopeOf({ agent, user, shared, collection }: Flags, engine: Engine, output: Output): Promise<Scope> {
  if (collection !== undefined) {
    if ((agent ?? user) === undefined) return { collection };
    throw new HoldfastError("bad_usage", "A collection belongs to no agent or user. Give --collection without them.");
  }
  const names = (await engine.agents()).map(({ name }) => name);
  const chosen = agent ?? (names.length === 1 ? names[0] : undefined);
  if (chosen === undefined)
    throw new HoldfastError(
      "bad_usage",
      `Say whose memory, with --agent or --collection. ${suggest("", names, "")}`.trim(),
    );
  // It may be an agent that a workflow or a program defines for itself.
  if (!names.includes(chosen) && !chosen.startsWith("lessons:") && !output.json)
    output.note(
      `${output.paint("yellow", "warning")} No agent file is named "${oneLine(chosen)}". ${suggest(chosen, names, "")}`,
    );
  return { agent: chosen, user, shared };
}

export const add: Action<Flags> = (paths, flags, output) =>
  withEngine({}, output, async (engine) => {
    const scope = await scopeOf({ ...flags, shared: flags.user === undefined }, engine, output);
    const bar = new ProgressBar(output);
    const onProgress = ({ done, total, source, page, pages }: IngestProgress): void =>
      bar.show(done, total, oneLine(page === undefined ? source : `${source}, page ${page} of ${pages}`));
    const files = paths.map((path) => resolve(path));
    const ingested = await engine.memory.ingest(files, { ...scope, onProgress }).finally(() => bar.clear());
    if (!output.json) noteLeftOut(ingested, output);
    output.result(ingested, () => addedText(ingested, scope));
    return ingested.unreadable.length > 0 ? EXIT.failed : EXIT.done;
  });

function noteLeftOut({ documents, skipped, unreadable }: Ingested, output: Output): void {
  if (skipped.length > 0) output.note(`Left out, as not ${FORMAT_NAMES}: ${oneLine(clip(skipped.join(", "), 500))}`);
  for (const { source, pagesWithoutText: pages } of documents) {
    if (!pages) continue;
    const message = `${source} has no text on ${pages.length > 1 ? "pages" : "page"} ${clip(pages.join(", "), 100)}.`;
    output.note(`${output.paint("yellow", "warning")} ${oneLine(message)}`);
  }
  for (const { source, code, message } of unreadable) {
    const named = code === "missing_package" ? `${source}: ${message}` : message;
    output.note(`${output.paint("red", "error")} ${oneLine(named)}`, true);
  }
}

function addedText({ documents, unreadable, removed }: Ingested, scope: Scope): string {
  const added = documents.filter(({ unchanged }) => !unchanged);
  const where =
    "collection" in scope
      ? `the collection ${scope.collection}`
      : `the memory of ${scope.agent}, for ${scope.user ?? "all its users"}`;
  const others = [
    ...(documents.length > added.length ? [`${documents.length - added.length} had not changed.`] : []),
    ...(unreadable.length > 0 ? [`${unreadable.length} could not be read.`] : []),
  ];
  return [
    ...added.map(({ source, chunks }) => `${source}: ${counted(chunks, "chunk")}`),
    ...removed.map((source) => `${source}: forgotten, as its file is gone`),
    [`Added ${counted(added.length, "document")} to ${where}.`, ...others].join(" "),
  ]
    .map(oneLine)
    .join("\n");
}

export const search: Action<Flags> = (words, flags, output) =>
  withEngine({}, output, async (engine) => {
    const scope = { ...(await scopeOf(flags, engine, output)), limit: wholeNumber(flags.limit, "--limit") };
    return show(await engine.memory.search(words.join(" "), { ...scope, by: flags.by }), flags, engine, output);
  });

export const list: Action<Flags> = (_args, flags, output) =>
  withEngine({}, output, async (engine) => {
    const scope = { ...(await scopeOf(flags, engine, output)), limit: wholeNumber(flags.limit, "--limit") };
    return show(await engine.memory.list(scope), flags, engine, output);
  });

export const forget: Action<Flags> = ([id], flags, output) =>
  withEngine({}, output, async (engine) => {
    const { source, all } = flags;
    const forgotten = await engine.memory.forget({ ...(await scopeOf(flags, engine, output)), id, source, all });
    const hint =
      forgotten === 0 && flags.collection === undefined
        ? " For a user's own, add --user. For what all users recall, add --shared."
        : "";
    return output.result({ forgotten }, () => `Forgot ${forgotten}.${hint}`);
  });

async function show(memories: readonly Memory[], flags: Flags, engine: Engine, output: Output): Promise<undefined> {
  if (memories.length === 0 && !output.json) {
    output.note(
      `Nothing was found in ${engine.project.settings.memory?.folder ?? (await engine.internal.location())}.`,
    );
    const filled = await engine.memory.collections();
    if (flags.collection && !filled.includes(flags.collection)) output.note(emptyCollection(flags.collection, filled));
  }
  const entry = (hit: Memory): string => {
    const about = hit.source === undefined ? hit.at : `${locationOf(hit)}  ${headingOf(hit)}`.trim();
    return `${oneLine(`${hit.id}  ${about}`)}\n  ${oneLine(clip(hit.text, 300))}`;
  };
  return output.result(memories, () => memories.map(entry).join("\n") || undefined);
}
