import { setTimeout as delay } from "node:timers/promises";
import { pendingMessage, type SteeringMessage, steeringOf, unreadMessages } from "../../events/steering.js";
import { isoTime } from "../../kernel/clock.js";
import { randomId } from "../../kernel/ids.js";
import type { EntryOf } from "../../kernel/journal/entries.js";
import { isLockKey } from "../../kernel/locks.js";
import type { Identity } from "../../kernel/run.js";
import { hasEnded } from "../../kernel/store.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { type JsonObject, own, sameJson } from "../../plumbing/json.js";
import { checkOptions, type OptionKeys } from "../../plumbing/options.js";
import { suggest } from "../../plumbing/suggest.js";
import { startOf } from "../../questions/approvers.js";
import type { Runner } from "../../worker/runner.js";
import { messageInputOf } from "../../workflow/check/message-input.js";
import type { Program } from "../../workflow/run/program.js";
import type { RunOptions } from "../options.js";
import type { EngineParts } from "../wiring/parts.js";

export interface SteerOptions extends Pick<Identity, "by"> {
  /** Gives it to every agent at or beneath this path, also to those that begin later. Default: the agents that are active now. */
  readonly path?: string | undefined;
  /** The message's id. To send it again does nothing. */
  readonly id?: string | undefined;
}

const STEER_KEYS: OptionKeys<SteerOptions> = { path: true, by: true, id: true };

type Received = EntryOf<"steer.received">;

/** How long a sender waits for the run to read a message. One whose process is dead or blocked reads it later. */
const READ_TIMEOUT = 2000;
const READ_INTERVAL = 10;

export async function steerRun(
  parts: EngineParts,
  run: string,
  text: unknown,
  options: SteerOptions,
): Promise<SteeringMessage> {
  checkOptions("engine.steer", options, STEER_KEYS);
  const { path, by = null, id = `m_${randomId()}` } = options;
  const { question: limit } = parts.project.limits;
  if (typeof text !== "string" || text.trim() === "")
    throw new HoldfastError("bad_usage", "A steering message must be text, and not empty.");
  if (Buffer.byteLength(text) > limit)
    throw new HoldfastError(
      "limit_question",
      `The message is larger than limits.question (${limit} bytes). Send less.`,
    );
  for (const [name, value] of Object.entries({ id, path, by: by ?? undefined }))
    if (value !== undefined && !isLockKey(value))
      throw new HoldfastError(
        "bad_usage",
        `The "${name}" of a steering message must be 1 to 300 characters on one line.`,
      );

  return parts.use(false, async (runner) => {
    const { store } = runner;
    const find = async () => (await steeringOf(store, run, "all")).find((known) => known.id === id);
    await runner.stored(run);
    const earlier = options.id === undefined ? undefined : await find();
    if (earlier?.text === text && earlier.path === (path ?? null)) return earlier;
    if (earlier) throw new HoldfastError("id_conflict", `The run ${run} has another message ${id}. Choose another id.`);
    if (path !== undefined) await checkPath(runner, run, path);
    const sentAt = isoTime(parts.clock.now());
    const message: Received = { type: "steer.received", id, path: "", under: path, text, by, sentAt };
    const posted = await post(parts, runner, run, message);
    const { status } = await runner.stored(run);
    if (posted && !hasEnded(status)) return pendingMessage(run, message);
    // A run that failed just as it came still has it, for a resume.
    const known = posted ? await find() : undefined;
    if (known && (known.status === "delivered" || status === "failed")) return known;
    const hint = status === "failed" ? ` Resume it first: holdfast resume ${run}` : "";
    const ended = status === "cancelled" ? "been cancelled" : status;
    throw new HoldfastError("run_ended", `The run ${run} has ${ended}, so no agent was given the message.${hint}`);
  });
}

/** Only code knows its own steps, and only a run the items and tasks inside a step. So this goes by the outermost name. */
async function checkPath(runner: Runner, run: string, path: string): Promise<void> {
  // A process that lacks the run's code can still steer it.
  const { plan } = (await runner.programOf(run).catch(() => undefined)) ?? {};
  const [name = ""] = path.split(/[/[@]/);
  if (!/^[^\s/]+(\/[^\s/]+)*$/.test(path))
    throw new HoldfastError(
      "unknown_path",
      `"${path}" is not a step path. Write it as holdfast show does, such as report/tasks.`,
    );
  if (!plan || plan.code || name.startsWith("(") || plan.block.positions.has(name)) return;
  const hint = suggest(name, plan.block.positions.keys());
  throw new HoldfastError("unknown_path", `The run ${run} has no step "${name}". ${hint}`);
}

/**
 * False if the run has ended. It waits until the run has read the message, so that a reply which is being written when
 * this returns is not the agent's last.
 */
async function post({ use }: EngineParts, runner: Runner, run: string, message: Received): Promise<boolean> {
  const { store } = runner;
  if (!(await store.post(run, message))) return false;
  runner.readInbox(run);
  for (let left = READ_TIMEOUT; left > 0; left -= READ_INTERVAL) {
    const { status } = await runner.stored(run);
    if (hasEnded(status) || !(await unreadMessages(store, run)).some(({ id }) => id === message.id)) break;
    if (status === "waiting") {
      // A parked run records it, and parks again. If this process cannot load the run, the next to take it up does.
      const attended = use(false, () => runner.attend(run)).catch(() => {});
      await Promise.race([attended, delay(left, undefined, { ref: false })]);
      break;
    }
    await delay(READ_INTERVAL);
  }
  return true;
}

/** A session's message that can be given to the run which has the session. */
export interface Interjection {
  readonly run: string;
  /** Call once the message's own run is durable. If it fails, that run takes its turn as any other does. */
  send(): Promise<void>;
}

/** For `busy: steer`. Only text reaches an agent that way, so a message with files, or with other inputs, waits its turn. */
export async function interjection(
  parts: EngineParts,
  runner: Runner,
  { plan }: Program,
  inputs: JsonObject,
  options: RunOptions & { readonly id: string },
): Promise<Interjection | undefined> {
  const { id, session = "", user, startedBy, files = [] } = options;
  const { store } = runner;
  const input = messageInputOf(plan.inputs) ?? "";
  const { [input]: text, ...others } = inputs;
  if (typeof text !== "string" || text.trim() === "" || files.length > 0) return undefined;
  if (Buffer.byteLength(text) > parts.project.limits.question) return undefined;
  const [run] = await store.locks.front({ type: "session", scope: user ?? "", key: session });
  const started = run === undefined ? undefined : await startOf(store, run);
  if (run === undefined || started?.workflow !== plan.name) return undefined;
  if (Object.entries(others).some(([name, value]) => !sameJson(value, own(started.inputs, name)))) return undefined;
  const [by, sentAt] = [startedBy ?? user ?? null, isoTime(parts.clock.now())];
  const message: Received = { type: "steer.received", id, path: "", text, by, sentAt, session: true };
  let sent: Promise<void> | undefined;
  const ignore = (): void => {};
  return { run, send: () => (sent ??= post(parts, runner, run, message).then(ignore, ignore)) };
}
