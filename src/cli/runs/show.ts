import type { Call } from "../../client/runs/inspect.js";
import type { RunEvent } from "../../events/event.js";
import { type Line, outline } from "../../events/outline.js";
import { progressText } from "../../events/progress-text.js";
import type { Decision, Run } from "../../kernel/run.js";
import { formatDuration } from "../../plumbing/duration.js";
import { clip, type Json, type JsonObject } from "../../plumbing/json.js";
import { changesOf } from "../../questions/approval-text.js";
import { labelPairs } from "../../schema/labels.js";
import type { Action } from "../action.js";
import { callText } from "../terminal/call-text.js";
import { type Output, oneLine, safe } from "../terminal/output.js";
import { questionText, withVotes } from "../terminal/question-text.js";
import { sourcesLines } from "../terminal/sources-text.js";
import { steeringLines } from "../terminal/steering-text.js";
import { table } from "../terminal/table.js";
import { undoLines } from "../terminal/undo-text.js";
import { tokensText } from "../terminal/usage-text.js";
import { waitText } from "../terminal/wait-text.js";
import { withEngine } from "../with-engine.js";

interface Flags {
  readonly path?: string;
  readonly all?: boolean;
}

/** Past this many lines, items and turns that went well are counted rather than listed. */
const MOST_LINES = 200;
const KEPT_OF_EACH = 3;

export const show: Action<Flags> = ([id = ""], { path, all = false }, output) =>
  withEngine({}, output, async (engine) => {
    const run = await engine.get(id);
    const events = await engine.internal.storedEvents(id);
    const steps = outline(events);
    const generation = events.findLast((event) => event.type === "run.started")?.generation;
    if (path === undefined) {
      const questions = await withVotes(engine, run.questions);
      const place = run.waitingFor?.place ? ` It is at place ${run.waitingFor.place}.` : "";
      const wait = run.waitingFor ? `\n\nWaiting ${await waitText(engine, run)}.${place}` : "";
      const steering = await engine.steering(id);
      const steered = steering.length > 0 ? `\n\n${steering.flatMap(steeringLines).join("\n")}` : "";
      return output.result(
        { ...run, generation, steps, ...(steering.length > 0 && { steering }) },
        () => runText({ ...run, questions }, events, steps, all, output) + steered + wait,
      );
    }

    const calls = await engine.inspect(id, path);
    const end = events.findLast((event) => event.type === "step.finished" && event.path === path);
    const result = end && "output" in end ? end.output : undefined;
    const line = steps.find((step) => step.path === path);
    return output.result({ ...line, path, calls, output: result }, () => pathText(line, calls, result, output));
  });

function pathText(line: Line | undefined, calls: readonly Call[], result: Json | undefined, output: Output): string {
  let before: Call | undefined;
  const sections = calls.map((call) => {
    const text = callText(call, before, output);
    if (call.kind === "model") before = call;
    return text;
  });
  if (line) sections.unshift(table([row({ ...line, depth: 0, label: line.path })]));
  if (result !== undefined && calls.every(({ path }) => path !== line?.path))
    sections.push(`${output.paint("bold", "result", process.stdout)}\n${safe(JSON.stringify(result, null, 2))}`);
  return sections.join("\n\n");
}

function tagLines({ user, session, labels }: Run): string[] {
  const tags = Object.entries({ user, session, labels: labelPairs(labels).join(" ") });
  const line = tags.flatMap(([name, value]) => (value ? `${name}: ${value}` : [])).join("  ");
  return line ? [oneLine(line)] : [];
}

function runText(run: Run, events: readonly RunEvent[], steps: readonly Line[], all: boolean, output: Output): string {
  const took = formatDuration(Date.parse(run.updatedAt) - Date.parse(run.startedAt));
  const head = [run.id, run.workflow, run.status, run.startedAt, took, tokensText(run.usage, run.cost)]
    .filter(Boolean)
    .join("  ");
  const asked = new Map(
    events.flatMap((event) =>
      event.type === "question.raised" && event.question.kind === "gate" ? [[event.path, event.question]] : [],
    ),
  );
  const lines = steps.map((line) => (line.decisions ? { ...line, schema: asked.get(line.path)?.schema } : line));
  const rows = all || lines.length <= MOST_LINES ? lines.map(row) : abridged(lines);
  const sections = [[oneLine(head), ...tagLines(run), ...events.flatMap(history)].join("\n"), table(rows)];
  if (run.error) sections.push(safe(`${run.error.path ? `Failed at ${run.error.path}: ` : ""}${run.error.message}`));
  if (run.held) sections.push(safe(`Held with ${run.held.code}: ${run.held.message}`));
  sections.push(undoLines(run).join("\n"));
  if (run.status === "completed") sections.push(safe(JSON.stringify(run.output, null, 2)));
  sections.push(sourcesLines(run.sources).join("\n"));
  return [...sections, ...run.questions.map((question) => questionText(question, output))].filter(Boolean).join("\n\n");
}

function history(event: RunEvent): string | [] {
  if (event.type === "run.started" && event.generation) return `generation ${event.generation} began at ${event.at}`;
  if (event.type === "session.steered") return oneLine(`its message was given to the agent of ${event.into}`);
  if (event.type === "run.forked")
    return oneLine(`forked from ${event.parent}${event.from ? ` at ${event.from}` : ""}`);
  const told = event.type === "run.migrated" || event.type === "run.resumed" || event.type === "run.recovered";
  return told ? `${event.type.slice("run.".length)} at ${event.at}` : [];
}

/** `schema` is that of its call's arguments, by which an edit of money is told. */
function row(line: Line & { readonly schema?: JsonObject | undefined }): string[] {
  const { path, depth, label, kind, name, status, startedAt, endedAt, usage, error, route, retries } = line;
  const notes = [
    route && `→ ${route.outcome}, by ${route.by}${route.reason ? `: ${clip(route.reason, 80)}` : ""}`,
    ...(line.reconciled ?? []).map(({ found }) => `reconciled: ${found}`),
    ...(line.decisions ?? []).map((decision) => decisionText(decision, line.schema)),
    line.expired && "expired",
    line.undo === "undone" && "undone",
    line.keptFor && `not undone: ${line.keptFor} relies on it`,
    retries && `${retries + 1} attempts`,
    line.progress && status !== "finished" && clip(progressText(line.progress.value), 120),
    tokensText(usage),
    error?.path === path && clip(error.message, 120),
    ...(line.warnings ?? []).map((warning) => `warning: ${clip(warning, 120)}`),
  ];
  const timed = endedAt && status !== "skipped" && status !== "reused";
  const took = timed ? formatDuration(Date.parse(endedAt) - Date.parse(startedAt)) : "";
  return [
    "  ".repeat(depth) + label,
    name || (kind === "item" ? "" : kind),
    status,
    took,
    notes.filter(Boolean).join("; "),
  ];
}

function decisionText(decision: Decision, schema: JsonObject | undefined): string {
  const { action = "answered", by, at, text, assumed } = decision;
  const changes = changesOf(decision, schema).map((change) => clip(change, 160));
  const edits = changes.length > 0 ? ` with ${changes.join(", ")}` : "";
  return `${action} by ${assumed ? "default" : (by ?? "someone unnamed")} at ${at}${edits}${text ? `: ${clip(text, 80)}` : ""}`;
}

/** Keeps the first few items and turns of each step, and any in which something failed, waits or was decided. */
function abridged(lines: readonly Line[]): string[][] {
  const notable = new Set<Line>();
  const above: Line[] = [];
  for (const line of lines) {
    above.length = line.depth;
    above.push(line);
    if (line.decisions || line.reconciled || line.warnings || !/^(finished|reused|skipped)$/.test(line.status))
      for (const outer of above) notable.add(outer);
  }
  const rows: string[][] = [];
  let hidden: { readonly depth: number; count: number } | undefined;
  for (const line of lines) {
    if (hidden && line.depth > hidden.depth) continue;
    const hide = Number(/\[(\d+)\]/.exec(line.label)?.[1]) >= KEPT_OF_EACH && !notable.has(line);
    if (hide && hidden?.depth === line.depth) rows.pop();
    else hidden = hide ? { depth: line.depth, count: 0 } : undefined;
    rows.push(
      hidden ? [`${"  ".repeat(line.depth)}…`, "", "", "", `${++hidden.count} more; --all lists them`] : row(line),
    );
  }
  return rows;
}
