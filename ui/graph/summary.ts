import { asText, isList, isObject } from "../../src/plumbing/json.js";
import { safe } from "../../src/plumbing/text.js";
import type { ExplainedNode } from "../../src/workflow/check/explain.js";

function oneLine(text: string): string {
  return safe(text.slice(0, 200).replace(/\s+/g, " "));
}

/** What a step does, in a line: its kind, and its tool, agent, list, limit or the like. */
export function summaryOf({ kind, definition, workflow }: ExplainedNode): string {
  const keys = isObject(definition) ? definition : {};
  const main = keys[kind];
  if (workflow) return oneLine(`workflow ${workflow}`);
  if (typeof keys.agent === "string") return oneLine(`agent ${keys.agent}`);
  if (kind === "steps") return "block";
  if (kind === "loop" && main !== undefined) return oneLine(`loop up to ${asText(main)} times`);
  if (kind === "each" && isList(main)) return `each of ${main.length}`;
  return oneLine(main === undefined || isObject(main) ? kind : `${kind} ${asText(main)}`);
}

/** What decides whether it runs, or when it stops. */
export function conditionOf({ conditional, definition }: ExplainedNode): string {
  const { if: when = null, until } = isObject(definition) ? definition : {};
  const end = isObject(until) ? (until.judge ?? until.call) : until;
  const parts = [conditional && `if ${asText(when) || "…"}`, end !== undefined && `until ${asText(end)}`];
  return oneLine(parts.filter(Boolean).join(", "));
}
