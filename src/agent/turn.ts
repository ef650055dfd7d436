import { digestOf } from "../engine/digest.js";
import { effect, type Performed, recorded } from "../engine/effect.js";
import { HALTED } from "../engine/failure.js";
import type { Frame } from "../engine/frame.js";
import type { Listener, Model, Reply } from "../models/model.js";
import { HoldfastError, hasCode, messageOf } from "../workflow/errors.js";
import { clip, type Json } from "../workflow/json.js";
import type { Agent } from "./agent.js";
import { Budget } from "./budget.js";
import { CHARACTERS_PER_TOKEN, type Compaction, Conversation, type Opening } from "./conversation.js";
import type { Turn } from "./round.js";
import type { Setup } from "./setup.js";

/** Says what a fresh reply comes to. What it throws fails the model's effect, so a retry asks again. */
export type Judge = (reply: Reply, frame: Frame, listener: Listener | undefined) => Turn | Promise<Turn>;

/** A conversation that was refused as too long is compacted as if its budget were this share of its size. */
const AFTER_OVERFLOW = 0.8;

const hashes = new WeakMap<Setup, string>();

/** The model calls of one conversation, each an effect at `/turn[n]`. */
export class Turns {
  readonly conversation: Conversation;
  /** The number of the next turn. */
  number = 0;
  readonly #opening: Opening;
  #model: Model | undefined;
  #warned = false;

  constructor(
    private readonly frame: Frame,
    private readonly choose: Agent["model"],
    setup: Setup,
    task: Omit<Opening, "setup">,
    private budget = Infinity,
  ) {
    const hash = hashes.get(setup) ?? digestOf(setup);
    hashes.set(setup, hash);
    this.#opening = { ...task, setup: hash };
    this.conversation = new Conversation(setup, hash);
  }

  /** The next reply, from the journal or from the model, and the frame that its calls go under. */
  async next(judge: Judge): Promise<{ turn: Turn; frame: Frame }> {
    const { conversation } = this;
    for (;;) {
      const compacted = conversation.plan(this.budget);
      if (compacted) conversation.compact(compacted);
      const frame = this.frame.child(`/turn[${this.number}]`);
      const turn = (recorded(frame)?.output ?? (await this.#call(frame, compacted, judge))) as Turn;
      const entry = frame.execution.journal.effects.get(frame.path)?.entry;
      if (entry?.type === "effect.finished" && entry.usage) conversation.counted(entry.usage.input);
      this.number++;
      if (!turn.overflow) return { turn, frame };
      this.budget = conversation.tokens * AFTER_OVERFLOW;
    }
  }

  async #call(frame: Frame, compacted: Compaction | undefined, judge: Judge): Promise<Json> {
    const { execution, limits } = frame;
    const { conversation, number } = this;
    // User code may have changed since the last process, so each records the setup that it goes on with.
    const first = this.#model ? undefined : number === 0 ? this.#opening : { setup: this.#opening.setup };
    this.#model ??= await reachable(frame, this.choose);
    const model = this.#model;
    const { setup: hash } = this.#opening;
    if (!execution.journal.kept.has(hash)) execution.record({ type: "value.kept", hash, value: conversation.setup });
    const admit = (): void => {
      const { usage } = execution.journal;
      if (usage.input + usage.output >= limits.tokens) {
        const message = `The run has used ${usage.input + usage.output} tokens, and limits.tokens is ${limits.tokens}. Narrow the task, or raise the limit.`;
        throw new HoldfastError("limit_tokens", message, { final: true });
      }
      if (compacted)
        frame.warn(
          "context_compacted",
          `The conversation was compacted to about ${Math.round(conversation.tokens)} tokens.`,
        );
    };
    return effect(limits.tokens === Infinity ? frame : this.#withShare(frame), {
      kind: "model",
      name: model.name,
      input: compacted ? { ...first, compacted } : first,
      digest: conversation.digest,
      idempotent: true,
      admit,
      perform: ({ signal }) => this.#perform(frame, model, signal, judge),
    });
  }

  #withShare(turn: Frame): Frame {
    const { setup, tokens } = this.conversation;
    // Until the model has counted a request, the estimate leaves out the setup.
    const sent = tokens + (this.number === 0 ? JSON.stringify(setup).length / CHARACTERS_PER_TOKEN : 0);
    const frame = turn.child("");
    frame.watchers = [...turn.watchers, Budget.of(turn).share(turn.limits.tokens, sent, setup.tuning.maxTokens)];
    return frame;
  }

  async #perform(frame: Frame, model: Model, signal: AbortSignal, judge: Judge): Promise<Performed> {
    const { conversation, number: turn } = this;
    const { tools, schema, tuning } = conversation.setup;
    // Whoever started the run gets one turn of the event loop in which to ask for its deltas.
    if (turn === 0 && !frame.execution.listening) await new Promise(setImmediate);
    const listener = frame.execution.listening ? listenerAt(frame) : undefined;
    const warn = (code: string, message: string): void => void (signal.aborted || frame.warn(code, message));
    const messages = [...conversation.messages];
    const limit = frame.limits.value;
    const request = { path: frame.path, turn, messages, tools, schema, tuning, limit, signal, listener, warn };
    const response = await model.call(request).catch((error: unknown) => {
      if (hasCode(error, "context_overflow") && conversation.plan(conversation.tokens * AFTER_OVERFLOW))
        return undefined;
      throw error;
    });
    if (!response) return { output: { parts: [], finish: "error", overflow: true } satisfies Turn };
    signal.throwIfAborted();
    const { reply } = response;
    const usage = response.usage.input + response.usage.output > 0 ? response.usage : undefined;
    if (usage && !this.#warned && conversation.seemsTruncated(usage.input)) {
      this.#warned = true;
      const message = `${model.name} counted ${usage.input} tokens, far fewer than it was sent, so its server may have dropped the rest. Raise the server's context length, or set context.tokens below it.`;
      warn("context_truncated", message);
    }
    try {
      refuseUnfinished(reply);
      return { output: await judge(reply, frame, listener), usage };
    } catch (thrown) {
      const fault = thrown instanceof HoldfastError ? thrown : new HoldfastError("bad_reply", messageOf(thrown));
      return { output: reply, usage, fault };
    }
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
        `The reply was cut off by its length limit. Raise max_tokens, or ask for less. The reply: ${text}`,
      )
    : new HoldfastError(
        "reply_refused",
        `The model declined to answer, or a content filter stopped it. The reply: ${text}`,
      );
}

function listenerAt({ execution, path }: Frame): Listener {
  let heard = false;
  return {
    delta(kind, text) {
      heard = true;
      execution.emit({ type: "model.delta", path, kind, text });
    },
    discard() {
      if (heard) execution.emit({ type: "model.discarded", path });
      heard = false;
    },
  };
}

/** A process that lacks a key leaves the run as it is, for one that has it. */
async function reachable(frame: Frame, choose: Agent["model"]): Promise<Model> {
  try {
    return await frame.execution.busy(choose(frame));
  } catch (obstacle) {
    frame.throwIfStopped();
    frame.execution.leave(obstacle);
    await frame.execution.holdBack(frame);
    throw HALTED;
  }
}
