import { turnsOf, writtenIn } from "../events/turns.js";
import { wholeJournal } from "../events/whole-journal.js";
import type { Execution } from "../kernel/execution.js";
import type { Entry } from "../kernel/journal/entries.js";
import type { Attachment, RunStatus, Source } from "../kernel/run.js";
import { entriesOf, JOURNALS_AT_ONCE, type Store } from "../kernel/store.js";
import { memoryEffect } from "../memory/tools/memory-effect.js";
import { isRefusal } from "../models/refusal.js";
import { asText, clip, isObject, type Json, type JsonObject, own } from "../plumbing/json.js";
import { inGroups } from "../plumbing/pages.js";
import type { Frame } from "../workflow/run/frame.js";
import { type Member, membersOf, moveToEnd, type Session } from "./members.js";

// A session stores no messages. Each stays in the journal of the run that had it, and names the one before.

/** A step reads where the conversation stands once, and again after each resume that finds it yet to speak. */
const READ = /\/history(\[\d+\])?$/;
const OPENING = "/turn[0]";

type Link = { readonly run: string; readonly step: string; readonly generation?: number; readonly most: number };

/** One message to a session, and what came of it. */
export type Exchange = {
  readonly run: string;
  readonly status: RunStatus;
  readonly message: string;
  /** Present if the message had any. */
  readonly files?: readonly Attachment[];
  /** The agent that answered last, if one with `history: session` did. */
  readonly agent: string | null;
  /** Null until the run has completed. */
  readonly reply: string | null;
  /** What its agent had written when the run was stopped. No later step, such as a review, has seen it. */
  readonly partial?: string;
  /** Present if the reply has any. */
  readonly sources?: readonly Source[];
  /** With `busy: steer`: the earlier run whose agent took this message. The reply is that run's. */
  readonly steered?: string;
};

/** A run's output as a person in a conversation reads it. */
export function replyText(output: Json): string {
  return isObject(output) && typeof output.text === "string" ? output.text : asText(output);
}

/** The text of the message that began a run. Given the `input` that takes it, no other input is shown. */
export function messageIn(inputs: JsonObject, input?: string): string {
  if (input !== undefined) return asText(own(inputs, input) ?? "");
  const values = Object.values(inputs);
  return asText(inputs.message ?? (values.length === 1 ? values[0] : undefined) ?? inputs);
}

/** The files of the run's message, unless the conversation that a step continues, in the run `linked`, has them already. */
export function unsentFiles({ execution: { id, journal } }: Frame, linked: string | undefined): readonly Attachment[] {
  const { files = [], origin } = journal.started;
  return linked !== undefined && [id, journal.parent, origin].includes(linked) ? [] : files;
}

/** The last step among these entries that continued the session's conversation and got as far as its model. */
function lastSpeaker(entries: Iterable<Entry>, fits = (_step: string) => true): string | undefined {
  const joined = new Set<string>();
  let last: string | undefined;
  for (const entry of entries) {
    if (!entry.type.startsWith("effect.") || !("path" in entry)) continue;
    if (READ.test(entry.path)) joined.add(entry.path.replace(READ, ""));
    const step = entry.path.endsWith(OPENING) ? entry.path.slice(0, -OPENING.length) : undefined;
    if (step !== undefined && joined.has(step) && fits(step)) last = step;
  }
  return last;
}

/** How many exchanges to send. It falls by half of `limit` at a time, so that between falls each request begins as the last did, and caches hit. */
function mostAt(position: number, limit: number): number {
  const half = Math.ceil(limit / 2);
  return position > limit ? position - Math.ceil((position - limit) / half) * half : limit;
}

/** The link to a step's conversation. Generation 0 is left out, as it is in the journals of runs that never continue. */
function linkTo(run: string, step: string, generation: number | undefined, most: number): Link {
  return { run, step, ...(generation ? { generation } : {}), most };
}

/** The conversation of the newest generation before this one that had any, as far back as the store goes. */
async function inEarlierGeneration({ id, journal, store }: Execution, limit: number): Promise<Link | null> {
  let generation = (journal.started.generation ?? 0) - 1;
  for (const run of journal.parent === undefined ? [id] : [id, journal.parent]) {
    for (; generation >= 0; generation--) {
      const entries = await entriesOf(store, run, generation);
      if (entries.length === 0) break;
      const step = lastSpeaker(entries);
      if (step !== undefined) return linkTo(run, step, generation, mostAt(generation + 1, limit));
    }
  }
  return null;
}

/** Where the session's conversation stands, for the step at `frame`. With no session, that is the run's own. */
export function sessionLink(frame: Frame, agent: string | undefined, limit: number): Promise<Link | null> {
  const { id, journal } = frame.execution;
  const { session, user, generation, startedAt } = journal.started;
  const read = async (store: Store) => {
    const { effects, steps } = await wholeJournal(frame.execution);
    const mine = [...effects.values()].map(({ entry }) => entry);
    // The conversation of a step that is still running would be different on a replay.
    const step = lastSpeaker(mine, (path) => path !== frame.path && steps.get(path)?.end !== undefined);
    const latest =
      step === undefined ? await inEarlierGeneration(frame.execution, limit) : linkTo(id, step, generation, limit);
    if (session === undefined || (latest && journal.resumed === 0)) return latest;
    // A run that failed, and was resumed after others, speaks after them. They continued what it had said by then.
    if (journal.resumed > 0) await moveToEnd(store.database, id, { session, user });
    for await (const { run, position } of before(id, { session, user }, store)) {
      const entries = await entriesOf(store, run);
      const [started] = entries;
      const step = lastSpeaker(entries);
      if (step === undefined || started?.type !== "run.started") continue;
      // An earlier generation has already gone on from the runs that came before this one.
      if (latest && (continues(mine, run, step, frame) || (generation && started.startedAt <= startedAt)))
        return latest;
      return linkTo(run, step, started.generation, mostAt(position, limit));
    }
    return latest;
  };
  return memoryEffect(frame, "history", { agent: agent ?? null }, read, placeOfRead(frame));
}

/** Whether a step other than the one at `frame` has already been linked to this conversation. */
function continues(entries: readonly Entry[], run: string, step: string, frame: Frame): boolean {
  return entries.some((entry) => {
    if (entry.type !== "effect.finished" || !READ.test(entry.path) || !isObject(entry.output)) return false;
    return entry.path.replace(READ, "") !== frame.path && entry.output.run === run && entry.output.step === step;
  });
}

/** What a step read before its run failed is out of date, unless it has already called its model with that. */
function placeOfRead({ execution: { journal }, path }: Frame): string {
  if (journal.resumed === 0) return "history";
  const [place, read] = [...journal.effects].findLast(([at]) => READ.test(at) && at.replace(READ, "") === path) ?? [];
  if (place === undefined || !read) return "history";
  const stale = read.entry.type === "effect.finished" && read.seq < journal.resumed;
  return stale && !journal.effects.has(path + OPENING) ? `history[${journal.resumed}]` : place.slice(path.length + 1);
}

/** The runs of a session that came before this one, newest first. A fork stands where its parent stood. */
async function* before(id: string, session: Session, store: Store): AsyncGenerator<Member> {
  let origin = id;
  for (let next: string | undefined = id; next !== undefined; ) {
    origin = next;
    const [first] = await store.journal(origin, 0, 1, "all");
    next = first?.entries.find((entry) => entry.type === "run.forked")?.parent;
  }
  let passed = false;
  for await (const member of membersOf(store.database, session)) {
    if (passed) yield member;
    passed ||= member.run === origin;
  }
}

/** A session's last `limit` exchanges, oldest first. */
export async function exchanges(store: Store, session: Session, limit: number): Promise<Exchange[]> {
  return exchangesOf(membersOf(store.database, session), store, limit);
}

async function exchangesOf(
  members: AsyncIterable<Member>,
  store: Store,
  limit: number,
  forModel = false,
): Promise<Exchange[]> {
  const found: Exchange[] = [];
  if (limit <= 0) return found;
  const read = ({ run }: Member) => Promise.all([run, store.run(run), entriesOf(store, run)]);
  for await (const [run, stored, entries] of inGroups(members, read, Math.min(limit, JOURNALS_AT_ONCE))) {
    const [started] = entries;
    if (!stored || started?.type !== "run.started") continue;
    if (forModel && isRefusal(stored.error?.code)) continue;
    const read = entries.findLast((entry) => entry.type === "effect.started" && READ.test(entry.path));
    const agent = read?.type === "effect.started" && isObject(read.input) ? read.input.agent : null;
    const steered = entries.find((entry) => entry.type === "session.steered")?.into;
    const { status, output, sources } = stored;
    const partial = status === "cancelled" ? stoppedReply(entries) : "";
    found.push({
      run,
      status,
      message: messageIn(started.inputs),
      ...(started.files && { files: started.files }),
      agent: typeof agent === "string" ? agent : null,
      reply: status === "completed" ? replyText(output) : null,
      ...(partial !== "" && { partial }),
      ...(sources && { sources }),
      ...(steered !== undefined && { steered }),
    });
    if (found.length >= limit) break;
  }
  return found.reverse();
}

function stoppedReply(entries: readonly Entry[]): string {
  const step = lastSpeaker(entries);
  const last = step === undefined ? undefined : turnsOf(entries, step).at(-1)?.last;
  return last?.type === "effect.failed" && last.error.code === "cancelled" ? writtenIn(last.output) : "";
}

const RECENT = 3;
const GIST = 300;

/** Its start and its end, since a long reply ends with the question that the next message answers. */
function gistOf(text: string): string {
  return text.length <= GIST ? text : clip(text, GIST / 2) + text.slice(-GIST / 2).replace(/^[\udc00-\udfff]/, "");
}

/** A message after the gist of those just before it, so that "yes, do that" can be routed. */
export async function withRecent(frame: Frame, message: string): Promise<string> {
  const { id, journal } = frame.execution;
  const { session, user } = journal.started;
  if (session === undefined) return message;
  const gist = await memoryEffect(frame, "recent", undefined, async (store) => {
    const earlier = await exchangesOf(before(id, { session, user }, store), store, RECENT, true);
    return earlier
      .flatMap(({ message, agent, reply }) => [
        `user: ${gistOf(message)}`,
        ...(reply === null ? [] : [`${agent ?? "assistant"}: ${gistOf(reply)}`]),
      ])
      .join("\n");
  });
  return gist === "" ? message : `Earlier in this conversation:\n${gist}\n\nThe message to route:\n${message}`;
}
