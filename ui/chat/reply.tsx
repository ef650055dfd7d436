import type { ReactNode } from "react";
import type { Source } from "../../src/kernel/run.js";
import { locationOf } from "../../src/memory/citation.js";
import { asText, clip, isObject, type Json } from "../../src/plumbing/json.js";
import { safe } from "../../src/plumbing/text.js";
import type { UiPart } from "../../src/server/chat/ui-message.js";
import { api, url } from "../api.js";
import { useAction } from "../data.js";
import { QuestionCard } from "../inbox/card.js";
import { useRight } from "../me.js";
import { Icon } from "../parts/icon.js";
import { Markdown } from "../parts/markdown.js";
import { Badge, Fault, Notice, type Status } from "../parts/states.js";
import { type Exchange, isUnfinished } from "./exchanges.js";

interface Props extends Exchange {
  /** It has the conversation's turn. */
  isCurrent: boolean;
  onAnswered(): void;
  onRetried(): Promise<unknown>;
}

export function Reply({ run, reply, isCurrent, onAnswered, onRetried }: Props): ReactNode {
  const { parts = [], metadata } = reply ?? {};
  const { status, error } = metadata ?? {};
  const browses = useRight("browse");
  const resumes = useRight("start");
  const retrying = useAction();
  const retry = (): void => retrying.run(() => api(url`v1/runs/${run}/resume`, {}).then(onRetried));
  const going = isUnfinished(reply);
  const asks = parts.some(({ type, data }) => type === "data-question" && isObject(data) && data.open);
  const writing = going && isCurrent && status !== "waiting";
  return (
    <div className="reply">
      {keyed(parts).map(([key, part]) => (
        <Part key={key} part={part} going={going} onAnswered={onAnswered} />
      ))}
      <Sources parts={parts.filter(({ type }) => type === "source-document")} />
      {writing && <span className="caret" role="status" aria-label="Writing" />}
      {going && !writing && !asks && <Badge status="waiting">{isCurrent ? "Waiting" : "Waits for its turn"}</Badge>}
      <Fault
        error={error === undefined ? retrying.error : { message: [error, retrying.error?.message].join("\n").trim() }}
      />
      <div className="reply-end">
        {status === "cancelled" && error === undefined && <Badge status="stopped" />}
        {status === "failed" && resumes && (
          <button type="button" disabled={retrying.busy} onClick={retry}>
            <Icon name="again" />
            Retry
          </button>
        )}
        {browses && <a href={url`#/runs/${run}`}>See the run</a>}
      </div>
    </div>
  );
}

/** A question's card keeps what was typed in it, wherever a later stream puts it. */
function keyed(parts: readonly UiPart[]): [string, UiPart][] {
  return parts.map((part, index) => [`${part.type} ${part.id ?? part.toolCallId ?? index}`, part]);
}

function Part({ part, going, onAnswered }: { part: UiPart; going: boolean; onAnswered(): void }): ReactNode {
  const data = isObject(part.data) ? part.data : {};
  switch (part.type) {
    case "text":
      return <Markdown text={String(part.text)} />;
    case "dynamic-tool": {
      const status = part.preliminary ? "running" : (TOOL_STATUSES[String(part.state)] ?? "running");
      const note = part.preliminary ? part.output : part.errorText;
      return <Call name={part.toolName} status={status === "running" && !going ? "stopped" : status} note={note} />;
    }
    case "data-progress":
      return going && <Call name={data.name} status="running" note={data.value} />;
    case "data-question":
      if (data.yours) return <QuestionCard id={String(part.id)} version={data.open} onAnswered={onAnswered} />;
      return data.open === true && <Notice tone="waiting">This waits for someone else to answer.</Notice>;
    default:
      return null;
  }
}

const TOOL_STATUSES: Readonly<Record<string, Status>> = {
  "approval-requested": "waiting",
  "output-available": "finished",
  "output-error": "failed",
  "output-denied": "stopped",
};

/** A tool call. Its `note` is its newest progress, or its error. */
function Call({ name, status, note }: { name: unknown; status: Status; note: unknown }): ReactNode {
  const { progress, total, message } = isObject(note) ? note : {};
  const measured = typeof progress === "number" && typeof total === "number";
  const text = typeof message === "string" ? message : measured || note === undefined ? "" : asText(note as Json);
  return (
    <div className="call">
      <Badge status={status}>{String(name)}</Badge>
      {measured && <progress aria-label={`Progress of ${name}`} value={progress} max={total} />}
      {text !== "" && <small>{safe(clip(text, 300))}</small>}
    </div>
  );
}

function Sources({ parts }: { parts: readonly UiPart[] }): ReactNode {
  if (parts.length === 0) return null;
  return (
    <div className="labelled sources">
      <small>Sources</small>
      <ul className="files" aria-label="Sources">
        {parts.map(({ sourceId, title, filename, providerMetadata }) => {
          const { holdfast: place } = providerMetadata as { holdfast: Omit<Source, "file"> };
          return (
            <li key={String(sourceId)} className="file">
              <Icon name="file" />
              {title !== filename && <span>{safe(String(title))}</span>}
              <small>{safe(locationOf({ ...place, source: String(filename) }))}</small>
            </li>
          );
        })}
      </ul>
    </div>
  );
}
