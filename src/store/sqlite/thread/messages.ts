// What passes between a process and the thread that makes its commits.
import type { Commit } from "../connection.js";
import type { Author, Write } from "../operations.js";

export interface ThreadData {
  readonly path: string;
  /** The file that the process has open. */
  readonly file: string | undefined;
  readonly keys: readonly string[];
  readonly author: Author;
  /** 1 once the process is exiting. */
  readonly stop: Int32Array;
  /** 1 while the thread may be inside SQLite. */
  readonly active: Int32Array;
}

export type Request = { readonly writes: readonly Write[]; readonly extensions: readonly string[] } | "close";

/** An error loses its class and its fields on the way. */
export type Reply = Commit<{ readonly code: string; readonly message: string; readonly final: boolean }> | "ready";
