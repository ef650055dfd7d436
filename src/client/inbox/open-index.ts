// The store cannot search what it keeps sealed, and an index there would slow every question down. So a server keeps a few
// words of each open question in memory, from its first inbox on, and reads only what has changed since the last.
import type { Question } from "../../kernel/run.js";
import type { StoredQuestion } from "../../kernel/store.js";
import { chunked } from "../../plumbing/maps.js";
import type { Starters } from "../../questions/approvers.js";
import { withEdits } from "../../questions/votes.js";
import type { QuestionInRun, QuestionSearch } from "../../store/search/questions.js";
import { type Searchable, searchable } from "./listed.js";

/** Questions read at once, so that the process goes on with its other work in between. */
export const AT_ONCE = 250;

export interface OpenQuestion extends Searchable {
  /** What decides who may answer it. */
  readonly access: Pick<Question, "kind" | "run" | "path" | "approvers">;
  readonly starters: Starters;
  readonly askedAt: number;
  /** Infinity if it has none. */
  readonly deadline: number;
  /** When its first reminder is due, or Infinity. */
  readonly overdueAt: number;
  /** Kept whole once it has votes, since those can lapse. */
  readonly voted: StoredQuestion | undefined;
}

export class OpenIndex {
  #questions = new Map<string, OpenQuestion>();
  #version: string | undefined;
  #running: Promise<unknown> = Promise.resolve();
  #queued: Promise<void> | undefined;

  constructor(private readonly search: QuestionSearch) {}

  /** The open questions in the order of their asking, as of this call or later. Callers that come together share one look. */
  async current(): Promise<Iterable<OpenQuestion>> {
    this.#queued ??= this.#running.then(() => {
      this.#queued = undefined;
      return this.#refresh();
    });
    const refreshed = this.#queued;
    this.#running = refreshed.catch(() => {});
    await refreshed;
    return this.#questions.values();
  }

  async #refresh(): Promise<void> {
    const version = await this.search.version();
    if (version === this.#version) return;
    const open = await this.search.open();
    const known = this.#questions;
    const changed = open.filter(
      ({ id, votes }) => !known.has(id) || votes !== (known.get(id)?.voted?.decisions.length ?? 0),
    );
    const fresh = new Map<string, OpenQuestion | undefined>(changed.map(({ id }) => [id, undefined]));
    for (const ids of chunked([...fresh.keys()], AT_ONCE))
      for (const stored of await this.search.read(ids))
        if (stored.state === "open") fresh.set(stored.question.id, indexed(stored));
    this.#questions = new Map();
    for (const { id } of open) {
      const question = (fresh.has(id) ? fresh : known).get(id);
      if (question) this.#questions.set(id, question);
    }
    // The same version may come again, if what changed while this read is then undone.
    this.#version = (await this.search.version()) === version ? version : undefined;
  }
}

function indexed(stored: QuestionInRun): OpenQuestion {
  const { question, decisions, workflow, starters } = stored;
  const { kind, run, path, approvers, askedAt, expiresAt, remind = Infinity } = question;
  // A copy holds no slice of a text that may be far longer.
  return structuredClone({
    ...searchable(withEdits(question, decisions), workflow),
    access: { kind, run, path, ...(approvers && { approvers }) },
    starters,
    askedAt: Date.parse(askedAt),
    deadline: expiresAt === null ? Infinity : Date.parse(expiresAt),
    overdueAt: Date.parse(askedAt) + remind,
    voted: decisions.length > 0 ? stored : undefined,
  });
}
