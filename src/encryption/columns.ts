// What an encrypted store does with each of its columns. A test fails for a column that is not here, the cipher seals
// only those that are declared as sealed, and `rekey` walks this list.

/** Hashes of one kind match each other, and no others. */
export type HashKind =
  | "artifact"
  | "checkpoint"
  | "content"
  | "correlation"
  | "definition"
  | "edition"
  | "mcp-login"
  | "eval-call"
  | "memory"
  | "person"
  | "queue"
  | "sign-in"
  | "signal"
  | "source"
  | "term"
  | "throttle";

export interface Table {
  /** Ids, times, counts and states, with spaces between them. Never what a user, a model or a tool wrote. */
  readonly readable: string;
  /** Each is bound to the stored values of these columns of its row. `run_id` is the id of the run whose key is `run`. */
  readonly sealed?: Readonly<Record<string, readonly string[]>>;
  /** For what is only compared for equality. */
  readonly hashed?: Readonly<Record<string, HashKind>>;
  /** Aliases, and values of which only a part is sealed or hashed. Each has a conversion of its own in store/encryption. */
  readonly mixed?: readonly string[];
  /** Repeats values of other columns as they are stored, and is emptied when a store is encrypted. */
  readonly copies?: readonly string[];
  /** A unique index, by which `rekey` walks a table that has anything to convert. */
  readonly key?: readonly string[];
}

export const TABLES = {
  runs: {
    key: ["id"],
    readable: `key id holder epoch mail wake_at status workflow session user family started_at updated_at usage
      recoveries recovery_limit crashed isolated labels parent`,
    sealed: { output: ["id"], error: ["id"], undo: ["id"], sources: ["id"], held: ["id"] },
    mixed: ["hash", "locks"],
  },
  run_labels: { readable: "label run" },
  journal: { key: ["run", "seq"], readable: "run seq at", sealed: { entries: ["run_id", "seq"] } },
  checkpoints: {
    key: ["run"],
    readable: "run seq",
    sealed: { bytes: ["run_id", "seq"] },
    hashed: { tag: "checkpoint" },
  },
  generations: { readable: "run number base at" },
  definitions: { key: ["hash"], readable: "", sealed: { body: ["hash"] }, mixed: ["hash"] },
  // Whoever answers a question does not know the row that the answer will get. The message itself names the question.
  inbox: { key: ["run", "number"], readable: "run number", sealed: { message: [] } },
  questions: {
    key: ["key"],
    readable: "key id run state votes seq kind asked_at expires_at overdue_at",
    sealed: { question: ["id"], terms: ["id"], decisions: ["id"] },
    hashed: { correlation: "correlation" },
  },
  answers: { key: ["question", "number"], readable: "question number at", hashed: { person: "person" } },
  signals: {
    key: ["key"],
    readable: "key kept_at",
    sealed: { body: ["id", "correlation"] },
    hashed: { id: "signal", correlation: "correlation" },
  },
  outbox: { key: ["id"], readable: "id announcer subject due_at attempts", sealed: { body: ["announcer", "subject"] } },
  contents: { key: ["hash"], readable: "", sealed: { bytes: ["hash"] }, hashed: { hash: "content" } },
  content_uses: { key: ["run", "hash"], readable: "run generation", hashed: { hash: "content" } },
  locks: { key: ["run", "step"], readable: "run step state rank concurrency", mixed: ["name"] },
  throttles: {
    key: ["name"],
    readable: "version state paused sweep_at",
    sealed: { label: ["name"] },
    hashed: { name: "throttle" },
  },
  throttle_waiters: { key: ["call", "name"], readable: "call run ticket tokens due", hashed: { name: "throttle" } },
  reply_readers: { readable: "run reader expires_at" },
  reply_pieces: { key: ["key"], readable: "key run seq writer at", sealed: { body: ["run_id", "seq"] } },
  session_runs: { readable: "run session position" },
  scopes: { readable: "user session run" },
  artifacts: { key: ["key"], readable: "", sealed: { bytes: ["key"] }, mixed: ["key"] },
  memories: {
    key: ["key"],
    readable: "key place scope at expires_at embedder vector sketch",
    sealed: { body: ["place", "id"] },
    hashed: { id: "memory", source: "source", edition: "edition" },
    mixed: ["terms"],
  },
  mcp_logins: {
    key: ["id"],
    readable: "revision refresher refreshing_until",
    sealed: { body: ["id"] },
    hashed: { id: "mcp-login" },
  },
  evals: { key: ["id"], readable: "id at", sealed: { report: ["id"] } },
  eval_rows: {
    key: ["eval", "number"],
    readable: "eval number changed failed run",
    sealed: { body: ["eval", "number"] },
  },
  eval_calls: { key: ["hash"], readable: "at run", sealed: { body: ["hash"] }, hashed: { hash: "eval-call" } },
  erased_ids: { readable: "hash" },
  erasures: { readable: "key id actor target started_at finished_at counts" },
  // Only the cookie whose hash is `id` decrypts `body`.
  sign_ins: { key: ["id"], readable: "expires_at body", hashed: { id: "sign-in", person: "sign-in" } },
  holders: { readable: "id host pid expires_at lease grace suspected_at idle works keys" },
  writers: { readable: "id number at", copies: ["results"] },
  holdfast: { readable: "format repaired_at" },
  // `secrets` is sealed too, under the operator's key and by the keyring itself.
  encryption: { readable: "one key secrets unfinished" },
} as const satisfies Record<string, Table>;

type Tables = typeof TABLES;

export type SealedColumn = {
  [Name in keyof Tables]: Tables[Name] extends { sealed: infer Sealed } ? `${Name}.${keyof Sealed & string}` : never;
}[keyof Tables];

export type MixedColumn = {
  [Name in keyof Tables]: Tables[Name] extends { mixed: readonly (infer Column extends string)[] }
    ? `${Name}.${Column}`
    : never;
}[keyof Tables];
