import { randomUUID } from "node:crypto";
import type { AuthorizationServerMetadata, OAuthClientInformationMixed } from "@modelcontextprotocol/client";
import { digestOf } from "../../../kernel/journal/digest.js";
import type { Database, UseDatabase } from "../../../kernel/store.js";

/** What a sign-in gave, with all that it takes to refresh and revoke that. */
export interface Login {
  readonly issuer: string;
  readonly metadata: AuthorizationServerMetadata;
  readonly resource: string | undefined;
  /** It has no secret that the settings hold. */
  readonly client: OAuthClientInformationMixed;
  readonly accessToken: string;
  readonly refreshToken: string | undefined;
  readonly scope: string | undefined;
  /** When to stop using the access token, in milliseconds since 1970. */
  readonly staleAt: number | undefined;
}

export interface Revision extends Login {
  readonly revision: string;
}

/** One server's login, shared by every process on the store. It is filed under the address too, so its tokens go to no other. */
export class StoredLogin {
  readonly #key: string;

  constructor(
    private readonly database: UseDatabase,
    name: string,
    url: URL,
  ) {
    this.#key = digestOf([name, url.href]);
  }

  read(): Promise<Revision | undefined> {
    return this.#use(false, async (sql, id) => {
      const text = "SELECT revision, body FROM main.mcp_logins WHERE id = ?";
      const [row] = await sql.read<{ revision: string; body: string }>(text, [id]);
      return row && { ...JSON.parse(sql.cipher.open("mcp_logins.body", [id], row.body)), revision: row.revision };
    });
  }

  save(login: Login): Promise<unknown> {
    const text = `INSERT INTO main.mcp_logins (id, revision, refreshing_until, body) VALUES (?, ?, 0, ?)
      ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, refresher = NULL, refreshing_until = 0, body = excluded.body`;
    return this.#use(true, (sql, id) => sql.write(text, [id, randomUUID(), sealed(sql, id, login)]));
  }

  /** Whether the caller alone may use the refresh token of this revision, for `lasting` milliseconds. */
  claim({ revision }: Revision, lasting: number): Promise<boolean> {
    const text = `UPDATE main.mcp_logins SET refresher = ?, refreshing_until = ?
      WHERE id = ? AND revision = ? AND (refreshing_until < ? OR refresher = ?) RETURNING id`;
    const [me, now] = [randomUUID(), Date.now()];
    return this.#use(
      false,
      async (sql, id) => (await sql.write(text, [me, now + lasting, id, revision, now, me])).length > 0,
    );
  }

  /** Ends a claim. It does nothing if someone has signed in or out meanwhile. */
  replace({ revision }: Revision, login: Login): Promise<unknown> {
    const text = `UPDATE main.mcp_logins SET revision = ?, refresher = NULL, refreshing_until = 0, body = ?
      WHERE id = ? AND revision = ?`;
    return this.#use(false, (sql, id) => sql.write(text, [randomUUID(), sealed(sql, id, login), id, revision]));
  }

  remove(): Promise<unknown> {
    return this.#use(false, (sql, id) => sql.write("DELETE FROM main.mcp_logins WHERE id = ?", [id]));
  }

  #use<T>(creates: boolean, work: (sql: Database, id: string) => Promise<T>): Promise<T> {
    return this.database(creates, (sql) => work(sql, sql.cipher.hash("mcp-login", this.#key)));
  }
}

function sealed({ cipher }: Database, id: string, login: Login): string {
  return cipher.seal("mcp_logins.body", [id], JSON.stringify(login));
}
