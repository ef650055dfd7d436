import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import { createInterface } from "node:readline";
import type { Engine } from "../../client/engine.js";
import type { GivenFile } from "../../client/options.js";
import type { DeltaEvent, RunEvent } from "../../events/event.js";
import { implicitCallAt, isModelsCall, turnAt } from "../../events/paths.js";
import { newRunId, randomId } from "../../kernel/ids.js";
import type { Busy } from "../../kernel/locks.js";
import type { Run, Source } from "../../kernel/run.js";
import { hasEnded } from "../../kernel/store.js";
import { HoldfastError, ignoring, messageOf } from "../../plumbing/errors.js";
import { cached } from "../../plumbing/maps.js";
import { parseLabels } from "../../schema/labels.js";
import { replyText } from "../../sessions/history.js";
import type { Action } from "../action.js";
import { interview } from "../questions/interview.js";
import { type Output, oneLine, safe } from "../terminal/output.js";
import { prompt } from "../terminal/prompt.js";
import { report, worstExitCode } from "../terminal/report.js";
import { sourcesLines } from "../terminal/sources-text.js";
import { reportUndelivered } from "../terminal/undelivered.js";
import { type EngineFlags, withEngine } from "../with-engine.js";

interface Flags extends EngineFlags {
  readonly session?: string;
  readonly user?: string;
  readonly busy?: Busy;
  readonly label?: string[];
  readonly message?: string;
  readonly attach?: string[];
}

export const chat: Action<Flags> = ([given], flags, output) =>
  withEngine(flags, output, async (engine) => {
    const target = given ?? (await onlyTarget(engine));
    const { steps, output: result } = (await engine.internal.program((await engine.conversation(target)).workflow)).plan
      .block;
    // A person at the terminal is the reviewer too. A program that reads the replies must get no draft among them.
    const deltas = output.interactive || (steps.length === 1 && !result && steps[0]?.shape?.().type === "string");
    const files = await Promise.all((flags.attach ?? []).map(readAttachment));
    const { session = `chat-${randomId().slice(0, 10)}` } = flags;
    if (!output.json)
      output.note(output.paint("dim", `Session ${oneLine(session)}. To come back to it, add --session.`));
    const talk = new Chat(engine, { ...flags, session }, output);
    const stop = output.json ? undefined : engine.on((event) => talk.hear(event), { deltas });
    if (await talk.askAll()) {
      for await (const message of flags.message === undefined ? messages(output) : [flags.message]) {
        await talk.send(target, message, files.splice(0));
        if (!(await talk.askAll())) break;
      }
    }
    stop?.();
    const runs = await Promise.all(talk.sent.map((id) => engine.get(id)));
    output.result({ session, runs }, () => undefined);
    await reportUndelivered(engine, output);
    return worstExitCode(runs);
  });

async function readAttachment(path: string): Promise<GivenFile> {
  const data = await readFile(path).catch((error: unknown) => {
    throw new HoldfastError("bad_attachment", `--attach cannot read ${path}: ${messageOf(error)}`);
  });
  return { name: basename(path), data };
}

async function onlyTarget(engine: Engine): Promise<string> {
  if (await engine.conversation("router").catch(ignoring("unknown_workflow"))) return "router";
  const names = (await engine.agents()).map(({ name }) => name);
  if (names.length === 1) return names.join();
  const agents = names.length > 0 ? ` Its agents are: ${names.join(", ")}.` : "";
  throw new HoldfastError(
    "bad_usage",
    `This project has no router.prompt.md, so name an agent or a workflow.${agents}`,
  );
}

/** What a person types, or the lines of standard input. */
async function* messages(output: Output): AsyncGenerator<string> {
  if (!output.interactive) {
    for await (const line of createInterface({ input: process.stdin })) if (line.trim()) yield line.trim();
    return;
  }
  for (let line = await prompt("> "); line !== undefined && line !== "/exit"; line = await prompt("> "))
    if (line) yield line;
}

class Chat {
  readonly sent: string[] = [];
  /** The steps that speak in the conversation, each after its run's id. Other models' text is not for the reader. */
  readonly #speakers = new Set<string>();
  /** The newest reply that was printed as it was written. */
  #streamed = { path: "", text: "" };
  #midLine = false;
  /** The runs whose reply has been printed. A message that steered another run has that one's. */
  readonly #answered = new Set<string>();
  /** Those of the answer that each run is about to give. */
  readonly #sources = new Map<string, Source[]>();

  constructor(
    private readonly engine: Engine,
    private readonly flags: Flags & { readonly session: string },
    private readonly output: Output,
  ) {}

  async send(target: string, message: string, files: readonly GivenFile[]): Promise<void> {
    const { session, user, busy, label } = this.flags;
    const labels = label && parseLabels(label);
    const id = newRunId();
    try {
      const run = await this.engine.chat(target, message, { id, session, user, busy, labels, files, trusted: true });
      this.sent.push(id);
      await this.#conclude(run);
    } catch (error) {
      if (!this.output.interactive || !(error instanceof HoldfastError) || error.code === "closed") throw error;
      this.output.refuse(error);
    }
  }

  /** On a terminal, asks the session's open questions in place. False if the person has quit. */
  async askAll(): Promise<boolean> {
    const { engine, flags, output } = this;
    for (const passed = new Set<string>(); output.interactive; ) {
      const waiting = await this.#waiting();
      const question = waiting.flatMap(({ questions }) => questions).find(({ id }) => !passed.has(id));
      if (!question) break;
      passed.add(question.id);
      const outcome = await interview(engine, question, flags, output, (answer, by) =>
        engine.answer(question.id, answer, { by }),
      );
      if (outcome === "quit") return false;
      if (outcome === "later") continue;
      await engine.sessions.settled();
      if (hasEnded(outcome.status) && outcome.status !== "completed") await this.#conclude(outcome);
    }
    return true;
  }

  async #waiting(): Promise<Run[]> {
    const { session, user } = this.flags;
    const runs = await this.engine.list({ session, user, status: "waiting" });
    if (user !== undefined) return runs;
    // A filter with no user finds every user's runs.
    const own = new Set((await this.engine.sessions.history(session)).map(({ run }) => run));
    return runs.filter(({ id }) => own.has(id));
  }

  hear(event: RunEvent | DeltaEvent): void {
    const at = `${event.run} ${event.path}`;
    const implicit = event.type === "tool.started" ? implicitCallAt(at) : undefined;
    if (implicit?.name === "history") this.#speakers.add(implicit.step);
    else if (event.type === "tool.started" && isModelsCall(event.path)) this.#aside(`${event.name}…`);
    else if (event.type === "sources.cited") cached(this.#sources, event.run, () => []).push(...event.sources);
    else if (event.type === "route.chosen") this.#aside(`→ ${event.outcome}`);
    else if (event.type === "model.discarded" && at === this.#streamed.path) {
      this.#streamed = { path: "", text: "" };
      this.#aside("(That is void: the reply starts again.)");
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

  /** A reply has been printed by now. This says what else came of a message. */
  async #conclude(run: Run): Promise<void> {
    const { output } = this;
    if (output.json || run.status === "completed" || (output.interactive && run.questions.length > 0)) return;
    if (output.interactive && run.status === "waiting") {
      this.#aside("Your message is queued. It will be answered when the session stops waiting.");
      return;
    }
    const text = await report(this.engine, run, output);
    if (text !== undefined) output.note(text);
  }

  #print(text: string): void {
    process.stdout.write(process.stdout.isTTY ? safe(text) : text);
    if (text !== "") this.#midLine = !text.endsWith("\n");
  }

  #endLine(): void {
    if (this.#midLine) this.#print("\n");
  }

  #aside(text: string): void {
    this.#endLine();
    this.output.note(this.output.paint("dim", oneLine(text)));
  }
}
