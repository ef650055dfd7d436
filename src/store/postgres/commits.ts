import { setImmediate as nextTurn } from "node:timers/promises";
import type { Pool } from "pg";
import type { PendingWrite } from "../../kernel/commits.js";
import type { Value } from "../../kernel/store.js";
import type { Connection } from "./connection.js";
import type { Schema } from "./schema.js";

/** A write as `commit` in functions.ts reads it. */
export interface Write {
  readonly op: "append" | "claim" | "release" | "post" | "decide" | "migrate" | "signal" | "throttles";
  /** There is at least one. They are sent as JSON, which leaves functions out. */
  readonly fields: object;
  /** Neighbours of one kind share their statements in the server, if their runs differ. With no kind, it shares none. */
  readonly kind?: "create" | "append" | "claim" | undefined;
  readonly run?: string;
  /** A definition that the write refers to. A commit carries each only once. */
  readonly defines?: { readonly hash: string; readonly definition: () => string } | undefined;
}

type Queued = PendingWrite<Write, never>;

interface Taken extends Pick<Write, "kind" | "defines"> {
  readonly queued: Queued;
  readonly run: string | undefined;
  /** Its JSON, after the opening brace. */
  readonly text: string;
}

/** A commit takes no more writes once it is this large. */
const MOST_BYTES = 16_000_000;

/** The most writes that share their statements, some of which search the list once for each write. */
const MOST_TOGETHER = 200;

/** The SQLSTATE of a plain warning. */
const WARNING = "01000";

/**
 * Group commit: whatever was asked for while one commit was under way goes into the next.
 *
 * A commit is a single statement, so a process that stops or blocks never leaves a transaction open. It has a number, and
 * the server keeps the results of each writer's last one. So when a connection is cut, the commit is simply sent
 * again: it is applied if it was not, and its results are repeated if it was. The same holds on a standby that has been
 * promoted, since it has both the commit and its number, or neither.
 */
export class Commits {
  readonly #pool: Pool;
  readonly #text: string;
  #queue: Queued[] = [];
  #preparing: (() => Promise<void>)[] = [];
  #number = 0;
  #warned = false;
  #draining: Promise<void> | undefined;

  /** `registering` gives the holder to register with the next commit, if there is one. */
  constructor(
    private readonly connection: Connection,
    private readonly schema: Schema,
    private readonly writer: string,
    private readonly registering: () => { holder: string; done(): void } | undefined,
  ) {
    this.#pool = connection.pool({ max: 1 }).on("connect", (client) => {
      client.on("notice", ({ code }) => (this.#warned ||= code === WARNING));
    });
    this.#text = connection.translate("SELECT main.commit(?, ?, ?, ?, ?) AS results");
  }

  get used(): boolean {
    return this.#number > 0;
  }

  write<Result>(take: () => Write): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#queue.push({ take, resolve, reject });
      this.#draining ??= this.#drain();
    });
  }

  /** For a write that must read first. `prepare` is called just before the next commit, which waits for it. */
  writeAfter<Result>(prepare: () => Promise<Write | undefined>): Promise<Result | undefined> {
    return new Promise((resolve, reject) => {
      const queue = (write: Write | undefined): void => resolve(write && this.write<Result>(() => write));
      this.#preparing.push(() => prepare().then(queue, reject));
      this.#draining ??= this.#drain();
    });
  }

  /** Sends a statement between commits, on their connection. */
  query(text: string, values: Value[]): Promise<unknown> {
    return this.#pool.query(this.connection.translate(text), values);
  }

  async close(): Promise<void> {
    await this.#draining;
    await this.#pool.end();
  }

  async #drain(): Promise<void> {
    while (this.#queue.length + this.#preparing.length > 0) {
      await nextTurn();
      if (this.#preparing.length > 0) {
        await Promise.all(this.#preparing.splice(0).map((prepare) => prepare()));
        await nextTurn();
      }
      if (this.#queue.length > 0) await this.#commit(this.#take());
    }
    this.#draining = undefined;
  }

  #take(): Taken[] {
    const taken: Taken[] = [];
    let bytes = 0;
    let count = 0;
    for (const queued of this.#queue) {
      if (bytes > MOST_BYTES) break;
      count++;
      try {
        const { op, fields, kind, run, defines } = queued.take();
        const text = `"op":"${op}",${JSON.stringify(fields).slice(1)}`;
        bytes += text.length;
        taken.push({ queued, text, defines, kind, run });
      } catch (error) {
        queued.reject(this.connection.failure(error, true));
      }
    }
    this.#queue = this.#queue.slice(count);
    return taken;
  }

  async #commit(writes: readonly Taken[]): Promise<void> {
    let sendings = 0;
    try {
      const definitions: Record<string, string> = {};
      for (const { defines } of writes) if (defines) definitions[defines.hash] ??= defines.definition();
      const registering = this.registering();
      const values = [this.writer, ++this.#number, registering?.holder, JSON.stringify(definitions), listOf(writes)];
      await this.schema.current();
      const { rows } = await this.connection.persist(async () => {
        sendings++;
        this.#warned = false;
        const reply = await this.#pool.query(this.#text, values);
        // If its wait for a synchronous standby is cancelled, the server reports success, with only a warning.
        if (this.#warned) throw new Error("it did not confirm that its standby has the commit");
        return reply;
      });
      registering?.done();
      for (const [index, { queued }] of writes.entries()) queued.resolve(rows[0].results[index] as never);
    } catch (error) {
      if (writes.length > 1 && sendings === 1 && !this.connection.isTransient(error)) {
        // One write that the server refuses must not take the others with it. An earlier sending may have been applied.
        await this.#commit(writes.slice(0, writes.length >> 1));
        await this.#commit(writes.slice(writes.length >> 1));
      } else for (const { queued } of writes) queued.reject(this.connection.failure(error));
    }
  }
}

/** The writes as JSON. One that has `more` is applied together with the next. */
function listOf(writes: readonly Taken[]): string {
  const runs = new Set<string | undefined>();
  const texts = writes.map(({ text, kind, run }, index) => {
    const next = writes[index + 1];
    runs.add(run);
    if (kind && next?.kind === kind && !runs.has(next.run) && runs.size < MOST_TOGETHER) return `{"more":true,${text}`;
    runs.clear();
    return `{${text}`;
  });
  return `[${texts.join()}]`;
}
