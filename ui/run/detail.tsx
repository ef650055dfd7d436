import { type ReactNode, useState } from "react";
import type { EventOf, RunEvent } from "../../src/events/event.js";
import type { Line } from "../../src/events/outline.js";
import { isWithin } from "../../src/kernel/journal/paths.js";
import type { Usage } from "../../src/kernel/run.js";
import { costText } from "../../src/models/cost-text.js";
import { asText, isList, isObject, type Json } from "../../src/plumbing/json.js";
import { titleOf } from "../../src/questions/summary.js";
import { url } from "../api.js";
import { useLoad } from "../data.js";
import { duration } from "../format.js";
import { Decided } from "../inbox/decisions.js";
import { Badge, Fault, Loaded, Notice } from "../parts/states.js";
import { Labelled, Value } from "../parts/value.js";
import type { Story } from "./story.js";

const MOST_CALLS = 50;

export function newest<Type extends RunEvent["type"]>(
  story: Story,
  path: string,
  ...types: Type[]
): EventOf<Type> | undefined {
  return story.byPath.get(path)?.findLast((event): event is EventOf<Type> => types.some((type) => type === event.type));
}

export function usageText({ input, output, cacheRead, cost }: Usage): string {
  const cached = cacheRead > 0 ? ` (${cacheRead.toLocaleString()} cached)` : "";
  return `${input.toLocaleString()} in${cached}, ${output.toLocaleString()} out${typeof cost === "number" ? `, cost ${costText(cost)}` : ""}`;
}

/** What one step or call was given, did and gave. */
export function Detail({ run, story, line }: { run: string; story: Story; line: Line }): ReactNode {
  const { path, kind, status, startedAt, endedAt, usage, error, route, retries, warnings } = line;
  const calls = story.lines.filter(
    (other) => other.depth === line.depth + 1 && other.name && other.label.includes("[") && isWithin(other.path, path),
  );
  const result = line.name ? undefined : newest(story, path, "step.finished")?.output;
  const facts = [
    kind,
    endedAt && duration(Date.parse(endedAt) - Date.parse(startedAt)),
    usage && usageText(usage),
    retries && `retried ${retries}×`,
  ];
  return (
    <>
      <p className="summary">
        <Badge status={status} />
        <small>{facts.filter(Boolean).join(" · ")}</small>
      </p>
      {!line.name && <Fault error={error} />}
      {[...new Set(warnings)].map((warning) => (
        <Notice key={warning} tone="waiting">
          {warning}
        </Notice>
      ))}
      {route && (
        <Labelled label={`Chosen by ${route.by}`}>
          <Value value={route.reason ? `${route.outcome}: ${route.reason}` : route.outcome} />
        </Labelled>
      )}
      <Deed run={run} story={story} line={line} />
      {calls.slice(0, MOST_CALLS).map((call) => (
        <Deed key={call.path} run={run} story={story} line={call} />
      ))}
      {calls.length > MOST_CALLS && <small>The timeline has the other {calls.length - MOST_CALLS} calls.</small>}
      {result !== undefined && !route && (
        <Labelled label="Result">
          <Value value={result} />
        </Labelled>
      )}
    </>
  );
}

function Deed({ run, story, line }: { run: string; story: Story; line: Line }): ReactNode {
  const { path, kind, name, error, decisions = [] } = line;
  if (kind === "model") return <ModelCall run={run} story={story} line={line} />;
  const question = newest(story, path, "question.raised", "question.reused")?.question;
  const asked = isObject(question?.question) ? question.question.args : undefined;
  const args = newest(story, path, "tool.started")?.input ?? asked;
  const output = newest(story, path, "tool.finished", "tool.reused")?.output;
  if (!question && !name) return null;
  return (
    <Labelled label={name ? `Call · ${name}` : "Question"}>
      {question?.kind === "ask" && <Value value={titleOf(question)} />}
      {question?.show !== undefined && <Value value={question.show} />}
      {args !== undefined && <Value value={args} />}
      {decisions.map((decision) => (
        <Decided key={`${decision.by} ${decision.at}`} decision={decision} question={question} />
      ))}
      {output !== undefined && (
        <>
          <small>Gave</small>
          <Value value={output} />
        </>
      )}
      {name && <Fault error={error} />}
    </Labelled>
  );
}

function replyText(reply: Json | undefined): string {
  const parts = isObject(reply) && isList(reply.parts) ? reply.parts.filter((part) => isObject(part)) : [];
  const said = ({ type, text = null, name }: (typeof parts)[number]): string[] =>
    type === "text" ? [asText(text)] : type === "call" ? [`→ ${name}`] : [];
  return parts.flatMap(said).join("\n");
}

function ModelCall({
  run,
  story,
  line: { path, name, usage, error },
}: {
  run: string;
  story: Story;
  line: Line;
}): ReactNode {
  const opening = newest(story, path, "model.started")?.input;
  const reply = newest(story, path, "model.finished", "model.reused")?.output;
  const draft = story.drafts.get(path);
  const [open, setOpen] = useState(false);
  const calls = useLoad<{ sent?: Json }[]>(open ? url`v1/runs/${run}/calls?path=${path}` : undefined);
  return (
    <>
      {isObject(opening) && opening.prompt !== undefined && (
        <Labelled label={opening.agent ? `Prompt · ${opening.agent}` : "Prompt"}>
          <Value value={opening.prompt} />
        </Labelled>
      )}
      <Labelled label={["Reply", name, usage && usageText(usage)].filter(Boolean).join(" · ")}>
        {reply !== undefined && <Value value={replyText(reply)} />}
        {draft !== undefined && <Draft text={draft} />}
        <Fault error={error} />
        <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
          <summary>Exactly what it was sent</summary>
          {open && <Loaded load={calls}>{([call]) => <Value value={call?.sent} />}</Loaded>}
        </details>
      </Labelled>
    </>
  );
}

export function Draft({ text }: { text: string }): ReactNode {
  return (
    <div className="draft">
      <Value value={text} />
    </div>
  );
}
