// A reply reaches readers in other processes through the store. A reader names the runs that it follows, the process that
// makes a call writes what is new of the reply a few times a second, and the reader polls for that. It takes no connection
// between processes and no session in the database, so it works behind a pooler. It is all best effort: the journal has the reply.

export interface Passage {
  readonly kind: "text" | "reasoning";
  readonly text: string;
}

/** Part of a reply. It says where it belongs, so one that is written or read twice does no harm. */
export interface Piece {
  readonly run: string;
  /** The entry that started the call. */
  readonly seq: number;
  readonly path: string;
  readonly at: string;
  /** How often the call has discarded its text before this. */
  readonly draft: number;
  /** How many characters of that draft come before these. */
  readonly offset: number;
  readonly passages: readonly Passage[];
  /** The call's end is about to be committed. */
  readonly last: boolean;
}

/** A call's pieces are deleted once it has written none for this long, in milliseconds. */
export const PIECE_LIFETIME = 10_000;
/** A reader that has not renewed for this long is taken to have died. */
export const READER_LIFETIME = 30_000;

/** The store's part. Readers and writers are processes, and none is told of itself. */
export interface ReplyStore {
  /** Whether this process has the run's lease. */
  holds(run: string): Promise<boolean>;
  /** Adds or renews this process as a reader of these runs. With `later`, it also says that it may come to read any run. */
  subscribe(runs: readonly string[], later: boolean): Promise<void>;
  unsubscribe(runs: readonly string[], later: boolean): Promise<void>;
  /** Whether any run has a reader, or may get one. */
  hasReaders(): Promise<boolean>;
  /** Those of these runs that have a reader. */
  watched(runs: readonly string[]): Promise<string[]>;
  /** It leaves out those of a run that this process no longer holds. */
  write(pieces: readonly Piece[]): Promise<void>;
  /** Each run's pieces with keys above its cursor, in the order of their writing. */
  read(cursors: ReadonlyMap<string, number>): Promise<{ readonly key: number; readonly piece: Piece }[]>;
  /** Deletes dead readers, and the pieces that nobody can need any more. */
  sweep(): Promise<void>;
}

/** The passages without their first `count` characters. */
export function passagesAfter(passages: readonly Passage[], count: number): Passage[] {
  let skip = count;
  return passages.flatMap(({ kind, text }) => {
    const rest = text.slice(Math.max(0, skip));
    skip -= text.length;
    return rest === "" ? [] : { kind, text: rest };
  });
}
