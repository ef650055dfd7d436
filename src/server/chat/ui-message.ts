// The AI SDK's UI messages, and how its stream builds one. The console bundles this file, so it imports only types.
import type { RunStatus } from "../../kernel/run.js";

/** One piece of the AI SDK's UI message stream. */
export type Chunk = { readonly type: string; readonly [field: string]: unknown };

export type UiPart = Chunk;

export interface UiMetadata {
  readonly run: string;
  /** The last of the run's events that a reply has. */
  readonly seq?: number;
  /** Of the run, once its stream has finished. */
  readonly status?: RunStatus;
  /** Why it gave no reply. */
  readonly error?: string;
  /** With `busy: steer`: the earlier run that took the message, and whose reply answers it too. */
  readonly steered?: string;
}

export interface UiMessage {
  readonly id: string;
  readonly role: "user" | "assistant";
  readonly parts: readonly UiPart[];
  readonly metadata?: UiMetadata;
}

/** The id of the user's message that began a run. The reply's id is the run's. */
export function messageIdOf(run: string): string {
  return `${run}/message`;
}

const TOOL_STATES: Readonly<Record<string, string>> = {
  "tool-input-available": "input-available",
  "tool-approval-request": "approval-requested",
  "tool-output-available": "output-available",
  "tool-output-error": "output-error",
  "tool-output-denied": "output-denied",
};

/** Builds a reply from the chunks that this server sends, as `useChat` would. */
export class MessageBuilder {
  #metadata: UiMetadata | undefined;
  /** In the order of their first chunks. */
  readonly #parts = new Map<string, UiPart>();

  constructor(private readonly id: string) {}

  get message(): UiMessage {
    const metadata = this.#metadata && { metadata: this.#metadata };
    return { id: this.id, role: "assistant", parts: [...this.#parts.values()], ...metadata };
  }

  add(chunk: Chunk): void {
    const { type, id, delta, toolCallId, sourceId, messageMetadata, transient } = chunk;
    const state = TOOL_STATES[type];
    if (type === "start" || type === "finish") this.#metadata = messageMetadata as UiMetadata;
    else if (type === "text-delta")
      this.#put(`text ${id}`, (old) => ({ type: "text", text: `${old?.text ?? ""}${delta}`, state: "done" }));
    else if (state) this.#put(`tool ${toolCallId}`, (old) => toolPart(old, state, chunk));
    else if (type.startsWith("source-")) this.#put(`source ${sourceId}`, () => chunk);
    else if (type.startsWith("data-") && !transient) this.#put(`${type} ${id}`, () => chunk);
  }

  #put(key: string, make: (old: UiPart | undefined) => UiPart): void {
    this.#parts.set(key, make(this.#parts.get(key)));
  }
}

function toolPart(old: UiPart | undefined, state: string, chunk: Chunk): UiPart {
  const {
    toolCallId,
    toolName = old?.toolName,
    input = old?.input,
    output,
    errorText,
    preliminary,
    approvalId,
  } = chunk;
  const approval =
    state === "approval-requested"
      ? { id: approvalId }
      : state === "output-denied"
        ? { id: toolCallId, approved: false }
        : undefined;
  const call = { type: "dynamic-tool", toolCallId, toolName, input, providerExecuted: true };
  return { ...call, state, output, errorText, preliminary, approval };
}
