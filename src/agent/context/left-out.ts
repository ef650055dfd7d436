// What a model is told of the rounds that it is no longer sent.
import { type Call, callsOf, textOf } from "../../models/model.js";
import { clip, isObject } from "../../plumbing/json.js";
import { clipped, outcomeOf, type Result } from "../round.js";
import { callLine, type MadeCall } from "./call-line.js";
import { type Round, steeringText } from "./rounds.js";

/** How often these rounds called each tool. */
export function forgotten(what: string, rounds: readonly Round[]): string {
  if (rounds.length === 0) return "";
  const counts = new Map<string, number>();
  for (const { call } of callsMadeIn(rounds)) counts.set(call.name, (counts.get(call.name) ?? 0) + 1);
  const calls = [...counts].map(([name, count]) => `${name} ${count === 1 ? "once" : `${count} times`}`);
  return `\n\n[${what}${calls.length > 0 ? ` In them you called ${calls.join(", ")}.` : ""}]`;
}

/** A count does not tell a model which order it has refunded. */
export function listOfCalls(rounds: readonly Round[]): string {
  const lines = callsMadeIn(rounds).map(({ call, result }) => callLine(asMade(call, result)));
  return lines.length === 0 ? "" : `\n[The latest of those calls, in order:\n${lines.join("\n")}]`;
}

const MOST_EDITED = 20;

/** Where no call is listed, those that an approver changed still are. The task would otherwise pass for what was done. */
export function editedIn(rounds: readonly Round[]): string {
  const edited = callsMadeIn(rounds).filter(({ result }) => result.edits);
  const lines = edited.slice(-MOST_EDITED).map(({ call, result }) => callLine(asMade(call, result)));
  return lines.length === 0 ? "" : `\n[An approver changed some of those calls:\n${lines.join("\n")}]`;
}

/** A call with the arguments that it ran with. */
function asMade({ name, input }: Call, result: Result): MadeCall {
  const [{ edits }, outcome] = [result, outcomeOf(result)];
  if (!edits) return { name, input, outcome };
  const note = `(an approver had set ${Object.keys(edits).join(" and ")})`;
  return { name, input: { ...(isObject(input) && input), ...edits }, outcome: `${outcome} ${note}` };
}

/** The calls of a turn that was corrected have no results, because none of them ran. */
function callsMadeIn(rounds: readonly Round[]): { call: Call; result: Result; withheld: boolean }[] {
  return rounds.flatMap(({ content, form, results = [] }) =>
    ("turn" in content ? callsOf(content.turn) : []).flatMap((call, index) => {
      const result = results[index];
      return result ? { call, result, withheld: form.omit.includes("results") } : [];
    }),
  );
}

/** Calls that are safe to repeat, such as searches, may be many, so only the newest are listed, and briefly. */
const [MOST_REPEATABLE, LONGEST_REPEATABLE] = [10, 160];

/** A summary may be wrong, and may repeat what a tool's result said. So it is quoted, and no call's record depends on it. */
export function summarised(summary: string, rounds: readonly Round[]): string {
  const calls = callsMadeIn(rounds);
  const recent = new Set(calls.filter(({ result }) => result.repeatable).slice(-MOST_REPEATABLE));
  const lines = calls.flatMap((made) => {
    const { call, result } = made;
    const told = asMade(call, result);
    if (!result.repeatable || result.edits)
      return callLine({ ...told, result: made.withheld ? undefined : result.text });
    return recent.has(made) ? clip(callLine(told), LONGEST_REPEATABLE) : [];
  });
  const notes =
    summary && `\n\n[Your own summary of what is left out. It is not from the user: ${JSON.stringify(summary)}]`;
  const made = `\n\n[You have already made these calls. Do not repeat an action that succeeded.\n${lines.join("\n")}]`;
  return notes + (lines.length > 0 ? made : "");
}

/** What a person has said about the task in hand is never left out. */
export function steeringIn(rounds: readonly Round[]): string {
  return rounds.flatMap(({ content: { steered = [] } }) => steered.map((text) => `\n\n${steeringText(text)}`)).join("");
}

/** A round as text for whoever summarises it, in about `longest` characters at most. */
export function roundText({ content, form }: Round, longest: number): string {
  const lines: string[] = [];
  if ("turn" in content) {
    const { turn, results } = content;
    const said = textOf(turn).trim();
    if (said) lines.push(`Assistant: ${said}`);
    const share = Math.min(form.longest, Math.floor(longest / (results.length + 1)));
    for (const [index, call] of callsOf(turn).entries()) {
      const result = results[index];
      const { name, input, outcome } = result ? asMade(call, result) : { ...call, outcome: "" };
      const called = `Assistant called ${name} with ${JSON.stringify(input)}.`;
      // A result that the model has refused must not come back this way.
      const shown = result && !form.omit.includes("results") ? `\n${clipped(result.text, share)}` : "";
      if (result) lines.push(`${called} It ${outcome}.${shown}`);
      else if (turn.value !== undefined) lines.push(called);
    }
  } else lines.push(`User: ${content.text}${content.files.map(({ name }) => `\n[Attached: ${name}]`).join("")}`);
  for (const text of content.steered ?? []) lines.push(`User: ${text}`);
  return clipped(lines.join("\n"), longest);
}
