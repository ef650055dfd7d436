import type { Engine } from "../../client/engine.js";
import type { Call } from "../../client/runs/inspect.js";
import type { EventOf, RunEvent } from "../../events/event.js";
import { implicitCallAt } from "../../events/paths.js";
import { stateWrites } from "../../events/state-writes.js";
import { writtenIn } from "../../events/turns.js";
import type { Question } from "../../kernel/run.js";
import { hasEnded } from "../../kernel/store.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { isList, isObject, type JsonObject } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import { OWNER, parseApprover } from "../../questions/approvers.js";
import type { Stub } from "./case.js";
import { historyBefore, readerOf } from "./history.js";
import { lostCalls } from "./lost-calls.js";
import { sentTexts } from "./sent.js";

/** A case that repeats a run: its replies, results, answers and waits, with what each model call was sent. */
export async function recordCase(engine: Engine, id: string): Promise<JsonObject> {
  const { workflow, status, output, error } = await engine.get(id);
  if (status === "cancelled" || (status !== "waiting" && !hasEnded(status)))
    throw new HoldfastError(
      "bad_usage",
      `The run ${id} is ${status}. Record one that has completed or failed, or that waits.`,
    );
  const { file } = await engine.describe(workflow, { id });
  const events = await engine.internal.storedEvents(id);
  if (wasSteered(events))
    throw new HoldfastError(
      "bad_usage",
      `The run ${id} was steered, which a case cannot repeat. Record one that was not.`,
    );
  const started = events.find((event) => event.type === "run.started");
  const calls = await engine.inspect(id, "");
  const sent = sentTexts(calls);

  const replies = calls.filter(({ kind }) => kind === "model").flatMap((call) => replyOf(call, sent.get(call.path)));
  const tools = stubsOf(calls, events);
  const expect = [...tools].map(([name, stubs]) => {
    // A call that fails is made again if its step has `retry`, and one that is lost if it is idempotent.
    const repeats = stubs.some(({ error, reconcile }) => error ?? reconcile);
    return `${callsOf(name)}.size() ${repeats ? ">=" : "=="} ${stubs.length}`;
  });
  if (calls.some((call) => readerOf(call) !== undefined)) expect.push("calls.history.size() > 0");
  const { session, user } = started ?? {};
  const recorded = {
    name: `the run ${id}`,
    workflow: /^(workflows\/|<)/.test(file) ? workflow : file,
    id,
    now: started?.startedAt,
    session,
    user,
    history: session && orNothing(await historyBefore(engine, id, session, user)),
    inputs: events.flatMap((event) => ("inputs" in event && event.inputs) || []).at(-1),
    replies: orNothing(replies),
    tools: tools.size > 0 ? Object.fromEntries(tools) : undefined,
    when_waiting: orNothing(movesOf(events)),
    status,
    output: status === "completed" ? output : undefined,
    expect: orNothing(error ? [`error.code == ${JSON.stringify(error.code)}`, ...expect] : expect),
  };
  return JSON.parse(JSON.stringify(recorded));
}

/** A stub for each call, by the name of its tool. */
export function stubsOf(calls: readonly Call[], events: readonly RunEvent[]): Map<string, Stub[]> {
  const asking = new Set(
    events.flatMap((event) => (isQuestion(event) && event.question.kind === "ask" ? event.path : [])),
  );
  const writes = new Map(
    [...stateWrites(events)].flatMap(({ event, values }) =>
      event.type.startsWith("tool.") ? [[event.path, values]] : [],
    ),
  );
  const steps = new Set(events.flatMap(({ type, path }) => (type === "step.started" ? path : [])));
  const lost = lostCalls(events);
  const tools = new Map<string, Stub[]>();
  for (const { kind, name, path, sent, output, text, error, permanent } of calls) {
    // One with nothing sent was refused, and will be again. One that asked a person is played by its answer.
    if (kind !== "tool" || sent === undefined || asking.has(path)) continue;
    // Of what a step does with memory unasked, only these two reads find what an earlier run left.
    const unasked = !steps.has(path) && implicitCallAt(path) !== undefined;
    if (unasked && name !== "recall" && name !== "lessons") continue;
    const failure = error && { code: error.code, message: error.message, permanent };
    const stub: Stub = {
      path,
      args: unasked || !isObject(sent) ? undefined : sent,
      result: output,
      text,
      state: writes.get(path),
      error: failure,
      ...lost.get(path),
    };
    cached(tools, name, () => []).push(stub);
  }
  return tools;
}

function replyOf({ path, output, error, usage }: Call, sent: string | undefined): unknown[] {
  if (!isObject(output)) return error ? [{ path, sent, error: { code: error.code, message: error.message } }] : [];
  const parts = (isList(output.parts) ? output.parts : []).filter((part): part is JsonObject => isObject(part));
  const calls = parts.flatMap(({ type, name, input }) =>
    type === "call" ? [{ tool: name, args: isObject(input) ? input : {} }] : [],
  );
  return [
    {
      path,
      sent,
      text: writtenIn(output) || undefined,
      calls: orNothing(calls),
      usage: usage && { input: usage.input, output: usage.output },
    },
  ];
}

/** The clock goes to the very time of each answer, since an `ask` gives that time as part of its result. */
function movesOf(events: readonly RunEvent[]): unknown[] {
  const moves: unknown[] = [];
  const questions = new Map(events.filter(isQuestion).map(({ question }) => [question.id, question]));
  const voided = new Set(events.flatMap((event) => (event.type === "question.withdrawn" ? event.id : [])));
  for (const event of events) {
    if (event.type === "timer.fired" || event.type === "question.expired") moves.push({ advance: event.at });
    if (event.type !== "question.answered" && event.type !== "question.voted") continue;
    const question = questions.get(event.id);
    // A replay has no crash to ask about.
    if (!question || question.kind === "unknown-outcome" || voided.has(event.id)) continue;
    const { action, text, value, args, by, at, assumed } = event.decision;
    moves.push({ advance: at });
    const roles = rolesFor(question, by);
    const answer =
      text === undefined && value === undefined && args === undefined ? action : { action, text, value, args };
    if (!assumed) moves.push({ answer, at: event.path, as: by ?? undefined, roles });
  }
  return moves;
}

/** A role that lets `by` answer, unless their name does. An `owner` may edit less, so any other role comes first. */
function rolesFor({ approvers }: Question, by: string | null): string[] | undefined {
  const named = approvers?.map(parseApprover);
  if (!named || named.some(({ user }) => user === by)) return undefined;
  return [named.find(({ role }) => role !== undefined && role !== OWNER)?.role ?? OWNER];
}

/** A replay cannot say when the message would have come. */
export function wasSteered(events: readonly RunEvent[]): boolean {
  return events.some(({ type }) => type === "steer.delivered" || type === "session.steered");
}

export function isQuestion(event: RunEvent): event is EventOf<"question.raised" | "question.reused"> {
  return event.type === "question.raised" || event.type === "question.reused";
}

function callsOf(name: string): string {
  return /^[A-Za-z_]\w*$/.test(name) ? `calls.${name}` : `calls[${JSON.stringify(name)}]`;
}

function orNothing<T>(list: T[]): T[] | undefined {
  return list.length > 0 ? list : undefined;
}
