import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import { createInterface } from "node:readline";
import type { Engine } from "../../client/engine.js";
import type { GivenFile } from "../../client/options.js";
import { newRunId, randomId } from "../../kernel/ids.js";
import type { Busy } from "../../kernel/locks.js";
import type { Run } from "../../kernel/run.js";
import { hasEnded } from "../../kernel/store.js";
import { HoldfastError, ignoring, messageOf } from "../../plumbing/errors.js";
import { parseLabels } from "../../schema/labels.js";
import type { Action } from "../action.js";
import { interview } from "../questions/interview.js";
import { type Output, oneLine } from "../terminal/output.js";
import { prompt } from "../terminal/prompt.js";
import { report, worstExitCode } from "../terminal/report.js";
import { Transcript } from "../terminal/transcript.js";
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
    const transcript = new Transcript(output);
    const talk = new Chat(engine, { ...flags, session }, output, transcript);
    const stop = output.json ? undefined : engine.on((event) => transcript.hear(event), { deltas });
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

  constructor(
    private readonly engine: Engine,
    private readonly flags: Flags & { readonly session: string },
    private readonly output: Output,
    private readonly transcript: Transcript,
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

  /** A reply has been printed by now. This says what else came of a message. */
  async #conclude(run: Run): Promise<void> {
    const { output } = this;
    if (output.json || run.status === "completed" || (output.interactive && run.questions.length > 0)) return;
    if (output.interactive && run.status === "waiting") {
      this.transcript.aside("Your message is queued. It will be answered when the session stops waiting.");
      return;
    }
    const text = await report(this.engine, run, output);
    if (text !== undefined) output.note(text);
  }
}
