import type { DeltaEvent, RunEvent } from "../../events/event.js";
import { implicitCallAt, isModelsCall, turnAt } from "../../events/paths.js";
import type { Source } from "../../kernel/run.js";
import { cached } from "../../plumbing/maps.js";
import { replyText } from "../../sessions/history.js";
import { type Output, oneLine, safe } from "./output.js";
import { sourcesLines } from "./sources-text.js";

/** Prints a conversation's replies as they are written, with notes on what its agents do. */
export class Transcript {
  /** The steps that speak in the conversation, each after its run's id. Other models' text is not for the reader. */
  readonly #speakers = new Set<string>();
  /** The newest reply that was printed as it was written. */
  #streamed = { path: "", text: "" };
  #midLine = false;
  /** The runs whose reply has been printed. A message that steered another run has that one's. */
  readonly #answered = new Set<string>();
  /** Those of the answer that each run is about to give. */
  readonly #sources = new Map<string, Source[]>();

  constructor(private readonly output: Output) {}

  hear(event: RunEvent | DeltaEvent): void {
    const at = `${event.run} ${event.path}`;
    const implicit = event.type === "tool.started" ? implicitCallAt(at) : undefined;
    if (implicit?.name === "history") this.#speakers.add(implicit.step);
    else if (event.type === "tool.started" && isModelsCall(event.path)) this.aside(`${event.name}…`);
    else if (event.type === "sources.cited") cached(this.#sources, event.run, () => []).push(...event.sources);
    else if (event.type === "route.chosen") this.aside(`→ ${event.outcome}`);
    else if (event.type === "model.discarded" && at === this.#streamed.path) {
      this.#streamed = { path: "", text: "" };
      this.aside("(That is void: the reply starts again.)");
    } else if (event.type === "model.delta" && event.kind === "text" && this.#speakers.has(turnAt(at)?.step ?? at)) {
      if (at !== this.#streamed.path) this.#endLine();
      this.#streamed = { path: at, text: (at === this.#streamed.path ? this.#streamed.text : "") + event.text };
      this.#print(event.text);
    } else if (event.type === "session.steered" && this.#answered.has(event.into)) this.#answered.add(event.run);
    else if (event.type === "run.completed" && !this.#answered.has(event.run)) {
      this.#answered.add(event.run);
      const reply = replyText(event.output);
      const { path, text } = this.#streamed;
      this.#endLine();
      if (!path.startsWith(`${event.run} `) || text.trim() !== reply.trim()) this.#print(reply);
      this.#endLine();
      for (const line of new Set(sourcesLines(this.#sources.get(event.run))))
        this.output.note(this.output.paint("dim", line));
      this.#sources.delete(event.run);
    } else if (event.type === "run.waiting" || event.type === "run.failed") this.#endLine();
  }

  #print(text: string): void {
    process.stdout.write(process.stdout.isTTY ? safe(text) : text);
    if (text !== "") this.#midLine = !text.endsWith("\n");
  }

  #endLine(): void {
    if (this.#midLine) this.#print("\n");
  }

  aside(text: string): void {
    this.#endLine();
    this.output.note(this.output.paint("dim", oneLine(text)));
  }
}
