import { existsSync, readdirSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import * as z from "zod";
import { isoTime } from "../kernel/clock.js";
import { parseInstant } from "../plumbing/duration.js";
import { decodeText } from "../plumbing/text.js";
import { parseOrRefuse } from "../workflow/check/reporter.js";
import { parseMarkdown } from "../workflow/syntax/yaml.js";
import { diskStorage, type Storage } from "./artifacts/storage.js";
import type { MemoryTable, Removed, Row } from "./table.js";

const instantSchema = z
  .string()
  .transform(parseInstant)
  .pipe(z.number("must be a time\nWrite it as 2027-01-31T09:00:00Z."));

/** People write these files too, and other tools add keys of their own. */
const fileSchema = z.looseObject({
  text: z.string().default(""),
  tags: z.union([z.array(z.coerce.string()), z.string().transform((tag) => [tag])]).default([]),
  at: instantSchema.optional(),
  expires: instantSchema.optional(),
  source: z.string().optional(),
  title: z.coerce.string().optional(),
  headings: z.array(z.string()).optional(),
  page: z.int().optional(),
  line: z.int().optional(),
  edition: z.string().optional(),
});

/** Memories as Markdown files: a folder for each scope, and a file for each memory, named by its id. */
export class MemoryFiles {
  readonly #storage: Storage;
  /** How each file stood when it was indexed. */
  readonly #indexed = new Map<string, string>();
  #reading: Promise<unknown> = Promise.resolve();

  constructor(private readonly folder: string) {
    this.#storage = diskStorage(folder);
  }

  /** Brings the index up to date with whatever has happened to the files within these places. */
  read(places: readonly string[], table: MemoryTable): Promise<void> {
    const reading = this.#reading.then(async () => {
      for (const place of places) await this.#read(`${place}/`, table);
    });
    this.#reading = reading.catch(() => {});
    return reading;
  }

  async agentPlaces(): Promise<string[]> {
    const entries = existsSync(this.folder) ? readdirSync(this.folder, { withFileTypes: true }) : [];
    return entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
  }

  async write(rows: readonly Row[]): Promise<void> {
    for (const { place, memory, expiresAt, edition } of rows) {
      const { id, text, ...about } = memory;
      const expires = expiresAt === undefined ? undefined : isoTime(expiresAt);
      const keys = Object.entries({ ...about, expires, edition }).filter(([, value]) => value !== undefined);
      const head = keys.map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`).join("");
      await this.#storage.write(`${place}/${id}.md`, Buffer.from(`---\n${head}---\n${text}\n`));
      this.#indexed.set(`${place}/${id}.md`, "");
    }
  }

  async remove(removed: readonly Removed[]): Promise<void> {
    for (const { place, id } of removed) await this.#storage.delete(`${place}/${id}.md`);
  }

  /** Removes every file within a place, whether or not it is a memory. */
  async clear(place: string): Promise<void> {
    for (const key of await this.#storage.list(`${place}/`, { unfinished: true })) await this.#storage.delete(key);
  }

  async #read(prefix: string, table: MemoryTable): Promise<void> {
    const present = (await this.#storage.list(prefix)).filter((key) => key.endsWith(".md"));
    const known = [...this.#indexed.keys()].filter((key) => key.startsWith(prefix));
    const changed = new Map<string, string>();
    const rows: Row[] = [];
    for (const key of new Set([...present, ...known])) {
      const stats = statSync(join(this.folder, key), { throwIfNoEntry: false });
      const signature = stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs}` : "gone";
      if (this.#indexed.get(key) === signature) continue;
      changed.set(key, signature);
      const bytes = await this.#storage.read(key);
      if (stats && bytes) rows.push(this.#parse(key, bytes, Math.floor(stats.mtimeMs)));
    }
    const stale = [...changed.keys()].filter((key) => this.#indexed.has(key)).map(nameOf);
    await Promise.all(stale.map(({ place, id }) => table.remove(["place = ? AND id = ?", place, id])));
    await table.put(rows.filter(({ memory }) => memory.text !== ""));
    for (const [key, signature] of changed) {
      if (signature === "gone") this.#indexed.delete(key);
      else this.#indexed.set(key, signature);
    }
  }

  #parse(key: string, bytes: Uint8Array, modified: number): Row {
    const shown = join(this.folder, key);
    const document = parseMarkdown({ file: key, shown, text: decodeText(bytes, shown), limit: Infinity }, "text");
    const keys = parseOrRefuse(fileSchema, document, "bad_memory");
    const { text, tags, at = modified, expires, source, title, headings, page, line, edition } = keys;
    const { place, id } = nameOf(key);
    const cited = Object.entries({ source, title, headings, page, line });
    const from = Object.fromEntries(cited.filter(([, value]) => value !== undefined));
    return { place, memory: { id, text, tags, at: isoTime(at), ...from }, expiresAt: expires, edition };
  }
}

function nameOf(key: string): Removed {
  return { place: posix.dirname(key), id: posix.basename(key, ".md") };
}
