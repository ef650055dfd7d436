import type { Database, UseDatabase } from "../kernel/store.js";
import { hashOf } from "../plumbing/hash.js";

/** The browsers that are signed in to any server of the fleet. Times are in milliseconds since 1970. */
export interface SignIns {
  /** It also deletes those that have expired. */
  add(id: string, user: string, body: string, expiresAt: number, now: number): Promise<void>;
  /** Its body, unless it has expired. */
  get(id: string, now: number): Promise<string | undefined>;
  remove(id: string): Promise<void>;
}

/** The hash of an id is keyed, so whoever can write to an encrypted store still cannot sign themselves in. */
export function signInsOn(use: UseDatabase): SignIns {
  return {
    add: (id, user, body, expiresAt, now) =>
      use(true, async (sql) => {
        await sql.write("DELETE FROM main.sign_ins WHERE expires_at <= ?", [now]);
        const row = [sql.cipher.hash("sign-in", id), personIn(sql, user), expiresAt, body];
        await sql.write("INSERT INTO main.sign_ins (id, person, expires_at, body) VALUES (?, ?, ?, ?)", row);
      }),
    get: (id, now) =>
      use(false, async (sql) => {
        const text = "SELECT body FROM main.sign_ins WHERE id = ? AND expires_at > ?";
        return (await sql.read<{ body: string }>(text, [sql.cipher.hash("sign-in", id), now]))[0]?.body;
      }),
    remove: (id) =>
      use(false, async (sql) => {
        await sql.write("DELETE FROM main.sign_ins WHERE id = ?", [sql.cipher.hash("sign-in", id)]);
      }),
  };
}

/** Signs a user out of every browser. */
export async function endSignIns(sql: Database, user: string): Promise<void> {
  await sql.write("DELETE FROM main.sign_ins WHERE person = ?", [personIn(sql, user)]);
}

function personIn({ cipher }: Database, user: string): string {
  return cipher.hash("sign-in", hashOf(user, 32));
}
