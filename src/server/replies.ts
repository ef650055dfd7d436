import type { DeltaEvent, RunEvent } from "../engine/event.js";
import { placeOf } from "../engine/paths.js";
import type { Run } from "../engine/run.js";
import type { Engine } from "../project/engine.js";
import type { Version } from "../project/programs.js";
import { asText, isObject, own } from "../workflow/json.js";
import { type Caller, has } from "./roles.js";

/** A run's events with its deltas, until `rest` settles: when the run has ended, or waits for something new. */
export async function* eventsUntil(
  engine: Engine,
  id: string,
  rest: Promise<Run>,
  left: AbortSignal,
): AsyncGenerator<RunEvent | DeltaEvent> {
  const rested = new AbortController();
  const stop = (): void => rested.abort();
  rest.then(stop, stop);
  let after = 0;
  for await (const event of engine.events(id, {
    follow: true,
    deltas: true,
    signal: AbortSignal.any([left, rested.signal]),
  })) {
    if ("seq" in event) after = event.seq;
    yield event;
  }
  if (!left.aborted) yield* engine.events(id, { after, live: false });
}

/** Why a run gave no reply. A failure's message can quote anything in the run, so it is for those who may read that. */
export function failureOf({ error }: Run, caller: Caller): string {
  if (!error) return "The run was cancelled.";
  return has(caller, "browse") ? error.message : "The run failed.";
}

/** Text to add to what a client has. `fresh` begins a new passage. */
export interface Piece {
  readonly text: string;
  readonly fresh: boolean;
}

/**
 * Picks out of a run's deltas those that are its reply. What other steps write, such as a triage or a draft, is never
 * shown as the reply. Chat protocols cannot take text back, so a passage that turns out wrong is followed by the right one.
 */
export class Reply {
  readonly #steps: ReadonlySet<string>;
  /** The model call that is being passed on, and what it has written. */
  #call: string | undefined;
  #ended = false;
  #text = "";

  constructor(version: Version) {
    this.#steps = replySteps(version);
  }

  /** Whether the model call at this path writes the reply. */
  isWrittenAt(path: string): boolean {
    return this.#steps.has(/^(\w+)\/turn$/.exec(placeOf(path))?.[1] ?? "");
  }

  hear(event: RunEvent | DeltaEvent): Piece | undefined {
    if (event.path === this.#call && /^model\.(finished|failed)$/.test(event.type)) this.#ended = true;
    if (event.type === "model.discarded" && event.path === this.#call) {
      this.#call = undefined;
      this.#text = "";
      return { text: "[That was cut off. Starting again.]", fresh: true };
    }
    if (event.type !== "model.delta" || event.kind !== "text") return undefined;
    const fresh = event.path !== this.#call || this.#ended;
    if (fresh) {
      if (!this.isWrittenAt(event.path) || (this.#call !== undefined && !this.#ended)) return undefined;
      [this.#call, this.#ended, this.#text] = [event.path, false, ""];
    }
    this.#text += event.text;
    return { text: event.text, fresh };
  }

  /** What the client still lacks of the final text. */
  finish(final: string): Piece | undefined {
    if (this.#text.trim() === final.trim()) return undefined;
    const continues = this.#text !== "" && final.startsWith(this.#text);
    return { text: continues ? final.slice(this.#text.length) : final, fresh: !continues };
  }
}

/** The steps whose text can be the run's output as it stands. */
function replySteps({ program: { plan, definition } }: Version): Set<string> {
  const source = own(definition.documents, definition.entry);
  const output = isObject(source) ? source.output : undefined;
  const named = /^\$\{\s*steps\.(\w+)\s*\}\s*$/.exec(asText(output ?? null))?.[1];
  const { steps } = plan.block;
  const chosen = steps.filter((step, position) => {
    if (plan.block.output) return step.name === named;
    // The last step that runs gives the output, so every later one must be a branch that may not.
    return step.dependants.length === 0 && steps.slice(position + 1).every((later) => later.after ?? later.if);
  });
  return new Set(
    chosen.filter(({ kind, shape }) => kind === "prompt" && shape?.().type === "string").map(({ name }) => name),
  );
}
