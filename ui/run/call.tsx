import type { ReactNode } from "react";
import type { Line } from "../../src/events/outline.js";
import { progressText } from "../../src/events/progress-text.js";
import { isObject, type Json } from "../../src/plumbing/json.js";
import { sameData } from "../../src/plumbing/same-data.js";
import { safe } from "../../src/plumbing/text.js";
import { callOf, titleOf } from "../../src/questions/summary.js";
import { Decided } from "../inbox/decisions.js";
import { Badge, Fault, Notice, type Status } from "../parts/states.js";
import { Data } from "./data.js";
import { StepLink } from "./link.js";
import type { Story } from "./story.js";

export function LineBadge({ status }: { status: Status }): ReactNode {
  return <Badge status={status}>{status === "interrupted" ? "May have taken effect" : undefined}</Badge>;
}

export function LineFault({ line: { status, error } }: { line: Line }): ReactNode {
  if (!error || status === "failed") return <Fault error={error} />;
  return <Notice tone={status === "interrupted" ? "waiting" : "stopped"}>{safe(error.message)}</Notice>;
}

function Progress({ value }: { value: Json }): ReactNode {
  const { progress, total } = isObject(value) ? value : {};
  return (
    <p className="summary">
      {typeof progress === "number" && typeof total === "number" && (
        <progress aria-label="Progress" value={progress} max={total} />
      )}
      {safe(progressText(value))}
    </p>
  );
}

/** What a tool's call or a question was given and gave. `asked` is the arguments as a model wrote them. */
export function CallFacts({ story, line, asked }: { story: Story; line: Line; asked?: Json | undefined }): ReactNode {
  const { path, decisions = [], progress, status, reconciled = [] } = line;
  const question = story.newest(path, "question.raised", "question.reused")?.question;
  const gated = question && callOf(question)?.args;
  const made = story.newest(path, "tool.started")?.input;
  const first = asked ?? gated ?? made;
  return (
    <>
      {question?.kind === "ask" && <Data label="Question" value={titleOf(question)} />}
      <Data label="Shown with it" value={question?.show} />
      <Data label="Arguments" value={first} />
      {decisions.map((decision) => (
        <Decided key={`${decision.by} ${decision.at}`} decision={decision} question={question} />
      ))}
      {made !== undefined && !sameData(made, first) && <Data label="Called with" value={made} />}
      {progress && status !== "finished" && <Progress value={progress.value} />}
      {reconciled.at(-1)?.reason && <Notice tone="waiting">{safe(reconciled.at(-1)?.reason ?? "")}</Notice>}
      <Data label="Gave" value={story.newest(path, "tool.finished", "tool.reused")?.output} />
    </>
  );
}

interface Props {
  story: Story;
  name: string;
  /** There is none for a call that a model asked for and that was not made. */
  line: Line | undefined;
  asked?: Json;
}

/** A call within a step. */
export function Call({ story, name, line, asked }: Props): ReactNode {
  return (
    <div className="said call">
      <div className="summary">
        <h3>Call · {line ? <StepLink path={line.path}>{safe(name)}</StepLink> : safe(name)}</h3>
        {line ? <LineBadge status={line.status} /> : <Badge status="skipped">Not made</Badge>}
      </div>
      {line ? <CallFacts story={story} line={line} asked={asked} /> : <Data label="Arguments" value={asked} />}
      {line && <LineFault line={line} />}
    </div>
  );
}
