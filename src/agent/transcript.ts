import { isModelsCall, turnAt } from "../events/paths.js";
import { turnsOf } from "../events/turns.js";
import type { Entry } from "../kernel/journal/entries.js";
import { keyPrefix } from "../kernel/journal/generations.js";
import { entriesOf, type Store } from "../kernel/store.js";
import { callsOf, type Message, type ToolSpecification, type Tuning, textOf } from "../models/model.js";
import { isRefusal } from "../models/refusal.js";
import { HoldfastError } from "../plumbing/errors.js";
import { isObject, type JsonObject } from "../plumbing/json.js";
import type { LoadFile } from "./context/attachments.js";
import type { Compaction } from "./context/compaction.js";
import { Conversation, type Opening } from "./context/conversation.js";
import { type Result, resultOf, type Turn } from "./round.js";
import type { Setup } from "./setup.js";
import type { Link } from "./task.js";

/** One conversation, as a run's journal has it. */
export interface Transcript {
  readonly opening: Opening;
  readonly setup: Setup;
  readonly turns: readonly {
    readonly model: string;
    readonly setup: Setup;
    readonly compacted: Compaction | undefined;
    /** Undefined while there is none. */
    readonly reply: Turn | undefined;
    /** One for each call that was to run. Undefined unless the reply was accepted. */
    readonly results: readonly Result[] | undefined;
  }[];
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

/** The conversation of the step at `step`, if that has called a model. */
function transcriptOf(entries: Iterable<Entry>, step: string): Transcript | undefined {
  const recorded = turnsOf(entries, step);
  const opening = recorded[0]?.start.input as Opening | undefined;
  const setup = recorded[0]?.setup as Setup | undefined;
  if (!opening || !setup) return undefined;

  const turns: Transcript["turns"][number][] = [];
  for (const {
    start: { name, input },
    last: end,
    setup: named,
    call,
    isIdempotent,
  } of recorded) {
    const reply = (end && "output" in end ? end.output : undefined) as Turn | undefined;
    const calls = reply && reply.correction === undefined && reply.value === undefined ? callsOf(reply) : [];
    const results = calls.map((_call, index) => resultOf(call(index), isIdempotent(index)) ?? unfinished(call(index)));
    const accepted = end?.type === "effect.finished" && !reply?.overflow;
    const compacted = (isObject(input) ? input.compacted : undefined) as Compaction | undefined;
    const current = (named as Setup | undefined) ?? turns.at(-1)?.setup ?? setup;
    turns.push({
      model: reply?.model ?? name,
      setup: current,
      compacted,
      reply,
      results: accepted ? results : undefined,
    });
  }
  const last = recorded.at(-1)?.last;
  const code = last?.type === "effect.failed" ? last.error.code : undefined;
  const cut = code === "cancelled" ? turns.at(-1)?.reply : undefined;
  return { opening, setup, turns, refusal: isRefusal(code) ? code : undefined, stopped: cut && textOf(cut) };
}

/** The conversation at `link` and those that it continues, oldest first. It goes back as far as the store does. */
export async function loadHistory(
  link: Link,
  store: Pick<Store, "journal">,
  user: string | undefined,
): Promise<Transcript[]> {
  const found: Transcript[] = [];
  const seen = new Set<string>();
  for (let at: Link | undefined = link; at; at = found.at(-1)?.opening.history) {
    const { run, step, most, generation = most && 0 } = at;
    if (seen.size === seen.add(`${keyPrefix(run, generation)}/${step}`).size) break;
    const entries = await entriesOf(store, run, generation);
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

/** One model call, as it was made. A file's `data` is the hash of its content. */
export interface ModelRequest extends Tuning {
  readonly model: string;
  readonly system: string | undefined;
  readonly messages: readonly Message[];
  readonly tools: readonly ToolSpecification[];
  readonly schema: JsonObject | undefined;
  readonly reply: Turn | undefined;
}

/** Rebuilds what the model call at `path` was sent, after clipping and compaction, and gives it with the reply. */
export async function modelRequest(
  store: Pick<Store, "journal">,
  run: string,
  path: string,
): Promise<ModelRequest | undefined> {
  const at = isModelsCall(path) ? undefined : turnAt(path);
  if (!at) return undefined;
  const entries = await entriesOf(store, run);
  const transcript = transcriptOf(entries, at.step);
  const call = transcript?.turns[at.turn];
  if (!transcript || !call) return undefined;

  const { opening, turns } = transcript;
  const { setup } = call;
  const conversation = new Conversation(setup, opening.setup);
  const load: LoadFile = ({ hash }) => `sha256:${hash}`;
  const user = entries[0]?.type === "run.started" ? entries[0].user : undefined;
  for (const earlier of opening.history ? await loadHistory(opening.history, store, user) : [])
    addTranscript(earlier, conversation, load);
  conversation.ask(opening, setup, load);
  for (const turn of turns) {
    if (turn.compacted) conversation.compact(turn.compacted);
    if (turn.reply?.steered) conversation.steer(turn.reply.steered);
    if (turn.reply?.repaired) conversation.repair(turn.reply.repaired);
    if (turn === call) break;
    if (turn.reply && turn.results) conversation.add(turn.reply, turn.results);
  }
  const { system, tools, schema, tuning } = setup;
  const messages = conversation.messages.filter(({ role }) => role !== "system");
  return { model: call.model, system, messages, tools, schema, ...tuning, reply: call.reply };
}
