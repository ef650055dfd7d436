import { turnAt } from "../events/paths.js";
import { Execution, type Services } from "../kernel/execution.js";
import { undoAt } from "../kernel/journal/cleanups.js";
import type { Entry, EntryOf, RunStarted } from "../kernel/journal/entries.js";
import { Journal, type QuestionRecord } from "../kernel/journal/journal.js";
import { outwards } from "../kernel/journal/paths.js";
import type { Question } from "../kernel/run.js";
import type { Store } from "../kernel/store.js";
import { sameJson } from "../plumbing/json.js";
import { cached } from "../plumbing/maps.js";
import type { Program } from "../workflow/run/program.js";
import { type Change, DryRun, isSameQuestion } from "./dry-run.js";
import type { Past, PastCall } from "./past.js";

export interface Fork {
  readonly id: string;
  readonly started: RunStarted;
  readonly program: Program;
  /** The step to rerun, with the steps that depend on it. */
  readonly from: string | undefined;
  /** The program is the one that the parent has. */
  readonly sameProgram: boolean;
}

/** The entries that a fork begins with: all that it takes from its parent. */
export async function forkEntries(past: Past, fork: Fork, services: Services): Promise<Entry[]> {
  const { id, started, program, from } = fork;
  const afresh = past.undone();
  const isAfresh = (path: string): boolean =>
    from === "" || [...outwards(path)].some((outer) => afresh.has(outer) || outer.endsWith("/(undo)"));
  const firstUndone =
    afresh.size > 0 && past.entries.findIndex((entry) => "path" in entry && afresh.has(entry.path)) + 1;
  const point = Math.min(from === undefined ? Infinity : past.firstAt(from), firstUndone || Infinity);
  if (from !== undefined) afresh.add(from);
  const unchanged = fork.sameProgram && sameJson(started.inputs, past.journal.started.inputs);
  const forked: EntryOf<"run.forked"> = { type: "run.forked", parent: past.id, from };
  // The secrets that the run knows to mask.
  const secrets = past.entries.filter((entry) => entry.type === "secret.read");

  // The fork is not stored yet, and a step's `history` may name it.
  const batches: (readonly Entry[])[] = [];
  const journal: Store["journal"] = async (run, ...rest) =>
    run === id ? [{ seq: 1, at: services.clock.now(), entries: batches.flat() }] : services.store.journal(run, ...rest);
  const execution = new Execution(id, new Journal(), { ...services, store: { ...services.store, journal } });
  for (const entry of [started, forked, ...secrets, ...steeringOf(past)]) execution.record(entry);
  const entries = await new ForkDryRun(past, isAfresh, unchanged ? point : 0).run(execution, program, batches);
  const { questions, cleanup } = execution.journal;
  return entries.flatMap((entry): Entry | [] => {
    // The run ends when it is driven.
    if (entry.type === "run.completed" || entry.type === "run.failed") return [];
    if (entry.type === "cleanup.planned" && entry.kind === "undo" && undoAt(cleanup, entry.path)?.state === "done")
      return { ...entry, key: undoAt(past.journal.cleanup, entry.path)?.key ?? `${past.id}/${entry.path}` };
    if (entry.type !== "question.raised" || questions.get(entry.question.id)?.state === "open") return entry;
    // Nobody is to be shown this one, or told what became of it.
    return { ...entry, type: "question.reused", terms: { ...entry.terms, announcers: undefined } };
  });
}

/** What people told the parent's agents holds for the fork too. Each message is for the agents that had it, if any did. */
function steeringOf({ entries, journal }: Past): Entry[] {
  const agents = new Map<string, string[]>();
  for (const entry of entries)
    if (entry.type === "steer.delivered") cached(agents, entry.id, () => []).push(turnAt(entry.path)?.step ?? "");
  return [...(journal.steering?.values() ?? [])].flatMap(({ message, deliveredAt }) =>
    // A session's message that no agent took has had a run of its own.
    message.session && !deliveredAt ? [] : { ...message, agents: agents.get(message.id) ?? message.agents },
  );
}

class ForkDryRun extends DryRun {
  constructor(
    past: Past,
    /** Whether the fork does the work at a path again: it is asked to, or its parent has undone that. */
    private readonly isAfresh: (path: string) => boolean,
    /**
     * What began before this entry cannot depend on anything that the fork changes. It is taken without comparing, as
     * `run.id`, a random default or another `--model` would make it look changed.
     */
    private readonly trusted: number,
  ) {
    super(past);
  }

  protected excludes(path: string): boolean {
    return this.isAfresh(path);
  }

  protected takesCall({ startSeq, end, endSeq }: PastCall, change: Change | undefined, sameState: boolean): boolean {
    // What it wrote as it ended may hold the write of a call that began after it, and that the fork makes afresh.
    const settled = !sameState && end.type === "effect.finished" && end.set ? endSeq : startSeq;
    return change === undefined || (change !== "callee" && settled < this.trusted);
  }

  protected takesAnswer({ question, decision, seq }: QuestionRecord, fresh: Question): boolean {
    // An approval is for one call. If that call is yet to be made, the parent may still make it.
    if (question.kind === "gate" && decision?.action === "approve" && !this.past.call(question.path)) return false;
    // Several people agreed to what follows from this ask. Whoever forks the run must not change that alone.
    if (question.kind === "ask" && decision?.approvedBy) return seq < this.trusted;
    return seq < this.trusted || isSameQuestion(question, fresh);
  }

  protected idOf(): undefined {}
}
