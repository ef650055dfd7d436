import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { LONGEST_TIMER } from "../plumbing/duration.js";
import { HoldfastError, messageOf } from "../plumbing/errors.js";
import { isInside, projectPath } from "../plumbing/file-paths.js";
import { type Child, startChild } from "../tools/child.js";
import { lineReader } from "../tools/lines.js";
import { PythonFault } from "./fault.js";
import { findInterpreter, type PythonProject } from "./interpreter.js";
import { Output } from "./output.js";
import { type Ask, type Note, READY, type Report, type Requests } from "./protocol.js";

/** How long the host has for its exit handlers. */
const GRACE = 1000;

const INSTALLED = /[/\\](site-packages|node_modules)[/\\]/;
/** The id under which the start is waited for. */
const START = 0;

/** The host ended before it replied. */
export class HostEnded extends HoldfastError {
  constructor(message: string) {
    super("tool_failed", message);
  }
}

interface Pending {
  resolve(reply: unknown): void;
  reject(error: HostEnded): void;
  readonly asked?: ((ask: Ask | Report) => void) | undefined;
}

/** One Python process, which serves many requests at once. It ends when this process does. */
export class HostProcess {
  readonly output: Output;
  /** False from the moment that it is known to be ending. */
  alive = true;
  readonly #pending = new Map<number, Pending>();
  /** Holds this process open while a reply is due. An idle host must not. */
  readonly #hold = setInterval(() => {}, LONGEST_TIMER);
  #lastId = START;
  #ready = false;
  #fault: string | undefined;

  /** `roots` are the folders that it imports from. Throws `no_python`. */
  static async start(project: PythonProject, roots: readonly string[]): Promise<HostProcess> {
    const { command, fix } = findInterpreter(project);
    const script = join(dirname(fileURLToPath(import.meta.resolve("holdfast/package.json"))), "python/start.py");
    const env = Object.fromEntries(
      Object.entries(project.env).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]])),
    );
    let host: HostProcess | undefined;
    try {
      const started = new HostProcess(
        await startChild({ command: [command, script, ...roots], cwd: project.root, env }),
        project,
      );
      host = started;
      await new Promise((resolve, reject) => started.#pending.set(START, { resolve, reject }));
      return started;
    } catch (error) {
      const said = host?.output.recent.split("\n").slice(-3).join(" ") || messageOf(error);
      const cause = host
        ? `"${command}" did not start Holdfast's Python host: ${said}`
        : `There is no Python at "${command}"`;
      throw new PythonFault("no_python", cause.replace(/\.?$/, "."), fix);
    }
  }

  private constructor(
    private readonly child: Child,
    private readonly project: PythonProject,
  ) {
    child.release();
    this.output = new Output(child.process.stderr, project.secrets.masker);
    const linesIn = lineReader();
    child.process.stdout.setEncoding("utf8").on("data", (piece: string) => {
      try {
        for (const line of linesIn(piece)) this.#receive(line);
      } catch (error) {
        this.#fault = `was stopped, because ${messageOf(error)}`;
        this.alive = false;
        void child.within(0);
      }
    });
    child.process.once("exit", () => (this.alive = false));
    void child.ended.then(({ code, signal }) =>
      this.#ended(signal ? `was ended by ${signal}` : `exited with code ${code}`),
    );
  }

  get idle(): boolean {
    return this.#pending.size === 0;
  }

  /** The reply rejects with `HostEnded`. */
  request<Kind extends keyof Requests>(
    kind: Kind,
    sent: Requests[Kind]["sent"],
    asked?: Pending["asked"],
  ): { id: number; reply: Promise<Requests[Kind]["reply"]> } {
    const id = ++this.#lastId;
    if (!this.alive) return { id, reply: Promise.reject(new HostEnded("The Python process has ended")) };
    this.#send({ id, do: kind, ...sent });
    this.#hold.ref();
    return { id, reply: new Promise((resolve, reject) => this.#pending.set(id, { resolve, reject, asked })) };
  }

  tell(id: number, note: Note): void {
    if (this.alive) this.#send({ id, ...note });
  }

  async close(): Promise<void> {
    this.alive = false;
    this.child.process.stdin.end();
    await this.child.within(GRACE);
  }

  #send(message: object): void {
    this.child.process.stdin.write(`${JSON.stringify(message)}\n`);
  }

  #receive(line: string): void {
    if (this.#ready) {
      const message = JSON.parse(line);
      if ("ask" in message) this.#pending.get(message.id)?.asked?.(message);
      else this.#settle(message.id, message);
    } else if (line.trim() === READY) {
      this.#ready = true;
      this.output.show();
      this.#settle(START, undefined);
    }
  }

  #settle(id: number, reply: unknown): void {
    this.#pending.get(id)?.resolve(reply);
    this.#pending.delete(id);
    if (this.idle) this.#hold.unref();
  }

  #ended(how: string): void {
    clearInterval(this.#hold);
    // Of all that it printed, only the place of a crash is sure to be about its end, and not about another run.
    const [, stack = ""] = /Fatal Python error:.*Current thread .*?\n(.*?)(\n\n|$)/s.exec(this.output.recent) ?? [];
    const [, file, line] =
      [...stack.matchAll(/File "(.+)", line (\d+)/g)].find(
        ([, path = ""]) => isInside(this.project.root, path) && !INSTALLED.test(path),
      ) ?? [];
    const place = file ? ` (${projectPath(this.project.root, file)}:${line})` : "";
    const error = new HostEnded(`The Python process ${this.#fault ?? how}${place}`);
    for (const { reject } of this.#pending.values()) reject(error);
    this.#pending.clear();
  }
}
