import type { Engine } from "../../client/engine.js";
import type { Decision, Question } from "../../kernel/run.js";
import { formatDuration } from "../../plumbing/duration.js";
import { asText, type Json } from "../../plumbing/json.js";
import { shownArguments } from "../../questions/answer-form.js";
import { amountsOf, changesBetween } from "../../questions/approval-text.js";
import { parseApprover } from "../../questions/approvers.js";
import { doubtOf } from "../../questions/doubt.js";
import { callOf } from "../../questions/summary.js";
import { type Output, oneLine, safe } from "./output.js";

/** A question, with the approvals that it has had towards its quorum, where those are known. */
type Shown = Question & { readonly decisions?: readonly Decision[] };

/** Adds to each question that has a quorum the approvals that it has had. */
export function withVotes(engine: Engine, questions: readonly Question[]): Promise<Shown[]> {
  return Promise.all(
    questions.map((question) => ((question.quorum ?? 1) > 1 ? engine.question(question.id) : question)),
  );
}

function indented(value: Json): string {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  return safe(text).replace(/^/gm, "    ");
}

/** A word that a shell will take as it is. */
function shellWord(word: string): string {
  return /^[\w.@:-]+$/.test(word) ? word : `'${oneLine(word).replaceAll("'", "'\\''")}'`;
}

function whatIsAsked(asked: Question): string[] {
  const call = callOf(asked);
  if (!call) return [safe(asText(asked.question)).trimEnd().replace(/^/gm, "  ")];
  const name = oneLine(call.name);
  const unknown = {
    lost: `${name} was cut off, and may or may not have taken effect. Its arguments:`,
    made: `${name} has already run with these arguments. Should it run again?`,
    other: `${name} has not run with these arguments. Should it?`,
  }[doubtOf(asked)];
  return [`  ${asked.kind === "gate" ? `May ${name} run with these arguments?` : unknown}`, indented(call.args)];
}

function deadlineOf({ expiresAt, default: fallback }: Question): string | undefined {
  if (expiresAt === null) return undefined;
  const left = Date.parse(expiresAt) - Date.now();
  const then = fallback ? `, then ${fallback.action ?? "the default"} is assumed` : "";
  return `${expiresAt} (${left > 0 ? `${formatDuration(left)} left` : "passed"})${then}`;
}

function voteOf({ by, at, value }: Decision): string {
  return `${by} at ${at}${value === undefined ? "" : `, with ${JSON.stringify(value)}`}`;
}

/** The approvals that count, and how many more are due. */
function quorumFacts({ approvedBy = [], approvalsDue, decisions = [] }: Shown): string[][] {
  const votes = approvedBy.flatMap((name) => decisions.findLast(({ by }) => by === name) ?? []);
  if (votes.length === 0) return [];
  return [...votes.map((vote) => ["Approved by", voteOf(vote)]), ["Still needed", `${approvalsDue} more`]];
}

/** What is asked, why, of whom and until when. Nothing that an approver decides on is cut short. */
export function describeQuestion(asked: Shown, output: Output, stream: NodeJS.WriteStream): string[] {
  const { id, run, path, show, reason, approvers, quorum = 1, correlation, tags = {}, requestedArgs, editable } = asked;
  const facts = [
    ...Object.entries(amountsOf(asked)).map(([place, text]) => ["Amount", `${text}, in the field "${place}"`]),
    ["Edited", requestedArgs && changesBetween(requestedArgs, shownArguments(asked), asked.schema).join(", ")],
    ["Editable", editable && (editable.join(", ") || "nothing")],
    ["Why", reason],
    ["For", `${approvers?.join(" or ") ?? "anyone"}${quorum > 1 ? ` (${quorum} must approve)` : ""}`],
    ...quorumFacts(asked),
    ["Deadline", deadlineOf(asked)],
    ["Signal", correlation],
    [
      "Tags",
      Object.entries(tags)
        .map(([name, value]) => `${name}=${value}`)
        .join(", "),
    ],
  ];
  return [
    `${output.paint("bold", id, stream)} ${output.paint("dim", `${run} ${path}`, stream)}`,
    ...whatIsAsked(asked),
    ...(show === undefined ? [] : [...(asked.kind === "gate" ? ["  What it is for:"] : []), indented(show)]),
    ...facts.flatMap(([label, fact]) => (fact ? `  ${label}: ${oneLine(fact)}` : [])),
  ];
}

export function questionText(question: Shown, output: Output): string {
  const { id, kind, actions, schema, approvers, quorum = 1, revision } = question;
  const data = (kind === "ask" && schema && " --value JSON") || (actions.length === 0 && " --text TEXT") || "";
  // No one name completes a quorum.
  const who = quorum > 1 ? "NAME" : approvers?.[0] && (parseApprover(approvers[0]).user ?? "NAME");
  const seen = revision === undefined ? "" : ` --revision ${revision}`;
  const as = who === undefined ? "" : ` --as ${shellWord(who)}`;
  const [first, ...others] = actions.map(shellWord);
  const command = `  holdfast answer ${id}${first ? ` ${first}` : ""}${data}${seen}${as}${others.length > 0 ? `  # or ${others.join(", ")}` : ""}`;
  const result = kind === "unknown-outcome" && schema ? ['  "done" needs the result of the call: --value JSON'] : [];
  return [...describeQuestion(question, output, process.stdout), command, ...result].join("\n");
}
