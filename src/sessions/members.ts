import type { Database } from "../kernel/store.js";

// The order of a session's conversation. It is the order in which its runs first had their turn.

/** One user's session. Another user's of the same name is another session. */
export interface Session {
  readonly session: string;
  readonly user: string | undefined;
}

/** A run that has held its session. */
export interface Member {
  readonly run: string;
  /** From 1. */
  readonly position: number;
}

const PAGE = 20;

const keyOf = ({ session, user }: Session): string => JSON.stringify([user ?? null, session]);
const LAST = "(SELECT coalesce(max(position), 0) FROM main.session_runs WHERE session = ?)";

/** Adds a run that holds its session to the conversation, unless it is there. */
export async function join(database: Database, run: string, session: Session): Promise<void> {
  const key = keyOf(session);
  await database.write(
    `INSERT INTO main.session_runs (run, session, position) VALUES (?, ?, ${LAST} + 1) ON CONFLICT (run) DO NOTHING`,
    [run, key, key],
  );
}

/** Puts a run that holds its session after all others in the conversation. */
export async function moveToEnd(database: Database, run: string, session: Session): Promise<void> {
  const key = keyOf(session);
  const statement = `UPDATE main.session_runs SET position = ${LAST} + 1 WHERE run = ? AND position < ${LAST}`;
  await database.write(statement, [key, run, key]);
}

/** The runs that have held a session, newest first. */
export async function* membersOf(database: Database, session: Session): AsyncGenerator<Member> {
  const query = `SELECT run, position FROM main.session_runs WHERE session = ? AND position < ?
                 ORDER BY position DESC LIMIT ${PAGE}`;
  for (let before: number | undefined = 2 ** 31 - 1; before !== undefined; ) {
    const page: Member[] = await database.lookUp(query, [keyOf(session), before]);
    yield* page;
    before = page[PAGE - 1]?.position;
  }
}

/** The runs that held its session last before this one, newest first. */
export async function runsBefore(database: Database, run: string, limit: number): Promise<string[]> {
  const rows = await database.lookUp<Pick<Member, "run">>(
    `WITH own AS (SELECT session, position FROM main.session_runs WHERE run = ?)
     SELECT run FROM main.session_runs WHERE session = (SELECT session FROM own) AND position < (SELECT position FROM own)
     ORDER BY position DESC LIMIT ?`,
    [run, limit],
  );
  return rows.map((row) => row.run);
}
