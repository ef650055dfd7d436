import type { ReactNode } from "react";
import type { Line } from "../../src/events/outline.js";
import { outwards } from "../../src/kernel/journal/paths.js";
import type { Json } from "../../src/plumbing/json.js";
import { safe } from "../../src/plumbing/text.js";
import { duration, moment } from "../format.js";
import { Notice } from "../parts/states.js";
import { Labelled } from "../parts/value.js";
import { CallFacts, LineBadge, LineFault } from "./call.js";
import { Conversation } from "./conversation.js";
import { Data } from "./data.js";
import { usageText } from "./figures.js";
import { StepLink } from "./link.js";
import { WakeTime } from "./notices.js";
import { itemsText, type Story } from "./story.js";

const MOST_LISTED = 12;

/** What one step, item or call was given, did and gave. */
export function Detail({ run, story, line }: { run: string; story: Story; line: Line }): ReactNode {
  const { path, kind, name, status, startedAt, usage, route, warnings, undo, keptFor } = line;
  const beneath = story.outline.beneath(path);
  // A step that calls a tool has a name too, and no number in its label.
  const isCall = ({ name, label }: Line): boolean =>
    name !== undefined && /\[|^(history|recall|lessons|learn)$/.test(label);
  const [took, items, wake] = [story.took(line), story.itemsOf(line), story.wakeOf(line)];
  const facts = [
    kind,
    moment(startedAt),
    took !== undefined && `took ${duration(took)}`,
    items && itemsText(items),
    usage && usageText(usage),
  ];
  const throttle = story.at(path).at(-1);
  const notes = [
    ...new Set(warnings),
    ...(throttle?.type === "throttle.queued" ? [`It waits for a permit of ${throttle.throttle}.`] : []),
    ...(keptFor ? [`It was not undone, because the run ${keptFor} relies on it.`] : []),
  ];
  return (
    <>
      <p className="summary">
        <LineBadge status={status} />
        <small>{facts.filter(Boolean).join(" · ")}</small>
      </p>
      {kind !== "model" && <LineFault line={line} />}
      {wake && (
        <p>
          It <WakeTime wake={wake} />.
        </p>
      )}
      {undo === "undone" && (
        <Notice tone="stopped">
          It was undone, by <StepLink path={`${path}/(undo)`} />.
        </Notice>
      )}
      {notes.map((note) => (
        <Notice key={note} tone="waiting">
          {safe(note)}
        </Notice>
      ))}
      <Attempts story={story} line={line} />
      <Item story={story} path={path} />
      {route && (
        <Data
          label={`Chosen by ${route.by}`}
          value={route.reason ? `${route.outcome}: ${route.reason}` : route.outcome}
        />
      )}
      {kind !== "model" && <CallFacts story={story} line={line} />}
      <Conversation run={run} story={story} calls={kind === "model" ? [line] : beneath.filter(isCall)} />
      <Inside story={story} lines={beneath.filter((inner) => !isCall(inner))} />
      {!name && !route && <Data label="Result" value={story.newest(path, "step.finished")?.output} />}
    </>
  );
}

/** The errors of the attempts before this one. */
function Attempts({ story, line: { path, status } }: { story: Story; line: Line }): ReactNode {
  const events = story.at(path);
  // A step's failure repeats that of its call.
  const ends = story.newest(path, "step.started") ? /^step\.(retried|failed)$/ : /^(tool|model)\.failed$/;
  const failures = events.flatMap((event) => (ends.test(event.type) && "error" in event ? event : []));
  const earlier =
    status === "failed" || status === "stopped" || status === "interrupted" ? failures.slice(0, -1) : failures;
  if (earlier.length === 0) return null;
  return (
    <Labelled label="Earlier attempts">
      <ol className="listed attempts">
        {earlier.map(({ seq, at, error }) => (
          <li key={seq}>
            <small>{moment(at)}</small> {safe(error.message)}
          </li>
        ))}
      </ol>
    </Labelled>
  );
}

/** The value of the item that a path is, or lies in. */
function Item({ story, path }: { story: Story; path: string }): ReactNode {
  const lines = [...outwards(path)].flatMap((outer) => story.outline.line(outer) ?? []);
  const item = lines.find((line) => story.previewOf(line) !== undefined);
  return item && <Data label={`Item ${item.label}`} value={parsed(story.previewOf(item) ?? "")} />;
}

/** A preview is JSON, unless it was text or has been cut short. */
function parsed(preview: string): Json {
  try {
    return /^[[{]/.test(preview) ? JSON.parse(preview) : preview;
  } catch {
    return preview;
  }
}

/** Some of what lies directly inside a step, with what needs a look first. */
function Inside({ story, lines }: { story: Story; lines: readonly Line[] }): ReactNode {
  if (lines.length === 0) return null;
  const isFine = ({ status }: Line): boolean => status === "finished" || status === "reused" || status === "skipped";
  const ordered =
    lines.length > MOST_LISTED ? lines.filter((line) => !isFine(line)).concat(lines.filter(isFine)) : lines;
  return (
    <Labelled label="Inside">
      <ul className="inside">
        {ordered.slice(0, MOST_LISTED).map((line) => (
          <li key={line.path}>
            <StepLink path={line.path}>{safe(line.label)}</StepLink>
            <small>{safe(story.previewOf(line) ?? line.name ?? line.kind)}</small>
            <LineBadge status={line.status} />
          </li>
        ))}
      </ul>
      {lines.length > MOST_LISTED && <small>The timeline has all {lines.length.toLocaleString()}.</small>}
    </Labelled>
  );
}
