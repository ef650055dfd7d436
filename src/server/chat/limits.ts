import { audienceOf } from "../../client/access/audience.js";
import type { Caller } from "../../client/access/roles.js";
import type { Engine } from "../../client/engine.js";
import type { Run } from "../../kernel/run.js";
import { type ChatLimits, chatLimitsSchema } from "../../loader/project/server-settings.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { cached } from "../../plumbing/maps.js";
import { admissionOf } from "../auth/admission.js";
import type { ChatTarget } from "./chat-targets.js";

const MINUTE = 60_000;
/** A question that nobody ever answers must not shut its user out for good. */
const COUNTED_FOR = 24 * 60 * MINUTE;

/** What a caller sends to an agent or a workflow. */
export interface Message {
  readonly target: ChatTarget;
  /** The id of its run. A message that is sent again has the same one. */
  readonly id: string | undefined;
  readonly text: string;
  readonly files?: readonly { readonly data: Uint8Array }[];
  /** The earlier messages, if the client sends them. */
  readonly history?: readonly string[];
}

/** Keeps each member of the public to what one person in a conversation needs: models cost money, and staff read questions. */
class ChatLimiter {
  readonly #limits: ChatLimits;
  /** The number of the current minute, and how many messages each user has sent in it. */
  #minute = 0;
  readonly #sent = new Map<string, number>();

  constructor(private readonly engine: Engine) {
    this.#limits = engine.project.settings.server?.chat_limits ?? chatLimitsSchema.parse({});
  }

  /** Starts the run of a message, unless that would take the caller over a limit. */
  async send(caller: Caller, message: Message, start: () => Promise<Run>): Promise<Run> {
    const admission = admissionOf(this.engine);
    if (audienceOf(caller) !== "public") return admission.start(caller, start);
    this.checkText(caller, message.text);
    const history = (message.history ?? []).reduce((bytes, text) => bytes + Buffer.byteLength(text), 0);
    if (history > this.#limits.history) {
      const fault = `The conversation is longer than ${this.#limits.history} bytes (server.chat_limits.history).`;
      throw new HoldfastError("limit_message", `${fault} Start a new one.`);
    }
    if ((message.files ?? []).reduce((bytes, { data }) => bytes + data.length, 0) > this.#limits.files) {
      const fault = `The files of a message may have ${this.#limits.files} bytes in all (server.chat_limits.files).`;
      throw new HoldfastError("limit_message", `${fault} Send less.`);
    }
    this.#count(caller.name);
    return admission.start(caller, async () => {
      // Messages that arrive together are not yet in the store. They are counted first, so that none is missed in between.
      const going = admission.going(caller.name) - 1;
      if (going + (await this.#waiting(caller.name, message)) < this.#limits.open) return start();
      const fault = `You have ${this.#limits.open} messages or questions open (server.chat_limits.open).`;
      throw new HoldfastError("limit_runs", `${fault} Send this when one has been answered.`);
    });
  }

  /** For a message, and for an answer, which a model may be sent too. */
  checkText(caller: Caller, text: string): void {
    const { message: most } = this.#limits;
    if (audienceOf(caller) !== "public" || Buffer.byteLength(text) <= most) return;
    throw new HoldfastError(
      "limit_message",
      `This is longer than ${most} bytes (server.chat_limits.message). Send less.`,
    );
  }

  #count(user: string): void {
    const minute = Math.floor(this.engine.clock.now() / MINUTE);
    if (minute !== this.#minute) this.#sent.clear();
    this.#minute = minute;
    const sent = this.#sent.get(user) ?? 0;
    if (sent >= this.#limits.per_minute) {
      const fault = `You have sent ${sent} messages in this minute (server.chat_limits.per_minute).`;
      throw new HoldfastError("limit_rate", `${fault} Send this in the next.`);
    }
    this.#sent.set(user, sent + 1);
  }

  /** Each open question counts, and so does a run that waits for something else. */
  async #waiting(user: string, { target, id }: Message): Promise<number> {
    const { workflow } = target;
    const runs = await this.engine.list({ user, workflow, status: "waiting", limit: this.#limits.open + 1 });
    const since = this.engine.clock.now() - COUNTED_FOR;
    return runs
      .filter((run) => run.id !== id && Date.parse(run.startedAt) > since)
      .reduce((count, { questions }) => count + Math.max(1, questions.length), 0);
  }
}

const limiters = new WeakMap<Engine, ChatLimiter>();

export function chatLimiterOf(engine: Engine): ChatLimiter {
  return cached(limiters, engine, () => new ChatLimiter(engine));
}
