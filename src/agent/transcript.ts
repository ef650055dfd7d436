import { type RecordedTurn, turnsOf } from "../events/turns.js";
import type { Entry } from "../kernel/journal/entries.js";
import { keyPrefix } from "../kernel/journal/generations.js";
import { entriesOf } from "../kernel/store.js";
import { callsOf, textOf } from "../models/model.js";
import { isRefusal } from "../models/refusal.js";
import { HoldfastError } from "../plumbing/errors.js";
import { isObject } from "../plumbing/json.js";
import { type HistoryStore, readingAhead } from "../sessions/read-ahead.js";
import type { LoadFile } from "./context/attachments.js";
import type { Compaction } from "./context/compaction.js";
import type { Conversation, Opening } from "./context/conversation.js";
import { type Result, resultOf, type Turn } from "./round.js";
import type { Setup } from "./setup.js";
import type { Link } from "./task.js";

export interface PastTurn {
  readonly compacted: Compaction | undefined;
  /** Undefined while there is none. */
  readonly reply: Turn | undefined;
  /** One for each call that was to run. Undefined unless the reply was accepted. */
  readonly results: readonly Result[] | undefined;
}

/** One conversation, as a run's journal has it. */
export interface Transcript {
  readonly opening: Opening;
  readonly setup: Setup;
  readonly turns: readonly PastTurn[];
  /** The code that its last model call failed with, if the model would not take what it was sent. */
  readonly refusal: string | undefined;
  /** What its last model call had written when its run was cancelled. */
  readonly stopped: string | undefined;
}

const REFUSED_TASK = { prompt: "[A message is left out here, because it was refused. Nothing was done about it.]" };

/** Its round is kept, because the calls beside it may have happened. */
function unfinished(last: Entry | undefined): Result {
  const text = "There is no result: the task was stopped first. The call may or may not have taken effect.";
  return { text, media: [], failed: true, unfinished: true, edits: last && "edits" in last ? last.edits : undefined };
}

export function pastTurn({ start: { input }, last: end, call, isIdempotent }: RecordedTurn): PastTurn {
  const reply = (end && "output" in end ? end.output : undefined) as Turn | undefined;
  const calls = reply && reply.correction === undefined && reply.value === undefined ? callsOf(reply) : [];
  const results = calls.map((_call, index) => resultOf(call(index), isIdempotent(index)) ?? unfinished(call(index)));
  const accepted = end?.type === "effect.finished" && !reply?.overflow;
  const compacted = (isObject(input) ? input.compacted : undefined) as Compaction | undefined;
  return { compacted, reply, results: accepted ? results : undefined };
}

/** The conversation of the step at `step`, if that has called a model. */
function transcriptOf(entries: Iterable<Entry>, step: string): Transcript | undefined {
  const recorded = turnsOf(entries, step);
  const opening = recorded[0]?.start.input as Opening | undefined;
  const setup = recorded[0]?.setup as Setup | undefined;
  if (!opening || !setup) return undefined;
  const turns = recorded.map(pastTurn);
  const last = recorded.at(-1)?.last;
  const code = last?.type === "effect.failed" ? last.error.code : undefined;
  const cut = code === "cancelled" ? turns.at(-1)?.reply : undefined;
  return { opening, setup, turns, refusal: isRefusal(code) ? code : undefined, stopped: cut && textOf(cut) };
}

/** The conversation at `link` and those that it continues, oldest first. It goes back as far as the store does. */
export async function loadHistory(link: Link, store: HistoryStore, user: string | undefined): Promise<Transcript[]> {
  const found: Transcript[] = [];
  const seen = new Set<string>();
  const ahead = link.most === undefined ? undefined : await readingAhead(store, link, link.most);
  for (let at: Link | undefined = link; at; at = found.at(-1)?.opening.history) {
    const { run, step, most, generation = most && 0 } = at;
    if (seen.size === seen.add(`${keyPrefix(run, generation)}/${step}`).size) break;
    const entries = await (ahead && generation !== undefined
      ? ahead({ run, generation })
      : entriesOf(store, run, generation));
    const [started] = entries;
    // Another user's conversation is as good as none.
    const transcript =
      started?.type === "run.started" && started.user === user ? transcriptOf(entries, step) : undefined;
    if (!transcript) break;
    if (found.push(transcript) === link.most) break;
  }
  // Only a session gives `most`, and its past may be pruned under a fork or a run that is resumed.
  if (found.length > 0 || link.most !== undefined) return found.reverse();
  const message = `There is no conversation at the step "${link.step}" of a run ${link.run} of this user.`;
  throw new HoldfastError("no_history", message, { final: true });
}

/**
 * Adds an earlier conversation to a new one, which clips and compacts it by its own settings. Its repairs and summaries stay, so that
 * each request begins as the last did. If it ended in a refusal, what was new to the model then is left out: the task,
 * or the last results.
 */
export function addTranscript(
  { opening, setup, turns, refusal, stopped }: Transcript,
  conversation: Conversation,
  load: LoadFile,
): void {
  const answered = turns.some(({ results }) => results);
  conversation.ask(refusal && !answered ? REFUSED_TASK : opening, setup, load);
  for (const { compacted, reply, results } of turns) {
    if (compacted?.summary) conversation.inherit(compacted.summary);
    if (reply?.steered && (results || reply.overflow)) conversation.steer(reply.steered);
    if (!reply || !results) continue;
    if (reply.repaired) conversation.repair(reply.repaired);
    conversation.add(reply, results);
  }
  if (stopped) conversation.add({ parts: [{ type: "text", text: stopped }], finish: "stop" }, []);
  if (refusal) conversation.repair("newest_results");
}
