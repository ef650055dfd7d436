// A run as the AI SDK's UI message stream: while it goes on, or from its journal alone.
import * as z from "zod";
import { audienceOf } from "../../client/access/audience.js";
import type { Caller } from "../../client/access/roles.js";
import type { Engine } from "../../client/engine.js";
import type { Run, Source } from "../../kernel/run.js";
import { replyText } from "../../sessions/history.js";
import { refusalOf } from "../http/refusals.js";
import type { Exchange } from "../http/route.js";
import { DONE, eventStream, frame } from "../http/sse.js";
import { eventsUntil, failureOf, type Piece, Reply } from "./replies.js";
import type { Chunk } from "./ui-message.js";
import { forVersion5, Parts } from "./ui-parts.js";
import { sourcePart } from "./ui-sources.js";

export const sdkKeys = {
  sdk: z
    .enum(["5", "6", "7"])
    .default("6")
    .describe("The major version of the client's `ai` package, which it does not send."),
};

export interface Reader {
  readonly engine: Engine;
  readonly caller: Caller;
  readonly query: { readonly sdk: string };
}

/** The run that a request is about, and the last of its events that the client has. */
export interface Turn {
  readonly id: string;
  readonly after: number;
  settled(): Promise<Run>;
}

/** The turn of a run that exists. It is driven here if no other process has it. */
export function turnAfter(engine: Engine, id: string, after: number): Turn {
  return { id, after, settled: () => engine.resume(id, { failed: false }) };
}

export function uiStream(call: Exchange & Reader, turn: Turn): Response {
  const frames = async function* (signal: AbortSignal): AsyncGenerator<string> {
    try {
      for await (const chunk of chunksFor(call, turn, signal)) yield frame(chunk);
    } catch (error) {
      yield frame({ type: "error", errorText: refusalOf(error, audienceOf(call.caller), call.log).message });
    }
    yield DONE;
  };
  return eventStream(call, frames, { "x-vercel-ai-ui-message-stream": "v1" });
}

/** With no `signal`, it gives what the journal has now, and `settled` need only give the run. */
export async function* chunksFor(reader: Reader, turn: Turn, signal?: AbortSignal): AsyncGenerator<Chunk> {
  for await (const chunk of chunksOf(reader, turn, signal))
    yield* reader.query.sdk === "5" ? forVersion5(chunk) : [chunk];
}

async function* chunksOf({ engine, caller }: Reader, turn: Turn, signal?: AbortSignal): AsyncGenerator<Chunk> {
  const { id, after } = turn;
  const text = new TextParts(after);
  const parts = new Parts(engine, caller);

  // A client that has its own id for a message that it continues keeps that.
  yield { type: "start", ...(after === 0 && { messageId: id }), messageMetadata: { run: id, seq: after } };
  // Today's version may show what this run's own kept from the reader.
  const reply = new Reply(await engine.internal.programOf(id).catch(() => undefined));
  const settled = turn.settled();
  const events = signal ? eventsUntil(engine, id, settled, signal) : engine.events(id, { live: false });
  const sources: Source[] = [];
  let seq = after;
  let stopped = false;
  let steered: string | undefined;
  for await (const event of events) {
    const piece = reply.hear(event);
    const chunks = "seq" in event ? await parts.hear(event) : [];
    if (event.type === "sources.cited" && reply.isSourceAt(event.path, caller)) sources.push(...event.sources);
    if (event.type === "session.steered") steered = event.into;
    if (event.type === "run.cancelled") stopped = event.by === caller.name;
    if ("seq" in event && event.seq <= after) continue;
    yield* text.say(piece);
    yield* chunks;
    if ("seq" in event) seq = event.seq;
    if (event.type !== "run.completed") continue;
    yield* text.say(reply.finish(replyText(event.output)));
    yield* text.end();
    yield* new Map(sources.map(sourcePart).map((part) => [part.sourceId, part])).values();
  }
  if (signal?.aborted) return;
  const run = await settled;
  yield* text.end();
  // An approval that the client only claimed is asked for again, because it is still open.
  for (const question of run.questions) yield* await parts.ask(question);
  const error = run.error && !stopped ? failureOf(run, caller) : undefined;
  if (error) yield { type: "error", errorText: error };
  const finishReason = stopped ? "other" : finishReasonOf(run);
  yield { type: "finish", finishReason, messageMetadata: { run: id, seq, status: run.status, error, steered } };
}

function finishReasonOf({ status, questions }: Run): string {
  // One that waits for its turn or for a timer has asked nothing.
  if (status === "waiting") return questions.length > 0 ? "tool-calls" : "other";
  return status === "completed" ? "stop" : "error";
}

/** Puts each passage of a reply in a text part of its own. */
class TextParts {
  #open: string | undefined;
  #count = 0;

  constructor(private readonly after: number) {}

  *say(piece: Piece | undefined): Generator<Chunk> {
    if (!piece) return;
    if (piece.fresh || this.#open === undefined) {
      yield* this.end();
      this.#open = `${this.after}.${this.#count++}`;
      yield { type: "text-start", id: this.#open };
    }
    yield { type: "text-delta", id: this.#open, delta: piece.text };
  }

  *end(): Generator<Chunk> {
    if (this.#open !== undefined) yield { type: "text-end", id: this.#open };
    this.#open = undefined;
  }
}
