import type { Database } from "../../kernel/store.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { importPeer } from "../../plumbing/peer.js";
import { spellingsOf } from "./stored-terms.js";

/** A word of a query, and how many memories have it, up to the index's `most` and one more. */
export interface Term {
  readonly word: string;
  readonly count: number;
}

/** Which memories are ranked: those with any, or with all, of these words. */
export interface Match {
  readonly words: readonly string[];
  readonly join: "any" | "all";
}

/** What each database does in its own way. Searches give keys, best first, and take the tokens of places. */
export interface Index {
  /** A word is common if more memories than this have it. Only so many are ranked, so time does not grow with the store. */
  readonly most: number;
  /** The counts of the words whose memories are all ranked may add up to this. */
  readonly budget: number;
  /** Expressions for the values of the columns `terms`, `vector` and `sketch`. The last takes hexadecimal digits. */
  readonly terms: string;
  readonly vector: string;
  readonly sketch: string;
  count(scopes: readonly string[], words: readonly string[]): Promise<Term[]>;
  rank(scopes: readonly string[], match: Match, terms: readonly Term[], limit: number): Promise<number[]>;
  /** Called after many rows were added at once. */
  grown?(): Promise<unknown>;
  /** Must have succeeded before a vector is stored or searched for. */
  enableVectors(): Promise<void>;
  /** An expression for the cosine distance from the column `vector` to the JSON list that is its value. */
  readonly distance: string;
  /** The same for the number of bits in which the column `sketch` differs from a sketch. */
  readonly sketchDistance: string;
}

export function marks(values: readonly unknown[]): string {
  return values.map(() => "?").join(", ");
}

const keys = (rows: readonly { key: number }[]): number[] => rows.map(({ key }) => key);

export function indexOf(database: Database): Index {
  return database.dialect === "sqlite" ? sqliteIndex(database) : postgresIndex(database);
}

function sqliteIndex(database: Database): Index {
  const anyOf = (words: readonly string[]): string => `(${words.map((word) => `"${word}"`).join(" OR ")})`;
  const having = (scopes: readonly string[], words: readonly string[], join = "any"): string => {
    const each = words.map((word) => anyOf(spellingsOf(database.cipher, scopes, word)));
    return `terms : (${each.join(join === "any" ? " OR " : " AND ")})`;
  };
  const matching = "FROM memory_terms WHERE memory_terms MATCH ?";
  const most = 3000;
  return {
    most,
    terms: "?",
    budget: most,
    vector: "vec_f32(?)",
    sketch: "unhex(?)",
    sketchDistance: "vec_distance_hamming(vec_bit(sketch), vec_bit(unhex(?)))",
    distance: "vec_distance_cosine(vector, vec_f32(?))",
    count(scopes, words) {
      const counting = words.map(async (word) => {
        const [row] = await database.read<{ count: number }>(
          `SELECT count(*) AS count FROM (SELECT 1 ${matching} LIMIT ${most + 1})`,
          [`${having(scopes, [word])} AND scope : ${anyOf(scopes)}`],
        );
        return { word, count: row?.count ?? 0 };
      });
      return Promise.all(counting);
    },
    async rank(scopes, { words, join }, terms, limit) {
      const others = terms.map(({ word }) => word).filter((word) => !words.includes(word));
      // The second group always holds. It is there so that the other words count towards the score.
      const scored = others.length === 0 ? "" : ` AND ${having(scopes, [...words, ...others])}`;
      const rows = await database.read<{ key: number }>(
        `SELECT key FROM (SELECT rowid AS key, bm25(memory_terms, 0, 1) AS score ${matching}
           ORDER BY rowid DESC LIMIT ${most}) ORDER BY score, key DESC LIMIT ?`,
        [`${having(scopes, words, join)}${scored} AND scope : ${anyOf(scopes)}`, limit],
      );
      return keys(rows);
    },
    async enableVectors() {
      const { getLoadablePath } = await importPeer("sqlite-vec", () => import("sqlite-vec"), "Vector search on SQLite");
      database.loadExtension?.(getLoadablePath());
    },
  };
}

function postgresIndex(database: Database): Index {
  const query = "to_tsquery('english', ?)";
  const matching = (scopes: readonly string[]): string =>
    `FROM main.memories WHERE scope IN (${marks(scopes)}) AND terms @@ ${query}`;
  const spelled = (scopes: readonly string[], word: string): string =>
    `(${spellingsOf(database.cipher, scopes, word).join(" | ")})`;
  const list = "translate(?, '[]', '{}')::real[]";
  // Each match is a read of the table here, and not only of the index.
  const [most, budget] = [1000, 3000];
  const bits = "('x' || ?)::bit(512)";
  return {
    most,
    budget,
    // Until its statistics catch up, the planner reads a whole scope for each word. Until a vacuum, it reads the table
    // for each sketch.
    grown: () => database.write("VACUUM (ANALYZE, SKIP_LOCKED) main.memories (scope, terms, embedder, sketch)", []),
    terms: "to_tsvector('english', ?)",
    vector: list,
    sketch: bits,
    sketchDistance: `bit_count(sketch # (SELECT ${bits}))`,
    distance: `vector::vector <=> ${list}::vector`,
    count: (scopes, words) =>
      database.read<Term>(
        `SELECT pair->>0 AS word, main.count_memories(ARRAY[${marks(scopes)}], pair->>1, ${most + 1}) AS count
         FROM json_array_elements(?) AS pair`,
        [...scopes, JSON.stringify(words.map((word) => [word, spelled(scopes, word)]))],
      ),
    async rank(scopes, { words, join }, terms, limit) {
      const wanted = words.map((word) => spelled(scopes, word)).join(join === "any" ? " | " : " & ");
      const counts = terms.map(({ word, count }) => [spellingsOf(database.cipher, scopes, word).join(" "), count]);
      const ranked = terms.some(({ word, count }) => words.includes(word) && count > most) ? most : budget;
      // BM25, since ts_rank knows nothing of how rare a word is. A text's length is that of its set of words.
      const rows = await database.read<{ key: number }>(
        `WITH total AS MATERIALIZED (
           SELECT count(*)::float8 AS size FROM (SELECT FROM main.memories WHERE scope IN (${marks(scopes)}) LIMIT ${budget}) AS counted),
         weights AS MATERIALIZED (
           SELECT DISTINCT ON (lexeme) lexeme, ln(1 + (size - least(count, size) + 0.5) / (count + 0.5)) AS weight
           FROM total, json_array_elements(?) AS pair, float8(pair->>1) AS count, unnest(to_tsvector('english', pair->>0))),
         found AS MATERIALIZED (
           SELECT key, length(terms) AS size, ts_filter(setweight(terms, 'A', ARRAY(SELECT lexeme FROM weights)), '{a}') AS hits
           FROM (SELECT key, terms ${matching(scopes)} ORDER BY key DESC LIMIT ${ranked}) AS newest)
         SELECT key FROM found, unnest(hits) AS hit JOIN weights USING (lexeme), cardinality(hit.positions) AS times
         GROUP BY key
         ORDER BY sum(weight * times / (times + 1.2 * (0.25 + 0.75 * size / (SELECT avg(size)::float8 FROM found)))) DESC, key DESC
         LIMIT ?`,
        [...scopes, JSON.stringify(counts), ...scopes, wanted, limit],
      );
      return keys(rows);
    },
    async enableVectors() {
      if ((await database.read("SELECT 1 FROM pg_extension WHERE extname = 'vector'", [])).length > 0) return;
      const create = "SELECT pg_advisory_xact_lock(hashtext('holdfast tables')); CREATE EXTENSION IF NOT EXISTS vector";
      await database.write(create, []).catch((error: unknown) => {
        const fix = "Install pgvector on the server, and run CREATE EXTENSION vector as its administrator.";
        throw new HoldfastError("missing_package", `Vector search needs pgvector. ${fix} ${messageOf(error)}`);
      });
    },
  };
}
