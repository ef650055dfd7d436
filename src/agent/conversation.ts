import type { LanguageModelV3FilePart } from "@ai-sdk/provider";
import { digestOf } from "../engine/digest.js";
import { callsOf, type Message, schemaNotice } from "../models/model.js";
import type { Attachment } from "./attachments.js";
import { NOTHING, type Result, roundMessages, type Turn, userMessage } from "./round.js";
import type { Setup } from "./setup.js";

/** The step of a run that holds a conversation. */
export type Link = {
  readonly run: string;
  readonly step: string;
  /** How many conversations back to go, this one included. Default: all. */
  readonly most?: number;
};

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

/** Rounds before `dropped` are left out, and those before `shrunk` have their results cut short. */
export type Compaction = { readonly dropped: number; readonly shrunk: number };

/** A task, or a turn with its results. Compaction takes each whole, so a call never loses its result. */
interface Round {
  readonly messages: readonly Message[];
  /** In characters, as it is and once shrunk. */
  readonly size: number;
  readonly shrunkSize: number;
  readonly of?: { readonly turn: Turn; readonly results: readonly Result[] };
}

export const CHARACTERS_PER_TOKEN = 4;
/** About what a vendor counts for one image, in characters. */
const FILE_SIZE = 6000;
const SMALLEST_WINDOW = 2000;
const SHRUNK_RESULT = 200;
const CLIP_NOTICE = 80;

/**
 * What a model is sent. It is built from recorded facts alone, in the same way by a run, by its replay and by `show`.
 * Adding a round costs only as much as that round.
 */
export class Conversation {
  messages: Message[];
  /** Stands for the whole request. */
  digest: string;
  readonly #rounds: Round[] = [];
  readonly #ids = new Set<string>();
  #compaction: Compaction = { dropped: 0, shrunk: 0 };
  /** The round of the task in hand, which is never dropped. */
  #task = 0;
  /** How often each tool was called in this task's dropped rounds. */
  readonly #forgotten = new Map<string, number>();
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

  /** Sets a task, as it was set under this setup. `load` gives the content of a file. */
  ask(
    { prompt, files = [] }: Pick<Opening, "prompt" | "files">,
    { schema, described }: Setup,
    load: (file: Attachment) => LanguageModelV3FilePart["data"],
  ): void {
    const text = (prompt.trim() ? prompt : NOTHING) + (schema && !described ? schemaNotice(schema) : "");
    const parts = files.map(
      (file): LanguageModelV3FilePart => ({
        type: "file",
        mediaType: file.mediaType,
        filename: file.name,
        data: load(file),
      }),
    );
    // Roles must alternate, even after a task that ended in a tool's result.
    if (/^(?:user|tool)$/.test(this.messages.at(-1)?.role ?? "")) this.add({ parts: [], finish: "stop" }, []);
    const size = text.length + files.length * FILE_SIZE;
    this.#task = this.#rounds.length;
    this.#push({ messages: [userMessage(text, parts)], size, shrunkSize: size }, [text, files]);
  }

  /** Adds a turn, with a result for each call that ran. */
  add(given: Turn, results: readonly Result[]): void {
    const turn = this.#withUniqueIds(given);
    const { longest } = this.setup;
    let size = turn.correction?.length ?? 0;
    for (const part of turn.parts) size += part.type === "call" ? JSON.stringify(part).length : part.text.length;
    let shrunkSize = size;
    for (const { text, media } of results) {
      size += Math.min(text.length, longest + CLIP_NOTICE) + media.length * FILE_SIZE;
      shrunkSize += Math.min(text.length, SHRUNK_RESULT + CLIP_NOTICE);
    }
    const messages = roundMessages(turn, results, longest, true);
    this.#push({ messages, size, shrunkSize, of: { turn, results } }, messages);
  }

  /**
   * What to give up if the conversation is over `budget`: old results first, then old rounds, and never the newest. It
   * goes down to half, so that the next turns again only add to what the vendor has cached.
   */
  plan(budget: number): Compaction | undefined {
    if (this.tokens <= budget) return undefined;
    const rounds = this.#rounds;
    let excess = (this.tokens - budget / 2) * CHARACTERS_PER_TOKEN;
    let { dropped, shrunk } = this.#compaction;
    const before = excess;
    for (let round = rounds[shrunk]; round && excess > 0 && shrunk < rounds.length - 1; round = rounds[++shrunk])
      excess -= round.size - round.shrunkSize;
    // An earlier task goes with all its turns, or what is left would not begin with a user's message.
    const mustGo = (round: Round): boolean => excess > 0 || (dropped < this.#task && round.of !== undefined);
    for (let round = rounds[dropped]; round && dropped < rounds.length - 1 && mustGo(round); round = rounds[++dropped])
      if (dropped !== this.#task) excess -= round.shrunkSize;
    return excess < before ? { dropped, shrunk: Math.max(shrunk, dropped) } : undefined;
  }

  compact(compaction: Compaction): void {
    const { dropped, shrunk } = compaction;
    for (const { of } of this.#rounds.slice(Math.max(this.#compaction.dropped, this.#task), dropped))
      for (const { name } of of ? callsOf(of.turn) : [])
        this.#forgotten.set(name, (this.#forgotten.get(name) ?? 0) + 1);
    this.#compaction = compaction;
    this.messages = this.#head();
    this.#size = 0;
    const task = this.#rounds[this.#task];
    if (task && dropped > this.#task) {
      this.messages.push(...task.messages.map((message) => this.#withForgotten(message)));
      this.#size = task.size;
    }
    for (const [index, { messages, size, shrunkSize, of }] of this.#rounds.slice(dropped).entries()) {
      const short = of && dropped + index < shrunk;
      this.messages.push(...(short ? roundMessages(of.turn, of.results, SHRUNK_RESULT, false) : messages));
      this.#size += short ? shrunkSize : size;
    }
    this.digest = digestOf([this.digest, compaction]);
  }

  #head(): Message[] {
    const { system } = this.setup;
    return system === undefined ? [] : [{ role: "system", content: system }];
  }

  #push(round: Round, content: unknown): void {
    this.#rounds.push(round);
    this.messages.push(...round.messages);
    this.#size += round.size;
    this.digest = digestOf([this.digest, content]);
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

  /** A model that has forgotten a payment must not think that it is still to make. */
  #withForgotten(task: Message): Message {
    if (task.role !== "user" || this.#forgotten.size === 0) return task;
    const calls = [...this.#forgotten].map(([name, count]) => `${name} ${count === 1 ? "once" : `${count} times`}`);
    const notice = `\n\n[Your first turns on this task are left out to save space. In them you called ${calls.join(", ")}.]`;
    const content = task.content.map((part) => (part.type === "text" ? { ...part, text: part.text + notice } : part));
    return { ...task, content };
  }
}
