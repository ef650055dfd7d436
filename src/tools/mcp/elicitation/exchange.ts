// One request of a call: the answers that go with it, and the questions that come during it or in place of its result.

import {
  type CallToolResult,
  type ElicitRequestParams,
  type ElicitResult,
  type InputRequiredResult,
  isInputRequiredResult,
  isSpecType,
  ProtocolError,
  ProtocolErrorCode,
  UrlElicitationRequiredError,
} from "@modelcontextprotocol/client";
import { HALTED } from "../../../kernel/journal/failure.js";
import { asked } from "../../../kernel/program/question.js";
import type { Scope } from "../../../kernel/program/scope.js";
import { LONGEST_TIMER } from "../../../plumbing/duration.js";
import { HoldfastError, messageOf } from "../../../plumbing/errors.js";
import { clip } from "../../../plumbing/json.js";
import type { Masker } from "../../secrets/mask.js";
import { type Asked, type Dialogue, InputNeeded, type Waiting } from "./dialogue.js";
import { rest } from "./open-call.js";
import { type Request, requestFrom, responseOf } from "./request.js";

const MOST_ROUNDS = 100;
/** How long a call stays open for an answer, unless its run is held for longer. */
const OPEN_FOR = 3_600_000;

export type Reply = CallToolResult | InputRequiredResult;

export class Exchange {
  readonly #keys: string[];
  /** Set if this request carries the answers of a round trip. */
  readonly #answering: Waiting | undefined;
  readonly #dropped = new AbortController();
  /** The question that the server has asked inside this request, until it is given the answer. */
  #open: { readonly question: Asked; readonly scope: Scope; readonly asking: Promise<unknown> } | undefined;
  #endRest: (() => void) | undefined;
  #turn: Promise<unknown> = Promise.resolve();
  #fault: unknown;
  #confused = false;

  constructor(
    private readonly dialogue: Dialogue,
    private readonly masker: Masker,
  ) {
    const { waiting, keys } = dialogue.state;
    this.#keys = waiting ? [...keys] : [];
    this.#answering = waiting?.how === "round-trip" ? waiting : undefined;
  }

  /** Aborts when the request is to be given up. */
  get dropped(): AbortSignal {
    return this.#dropped.signal;
  }

  /** What the request has besides its tool and arguments. */
  get params(): { inputResponses?: Record<string, ElicitResult>; requestState?: string } {
    if (!this.#answering) return {};
    const { questions, requestState } = this.#answering;
    const responses = Object.entries(questions).map(([name, { key, request }]) => [
      name,
      responseOf(request, asked(this.dialogue.scope, key)?.decision),
    ]);
    return { inputResponses: Object.fromEntries(responses), ...(requestState !== undefined && { requestState }) };
  }

  /** The call's result. Throws `InputNeeded` if there has to be another request. */
  async resultOf(request: Promise<Reply>): Promise<CallToolResult> {
    let reply: Reply;
    try {
      reply = await request.finally(() => this.#end());
    } catch (thrown) {
      if (this.dialogue.scope.aborted) throw thrown;
      throw this.#fault ?? this.#unanswered(messageOf(thrown)) ?? this.#afterError(thrown);
    }
    if (isInputRequiredResult(reply)) throw this.#roundTrip(reply);
    if (reply.isError && this.#confused) throw this.#confusion();
    const said = reply.isError && reply.content?.find((block) => block.type === "text");
    const unanswered =
      reply.isError && this.#unanswered(`The call failed while it waited${said ? `: ${said.text}` : ""}`);
    if (unanswered) throw unanswered;
    // The server has gone on without its answer.
    this.#open?.scope.stop();
    return reply;
  }

  answer(params: ElicitRequestParams, withdrawn: AbortSignal): Promise<ElicitResult> {
    const answered = this.#turn.then(() => this.#answer(params, withdrawn));
    this.#turn = answered.catch(() => {});
    return answered;
  }

  confused(): void {
    this.#confused = true;
  }

  async #answer(params: ElicitRequestParams, withdrawn: AbortSignal): Promise<ElicitResult> {
    const { dialogue } = this;
    try {
      if (this.dropped.aborted) return await never();
      // It has given up on its last question, and gone on.
      this.#open?.scope.stop();
      const question = this.#name(params);
      this.#wait({ how: "in-call", questions: { question } });
      const scope = dialogue.scope.child("");
      const asking = dialogue.answerTo(question, scope);
      this.#open = { question, scope, asking };
      const over = Promise.race([aborted(withdrawn), aborted(this.dropped)]);
      this.#rest();
      await Promise.race([asking, over]).finally(() => this.#endRest?.());
      // Whoever has the run next may take it that the server has had no answer, until this is committed.
      const { waiting: _waiting, ...state } = dialogue.state;
      if (!this.dropped.aborted) dialogue.state = state;
      await Promise.race([scope.execution.batcher.committed(), over]);
      if (this.dropped.aborted) return await never();
      if (withdrawn.aborted) return { action: "cancel" };
      this.#open = undefined;
      return responseOf(question.request, await asking);
    } catch (thrown) {
      if (thrown !== HALTED) this.#fault = thrown;
      this.#dropped.abort(new Error("The run stopped while the call waited."));
      return never();
    }
  }

  #rest(): void {
    const { hold = 0 } = this.dialogue.settings;
    const drop = (): void => this.#dropped.abort(new Error("The call could not stay open any longer."));
    const timer = setTimeout(drop, Math.min(Math.max(hold, OPEN_FOR), LONGEST_TIMER));
    const end = rest(this.dialogue.scope, hold);
    this.#endRest = () => {
      this.#endRest = undefined;
      clearTimeout(timer);
      end();
    };
  }

  #end(): void {
    this.#endRest?.();
    this.#dropped.abort();
  }

  /** What to throw if the request has failed for want of an answer. A question that is open stays so. */
  #unanswered(cause: string): Error | undefined {
    const { dialogue } = this;
    if (!this.#open) return undefined;
    const { question, asking } = this.#open;
    dialogue.state = {
      ...dialogue.state,
      waiting: { how: "in-call", questions: { question }, lost: this.#said(cause) },
    };
    return new InputNeeded(asking);
  }

  #confusion(): HoldfastError {
    const { call, server } = this.dialogue;
    const fix = `Set mcp.${server}.elicitation.serial to true in holdfast.yaml.`;
    const message = `${call.name} failed: its server asked during several calls at once, and does not say which question is about which. ${fix}`;
    return new HoldfastError("tool_failed", message);
  }

  #afterError(thrown: unknown): unknown {
    const { dialogue } = this;
    const error = thrown instanceof Error ? thrown.cause : undefined;
    if (error instanceof ProtocolError && this.#confused) return this.#confusion();
    if (error instanceof UrlElicitationRequiredError && error.elicitations.length > 0) {
      const questions = error.elicitations.map((params, index) => [index, this.#name({ ...params, mode: "url" })]);
      this.#wait({ how: "prerequisite", questions: Object.fromEntries(questions) });
      return new InputNeeded();
    }
    // A server's state lasts only minutes, or as long as its process. It is given one more chance for each answer.
    const invalid = error instanceof ProtocolError && error.code === ProtocolErrorCode.InvalidParams;
    const refused = this.#keys.at(-1) ?? "";
    if (!invalid || this.#answering?.requestState === undefined || dialogue.state.refused === refused) return thrown;
    dialogue.state = {
      ...dialogue.state,
      refused,
      waiting: { ...this.#answering, lost: this.#said(messageOf(thrown)) },
    };
    return new InputNeeded();
  }

  #roundTrip({ inputRequests = {}, requestState }: InputRequiredResult): InputNeeded {
    const questions = Object.entries(inputRequests).map(([name, request]) => {
      if (isSpecType.ElicitRequest(request)) return [name, this.#name(request.params as ElicitRequestParams)];
      const message = `${this.dialogue.call.name} failed: its server wants ${clip(String(request?.method), 80)}, and Holdfast answers only well-formed elicitation requests.`;
      throw new HoldfastError("tool_failed", message);
    });
    const state = requestState !== undefined && { requestState };
    this.#wait({ how: "round-trip", questions: Object.fromEntries(questions), ...state });
    return new InputNeeded();
  }

  #name(params: ElicitRequestParams): Asked {
    const { dialogue } = this;
    if (dialogue.isOff)
      throw new HoldfastError(
        "tool_failed",
        `${dialogue.call.name} failed: it asks for input, and elicitation is off.`,
      );
    return dialogue.name(this.masker.json(requestFrom(dialogue.server, params)) as Request, this.#keys);
  }

  #wait(waiting: Waiting): void {
    const { state, call } = this.dialogue;
    if (state.rounds >= MOST_ROUNDS)
      throw new HoldfastError("tool_failed", `${call.name} failed: it still needs input after ${MOST_ROUNDS} rounds.`);
    this.dialogue.state = { ...state, rounds: state.rounds + 1, keys: [...this.#keys], waiting };
  }

  #said(cause: string): string {
    return clip(this.masker.text(cause), 500).replace(/\.?$/, ".");
  }
}

/** For a request whose call is over. Any reply, even an error, would let the tool go on with nobody to record that. */
function never(): Promise<never> {
  return new Promise(() => {});
}

function aborted(signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => (signal.aborted ? resolve(undefined) : signal.addEventListener("abort", resolve)));
}
