// A recorded run as a row: what it was given, what its tools gave, and what people said to it.

import type { Engine } from "../../client/engine.js";
import type { GivenFile } from "../../client/options.js";
import type { RunEvent } from "../../events/event.js";
import type { Decision, Question } from "../../kernel/run.js";
import { isObject, type Json, type JsonObject, own, put, toJson } from "../../plumbing/json.js";
import { gatedCall } from "../../questions/summary.js";
import { activityOf } from "../../testing/cases/activity.js";
import type { Stub } from "../../testing/cases/case.js";
import { type CaseExchange, historyBefore } from "../../testing/cases/history.js";
import { isQuestion, stubsOf } from "../../testing/cases/record.js";

/** A question, and how it closed. It has no decision if it expired. */
export interface Closed {
  readonly question: Question;
  readonly decision: Decision | undefined;
}

/** What a row needs in order to be run as its recorded run was. */
export interface Recording {
  readonly id: string;
  readonly inputs: JsonObject;
  readonly now: number;
  readonly session: string | undefined;
  readonly user: string | undefined;
  readonly trusted: boolean;
  readonly history: readonly CaseExchange[];
  readonly files: readonly GivenFile[];
  readonly stubs: Readonly<Record<string, readonly Stub[]>>;
  readonly closed: readonly Closed[];
}

export const RECORDED_FIELDS = "id status inputs output steps calls answers approved rejected user labels".split(" ");

/** Each of `tools` has a list under `calls`, `approved` and `rejected`, even if it is empty. */
export async function readRecorded(
  engine: Engine,
  id: string,
  tools: readonly string[],
): Promise<{ row: JsonObject; recording: Recording }> {
  const { status, output, labels, startedAt } = await engine.get(id);
  const events = await engine.internal.storedEvents(id);
  const started = events.find((event) => event.type === "run.started");
  const { session, user, trusted = false } = started ?? {};
  const files = await Promise.all((started?.files ?? []).map((_, index) => engine.sessions.file(id, index)));
  const inputs =
    events.flatMap((event) => ("inputs" in event && isObject(event.inputs) ? [event.inputs] : [])).at(-1) ?? {};
  const closed = closedIn(events);
  const stubs = [...stubsOf(await engine.inspect(id, ""), events)].map(([name, made]) => [name, replayed(made)]);
  const history = session === undefined ? [] : await historyBefore(engine, id, session, user);
  const { steps, calls } = activityOf(events, tools);
  const row = { id, status, inputs, output, steps, calls, ...labelsIn(closed, tools), user: user ?? null, labels };
  const now = Date.parse(startedAt);
  return {
    row,
    recording: { id, inputs, now, session, user, trusted, history, files, stubs: Object.fromEntries(stubs), closed },
  };
}

/** A result answers the same call wherever a variant makes it: in the recorded order, and then the newest again. */
function replayed(made: readonly Stub[]): Stub[] {
  const anywhere = made.map((stub) => (stub.args ? { ...stub, path: undefined, exact: true } : stub));
  return [...anywhere.map((stub) => ({ ...stub, times: 1 })), ...anywhere.toReversed()];
}

export function closedIn(events: readonly RunEvent[]): Closed[] {
  const questions = new Map(events.filter(isQuestion).map(({ question }) => [question.id, question]));
  const withdrawn = new Set(events.flatMap((event) => (event.type === "question.withdrawn" ? event.id : [])));
  return events.flatMap((event) => {
    if (event.type !== "question.answered" && event.type !== "question.expired") return [];
    const question = questions.get(event.id);
    // A question about a crash says nothing of the model's work.
    if (!question || question.kind === "unknown-outcome" || withdrawn.has(event.id)) return [];
    const decision = "decision" in event && !event.decision.assumed ? event.decision : undefined;
    return { question, decision };
  });
}

/** A question and its answer, as a score reads them. */
export function answerFacts({ question, decision }: Closed): Json {
  const { name: tool = null, args = null } = gatedCall(question) ?? {};
  const { action = null, text = null, value = null, by = null, approvedArgs } = decision ?? {};
  const facts = { path: question.path, question: question.question, tool, args, action, text, value, by };
  return toJson({ ...facts, edited: approvedArgs ?? null }, "The answer");
}

/** Lists of arguments by tool. */
export function byTool(tools: readonly string[], calls: readonly { name: string; args: Json }[]): JsonObject {
  const lists: Record<string, Json[]> = Object.fromEntries(tools.map((name) => [name, []]));
  for (const { name, args } of calls) if (!own(lists, name)?.push(args)) put(lists, name, [args]);
  return lists;
}

/** Only what a person said is a label. A question that expired has none. */
function labelsIn(closed: readonly Closed[], tools: readonly string[]): JsonObject {
  const answered = closed.filter(({ decision }) => decision);
  const gated = (action: string): JsonObject => {
    const calls = answered.flatMap(({ question, decision }) => {
      const call = decision?.action === action ? gatedCall(question) : undefined;
      return call ? { name: call.name, args: decision?.approvedArgs ?? call.args } : [];
    });
    return byTool(tools, calls);
  };
  return { answers: answered.map(answerFacts), approved: gated("approve"), rejected: gated("reject") };
}
