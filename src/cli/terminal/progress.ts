import type { Engine } from "../../client/engine.js";
import type { RunEvent } from "../../events/event.js";
import { isModelsCall, isNested } from "../../events/paths.js";
import { planningSteps } from "../../events/planning-steps.js";
import { progressText } from "../../events/progress-text.js";
import { formatDuration } from "../../plumbing/duration.js";
import { clip } from "../../plumbing/json.js";
import { type Output, oneLine } from "./output.js";

/** Past this many lines about nested work, only trouble and the workflow's own steps are reported. */
const MOST_NESTED_LINES = 200;
const MOST_ACTIVE_SHOWN = 6;
/** Off a terminal each report is a line of a log, so a call gets one at most this often. */
const REPORT_INTERVAL = 1000;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_INTERVAL = 80;

/** Reports on stderr while `work` runs: a line for each thing that ends and, on a terminal, what is in flight below them. */
export async function withProgress<T>(engine: Engine, output: Output, work: () => Promise<T>): Promise<T> {
  if (output.json) return work();
  const progress = new Progress(output);
  const stop = engine.on((event) => progress.hear(event));
  const timer = setInterval(() => progress.draw(true), FRAME_INTERVAL);
  try {
    return await work();
  } finally {
    stop();
    clearInterval(timer);
    progress.draw(false);
  }
}

class Progress {
  readonly #live = process.stderr.isTTY === true && process.env.TERM !== "dumb";
  readonly #started = new Map<string, number>();
  readonly #active = new Map<string, string>();
  /** When each call last had a line for a report, and a newer report that has had none. */
  readonly #reports = new Map<string, { readonly at: number; unshown?: string }>();
  readonly #lines: string[] = [];
  readonly #onlyPlans = planningSteps();
  #nested = 0;

  constructor(private readonly output: Output) {}

  hear(event: RunEvent): void {
    if (this.#onlyPlans(event)) return;
    // One command may drive several runs, whose paths are alike.
    const key = `${event.run} ${event.path}`;
    if (event.type === "tool.progress" && !this.#live) this.#report(key, progressText(event.value));
    else if (event.type.startsWith("tool.")) {
      this.#showReport(key);
      this.#reports.delete(key);
    }
    const line = this.#describe(event, key);
    if (line === undefined) return;
    const routine = isNested(event.path) && !/failed|interrupted|warning/.test(event.type);
    if (routine && ++this.#nested > MOST_NESTED_LINES) return;
    // Written before the next effect begins, so the run's id is on the screen even if that effect kills the process.
    if (this.#lines.push(line) === 1) queueMicrotask(() => this.draw(true));
    if (event.type === "run.started") this.draw(true);
  }

  #report(key: string, text: string): void {
    const last = this.#reports.get(key);
    this.#reports.set(key, { at: last?.at ?? 0, unshown: text });
    if (!last) this.#showReport(key);
  }

  #showReport(key: string): void {
    const text = this.#reports.get(key)?.unshown;
    if (text === undefined) return;
    this.#reports.set(key, { at: Date.now() });
    const path = key.slice(key.indexOf(" ") + 1);
    if (isNested(path) && this.#nested > MOST_NESTED_LINES) return;
    this.#lines.push(`${this.output.paint("dim", "…")} ${clip(oneLine(`${path} ${text}`), 400)}`);
  }

  draw(active: boolean): void {
    for (const [key, { at }] of this.#reports) if (Date.now() - at >= REPORT_INTERVAL) this.#showReport(key);
    this.output.progress(this.#lines.splice(0), this.#live && active ? this.#activeLines() : []);
  }

  #activeLines(): string[] {
    const spin = SPINNER.charAt(Math.floor(Date.now() / FRAME_INTERVAL) % SPINNER.length);
    const lines: string[] = [];
    for (const what of this.#active.values()) if (lines.push(`${spin} ${what}`) === MOST_ACTIVE_SHOWN) break;
    if (this.#active.size > lines.length) lines.push(`  and ${this.#active.size - lines.length} more`);
    if (this.#nested > MOST_NESTED_LINES) lines.push(`  ${this.#nested} nested steps and calls done`);
    return lines.map((line) => this.output.paint("dim", clip(oneLine(line), (process.stderr.columns || 80) - 1)));
  }

  #describe(event: RunEvent, key: string): string | undefined {
    const { output } = this;
    const mark = (style: "green" | "red" | "yellow" | "dim", sign: string, text: string): string =>
      `${output.paint(style, sign)} ${clip(oneLine(text), 400)}`;
    switch (event.type) {
      case "run.started":
        return mark(
          "dim",
          "run",
          `${event.run} of ${event.workflow}${event.generation ? `, generation ${event.generation}` : ""}`,
        );
      case "run.forked":
        return mark("dim", "run", `${event.run} reuses what it can of ${event.parent}`);
      case "run.recovered":
      case "run.resumed":
        return mark("dim", "run", `${event.run} ${event.type.slice("run.".length)}`);
      case "step.started":
        this.#started.set(key, Date.parse(event.at));
        return undefined;
      case "model.started":
      case "tool.started":
        this.#active.set(key, `${event.path} ${event.name}`);
        return undefined;
      case "tool.progress":
        this.#active.set(key, `${event.path} ${event.name}: ${progressText(event.value)}`);
        return undefined;
      case "timer.set":
        this.#active.set(key, `${event.path} until ${new Date(event.until).toISOString()}`);
        return undefined;
      case "timer.fired":
      case "model.abandoned":
      case "tool.abandoned":
      case "model.finished":
      case "model.failed":
        this.#active.delete(key);
        return undefined;
      case "tool.interrupted":
        this.#active.delete(key);
        return mark("yellow", "!", `${event.path} ${event.error.message}`);
      case "tool.finished":
      case "tool.failed": {
        this.#active.delete(key);
        if (!isModelsCall(event.path)) return undefined;
        return "error" in event
          ? mark("red", "✗", `${event.path} ${event.error.message}`)
          : mark("green", "✓", `${event.path} ${event.name}`);
      }
      case "step.finished": {
        const began = this.#started.get(key);
        this.#started.delete(key);
        return mark(
          "green",
          "✓",
          `${event.path}${began === undefined ? "" : ` ${formatDuration(Date.parse(event.at) - began)}`}`,
        );
      }
      case "step.failed":
        // The run's own failure is reported once, at the end.
        return mark("red", "✗", event.handled ? `${event.path} ${event.error.message}` : event.path);
      case "step.retried":
        return mark("yellow", "↻", `${event.path} will try again: ${event.error.message}`);
      case "tool.reconciled":
        return mark("yellow", "!", `${event.path} reconciled: ${event.found}`);
      case "cleanup.started":
        return mark("yellow", "↶", `cleaning up${event.path && ` ${event.path}`}: ${event.error.message}`);
      case "undo.kept":
        return mark("yellow", "!", `${event.path} is not undone: ${event.for} relies on it`);
      case "step.again":
        return mark("yellow", "↻", `${event.path} leads back to ${event.steps.join(", ")}`);
      case "question.raised":
        return mark("yellow", "?", `${event.path} waits for an answer`);
      case "question.voted":
      case "question.answered":
        return mark(
          "green",
          "✓",
          `${event.path} ${event.decision.action ?? "answered"} by ${event.decision.by ?? "default"}`,
        );
      case "steer.received":
        return mark("yellow", "»", `${event.by ?? "someone"} steers: ${event.text}`);
      case "steer.delivered":
        return mark("green", "✓", `${event.path} had the message`);
      case "question.expired":
        return mark("yellow", "!", `${event.path} expired`);
      case "warning":
        return mark("yellow", "!", `${event.path} ${event.message}`);
      default:
        return undefined;
    }
  }
}
