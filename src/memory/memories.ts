import { type Clock, isoTime } from "../kernel/clock.js";
import { hashOf } from "../plumbing/hash.js";
import { chunked } from "../plumbing/maps.js";
import { emitWarning } from "../plumbing/text.js";
import { refused } from "../tools/refused.js";
import { searchedText } from "./citation.js";
import { emptyCollection } from "./collections.js";
import type { MemoryFiles } from "./markdown-files.js";
import type { Memory } from "./memory.js";
import { DEFAULT_ENTRIES } from "./memory-settings.js";
import { collectionAt, type Scope, type SearchScope, scopePlace, sessionPlace, tokenOf, visibleFrom } from "./place.js";
import type { Chunk } from "./search/chunks.js";
import type { Embedder } from "./search/embedder.js";
import type { Condition, MemoryTable, Removed, Row } from "./table.js";

export const LONGEST_MEMORY = 8000;
export const MOST_HITS = 100;
const CHUNKS_AT_ONCE = 256;

interface Searching {
  readonly signal?: AbortSignal | undefined;
  /** One ranking alone, not fused with the other. */
  readonly by?: "words" | "meaning" | undefined;
}

export interface Note {
  readonly text: string;
  readonly tags?: readonly string[] | undefined;
  /** In milliseconds. Default: for good. */
  readonly lifetime?: number | undefined;
  /** The most notes that its scope keeps. */
  readonly most?: number | undefined;
  /** The most characters that it may have. */
  readonly longest?: number | undefined;
}

/** Long-term memory. Nothing is read or written without a scope. */
export class Memories {
  readonly #recalledFrom = new Set<string>();

  constructor(
    private readonly table: MemoryTable,
    private readonly clock: Clock,
    private readonly embedder: Embedder | undefined,
    /** With these, the files are the memories, and the table is only their index. */
    private readonly files: MemoryFiles | undefined,
  ) {}

  /** To store the same note again only renews it, so this is safe to repeat. */
  async add(scope: Scope, note: Note, signal?: AbortSignal): Promise<Memory> {
    const { tags = [], lifetime, most = DEFAULT_ENTRIES, longest = LONGEST_MEMORY } = note;
    const text = storedText(note.text);
    if (text === "" || text.length > longest) {
      const message = `A memory is 1 to ${longest} characters, and this is ${text.length}. Add a long text as a document.`;
      throw refused("bad_arguments", message);
    }
    const place = scopePlace(scope);
    await this.#refresh([place]);
    const now = this.clock.now();
    const memory = { id: noteId(note), text, tags, at: isoTime(now) };
    await this.#put([{ place, memory, expiresAt: lifetime === undefined ? undefined : now + lifetime }], signal);
    const notes = "FROM main.memories WHERE scope = ? AND source IS NULL";
    const oldest = `SELECT at, key ${notes} ORDER BY at DESC, key DESC LIMIT 1 OFFSET ?`;
    const token = tokenOf(place);
    await this.#remove([`scope = ? AND source IS NULL AND (at, key) <= (${oldest})`, token, token, most]);
    return memory;
  }

  /** Runs `add`, which adds documents to a scope and gives how many chunks it stored. */
  async addingTo(scope: Scope, add: () => Promise<number>): Promise<void> {
    await this.#refresh([scopePlace(scope)]);
    if ((await add()) >= this.table.index.most) await this.table.index.grown?.();
  }

  /** How many chunks a document has, if the scope holds the whole of this edition and no other. */
  async heldChunks(scope: Scope, source: string, edition: string): Promise<number | undefined> {
    const place = scopePlace(scope);
    const count = await this.table.count(this.#ofDocument(place, source));
    const id = this.table.stored("id", lastId(source, this.#versioned(edition), count));
    return (await this.table.count(named({ place, id }))) > 0 ? count : undefined;
  }

  /**
   * Stores a document's chunks as they come, and then removes any earlier edition. If they fail to come, the earlier
   * one stays. Gives the number of chunks.
   */
  async addDocument(scope: Scope, source: string, given: string, chunks: AsyncIterable<Chunk>): Promise<number> {
    const [place, edition, at] = [scopePlace(scope), this.#versioned(given), isoTime(this.clock.now())];
    const [where, ...values] = this.#ofDocument(place, source);
    const removeEditions = (comparison: "=" | "<>") =>
      this.#remove([`${where} AND edition ${comparison} ?`, ...values, this.table.stored("edition", edition)]);
    let waiting: Chunk[] = [];
    let count = 0;
    const store = (ends: boolean): Promise<void> => {
      const rows = waiting.map((chunk, index): Row => {
        count++;
        const id =
          ends && index === waiting.length - 1 ? lastId(source, edition, count) : idOf([source, edition, count]);
        return { place, edition, memory: { id, ...chunk, text: storedText(chunk.text), tags: [], at, source } };
      });
      waiting = [];
      return this.#put(rows, undefined);
    };
    try {
      for await (const chunk of chunks) {
        if (waiting.length === CHUNKS_AT_ONCE) await store(false);
        waiting.push(chunk);
      }
      await store(true);
    } catch (error) {
      await removeEditions("=");
      throw error;
    }
    await removeEditions("<>");
    return count;
  }

  /** Removes those of the scope's own documents that `isGone` picks, and gives their sources. */
  async removeDocuments(scope: Scope, isGone: (source: string) => boolean): Promise<string[]> {
    const place = scopePlace(scope);
    await this.#refresh([place]);
    const gone = (await this.table.sources(place)).filter(isGone).sort();
    for (const source of gone) await this.#remove(this.#ofDocument(place, source));
    return gone;
  }

  /** The best hits first, among the scope's own memories, its agent's shared ones and its collections. */
  async search(scope: SearchScope, query: string, limit: number, { signal, by }: Searching = {}): Promise<Memory[]> {
    if (by === "meaning" && !this.embedder)
      throw refused("bad_settings", "Search by meaning needs an embedding. Set memory.embedding in holdfast.yaml.");
    const places = visibleFrom(scope);
    await this.#refresh(places);
    const embeds = by !== "words" && query.trim() !== "";
    const [vector] = (embeds && (await this.embedder?.embed([query.slice(0, LONGEST_MEMORY)], signal))) || [];
    return this.table.search(places, by === "meaning" ? "" : query, vector, Math.min(limit, MOST_HITS));
  }

  /** `search`, for a run. Nobody is there to see that a collection is misspelt, or was never filled, so it warns once. */
  async recall(scope: SearchScope, query: string, limit: number, signal: AbortSignal): Promise<Memory[]> {
    for (const collection of scope.collections ?? []) {
      if (this.#recalledFrom.has(collection)) continue;
      this.#recalledFrom.add(collection);
      const filled = await this.collections();
      if (!filled.includes(collection))
        emitWarning(emptyCollection(collection, filled), { code: "HOLDFAST_EMPTY_COLLECTION" });
    }
    return this.search(scope, query, limit, { signal });
  }

  /** Newest first. A user's include those of their sessions. */
  async list(scope: Scope, limit: number): Promise<Memory[]> {
    await this.#refresh([scopePlace(scope)]);
    return this.table.list(within(scopePlace(scope)), limit);
  }

  /** Removes one memory, one document, or with neither all that `list` gives. Gives how many went. */
  async forget(
    scope: Scope,
    { id, source }: { id?: string | undefined; source?: string | undefined },
  ): Promise<number> {
    await this.#refresh([scopePlace(scope)]);
    let [where, ...values] = within(scopePlace(scope));
    if (id !== undefined) [where, values] = [`${where} AND id = ?`, [...values, this.table.stored("id", id)]];
    if (source !== undefined)
      [where, values] = [`${where} AND source = ?`, [...values, this.table.stored("source", source)]];
    return this.#remove([where, ...values]);
  }

  /** The first part of the place of every memory. */
  agentPlaces(): Promise<string[]> {
    return (this.files ?? this.table).agentPlaces();
  }

  /** The names of those that hold anything. */
  async collections(): Promise<string[]> {
    return (await this.agentPlaces()).flatMap((place) => collectionAt(place) ?? []).sort();
  }

  /** Removes what these agents kept for one session alone. */
  async forgetSession(agentPlaces: readonly string[], user: string | undefined, session: string): Promise<void> {
    const places = agentPlaces.map((agent) => `${agent}/${sessionPlace(user, session)}`);
    await this.#refresh(places);
    await Promise.all(places.map((place) => this.#remove(["place = ?", place])));
  }

  /** The memories that lie within these places, and those of these notes that exist. It changes nothing. */
  async find(places: readonly string[], notes: readonly Removed[]): Promise<Removed[]> {
    await this.files?.read([...new Set([...places, ...notes.map(({ place }) => place)])], this.table);
    const stored = notes.map(({ place, id }) => named({ place, id: this.table.stored("id", id) }));
    const found: Removed[][] = [];
    for (const condition of anyOf([...places.map(within), ...stored])) found.push(await this.table.find(condition));
    return found.flat();
  }

  /** Removes what `find` gave for these places, and any other file within them. */
  async erase(found: readonly Removed[], places: readonly string[]): Promise<void> {
    for (const condition of anyOf(found.map(named))) await this.#remove(condition);
    for (const place of places) await this.files?.clear(place);
  }

  #ofDocument(place: string, source: string): Condition {
    return ["scope = ? AND source = ?", tokenOf(place), this.table.stored("source", source)];
  }

  /** A document is stored again when its file changes, and also when the embedding does. */
  #versioned(edition: string): string {
    return idOf([edition, this.embedder?.name]);
  }

  async #refresh(places: readonly string[]): Promise<void> {
    await this.files?.read(places, this.table);
    await this.#remove(["expires_at <= ?", this.clock.now()]);
  }

  async #put(rows: readonly Row[], signal: AbortSignal | undefined): Promise<void> {
    const vectors = await this.embedder?.embed(
      rows.map(({ memory }) => searchedText(memory).slice(0, LONGEST_MEMORY)),
      signal,
    );
    await this.files?.write(rows);
    await this.table.put(rows.map((row, index) => ({ ...row, vector: vectors?.[index] })));
  }

  async #remove(condition: Condition): Promise<number> {
    const removed = await this.table.remove(condition);
    await this.files?.remove(removed);
    return removed.length;
  }
}

/** No text file can hold a NUL or half a character, and one that did would spoil every later search. */
function storedText(text: string): string {
  return text.replace(/[\0\p{Cs}]/gu, "\ufffd").trim();
}

export function noteId({ text, tags = [] }: Pick<Note, "text" | "tags">): string {
  return idOf([storedText(text), tags]);
}

/** A place, and all beneath it. "0" is the character after "/". */
function within(place: string): Condition {
  return ["(place = ? OR (place >= ? AND place < ?))", place, `${place}/`, `${place}0`];
}

/** As few conditions as a statement has room for, which together pick what any of these does. */
function anyOf(conditions: readonly Condition[]): Condition[] {
  return chunked(conditions, 200).map((some) => [
    some.map(([where]) => where).join(" OR "),
    ...some.flatMap(([, ...values]) => values),
  ]);
}

const named = ({ place, id }: Removed): Condition => ["(place = ? AND id = ?)", place, id];

/** The id of a document's last chunk stands for how many there are, so what a crash left half done never passes for whole. */
function lastId(source: string, edition: string, chunks: number): string {
  return idOf([source, edition, "last", chunks]);
}

function idOf(content: unknown): string {
  return hashOf(JSON.stringify(content), 20);
}
