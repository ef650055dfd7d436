import { questionFor } from "../../client/access/audience.js";
import { type Caller, has } from "../../client/access/roles.js";
import { answerer } from "../../client/access/rules.js";
import type { Engine } from "../../client/engine.js";
import type { RunEvent } from "../../events/event.js";
import { isModelsCall } from "../../events/paths.js";
import type { Question } from "../../kernel/run.js";
import type { Json } from "../../plumbing/json.js";
import { gatedCall } from "../../questions/summary.js";
import type { Chunk } from "./ui-message.js";

const OURS = { dynamic: true, providerExecuted: true };

function called(path: string, toolName: string, input: Json): Chunk {
  return { type: "tool-input-available", toolCallId: path, toolName, input, ...OURS };
}

/** AI SDK 5 fails on the two chunks about approvals. It learns of a question from the `data-question` part alone. */
export function forVersion5(chunk: Chunk): Chunk[] {
  if (chunk.type === "tool-approval-request") return [];
  if (chunk.type !== "tool-output-denied") return [chunk];
  return [
    { type: "tool-output-error", toolCallId: chunk.toolCallId, errorText: "The call was not approved.", ...OURS },
  ];
}

/**
 * Turns a run's tool calls and questions into parts of a message. Whoever may not read the run is told only which calls
 * wait, and what they themselves are asked: what a reviewer is shown is not for whoever is being reviewed.
 */
export class Parts {
  readonly #shown = new Set<string>();
  /** The questions that the caller may answer, and the gates among all, by id. */
  readonly #mine = new Set<string>();
  readonly #gates = new Set<string>();
  readonly #reads: boolean;

  constructor(
    private readonly engine: Engine,
    private readonly caller: Caller,
  ) {
    this.#reads = has(caller, "browse");
  }

  async hear(event: RunEvent): Promise<Chunk[]> {
    const { path: toolCallId } = event;
    switch (event.type) {
      case "question.raised": {
        const call = gatedCall(questionFor(this.caller, event.question));
        const yours = await this.#yours(event.question);
        if (yours) this.#mine.add(event.question.id);
        if (!call) return [];
        this.#gates.add(event.question.id);
        this.#shown.add(toolCallId);
        return [called(toolCallId, call.name, this.#reads || yours ? call.args : {})];
      }
      case "tool.started":
        // A step's own calls, such as its reading of the session, are not part of the conversation.
        if (!this.#reads || !(isModelsCall(toolCallId) || this.#shown.has(toolCallId))) return [];
        this.#shown.add(toolCallId);
        return [called(toolCallId, event.name, event.input ?? {})];
      case "tool.progress": {
        // A report can hold whatever a result can.
        if (!this.#reads) return [];
        const { name, value } = event;
        if (this.#shown.has(toolCallId))
          return [{ type: "tool-output-available", toolCallId, output: value, preliminary: true, ...OURS }];
        return [{ type: "data-progress", id: toolCallId, data: { path: toolCallId, name, value } }];
      }
      case "tool.finished":
        if (!this.#shown.has(toolCallId)) return [];
        return [{ type: "tool-output-available", toolCallId, output: this.#reads ? event.output : null, ...OURS }];
      case "tool.failed":
      case "tool.interrupted":
      case "step.failed": {
        if (!this.#shown.has(toolCallId)) return [];
        if (event.error.code === "rejected") return [{ type: "tool-output-denied", toolCallId }];
        const brief =
          event.type === "tool.interrupted" ? "The call was cut off, and may have taken effect." : "The call failed.";
        const errorText = this.#reads ? event.error.message : brief;
        return [{ type: "tool-output-error", toolCallId, errorText, ...OURS }];
      }
      case "question.answered":
      case "question.expired":
      case "question.withdrawn": {
        const { id } = event;
        const closed = {
          type: "data-question",
          id,
          data: { id, open: false, ...(this.#mine.has(id) && { yours: true }) },
        };
        if (event.type !== "question.withdrawn" || !this.#gates.has(id)) return [closed];
        return [closed, { type: "tool-output-error", toolCallId, errorText: "The call was not made.", ...OURS }];
      }
      default:
        return [];
    }
  }

  async ask(question: Question): Promise<Chunk[]> {
    const { id, kind, path } = question;
    const yours = await this.#yours(question);
    const part = {
      type: "data-question",
      id,
      data: { ...(yours ? questionFor(this.caller, question) : { id, kind }), yours, open: true },
    };
    return kind === "gate" ? [{ type: "tool-approval-request", approvalId: id, toolCallId: path }, part] : [part];
  }

  async #yours(question: Question): Promise<boolean> {
    return (await answerer(this.engine, this.caller, question)) !== undefined;
  }
}
