// The questions of one call, and what the journal keeps of them, so that any process can take the call up again.
import { digestOf } from "../../../kernel/journal/digest.js";
import { Deferred, type Effect } from "../../../kernel/program/attempt.js";
import { ask } from "../../../kernel/program/question.js";
import type { Scope } from "../../../kernel/program/scope.js";
import type { Decision } from "../../../kernel/run.js";
import { hasCode } from "../../../plumbing/errors.js";
import type { Elicitation } from "../../tool-settings.js";
import { askingOf, type Request } from "./request.js";

export type Asked = { readonly key: string; readonly request: Request };

/** What a server is waiting for. */
export type Waiting = {
  /**
   * - "in-call": it keeps the call open, and has had no answer.
   * - "round-trip": it has ended the request, which is to be sent again with the answers.
   * - "prerequisite": it has refused the request, which is to be sent again as it was.
   */
  readonly how: "in-call" | "round-trip" | "prerequisite";
  /** By the server's name for each. */
  readonly questions: { readonly [name: string]: Asked };
  readonly requestState?: string;
  /** Why the answers cannot be handed over. */
  readonly lost?: string;
};

export type State = {
  /** How often the call has failed. An answer counts until it next does. */
  readonly failures: number;
  /** How many times the server has asked since then. */
  readonly rounds: number;
  /** The keys of the questions since the call last began. */
  readonly keys: readonly string[];
  readonly waiting?: Waiting;
  /** The last question whose answer the server would not take. */
  readonly refused?: string;
};

export const UNASKED: State = { failures: 0, rounds: 0, keys: [] };

/** Ends a request whose server needs an answer first. */
export class InputNeeded extends Deferred {
  /** `asking` settles with a question that is being waited for already. */
  constructor(readonly asking?: Promise<unknown>) {
    super("tool_failed", "It needs input.");
  }
}

export class Dialogue {
  readonly settings: Elicitation;
  readonly isOff: boolean;

  constructor(
    readonly scope: Scope,
    readonly call: Effect,
    readonly server: string,
    settings: Elicitation | boolean | undefined,
  ) {
    this.settings = typeof settings === "object" ? settings : {};
    this.isOff = settings === false;
  }

  get state(): State {
    return (this.scope.execution.journal.notes.get(this.#place)?.value as State | undefined) ?? UNASKED;
  }

  /** It is durable with the next commit. */
  set state(value: State) {
    this.scope.execution.record({ type: "value.noted", path: this.#place, value });
  }

  get #place(): string {
    return `${this.scope.path}$input`;
  }

  /**
   * Names a question by what it says, and adds that to `keys`. So a call that begins again finds the answer to the very
   * same question and to no other, and a server that asks twice in one go gets two answers.
   */
  name(request: Request, keys: string[]): Asked {
    const stem = `input@${this.state.failures}:${digestOf(request)}:`;
    const key = stem + keys.filter((known) => known.startsWith(stem)).length;
    keys.push(key);
    return { key, request };
  }

  /** Raises the question unless it stands, and waits. Gives nothing if it expires. */
  async answerTo({ key, request }: Asked, scope = this.scope): Promise<Decision | undefined> {
    const { hold: _hold, restart: _restart, serial: _serial, ...policy } = this.settings;
    return ask(scope, key, () => askingOf(this.server, request, this.call, policy)).catch((thrown: unknown) => {
      if (!hasCode(thrown, "expired")) throw thrown;
      return undefined;
    });
  }
}
