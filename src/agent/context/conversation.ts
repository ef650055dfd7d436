import { digestOf } from "../../kernel/journal/digest.js";
import { type Message, schemaNotice } from "../../models/model.js";
import { type RepairName, repairOf } from "../repairs.js";
import { NOTHING, type Result, type Steer, type Turn } from "../round.js";
import type { Setup } from "../setup.js";
import type { Link } from "../task.js";
import type { Attachment, LoadFile } from "./attachments.js";
import {
  CHARACTERS_PER_TOKEN,
  type Compaction,
  keepsFiles,
  type Limit,
  planCompaction,
  SHRUNK_RESULT,
} from "./compaction.js";
import { editedIn, forgotten, listOfCalls, steeringIn, summarised } from "./left-out.js";
import { showable } from "./media.js";
import { type Content, type Round, roundOf } from "./rounds.js";

/** What a conversation's first model effect records as its input. Later ones record at most `compacted` and `setup`. */
export type Opening = {
  readonly agent?: string;
  readonly prompt: string;
  /** The hash under which the run keeps its `Setup`. */
  readonly setup: string;
  readonly files?: readonly Attachment[];
  /** The conversation that this one continues. */
  readonly history?: Link;
};

const SMALLEST_WINDOW = 2000;

/**
 * What a model is sent. It is built from recorded facts alone, in the same way by a run, by its replay and by `show`.
 * Adding a round costs only as much as that round.
 */
export class Conversation {
  messages: Message[];
  /** Stands for the whole request. */
  digest: string;
  /** Stands for the rounds that are left out. It is undefined unless they were to be summarised. */
  summary: string | undefined;
  #rounds: Round[] = [];
  /** The first of the rounds whose calls are listed once they are left out. */
  #summarisedFrom = 0;
  /** The ids of its steering messages. */
  #steered: Set<string> | undefined;
  readonly #ids = new Set<string>();
  #compaction: Compaction = { dropped: 0, shrunk: 0 };
  /** The first of the rounds that a repair has left out, if their calls are listed. */
  #listedFrom: number | undefined;
  /** The round of the task in hand, which is never dropped. */
  #task = 0;
  /** The task that is sent first although the turns after it are left out, if there is one. */
  #lead: Round | undefined;
  /** The characters of all that is sent, but for the setup. */
  #size = 0;
  /** The tokens that the model counted beyond the estimate: the setup, files, and scripts denser than English. */
  #extra = 0;

  constructor(
    readonly setup: Setup,
    hash: string,
  ) {
    this.messages = this.#head();
    this.digest = hash;
  }

  get tokens(): number {
    return this.#size / CHARACTERS_PER_TOKEN + this.#extra;
  }

  /** Takes in the model's own count of the request that it has just been sent. */
  counted(tokens: number): void {
    this.#extra = Math.max(0, tokens - this.#size / CHARACTERS_PER_TOKEN);
  }

  /** Whether a count of this request is too low for all of it to have been read. Ollama drops the excess in silence. */
  seemsTruncated(tokens: number): boolean {
    return tokens >= SMALLEST_WINDOW && tokens * 2 < this.#size / CHARACTERS_PER_TOKEN;
  }

  /** Sets a task, as it was set under this setup. */
  ask({ prompt, files = [] }: Pick<Opening, "prompt" | "files">, { schema, described }: Setup, load: LoadFile): void {
    const text = (prompt.trim() ? prompt : NOTHING) + (schema && !described ? schemaNotice(schema) : "");
    // Roles must alternate, even after a task that ended in a tool's result.
    if (/^(?:user|tool)$/.test(this.messages.at(-1)?.role ?? "")) this.add({ parts: [], finish: "stop" }, []);
    this.#task = this.#rounds.length;
    this.#push({ text, files, load });
    this.digest = digestOf([this.digest, [text, files]]);
  }

  /** Adds a turn, with a result for each call that ran. */
  add(turn: Turn, results: readonly Result[]): void {
    const { messages } = this.#push({ turn: this.#withUniqueIds(turn), results });
    this.digest = digestOf([this.digest, messages]);
  }

  has({ id }: Pick<Steer, "id">): boolean {
    return this.#steered?.has(id) ?? false;
  }

  /** Adds the steering messages that it does not have yet. */
  steer(messages: readonly Steer[]): void {
    for (const { id, text } of messages) {
      const last = this.#rounds.at(-1);
      if (!last || this.has({ id })) continue;
      this.#steered = (this.#steered ?? new Set<string>()).add(id);
      const round = roundOf({ ...last.content, steered: [...(last.content.steered ?? []), text] }, last.form);
      this.#rounds.splice(-1, 1, round);
      this.#rebuild(this.#compaction);
      this.digest = digestOf([this.digest, text]);
    }
  }

  /** The files in the newest results that no model can be shown, by their types. */
  get unshowable(): string[] {
    const media = this.#rounds.at(-1)?.results?.flatMap(({ media }) => media) ?? [];
    return media.filter(({ data }) => !showable(data)).map(({ mediaType }) => mediaType);
  }

  /** What to give up to come within `limit`, if anything. */
  plan(limit: Limit, summarises: boolean): Compaction | undefined {
    const { tokens } = this;
    const [rounds, task, compaction, extra] = [this.#rounds, this.#task, this.#compaction, this.#extra];
    return planCompaction({ rounds, task, compaction, tokens, extra, summarises }, limit);
  }

  /** The task in hand, the rounds that this compaction would be the first to leave out, and how many would stay. */
  cutBy({ dropped }: Compaction): { task: Round | undefined; cut: Round[]; kept: number } {
    const task = this.#rounds[this.#task];
    const cut = this.#rounds.slice(this.#compaction.dropped, dropped);
    if (this.#lead && this.#lead.content !== task?.content) cut.unshift(this.#lead);
    return { task, cut, kept: this.#rounds.length - dropped };
  }

  /** Takes over a summary that an earlier conversation made at this point, so that it is paid for once. */
  inherit(summary: NonNullable<Compaction["summary"]>): void {
    const dropped = Math.max(this.#compaction.dropped, this.#rounds.length - summary.kept);
    this.compact({ dropped, shrunk: Math.max(this.#compaction.shrunk, dropped), summary });
  }

  compact(compaction: Compaction): void {
    const { newest: longest } = compaction;
    const last = this.#rounds.at(-1);
    if (last && longest !== undefined) {
      const omit = keepsFiles(longest) ? last.form.omit : [...last.form.omit, "files" as const];
      this.#rounds.splice(-1, 1, roundOf(last.content, { longest: Math.min(longest, last.form.longest), omit }));
    }
    // Room is short by now, and the calls are still counted.
    if (compaction.dropped > this.#compaction.dropped) this.#listedFrom = undefined;
    if (compaction.summary) this.summary = compaction.summary.text;
    this.#rebuild(compaction);
    this.digest = digestOf([this.digest, compaction]);
  }

  /** Repairs the rounds so far. Later ones are sent whole. */
  repair(name: RepairName): void {
    const { omit, newest, earlier } = repairOf(name);
    const dropped = Math.max(this.#compaction.dropped, earlier ? this.#task : 0);
    // What was refused may be in the summary too.
    if (earlier && this.#task > 0) {
      this.summary &&= "";
      this.#summarisedFrom = this.#task;
    }
    if (earlier) this.#listedFrom = earlier === "listed" ? (this.#listedFrom ?? this.#compaction.dropped) : undefined;
    const first = newest ? this.#rounds.length - 1 : dropped;
    this.#rounds = this.#rounds.map((round, index) => {
      const { content, form } = round;
      if (index < first || index === this.#task || omit.every((what) => form.omit.includes(what))) return round;
      return roundOf(content, { ...form, omit: [...form.omit, ...omit] });
    });
    this.#rebuild({ dropped, shrunk: Math.max(this.#compaction.shrunk, dropped) });
    this.digest = digestOf([this.digest, name]);
  }

  /** What would be sent after that repair. The conversation stays as it is. */
  messagesAfter(name: RepairName): Message[] {
    const copy = new Conversation(this.setup, "");
    copy.#rounds = this.#rounds;
    copy.#task = this.#task;
    copy.#compaction = this.#compaction;
    copy.#listedFrom = this.#listedFrom;
    copy.summary = this.summary;
    copy.#summarisedFrom = this.#summarisedFrom;
    copy.repair(name);
    return copy.messages;
  }

  #head(): Message[] {
    const { system } = this.setup;
    return system === undefined ? [] : [{ role: "system", content: system }];
  }

  #push(content: Content): Round {
    const round = roundOf(content, { longest: this.setup.longest, omit: [] });
    this.#rounds.push(round);
    this.messages.push(...round.messages);
    this.#size += round.size;
    return round;
  }

  #rebuild(compaction: Compaction): void {
    const { dropped, shrunk } = compaction;
    const rounds = this.#rounds;
    // The turns that stay need their task before them.
    const lead = rounds.findLastIndex((round, index) => index <= dropped && round.results === undefined);
    const task = lead < dropped ? rounds[lead] : undefined;
    this.#compaction = compaction;
    this.#lead = task;
    const messages = task ? [...task.messages] : [];
    this.#size = task?.size ?? 0;
    for (const [index, round] of rounds.slice(dropped).entries()) {
      const short = round.results !== undefined && dropped + index < shrunk;
      const sent = short
        ? roundOf(round.content, { longest: SHRUNK_RESULT, omit: [...round.form.omit, "files"] })
        : round;
      messages.push(...sent.messages);
      this.#size += sent.size;
    }
    // A model that has forgotten a payment must not think that it is still to make.
    const [earlier, turns] = [rounds.slice(0, Math.max(0, lead)), rounds.slice(lead + 1, dropped)];
    const gone = rounds.slice(this.#summarisedFrom, dropped);
    const kept = (this.summary === undefined ? editedIn(gone) : summarised(this.summary, gone)) + steeringIn(turns);
    this.#size += kept.length;
    const notice =
      forgotten("Earlier messages of this conversation are left out.", earlier) +
      listOfCalls(earlier.slice(this.#listedFrom ?? earlier.length)) +
      forgotten("Your first turns on this task are left out to save space.", turns) +
      kept;
    this.messages = [
      ...this.#head(),
      ...messages.map((message, index) => (index ? message : withNotice(message, notice))),
    ];
  }

  /** Local servers number their calls afresh in each reply, or not at all, and vendors refuse an id that recurs. */
  #withUniqueIds(turn: Turn): Turn {
    const parts = turn.parts.map((part) => {
      if (part.type !== "call") return part;
      let { id } = part;
      // Nine letters and digits are what the strictest vendor takes.
      for (let number = this.#ids.size; id === "" || this.#ids.has(id); number++)
        id = `call${number.toString(36).padStart(5, "0")}`;
      this.#ids.add(id);
      return id === part.id ? part : { ...part, id };
    });
    return { ...turn, parts };
  }
}

function withNotice(task: Message, notice: string): Message {
  if (task.role !== "user") return task;
  const content = task.content.map((part) => (part.type === "text" ? { ...part, text: part.text + notice } : part));
  return { ...task, content };
}
