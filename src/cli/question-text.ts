import type { Question } from "../engine/run.js";
import { formatDuration } from "../workflow/duration.js";
import { asText, isObject, type Json } from "../workflow/json.js";
import { type Output, oneLine, safe } from "./output.js";

function indented(value: Json): string {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  return safe(text).replace(/^/gm, "    ");
}

/** A word that a shell will take as it is. */
function shellWord(word: string): string {
  return /^[\w.@:-]+$/.test(word) ? word : `'${oneLine(word).replaceAll("'", "'\\''")}'`;
}

/** What is asked, of whom and until when. Nothing that an approver decides on is cut short. */
export function describeQuestion(asked: Question, output: Output, stream: NodeJS.WriteStream): string[] {
  const { id, run, kind, path, question, show, approvers, quorum = 1, expiresAt } = asked;
  const lines = [`${output.paint("bold", id, stream)} ${output.paint("dim", `${run} ${path}`, stream)}`];
  if (isObject(question)) {
    const name = oneLine(asText(question.function ?? null));
    lines.push(
      kind === "gate"
        ? `  May ${name} run with these arguments?`
        : `  ${name} was cut off, and may or may not have taken effect. Its arguments:`,
    );
    lines.push(indented(question.args ?? null));
  } else lines.push(safe(asText(question)).trimEnd().replace(/^/gm, "  "));
  if (show !== undefined) lines.push(indented(show));
  if (approvers || quorum > 1)
    lines.push(
      `  For: ${oneLine(approvers?.join(" or ") ?? "anyone")}${quorum > 1 ? ` (${quorum} must approve)` : ""}`,
    );
  if (expiresAt !== null) {
    const left = Date.parse(expiresAt) - Date.now();
    lines.push(`  Deadline: ${expiresAt} (${left > 0 ? `${formatDuration(left)} left` : "passed"})`);
  }
  return lines;
}

export function questionText(question: Question, output: Output): string {
  const { id, kind, actions, schema, approvers } = question;
  const data = (kind === "ask" && schema && " --value JSON") || (actions.length === 0 && " --text TEXT") || "";
  const as = approvers?.[0] === undefined ? "" : ` --as ${shellWord(approvers[0])}`;
  const [first, ...others] = actions.map(shellWord);
  const command = `  holdfast answer ${id}${first ? ` ${first}` : ""}${data}${as}${others.length > 0 ? `  # or ${others.join(", ")}` : ""}`;
  return [...describeQuestion(question, output, process.stdout), command].join("\n");
}
