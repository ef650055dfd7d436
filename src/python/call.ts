import { Uncertain } from "../kernel/program/attempt.js";
import { HoldfastError, messageOf } from "../plumbing/errors.js";
import { type Json, type JsonObject, put } from "../plumbing/json.js";
import { UnknownOutcome } from "../tools/outcome/unknown-outcome.js";
import type { ToolContext } from "../tools/tool.js";
import { errorOf } from "./failure.js";
import { PythonFault } from "./fault.js";
import type { Loaded } from "./host.js";
import { HostEnded, type HostProcess } from "./process.js";
import type { Ask, Handle, Note, Report, Returned } from "./protocol.js";
import { applyUpdates } from "./updates.js";

/** Gives a live process that has loaded the code. */
export type Open = () => Promise<Loaded>;

/** Nothing has run if this fails, whatever the words of its error. */
export async function opened(open: Open): Promise<HostProcess> {
  try {
    return (await open()).process;
  } catch (error) {
    throw error instanceof PythonFault ? new HoldfastError("bad_code", `${error.message} ${error.hint}`.trim()) : error;
  }
}

/** Calls a function in the host. The `when` of a gate has no context. */
export async function callPython(open: Open, handle: Handle, args: unknown, context?: ToolContext): Promise<Json> {
  const host = await opened(open);
  const signal = context?.signal;
  signal?.throwIfAborted();
  const asked = (ask: Ask | Report): unknown =>
    ask.ask === "progress"
      ? context?.progress(reported(ask))
      : answer(ask, context, host).then((note) => host.tell(id, note));
  const { id, reply } = host.request("call", { handle, args }, asked);
  const cancel = (): void => host.tell(id, { do: "cancel" });
  signal?.addEventListener("abort", cancel);
  try {
    const ended = await reply;
    if ("failure" in ended) throw errorOf(ended.failure);
    if ("unusable" in ended)
      throw new Uncertain("not_json", `The function ran, but its ${ended.unusable}`, { final: true });
    if (context) await keepChanges(ended, context, host, id);
    return ended.result;
  } catch (error) {
    throw error instanceof HostEnded ? new UnknownOutcome(error.message) : error;
  } finally {
    signal?.removeEventListener("abort", cancel);
  }
}

/** A value that Python could not send fails as one that JavaScript cannot read does, and so gives the same warning. */
function reported(report: Report): unknown {
  if ("value" in report) return report.value;
  return {
    get unfit(): never {
      throw new Error(report.unfit);
    },
  };
}

async function answer(ask: Ask, context: ToolContext | undefined, host: HostProcess): Promise<Note> {
  try {
    if (!context) throw new Error("The `when` of a wait has no ctx.");
    if (ask.ask !== "secret") return { do: "answer", value: context[ask.ask] };
    const value = await context.secret(ask.name);
    host.output.read.add(value, ask.name);
    return { do: "answer", value };
  } catch (error) {
    const known = error instanceof HoldfastError ? error : undefined;
    return { do: "answer", fault: messageOf(error), code: known?.code ?? null, permanent: known?.final ?? false };
  }
}

async function keepChanges(
  { state, updates }: Returned,
  context: ToolContext,
  host: HostProcess,
  id: number,
): Promise<void> {
  if (state) replace(context.state, state);
  if (!updates) return;
  try {
    await applyUpdates(updates, context, (values) => host.request("update", { call: id, values }).reply);
  } finally {
    host.tell(id, { do: "forget" });
  }
}

function replace(state: Record<string, Json>, next: JsonObject): void {
  for (const key of Object.keys(state)) if (!Object.hasOwn(next, key)) delete state[key];
  for (const [key, value] of Object.entries(next)) put(state, key, value);
}
