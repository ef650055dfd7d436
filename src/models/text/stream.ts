import { type Listener, type Model, type Request, type Response, textOf } from "../model.js";
import { answerText, closesOnly } from "./reasoning.js";
import { readTextCalls } from "./tool-calls.js";

// A local model may write its reasoning and its tool calls into its text. A listener must not get them as the answer.

const OPENING_TAGS = ["<think>", "<thinking>"];
const CLOSING_TAGS = ["</think>", "</thinking>"];
const HARMONY = ["<|channel|>", "<|start|>"];
const CALL_MARKUP = ["<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>", "<|tool_call|>"];
const BARE_CALLS = ['{"name"', '{"tool'];

/** The models whose last streamed reply began in reasoning, with no opening tag. */
const beginsReasoning = new WeakSet<Model>();

/** The model's listener hears reasoning as reasoning, and hears nothing of a call that is written as text. */
export function withCleanStream(model: Model): Model {
  const call: Model["call"] = (request) =>
    request.listener ? callCleanly(model, request, request.listener) : model.call(request);
  return { name: model.name, call };
}

async function callCleanly(model: Model, request: Request, listener: Listener): Promise<Response> {
  const { tools, schema } = request;
  const calls = tools.length === 0 ? [] : schema ? CALL_MARKUP : [...CALL_MARKUP, ...BARE_CALLS];
  const stream = new CleanStream(listener, [...HARMONY, ...calls], beginsReasoning.has(model));
  const response = await model.call({ ...request, listener: stream });
  const { reply } = response;
  const text = textOf(reply);
  if (closesOnly(text)) beginsReasoning.add(model);
  else beginsReasoning.delete(model);
  const { kind } = readTextCalls(reply, tools);
  if (kind === "alone") stream.finish("");
  else if (kind === "none") stream.finish(answerText(text));
  return response;
}

class CleanStream implements Listener {
  /** `held` passes nothing on until the reply has ended, and it is known what the rest of it is. */
  #state: "start" | "reasoning" | "text" | "held" = "start";
  /** What may be the start of a mark. */
  #pending = "";
  /** The text that the listener has. */
  #heard = "";
  /** Whether a closing tag may still turn all the text so far into reasoning. */
  #mayClose = true;

  constructor(
    private readonly listener: Listener,
    /** The marks from which text is held back. */
    private readonly holds: readonly string[],
    private readonly beginsReasoning: boolean,
  ) {}

  delta(kind: "text" | "reasoning", text: string): void {
    if (kind === "reasoning") this.listener.delta(kind, text);
    else if (this.#state !== "held") {
      this.#pending += text;
      while (this.#advance());
    }
  }

  discard(): void {
    [this.#state, this.#pending, this.#heard, this.#mayClose] = ["start", "", "", true];
    this.listener.discard();
  }

  /** Gives the listener what it lacks of the reply's text. */
  finish(text: string): void {
    if (text.startsWith(this.#heard)) this.#say(text.slice(this.#heard.length));
    else if (this.#heard.trim() !== text.trim()) {
      this.discard();
      this.#say(text);
    }
  }

  /** Passes on the pending text up to its next mark, and says whether there was one. */
  #advance(): boolean {
    switch (this.#state) {
      case "start":
        return this.#begin();
      case "reasoning": {
        const { before, mark } = this.#take(CLOSING_TAGS);
        if (before) this.listener.delta("reasoning", before);
        if (mark) [this.#state, this.#mayClose] = ["start", false];
        return mark !== undefined;
      }
      case "text": {
        const { before, mark } = this.#take(this.#mayClose ? [...CLOSING_TAGS, ...this.holds] : this.holds);
        this.#say(before);
        if (mark && CLOSING_TAGS.includes(mark)) this.#close(mark);
        else if (mark) this.#state = "held";
        return mark !== undefined;
      }
      case "held":
        return false;
    }
  }

  #begin(): boolean {
    const text = this.#pending.trimStart();
    const marks = [...OPENING_TAGS, ...this.holds];
    if (marks.some((mark) => mark.startsWith(text))) {
      // Spaces before the first word are passed on with it, but not without end.
      if (this.#pending.length > 100) this.#pending = text;
      return false;
    }
    const opening = OPENING_TAGS.find((tag) => text.startsWith(tag));
    if (!this.#mayClose || marks.some((mark) => text.startsWith(mark))) this.#pending = text.slice(opening?.length);
    this.#state = opening || (this.beginsReasoning && this.#mayClose) ? "reasoning" : "text";
    return true;
  }

  #close(tag: string): void {
    const heard = this.#heard;
    if (closesOnly(heard + tag)) {
      this.listener.discard();
      this.listener.delta("reasoning", heard);
      [this.#state, this.#heard] = ["start", ""];
    } else this.#say(tag);
    this.#mayClose = false;
  }

  /** Takes the pending text up to the first of these marks, and that mark. What may become one stays pending. */
  #take(marks: readonly string[]): { before: string; mark?: string } {
    const text = this.#pending;
    for (const { index } of text.matchAll(/[<[{]/g)) {
      const mark = marks.find((mark) => mark.startsWith(text.slice(index, index + mark.length)));
      if (mark === undefined) continue;
      const whole = index + mark.length <= text.length;
      this.#pending = text.slice(whole ? index + mark.length : index);
      return { before: text.slice(0, index), ...(whole && { mark }) };
    }
    this.#pending = "";
    return { before: text };
  }

  #say(text: string): void {
    this.#heard += text;
    if (text) this.listener.delta("text", text);
  }
}
