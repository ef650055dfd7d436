import type { Cipher } from "../encryption/cipher.js";
import { TABLES } from "../encryption/columns.js";
import type { Database } from "../kernel/store.js";
import { chunked } from "../plumbing/maps.js";
import type { Memory } from "./memory.js";
import { collectionAt, tokenOf } from "./place.js";
import { type Index, indexOf, marks } from "./search/indexes.js";
import { fuse, searchText } from "./search/ranking.js";
import { sketchOf } from "./search/sketch.js";
import { indexedTerms } from "./search/stored-terms.js";

export interface Row {
  readonly place: string;
  readonly memory: Memory;
  readonly expiresAt?: number | undefined;
  /** Stands for the version of its document. */
  readonly edition?: string | undefined;
  readonly vector?: Vector | undefined;
}

export interface Vector {
  /** Vectors of different embedders cannot be compared. */
  readonly embedder: string;
  readonly values: readonly number[];
}

export type Condition = readonly [sql: string, ...values: (string | number)[]];
export type Removed = { readonly place: string; readonly id: string };

type StoredBody = Removed & { readonly body: string };

const HASHED = TABLES.memories.hashed;
const ROWS_PER_STATEMENT = 100;
/** Each ranking offers this many times the wanted number to their fusion. */
const FUSION_DEPTH = 4;
const LEAST_DEPTH = 50;
/** How many vectors a search compares exactly, beyond those it wants: those with the nearest sketches. */
const COMPARED = 600;

/** The memories of a database. */
export class MemoryTable {
  readonly index: Index;

  constructor(private readonly database: Database) {
    this.index = indexOf(database);
  }

  /** One that is there already is renewed. The rows must all have a vector, or all have none. */
  put(rows: readonly Row[]): Promise<void> {
    return this.database.cipher.whenCurrent(() => this.#put(rows));
  }

  /** A value of one of the columns that an encrypted store hashes, for a condition. */
  stored(column: keyof typeof HASHED, value: string): string {
    return storedAs(this.database.cipher, column, value);
  }

  async #put(rows: readonly Row[]): Promise<void> {
    const { terms, vector, sketch } = this.index;
    const writes: Promise<unknown>[] = [];
    for (const batch of chunked(rows, ROWS_PER_STATEMENT)) {
      const tuples = batch.map(
        (row) => `(?, ?, ?, ?, ?, ?, ?, ?, ${terms}, ${row.vector ? `?, ${vector}, ${sketch}` : "NULL, NULL, NULL"})`,
      );
      const statement = `INSERT INTO main.memories (place, scope, id, at, expires_at, source, edition, body, terms, embedder, vector, sketch)
        VALUES ${tuples.join(", ")} ON CONFLICT (place, id) DO UPDATE SET at = excluded.at, expires_at = excluded.expires_at,
          edition = excluded.edition, body = excluded.body, embedder = coalesce(excluded.embedder, memories.embedder),
          vector = coalesce(excluded.vector, memories.vector), sketch = coalesce(excluded.sketch, memories.sketch)`;
      writes.push(
        this.database.write(
          statement,
          batch.flatMap((row) => valuesOf(this.database.cipher, row)),
        ),
      );
    }
    await Promise.all(writes);
  }

  async remove([where, ...values]: Condition): Promise<Removed[]> {
    // Most calls find nothing, and a read needs no commit.
    if ((await this.database.read(`SELECT 1 FROM main.memories WHERE ${where} LIMIT 1`, values)).length === 0)
      return [];
    return this.database.write(`DELETE FROM main.memories WHERE ${where} RETURNING place, id`, values);
  }

  async count([where, ...values]: Condition): Promise<number> {
    const query = `SELECT count(*) AS count FROM main.memories WHERE ${where}`;
    return (await this.database.read<{ count: number }>(query, values))[0]?.count ?? 0;
  }

  find([where, ...values]: Condition): Promise<Removed[]> {
    return this.database.read(`SELECT place, id FROM main.memories WHERE ${where}`, values);
  }

  /** It steps through the index from one agent to the next, and reads no others of their rows. */
  async agentPlaces(): Promise<string[]> {
    const query = "SELECT place FROM main.memories WHERE place >= ? ORDER BY place LIMIT 1";
    const agents: string[] = [];
    // "0" is the character after "/".
    for (let from = ""; ; from = `${agents.at(-1)}0`) {
      const [row] = await this.database.read<{ place: string }>(query, [from]);
      if (!row) return agents;
      agents.push(row.place.slice(0, row.place.indexOf("/")));
    }
  }

  /** The documents that one place holds. */
  async sources(place: string): Promise<string[]> {
    const query = `SELECT place, id, body FROM main.memories WHERE key IN (
      SELECT min(key) FROM main.memories WHERE scope = ? AND source IS NOT NULL GROUP BY source)`;
    const rows = await this.database.read<StoredBody>(query, [tokenOf(place)]);
    return rows.flatMap((row) => this.#memoryOf(row).source ?? []);
  }

  /** Newest first. */
  async list([where, ...values]: Condition, limit: number): Promise<Memory[]> {
    const query = `SELECT place, id, body FROM main.memories WHERE ${where} ORDER BY at DESC, key DESC LIMIT ?`;
    return (await this.database.read<StoredBody>(query, [...values, limit])).map((row) => this.#memoryOf(row));
  }

  async search(places: readonly string[], query: string, vector: Vector | undefined, limit: number): Promise<Memory[]> {
    const scopes = places.map(tokenOf);
    const depth = vector ? Math.max(limit * FUSION_DEPTH, LEAST_DEPTH) : limit;
    const rankings = await Promise.all([
      searchText(this.index, scopes, query, depth),
      vector ? this.#nearest(scopes, vector, depth) : [],
    ]);
    const keys = fuse(rankings).slice(0, limit);
    if (keys.length === 0) return [];
    const rows = await this.database.read<StoredBody & { key: number }>(
      `SELECT key, place, id, body FROM main.memories WHERE key IN (${marks(keys)})`,
      keys,
    );
    // A key may have gone to someone else's memory since the search.
    const bodies = new Map(rows.filter(({ place }) => places.includes(place)).map((row) => [row.key, row]));
    return keys.flatMap((key) => bodies.get(key) ?? []).map((row) => this.#memoryOf(row));
  }

  #memoryOf({ place, id, body }: StoredBody): Memory {
    const memory: Memory = JSON.parse(this.database.cipher.open("memories.body", [place, id], body));
    const collection = collectionAt(place);
    return collection === undefined ? memory : { ...memory, collection };
  }

  async #nearest(scopes: readonly string[], vector: Vector, limit: number): Promise<number[]> {
    const among = `SELECT key FROM main.memories WHERE scope IN (${marks(scopes)}) AND embedder = ?`;
    const space = [...scopes, spaceOf(vector)];
    const rows = await this.database.read<{ key: number; distance: number | null }>(
      `SELECT key, ${this.index.distance} AS distance FROM main.memories WHERE key IN (
         SELECT key FROM (${among} AND sketch IS NOT NULL ORDER BY ${this.index.sketchDistance} LIMIT ?) AS nearest
         UNION ALL ${among} AND sketch IS NULL)
       ORDER BY distance NULLS LAST, key DESC LIMIT ?`,
      [JSON.stringify(vector.values), ...space, sketchOf(vector.values), COMPARED + limit, ...space, limit],
    );
    // At a right angle two texts have nothing in common.
    return rows.filter(({ distance }) => distance !== null && distance < 1).map(({ key }) => key);
  }
}

function spaceOf({ embedder, values }: Vector): string {
  return `${embedder} ${values.length}`;
}

function storedAs(cipher: Cipher, column: keyof typeof HASHED, value: string): string {
  return cipher.hash(HASHED[column], column === "source" ? JSON.stringify(value) : value);
}

function valuesOf(cipher: Cipher, { place, memory, expiresAt, edition, vector }: Row): (string | number | null)[] {
  const { at, source } = memory;
  const id = storedAs(cipher, "id", memory.id);
  return [
    place,
    tokenOf(place),
    id,
    Date.parse(at),
    expiresAt ?? null,
    source === undefined ? null : storedAs(cipher, "source", source),
    edition === undefined ? null : storedAs(cipher, "edition", edition),
    cipher.seal("memories.body", [place, id], JSON.stringify(memory)),
    indexedTerms(cipher, tokenOf(place), memory),
    ...(vector ? [spaceOf(vector), JSON.stringify(vector.values), sketchOf(vector.values)] : []),
  ];
}
