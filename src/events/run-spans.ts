import { isoTime } from "../kernel/clock.js";
import type { Entry, EntryOf, RunStarted } from "../kernel/journal/entries.js";
import { keyPrefix } from "../kernel/journal/generations.js";
import { outwards, parentOf } from "../kernel/journal/paths.js";
import { addUsage, type Failure, NO_USAGE, type Usage } from "../kernel/run.js";
import { hashOf } from "../plumbing/hash.js";
import { isObject, type Json } from "../plumbing/json.js";
import { wholeInput } from "./long-prompts.js";
import { isDetached, stepNameAt } from "./paths.js";
import type { Ended, Span, SpanKind } from "./span.js";

/** A span that has begun. */
interface Open {
  readonly kind: SpanKind;
  readonly name: string;
  readonly path: string;
  /** The entry that began it. */
  readonly seq: number;
  readonly start: number;
  readonly parent: Open | undefined;
  readonly children: Set<Open>;
  readonly input: Json | undefined;
  id?: string;
  closed?: true;
  usage: Usage;
  outcome?: string;
  /** For a step: the agent that does its work. */
  agent?: Open;
  /** For a step: its kind, and what its own call gave. */
  stepKind?: string;
  output?: Json;
}

type End = Pick<Span, "status"> & Partial<Pick<Span, "name" | "error" | "output" | "outcome" | "by">>;

/** The kinds of step whose questions have actions that the workflow fixes. */
const ASKING: ReadonlySet<string | undefined> = new Set(["ask", "plan"]);

const hex = (length: number, ...parts: unknown[]): string => hashOf(parts.join("\n"), length);

/** Folds one run's entries into spans. It holds only what is open, and gives the same spans in any process. */
export class RunSpans {
  /** The number of the last entry. */
  seq = 0;
  #at = 0;
  #awakeSince: number | undefined;
  #started: RunStarted | undefined;
  #traceId = "";
  #first: Open | undefined;
  #root: Open | undefined;
  readonly #steps = new Map<string, Open>();
  readonly #calls = new Map<string, Open>();
  readonly #questions = new Map<string, Open>();
  /** The kinds of steps that failed or stopped. A retry or a resume goes on with them, and records no second start. */
  readonly #dormant = new Map<string, string>();
  /** The pieces of long prompts are among these. Empty without content. */
  readonly #kept = new Map<string, Json>();
  #ended: Ended[] = [];

  constructor(
    private readonly run: string,
    /** Without it, a name or an outcome is given only if an author wrote it. */
    private readonly content: boolean,
  ) {}

  /** Gives the spans that the entry ends. */
  apply(entry: Entry, at: number): Ended[] {
    this.seq++;
    this.#at = at;
    this.#ended = [];
    if (entry.type === "run.recovered" || entry.type === "run.resumed") this.#awakeSince = at;
    this.#awakeSince ??= at;
    if (entry.type.startsWith("run.")) this.#applyToRun(entry);
    else this.#applyWithin(entry);
    return this.#ended;
  }

  #applyToRun(entry: Entry): void {
    switch (entry.type) {
      case "run.started":
        this.#started = entry;
        // The time tells apart runs that have one id in different stores.
        this.#traceId =
          entry.traceparent?.split("-")[1] ?? hex(32, keyPrefix(this.run, entry.generation), entry.startedAt);
        this.#root = this.#first = this.#open("run", entry.workflow, "", undefined, entry.inputs);
        break;
      case "run.resumed":
        this.#root = this.#open("run", this.#first?.name ?? "", "", this.#first);
        break;
      case "run.recovered":
        for (const call of this.#calls.values()) this.#close(call, { status: "stopped" });
        break;
      case "run.waiting":
        this.#awakeSince = undefined;
        break;
      case "run.completed":
        this.#close(this.#root, { status: "finished", output: entry.output });
        break;
      case "run.continued":
        this.#close(this.#root, { status: "finished", outcome: "continued" });
        break;
      case "run.failed":
        this.#close(this.#root, failed(entry.error));
        break;
      case "run.cancelled":
        this.#close(this.#root, { status: "stopped", by: entry.by ?? undefined });
        break;
    }
  }

  #applyWithin(entry: Entry): void {
    switch (entry.type) {
      case "step.started":
        this.#openStep(entry.path, entry.kind);
        break;
      case "value.kept":
        if (this.content) this.#kept.set(entry.hash, entry.value);
        break;
      case "route.chosen":
        Object.assign(this.#step(entry.path) ?? {}, { outcome: entry.outcome });
        break;
      case "step.finished": {
        const step = this.#step(entry.path);
        this.#close(step, { status: "finished", output: entry.output === undefined ? step?.output : entry.output });
        break;
      }
      case "step.failed":
        this.#close(this.#step(entry.path), failed(entry.error));
        break;
      case "effect.started":
        if (!entry.reused) this.#openCall(entry);
        break;
      case "effect.finished":
      case "effect.failed":
        this.#endCall(entry);
        break;
      case "effect.abandoned":
        this.#close(this.#calls.get(entry.path), { status: "stopped" });
        break;
      case "question.raised": {
        const { id, kind, question } = entry.question;
        this.#questions.set(id, this.#open("question", kind, entry.path, this.#around(entry.path), question));
        break;
      }
      case "question.answered": {
        const { action, by, text = null } = entry.decision;
        // The options of `ask_user` are a model's words, or a step's data.
        const authored = this.#questions.get(entry.id)?.name !== "ask" || ASKING.has(this.#step(entry.path)?.stepKind);
        const outcome = this.content || authored ? action : undefined;
        this.#endQuestion(entry.id, { status: "finished", outcome, by: by ?? undefined, output: text });
        break;
      }
      case "question.expired":
        this.#endQuestion(entry.id, { status: "finished", outcome: "expired" });
        break;
      case "question.withdrawn":
        this.#endQuestion(entry.id, { status: "stopped" });
        break;
    }
  }

  #openStep(path: string, stepKind: string): Open {
    const step = this.#open("step", stepNameAt(path), path, this.#around(parentOf(path)));
    step.stepKind = stepKind;
    this.#dormant.delete(path);
    this.#steps.set(path, step);
    return step;
  }

  #step(path: string): Open | undefined {
    const kind = this.#dormant.get(path);
    return kind === undefined ? this.#steps.get(path) : this.#openStep(path, kind);
  }

  /** The span that work at this path belongs to. */
  #around(path: string): Open | undefined {
    for (const outer of outwards(path)) {
      const step = this.#step(outer);
      if (step) return step.agent ?? step;
    }
    return this.#root;
  }

  #openCall({ kind, name, path, input }: EntryOf<"effect.started">): void {
    this.#close(this.#calls.get(path), { status: "stopped" });
    let parent = this.#around(path);
    if (kind === "model" && parent && (parent.stepKind === "prompt" || parent.stepKind === "agent")) {
      const opening = this.content ? wholeInput(input, this.#kept) : input;
      const { agent, prompt } = isObject(opening) ? opening : {};
      parent.agent = this.#open("agent", typeof agent === "string" ? agent : parent.name, parent.path, parent, prompt);
      parent = parent.agent;
    }
    this.#calls.set(path, this.#open(kind, name, path, parent, input));
  }

  #endCall(entry: EntryOf<"effect.finished" | "effect.failed">): void {
    const { kind, path } = entry;
    const invented = entry.type === "effect.failed" && entry.error.code === "unknown_tool";
    const name = invented && !this.content ? "unknown" : entry.name;
    if (entry.type === "effect.finished") Object.assign(this.#steps.get(path) ?? {}, { output: entry.output });
    if (entry.reused) return;
    // A call that was refused has no start, and is worth seeing all the same.
    const call =
      this.#calls.get(path) ??
      (entry.type === "effect.failed" ? this.#open(kind, name, path, this.#around(path)) : undefined);
    if ("usage" in entry && entry.usage)
      for (let open = call; open; open = open.parent) open.usage = addUsage(open.usage, entry.usage);
    const output = "output" in entry ? entry.output : undefined;
    const { finish, model } = kind === "model" && isObject(output) ? output : {};
    this.#close(call, {
      ...(entry.type === "effect.failed" ? failed(entry.error) : { status: "finished" }),
      output,
      ...(typeof finish === "string" && { outcome: finish }),
      ...(typeof model === "string" && { name: model }),
    });
  }

  #endQuestion(id: string, end: End): void {
    this.#close(this.#questions.get(id), end);
    this.#questions.delete(id);
  }

  #open(kind: SpanKind, name: string, path: string, parent: Open | undefined, input?: Json): Open {
    const open = {
      kind,
      name,
      path,
      seq: this.seq,
      start: this.#at,
      parent,
      children: new Set<Open>(),
      input,
      usage: NO_USAGE,
    };
    parent?.children.add(open);
    return open;
  }

  /** Ends a span, and first whatever is still open beneath it. */
  #close(open: Open | undefined, end: End): void {
    if (!open || open.closed) return;
    open.closed = true;
    open.parent?.children.delete(open);
    for (const child of open.children) {
      // A detached call outlives the step that made it.
      if (open !== this.#root && this.#root && isDetached(child.path)) this.#root.children.add(child);
      else this.#close(child, child === open.agent ? end : { status: "stopped" });
    }
    this.#root?.children.delete(open);
    if (open.kind === "model" || open.kind === "tool") this.#calls.delete(open.path);
    if (open.kind === "step") this.#steps.delete(open.path);
    if (open.stepKind !== undefined && end.status !== "finished") this.#dormant.set(open.path, open.stepKind);
    const at = this.#at;
    const enclosing = (): Span[] => {
      const spans: Span[] = [];
      for (
        let outer = open.kind === "run" ? undefined : open.parent;
        outer;
        outer = outer.kind === "run" ? undefined : outer.parent
      )
        spans.push(this.#spanOf(outer, { status: "stopped" }, at));
      return spans;
    };
    const { traceparent } = this.#started ?? {};
    this.#ended.push({ span: this.#spanOf(open, end, at), enclosing, awakeSince: this.#awakeSince ?? at, traceparent });
  }

  #spanOf(open: Open, end: End, at: number): Span {
    const { kind, name, path, start, parent, input, usage, outcome } = open;
    const { workflow = "", session, user, trace = {} } = this.#started ?? {};
    return {
      kind,
      name,
      run: this.run,
      path,
      traceId: this.#traceId,
      spanId: this.#idOf(open),
      parentId: parent && this.#idOf(parent),
      startedAt: isoTime(start),
      endedAt: isoTime(at),
      // Two processes' clocks may disagree.
      duration: Math.max(0, at - start),
      usage,
      outcome,
      workflow,
      session,
      user,
      trace,
      input,
      ...end,
    };
  }

  #idOf(open: Open): string {
    open.id ??= hex(16, this.#traceId, this.run, open.seq, open.kind, open.path);
    return open.id;
  }
}

function failed(error: Failure): End {
  return { status: "failed", error };
}
