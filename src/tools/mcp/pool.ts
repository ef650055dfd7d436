import { resolve } from "node:path";
import { CutOff } from "../../kernel/program/attempt.js";
import type { UseDatabase } from "../../kernel/store.js";
import { HoldfastError } from "../../plumbing/errors.js";
import type { ToolProject } from "../project.js";
import type { Masker } from "../secrets/mask.js";
import type { Filled } from "../secrets/secrets.js";
import type { Server } from "../tool-settings.js";
import { parseUrl } from "../web/request.js";
import { hasOwnToken } from "./config.js";
import { Connection, NotDelivered } from "./connection.js";
import { Bearer } from "./oauth/bearer.js";
import { StoredLogin } from "./oauth/stored-login.js";

const MOST_IDLE = 16;

interface Target {
  readonly name: string;
  readonly server: Filled<Server>;
  readonly masker: Masker;
  readonly repeatable: boolean;
  /** The id of a run that has the connection to itself. */
  readonly run?: string | undefined;
}

/** Open connections, one for each server and set of secrets, so users never share a session or a process. */
export class Pool {
  /** Least recently used first. */
  readonly #current = new Map<string, Connection>();
  /** How many calls each has in flight. One that is replaced or unwanted closes when they have ended. */
  readonly #calls = new Map<Connection, number>();
  readonly #closing = new Set<Promise<void>>();
  #closed = false;

  constructor(
    private readonly project: ToolProject,
    private readonly database: UseDatabase,
  ) {}

  /** Runs `work` on a connection, and once more on a new one if that is safe. */
  async use<T>(target: Target, work: (connection: Connection) => Promise<T>): Promise<T> {
    const attempt = async (): Promise<T> => {
      const connection = this.#open(target);
      this.#count(connection, 1);
      return work(connection).finally(() => {
        this.#count(connection, -1);
        this.#tidy();
      });
    };
    return attempt().catch((error: unknown) => {
      const cut = error instanceof CutOff && error.code === "cut_off";
      if (error instanceof NotDelivered || (cut && target.repeatable)) return attempt();
      throw error;
    });
  }

  /** Closes the connections that a run had to itself. */
  release(run: string): void {
    const prefix = prefixOf(run);
    for (const [key, connection] of this.#current) if (key.startsWith(prefix)) connection.lost = true;
    this.#tidy();
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const connection of this.#calls.keys()) this.#retire(connection);
    await Promise.all(this.#closing);
  }

  #open({ name, server, masker, run }: Target): Connection {
    if (this.#closed) throw new HoldfastError("closed", "This engine is closed.");
    const key = prefixOf(run) + JSON.stringify([name, server]);
    const known = this.#current.get(key);
    const cwd = resolve(this.project.root, server.cwd ?? ".");
    const connection =
      known && !known.lost ? known : new Connection(name, { ...server, cwd }, masker, this.#bearerOf(name, server));
    this.#current.delete(key);
    this.#current.set(key, connection);
    return connection;
  }

  #bearerOf(name: string, server: Filled<Server>): Bearer | undefined {
    if (server.url === undefined || hasOwnToken(server)) return undefined;
    const stored = new StoredLogin(this.database, name, parseUrl(server.url));
    return new Bearer(name, server.oauth, stored, this.project.secrets.masker);
  }

  #count(connection: Connection, change: number): void {
    this.#calls.set(connection, (this.#calls.get(connection) ?? 0) + change);
  }

  #tidy(): void {
    const idle = [...this.#current.values()].filter(
      (connection) => !connection.lost && this.#calls.get(connection) === 0,
    );
    for (const connection of idle.slice(0, -MOST_IDLE)) connection.lost = true;
    for (const [key, { lost }] of this.#current) if (lost) this.#current.delete(key);
    for (const [connection, calls] of this.#calls) if (connection.lost && calls === 0) this.#retire(connection);
  }

  #retire(connection: Connection): void {
    this.#calls.delete(connection);
    const closing = connection
      .close()
      .catch(() => {})
      .finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}

function prefixOf(run: string | undefined): string {
  return JSON.stringify(run ?? null);
}
