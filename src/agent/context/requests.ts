// What a run's model calls were sent, after clipping and compaction. A file's `data` is the hash of its content.
import { isModelsCall, turnAt } from "../../events/paths.js";
import { type RecordedTurn, RecordedTurns } from "../../events/turns.js";
import type { Entry, RunStarted } from "../../kernel/journal/entries.js";
import type { Store } from "../../kernel/store.js";
import type { Message } from "../../models/model.js";
import { isObject, type Json, type JsonObject } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import type { HistoryStore } from "../../sessions/read-ahead.js";
import type { Requests } from "../../telemetry/tracer.js";
import type { Setup } from "../setup.js";
import { addTranscript, loadHistory, type PastTurn, pastTurn } from "../transcript.js";
import type { LoadFile } from "./attachments.js";
import { Conversation, type Opening } from "./conversation.js";
import { sentMessages } from "./sent-messages.js";

/** A conversation as it stood when a turn was sent: an agent's, or the messages of one that user code keeps. */
interface Place {
  readonly turn: number;
  readonly conversation?: Conversation;
  readonly messages?: readonly Json[];
}

const load: LoadFile = ({ hash }) => `sha256:${hash}`;

export function requestsOf(run: string, store: HistoryStore): Requests {
  return new RunRequests(run, store);
}

/** Each request is built on the one before it in its conversation, and shares its messages with that one. */
class RunRequests implements Requests {
  readonly #turns = new RecordedTurns();
  /** By step, for the conversations that go on. */
  readonly #places = new Map<string, Place>();
  readonly #copies = new WeakMap<Message, Json>();
  #started: RunStarted | undefined;

  constructor(
    private readonly run: string,
    private readonly store: HistoryStore,
  ) {}

  add(entry: Entry): void {
    if (entry.type === "run.started") this.#started = entry;
    if (!("path" in entry)) {
      this.#turns.add(entry);
      return;
    }
    const at = turnAt(entry.path);
    if (!at) return;
    this.#turns.add(entry);
    // A place holds its own turn's request, and all of the turns before it.
    const held = this.#places.get(at.step)?.turn ?? -1;
    const changesRequest = entry.type.startsWith("effect.") && !isModelsCall(entry.path);
    if (at.turn < held || (at.turn === held && changesRequest)) this.#places.delete(at.step);
  }

  async at(path: string): Promise<Json | undefined> {
    const { step = "", turn = 0 } = turnAt(path) ?? {};
    const held = this.#places.get(step);
    this.#places.delete(step);
    const from = held && held.turn < turn ? held : undefined;
    const turns = this.#turns.of(step, from?.turn, turn);
    const last = turns[turn - (from?.turn ?? 0)];
    const setup = turns.findLast((recorded) => recorded.setup)?.setup ?? from?.conversation?.setup;
    if (!last || !isObject(setup)) return undefined;
    const goesOn = this.#turns.has(step, turn + 1) || Boolean(pastTurn(last).results?.length);

    const messages = sentMessages(turns, from?.messages);
    if (messages) {
      if (goesOn) this.#places.set(step, { turn, messages });
      return { ...setup, messages };
    }
    // A setup shapes the earlier turns too, so with a new one they are built again.
    if (from && setup !== from.conversation?.setup) return this.at(path);
    const conversation = from?.conversation ?? (await this.#opened(turns[0] as RecordedTurn, setup as Setup));
    let before: PastTurn | undefined;
    for (const next of turns.map(pastTurn)) {
      if (before?.reply && before.results) conversation.add(before.reply, before.results);
      if (before || !from) prepare(conversation, next);
      before = next;
    }
    if (goesOn) this.#places.set(step, { turn, conversation });
    return this.#requestOf(conversation);
  }

  async #opened(first: RecordedTurn, setup: Setup): Promise<Conversation> {
    const opening = first.start.input as Opening;
    const { user, generation: own = 0 } = this.#started ?? {};
    // The run may have continued by the time that a request is asked for.
    const journal: Store["journal"] = (id, after, limit, generation) =>
      this.store.journal(id, after, limit, generation ?? (id === this.run ? own : undefined));
    const conversation = new Conversation(setup, opening.setup);
    for (const earlier of opening.history
      ? await loadHistory(opening.history, { journal, database: this.store.database }, user)
      : [])
      addTranscript(earlier, conversation, load);
    conversation.ask(opening, setup, load);
    return conversation;
  }

  #requestOf({ setup: { system, tools, schema, tuning }, messages: all }: Conversation): Json {
    const said = all.filter(({ role }) => role !== "system");
    const messages = said.map((message) => cached(this.#copies, message, () => copyOf(message)));
    return { ...copyOf({ system, messages: [], tools, schema, ...tuning }), messages };
  }
}

/** Does to a conversation what was done before this turn's request was sent. */
function prepare(conversation: Conversation, { compacted, reply }: PastTurn): void {
  if (compacted) conversation.compact(compacted);
  if (reply?.steered) conversation.steer(reply.steered);
  if (reply?.repaired) conversation.repair(reply.repaired);
}

function copyOf(value: object): JsonObject {
  return JSON.parse(JSON.stringify(value));
}
