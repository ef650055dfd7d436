import type { Frame } from "../engine/frame.js";
import type { MemoryScope } from "./place.js";
import type { Memory } from "./table.js";

/** What an agent can recall in this run. A run with no session is a session of its own. */
export function scopeIn({ execution }: Frame, agent: string): MemoryScope {
  const { user, session = execution.id } = execution.journal.started;
  return { agent, user, session };
}

/** Memories as a model reads them. Each is one item of a list, whatever lines it holds. */
export function hitsText(hits: readonly Memory[]): string {
  const line = ({ text, source, line, at }: Memory): string =>
    `- [${source === undefined ? at.slice(0, 10) : `${source}:${line ?? 1}`}] ${text.replaceAll("\n", "\n  ")}`;
  return hits.map(line).join("\n");
}
