import { digestOf } from "../kernel/journal/digest.js";
import type { Performed } from "../kernel/program/attempt.js";
import { recorded } from "../kernel/program/effect.js";
import type { Usage } from "../kernel/run.js";
import type { Model, Reply, Response } from "../models/model.js";
import { withCleanStream } from "../models/text/stream.js";
import { HoldfastError, hasCode, messageOf } from "../plumbing/errors.js";
import { clip, type Json } from "../plumbing/json.js";
import { cached } from "../plumbing/maps.js";
import type { Frame } from "../workflow/run/frame.js";
import type { Agent } from "./agent.js";
import { CHARACTERS_PER_TOKEN, type Compaction, type Limit, limitsAfterOverflow } from "./context/compaction.js";
import { Conversation, type Opening } from "./context/conversation.js";
import { filledWindow, windowIn } from "./context/overflow.js";
import { callModel, type RunsPart, reachable } from "./model-call.js";
import { callWithRepairs, type Repaired } from "./refused-requests.js";
import type { Steer, Turn } from "./round.js";
import type { Setup } from "./setup.js";

/** Says what a fresh reply comes to. What it throws fails the model's effect, so a retry asks again. */
export type Judge = (reply: Reply, frame: Frame) => Turn | Promise<Turn>;

/** Gives a compaction with a summary of what it leaves out. */
export type Summarise = (compaction: Compaction, limit: Limit) => Promise<Compaction>;

/** The steering messages of one conversation. */
export interface Mailbox {
  /** Those that the conversation does not have yet, and may be given now. */
  ready(): readonly Steer[];
  /** The model has replied to these. */
  delivered(messages: readonly Steer[], turn: Frame): void;
}

const hashes = new WeakMap<Setup, string>();

/** The model calls of one conversation, each an effect at `/turn[n]`. */
export class Turns {
  readonly conversation: Conversation;
  /** The number of the next turn. */
  number = 0;
  /** The code that the conversation before this one ended in, if its model refused it. */
  earlierRefusal: string | undefined;
  /** Whether replies may be heard as they are written. */
  streams = true;
  summarise: Summarise | undefined;
  mailbox: Mailbox | undefined;
  /** The steering messages that the turn in hand has added, over all of its attempts. */
  #steered: readonly Steer[] | undefined;
  readonly #opening: Opening;
  #limit: Limit;
  /** The tokens after which the last reply was cut off by a full window, if it was. */
  #cutOffAt = -1;
  #model: Model | undefined;
  #warned = false;

  constructor(
    private readonly frame: Frame,
    private readonly choose: Agent["model"],
    setup: Setup,
    task: Omit<Opening, "setup">,
    tokens = Infinity,
  ) {
    this.#limit = { budget: tokens, ceiling: tokens };
    const hash = cached(hashes, setup, () => digestOf(setup));
    this.#opening = { ...task, setup: hash };
    this.conversation = new Conversation(setup, hash);
  }

  /** The next reply, from the journal or from the model, and the frame that its calls go under. */
  async next(judge: Judge): Promise<{ turn: Turn; frame: Frame }> {
    const { conversation } = this;
    let limit = this.#limit;
    this.#cutOffAt = -1;
    for (;;) {
      let compacted = conversation.plan(limit, this.summarise !== undefined);
      if (compacted && this.summarise) compacted = await this.summarise(compacted, limit);
      if (compacted) conversation.compact(compacted);
      const frame = this.frame.child(`/turn[${this.number}]`);
      const known = recorded(frame);
      const turn = (known?.output ?? (await this.#call(frame, compacted, judge))) as Turn;
      if (turn.steered) {
        this.#steered = undefined;
        conversation.steer(turn.steered);
        if (!known) this.mailbox?.delivered(turn.steered, frame);
      }
      const entry = frame.execution.journal.effects.get(frame.path)?.entry;
      const usage = entry?.type === "effect.finished" ? entry.usage : undefined;
      // The usage of a repaired turn may be that of several requests.
      if (turn.repaired) conversation.repair(turn.repaired);
      else if (usage?.input) conversation.counted(usage.input);
      this.number++;
      if (!turn.overflow) return { turn, frame };
      const { next, later } = limitsAfterOverflow(this.#limit, conversation.tokens, turn.window);
      [limit, this.#limit] = [next, later];
      if (usage) this.#cutOffAt = usage.output;
    }
  }

  async #call(frame: Frame, compacted: Compaction | undefined, judge: Judge): Promise<Json> {
    const { execution } = frame;
    const { conversation, number } = this;
    // User code may have changed since the last process, so each records the setup that it goes on with.
    const first = this.#model ? undefined : number === 0 ? this.#opening : { setup: this.#opening.setup };
    this.#model ??= await reachable(frame, this.choose);
    const model = this.#model;
    const { setup: hash } = this.#opening;
    execution.keep(hash, conversation.setup);
    const last = execution.journal.effects.get(frame.path)?.entry;
    const failure = last?.type === "effect.failed" ? last.error.code : undefined;
    const declined = failure === "reply_refused" || (number === 0 && this.earlierRefusal === "reply_refused");
    const starting = (): void => this.#warnOfLosses(frame, compacted);
    return callModel(frame, {
      model,
      turn: number,
      input: compacted ? { ...first, compacted } : first,
      digest: conversation.digest,
      maxTokens: conversation.setup.tuning.maxTokens,
      streams: this.streams,
      sent: () => this.#sent,
      starting,
      perform: (given, usageOf) =>
        this.#withSteering(() => this.#perform(frame, model, given, usageOf, judge, declined)),
    });
  }

  /**
   * The commit of a turn's start reads the run's inbox, so messages are added as late as this. They are recorded with the
   * reply: a turn that gets none leaves them for its next attempt, and a fork that reuses the reply has them too.
   */
  #withSteering(perform: () => Promise<Performed>): Promise<Performed> {
    const ready = this.mailbox?.ready();
    if (ready?.length) {
      this.conversation.steer(ready);
      this.#steered = [...(this.#steered ?? []), ...ready];
    }
    const steered = this.#steered;
    if (!steered) return perform();
    return perform().then((performed) => ({ ...performed, output: { ...(performed.output as Turn), steered } }));
  }

  #warnOfLosses(frame: Frame, compacted: Compaction | undefined): void {
    const { tokens, unshowable } = this.conversation;
    if (compacted)
      frame.warn("context_compacted", `The conversation was compacted to about ${Math.round(tokens)} tokens.`);
    if (this.number === 0 && this.earlierRefusal) {
      const message = `The exchange before this one ended in ${this.earlierRefusal}, so what was refused is left out.`;
      frame.warn("history_repaired", message);
    }
    for (const type of unshowable) {
      const message = `A tool's file of type ${type} is left out: its content is not a PDF, nor a PNG, JPEG, GIF or WebP image.`;
      frame.warn("file_left_out", message);
    }
  }

  /** About how many tokens the next request has. */
  get #sent(): number {
    const { setup, tokens } = this.conversation;
    // Until the model has counted a request, the estimate leaves out the setup.
    return tokens + (this.number === 0 ? JSON.stringify(setup).length / CHARACTERS_PER_TOKEN : 0);
  }

  async #perform(
    frame: Frame,
    model: Model,
    given: RunsPart,
    usageOf: (response: Response) => Usage | undefined,
    judge: Judge,
    declined: boolean,
  ): Promise<Performed> {
    const { conversation } = this;
    const { tools, schema, tuning } = conversation.setup;
    const { signal, listener, warn } = given;
    const request = { ...given, messages: [...conversation.messages], tools, schema, tuning };
    const overflowOf = (error: unknown): Turn | undefined =>
      hasCode(error, "context_overflow") ? this.#overflow(windowIn(messageOf(error))) : undefined;
    const compacts = (error: unknown): boolean => overflowOf(error) !== undefined;
    let response: Repaired;
    try {
      response = await callWithRepairs(withCleanStream(model), request, conversation, { declined, compacts });
    } catch (error) {
      const output = overflowOf(error);
      if (output) return { output };
      throw error;
    }
    signal.throwIfAborted();
    const { repaired } = response;
    const reply = repaired ? { ...response.reply, repaired } : response.reply;
    const usage = usageOf(response);
    if (usage?.input && filledWindow(response, tuning, this.#cutOffAt)) {
      conversation.counted(usage.input);
      const output = this.#overflow(usage.input + usage.output);
      if (output) listener?.discard();
      if (output) return { output, usage };
    }
    if (usage?.input && !repaired && !this.#warned && conversation.seemsTruncated(usage.input)) {
      this.#warned = true;
      const message = `${model.name} counted ${usage.input} tokens, far fewer than it was sent, so its server may have dropped the rest. Raise the server's context length, or set context.tokens below it.`;
      warn("context_truncated", message);
    }
    try {
      refuseUnfinished(reply);
      return { output: await judge(reply, frame), usage };
    } catch (thrown) {
      const fault = thrown instanceof HoldfastError ? thrown : new HoldfastError("bad_reply", messageOf(thrown));
      return { output: reply, usage, fault };
    }
  }

  /** The turn that has the conversation compacted and sent again. Undefined if there is nothing left to give up. */
  #overflow(window: number | undefined): Turn | undefined {
    const { conversation } = this;
    const { next } = limitsAfterOverflow(this.#limit, conversation.tokens, window);
    if (!conversation.plan(next, this.summarise !== undefined)) return undefined;
    return { parts: [], finish: "error", overflow: true, ...(window !== undefined && { window }) };
  }
}

/** The most of a reply that an error quotes. The journal has all of it. */
export const QUOTED = 10_000;

function refuseUnfinished(reply: Reply): void {
  if (reply.finish !== "length" && reply.finish !== "content-filter") return;
  const written = reply.parts.map((part) =>
    part.type === "text" ? part.text : part.type === "call" ? `${part.name} ${JSON.stringify(part.input)}` : "",
  );
  const text = clip(written.join(""), QUOTED) || "(no text)";
  throw reply.finish === "length"
    ? new HoldfastError(
        "reply_cut_off",
        `The reply was cut off by its length limit. Raise max_tokens or the model's context length, or ask for less. The reply: ${text}`,
      )
    : new HoldfastError(
        "reply_refused",
        `The model declined to answer, or a content filter stopped it. The reply: ${text}`,
      );
}
