import { type Caller, has } from "../../client/access/roles.js";
import type { Engine } from "../../client/engine.js";
import type { DeltaEvent, RunEvent } from "../../events/event.js";
import { withoutVisits } from "../../events/paths.js";
import { writtenIn } from "../../events/turns.js";
import { placeOf } from "../../kernel/journal/paths.js";
import type { Run } from "../../kernel/run.js";
import { answerText } from "../../models/text/reasoning.js";
import { asText, isObject, type Json, own } from "../../plumbing/json.js";
import { regionOf } from "../../workflow/check/plan.js";
import type { Program } from "../../workflow/run/program.js";

/** A run's events with its deltas, until `settled` settles: when the run has ended, or waits for something new. */
export async function* eventsUntil(
  engine: Engine,
  id: string,
  settled: Promise<Run>,
  left: AbortSignal,
): AsyncGenerator<RunEvent | DeltaEvent> {
  const stopped = new AbortController();
  const stop = (): void => stopped.abort();
  settled.then(stop, stop);
  let after: number | undefined;
  for await (const event of engine.events(id, {
    follow: true,
    deltas: true,
    signal: AbortSignal.any([left, stopped.signal]),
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
 * shown as the reply. Chat protocols cannot take text back. So nothing is passed on while another step, such as a review,
 * could still keep it from the reader, and a passage that turns out wrong is followed by the right one.
 */
export class Reply {
  readonly #block: Program["plan"]["block"] | undefined;
  /** The top-level steps that can give the run's output as it stands, and those of them that write it as text. */
  readonly #givers: ReadonlySet<string>;
  readonly #steps: ReadonlySet<string>;
  /** The top-level steps that have neither ended nor been skipped. */
  readonly #unsettled: Set<string>;
  /** The model call that is being passed on, and what it has written. */
  #call: string | undefined;
  #ended = false;
  #text = "";
  /** What it has written that the client cannot be given yet. */
  #held = "";

  /** With no program, the reply is only the run's output. */
  constructor(program: Program | undefined) {
    const givers = program ? outputSteps(program) : [];
    const writers = givers.filter(({ kind, shape }) => kind === "prompt" && shape?.().type === "string");
    this.#givers = new Set(givers.map(({ name }) => name));
    this.#steps = new Set(writers.map(({ name }) => name));
    this.#block = program?.plan.block;
    this.#unsettled = new Set(this.#block?.positions.keys());
  }

  /** Whether a caller is shown the sources of the agent at this path. What a triage read is not for whoever it judged. */
  isSourceAt(path: string, caller: Caller): boolean {
    return has(caller, "browse") || this.#givers.has(/^\w+/.exec(path)?.[0] ?? "");
  }

  /** Whether the model call at this path writes the reply, and no other step is left that could withhold it. */
  isWrittenAt(path: string): boolean {
    const step = this.#stepOf(path);
    return step !== undefined && this.#unsettled.size === (this.#unsettled.has(step) ? 1 : 0);
  }

  hear(event: RunEvent | DeltaEvent): Piece | undefined {
    this.#follow(event);
    if (event.type === "model.finished" || (event.type === "model.failed" && event.error.code === "cancelled")) {
      const rest = this.#restOf(event.path, event.output);
      if (rest) return rest;
    }
    if (event.path === this.#call && /^model\.(finished|failed)$/.test(event.type)) this.#ended = true;
    if (event.type === "model.discarded" && event.path === this.#call) {
      const shown = this.#text !== "";
      [this.#call, this.#text, this.#held] = [undefined, "", ""];
      return shown ? { text: "[That was cut off. Starting again.]", fresh: true } : undefined;
    }
    if (event.type === "model.delta" && event.kind === "text") {
      if (event.path !== this.#call || this.#ended) {
        if (this.#stepOf(event.path) === undefined || (this.#call !== undefined && !this.#ended)) return undefined;
        [this.#call, this.#ended, this.#text, this.#held] = [event.path, false, "", ""];
      }
      this.#held += event.text;
    }
    // What was held until its call ended comes with the run's output, if the run gives one.
    if (this.#held === "" || this.#ended || !this.isWrittenAt(this.#call ?? "")) return undefined;
    const piece = { text: this.#held, fresh: this.#text === "" };
    this.#text += this.#held;
    this.#held = "";
    return piece;
  }

  /** What the client still lacks of the final text. */
  finish(final: string): Piece | undefined {
    if (this.#text.trim() === final.trim()) return undefined;
    const continues = this.#text !== "" && final.startsWith(this.#text);
    return { text: continues ? final.slice(this.#text.length) : final, fresh: !continues };
  }

  /** What the client lacks of a call that has ended: all of it, if this reader came later than its deltas. */
  #restOf(path: string, output: Json | undefined): Piece | undefined {
    const heard = path === this.#call && !this.#ended;
    if (!this.isWrittenAt(path) || (!heard && this.#call !== undefined && !this.#ended)) return undefined;
    if (isObject(output) && (output.correction !== undefined || output.overflow)) return undefined;
    const [shown, whole] = [heard ? this.#text : "", answerText(writtenIn(output))];
    if (!whole.startsWith(shown) || whole.trim() === shown.trim()) return undefined;
    [this.#call, this.#ended, this.#text, this.#held] = [path, true, whole, ""];
    return { text: whole.slice(shown.length), fresh: shown === "" };
  }

  #stepOf(path: string): string | undefined {
    const step = /^(\w+)\/turn$/.exec(placeOf(path))?.[1];
    return step !== undefined && this.#steps.has(step) ? step : undefined;
  }

  #follow(event: RunEvent | DeltaEvent): void {
    if (!event.type.startsWith("step.")) return;
    const step = withoutVisits(event.path);
    const block = this.#block;
    if (!block?.positions.has(step)) return;
    if (event.type === "step.started") this.#unsettled.add(step);
    if (
      event.type === "step.finished" ||
      event.type === "step.skipped" ||
      (event.type === "step.failed" && event.handled)
    )
      this.#unsettled.delete(step);
    if (event.type === "step.again") {
      const targets = event.steps.flatMap((name) => block.positions.get(name) ?? []);
      for (const position of regionOf(block, targets)) this.#unsettled.add(block.steps[position]?.name ?? "");
    }
  }
}

/** The steps whose result can be the run's output as it stands. */
function outputSteps({ plan, definition }: Program): Program["plan"]["block"]["steps"] {
  const source = own(definition.documents, definition.entry);
  const output = isObject(source) ? source.output : undefined;
  const named = /^\$\{\s*steps\.(\w+)\s*\}\s*$/.exec(asText(output ?? null))?.[1];
  const { steps } = plan.block;
  return steps.filter((step, position) => {
    if (step.fires.length > 0) return false;
    if (plan.block.output) return step.name === named;
    // The last step that runs gives the output, so every later one must be a branch that may not.
    return step.dependants.length === 0 && steps.slice(position + 1).every((later) => later.after ?? later.if);
  });
}
