import { type Call, callsOf, type Reply, textOf } from "../models/model.js";
import { type JsonType, parseJsonReply, ReplyError } from "../models/text/json-reply.js";
import { answerText } from "../models/text/reasoning.js";
import { asCalls, readTextCalls } from "../models/text/tool-calls.js";
import { HoldfastError } from "../plumbing/errors.js";
import { clip, type Json, type JsonObject, toJson } from "../plumbing/json.js";
import { issuesText } from "../schema/schema.js";
import { typesOf } from "../workflow/expression/shape.js";
import type { Frame } from "../workflow/run/frame.js";
import type { Agent } from "./agent.js";
import { Repeats } from "./repeats.js";
import type { Turn } from "./round.js";
import { FINISH, finishedWith, setupOf, wireName } from "./setup.js";
import { QUOTED } from "./turn.js";

/** What is wrong with a reply, and what its model should do about it. */
interface Flaw {
  readonly flaw: string;
  readonly fix: string;
}

/** Decides what each reply of one task comes to: calls to run, the result, or a correction. */
export class Review {
  readonly #repeats = new Repeats();
  readonly #called = new Set<string>();
  #turns = 0;
  #corrected = false;

  constructor(private readonly agent: Agent) {}

  /** Takes in a turn that did not end the task, whether fresh or recorded. */
  add(turn: Turn, calls: readonly Call[]): void {
    this.#turns++;
    this.#corrected = turn.correction !== undefined;
    for (const { name } of calls) this.#called.add(name);
    if (calls.length > 0) this.#repeats.add(calls, turn.notice !== undefined);
  }

  /** Whether the reply in hand is the last that the task may have. */
  isLast(frame: Frame): boolean {
    return this.#turns + 1 >= (this.agent.turns ?? frame.limits.turns);
  }

  /** A model gets one chance to put a reply right. */
  async judge(given: Reply, frame: Frame): Promise<Turn> {
    const last = this.isLast(frame);
    const { reply, flaw } = this.#readCalls(given);
    const calls = callsOf(reply);
    const [finish] = this.agent.finish && calls.length === 1 && calls[0]?.name === FINISH ? calls : [];
    if (!flaw && !finish && calls.length > 0) return this.#admit(reply, calls, frame, last);

    const outcome = flaw ?? (await (finish ? this.#finished(finish) : this.#answered(textOf(reply), frame)));
    if (!("flaw" in outcome)) return { ...reply, ...outcome };
    if (!this.#corrected && !last) return { ...reply, correction: `${outcome.flaw} ${outcome.fix}` };
    const said = finish ? JSON.stringify(finish.input) : textOf(reply);
    throw new HoldfastError(
      "bad_reply",
      said.trim() ? `${outcome.flaw} The reply: ${clip(said, QUOTED)}` : outcome.flaw,
    );
  }

  /** Turns a reply that is nothing but calls, written as text, into calls. No prose is read for what the model meant. */
  #readCalls(reply: Reply): { reply: Reply; flaw?: Flaw } {
    if (reply.finish === "error")
      return { reply, flaw: { flaw: "The model gave up on its reply, or wrote a broken call.", fix: "Try again." } };
    const { tools } = setupOf(this.agent);
    const found = readTextCalls(reply, tools);
    switch (found.kind) {
      case "none":
        return { reply };
      case "broken": {
        const fix = `Call one of your tools (${tools.map(({ name }) => name).join(", ")}), or answer without one.`;
        return { reply, flaw: { flaw: found.fault, fix } };
      }
      case "among_text": {
        // A model that has been asked, and still only quotes the call, has answered.
        if (found.quoted && this.#corrected) return { reply };
        const flaw = `The call to ${found.name} was not made, because the reply has other text too.`;
        const fix = `If you meant to call ${found.name}, send that one call alone, with no words before or after it, and wait for its result. If not, answer without it.`;
        return { reply, flaw: { flaw, fix } };
      }
      case "alone":
        return { reply: asCalls(reply, found.calls) };
    }
  }

  #admit(reply: Reply, calls: readonly Call[], frame: Frame, last: boolean): Turn {
    const names = (called: Iterable<string>): string =>
      [...new Set(called)].map((name) => this.#nameOf(name)).join(", ");
    const these = calls.map(({ name }) => name);
    if (last) {
      const limit = `${this.agent.turns === undefined ? "limits.turns" : 'its "turns"'} (${this.#turns + 1})`;
      const message = `The agent had no answer after ${limit} turns. It called ${names([...this.#called, ...these])}. Narrow the task, or raise the limit.`;
      throw new HoldfastError("limit_turns", message, { final: true });
    }
    if (this.agent.onRepeat === "ignore" || !this.#repeats.closes(calls)) return reply;
    const message = `The model is stuck in a loop: it calls ${names(these)} with the same arguments a third time.`;
    if (this.agent.onRepeat === "fail") throw new HoldfastError("model_repeats", message);
    frame.warn("model_repeats", message);
    return {
      ...reply,
      notice: "[You have now made the same calls three times. Do something else, or give your answer.]",
    };
  }

  #nameOf(written: string): string {
    const offered = this.agent.tools.get(wireName(written));
    return offered && "binding" in offered ? offered.binding.name : written;
  }

  async #answered(text: string, frame: Frame): Promise<Flaw | { value?: Json }> {
    const { schema, tools } = this.agent;
    if (!answerText(text).trim()) {
      // Ollama drops a call that it cannot read, such as one with no arguments, and gives an empty reply.
      const again = 'If you called a tool, call it again with "name" and "arguments", which is {} if it takes none.';
      return {
        flaw: "The reply is empty.",
        fix: tools.size > 0 ? `${again} If not, give your answer.` : "Give your answer.",
      };
    }
    const fix = "Reply with the corrected JSON alone.";
    let outcome: Flaw | { value?: Json } = {};
    try {
      if (schema) outcome = await this.#validated(parseJsonReply(text, { expect: expectedBy(schema.accepts) }), fix);
    } catch (error) {
      if (!(error instanceof ReplyError)) throw error;
      return { flaw: error.fault, fix };
    }
    if (!("flaw" in outcome) && tools.size > 0 && this.#called.size === 0)
      frame.warn("tools_unused", "The model answered without calling any of its tools.");
    return outcome;
  }

  async #finished({ input }: Call): Promise<Flaw | { value: Json }> {
    const result = finishedWith(input, this.agent);
    const fix = `Call ${FINISH} again.`;
    if (result !== undefined && this.agent.schema) return this.#validated(result, fix);
    return typeof result === "string" ? { value: result } : { flaw: `${FINISH} was not given its "result".`, fix };
  }

  async #validated(value: Json, fix: string): Promise<Flaw | { value: Json }> {
    const verdict = (await this.agent.schema?.validate(value)) ?? { value };
    if (verdict.issues) return { flaw: `The reply does not fit the schema: ${issuesText(verdict.issues)}.`, fix };
    return { value: toJson(verdict.value, "the reply") };
  }
}

const JSON_TYPES: readonly JsonType[] = ["object", "array", "string", "number", "boolean", "null"];

/** The types that a schema allows at its root. Undefined if it does not say. */
function expectedBy(schema: JsonObject = {}): JsonType[] | undefined {
  const types = typesOf(schema);
  return types && JSON_TYPES.filter((type) => types.includes(type));
}
