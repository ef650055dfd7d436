import type { RunEvent } from "../engine/event.js";
import { type Line, outline } from "../engine/outline.js";
import { formatDuration } from "../workflow/duration.js";
import { clip } from "../workflow/json.js";
import type { Action } from "./commands.js";
import { safe } from "./output.js";
import { questionText } from "./question-text.js";
import { withEngine } from "./session.js";
import { table } from "./table.js";

export const show: Action = ([id = ""], _flags, output) =>
  withEngine({}, output, async (engine) => {
    const run = await engine.get(id);
    const events: RunEvent[] = [];
    for await (const event of engine.events(id, { live: false })) events.push(event);
    const steps = outline(events);
    return output.result({ ...run, steps }, () => {
      const sections = [`${run.id}  ${safe(run.workflow)}  ${run.status}  ${run.startedAt}`, table(steps.map(row))];
      if (run.error) sections.push(safe(run.error.message));
      if (run.status === "completed") sections.push(safe(JSON.stringify(run.output, null, 2)));
      return [...sections, ...run.questions.map((question) => questionText(question, output))].join("\n\n");
    });
  });

function row({ path, kind, name, status, startedAt, endedAt, usage, error, decisions = [] }: Line): string[] {
  const notes = decisions.map(({ action, by }) => `${action ?? "answered"} by ${by ?? "default"}`);
  if (usage && usage.input + usage.output > 0) notes.push(`${usage.input} tokens in, ${usage.output} out`);
  if (error?.path === path) notes.push(clip(error.message, 120));
  const took = endedAt && status !== "skipped" ? formatDuration(Date.parse(endedAt) - Date.parse(startedAt)) : "";
  return [path, name ?? kind, status, took, notes.join("; ")];
}
