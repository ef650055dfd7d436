import { type ReactNode, useState } from "react";
import type { Opening } from "../../src/agent/context/conversation.js";
import type { Turn } from "../../src/agent/round.js";
import type { Line } from "../../src/events/outline.js";
import { parentOf } from "../../src/kernel/journal/paths.js";
import { safe } from "../../src/plumbing/text.js";
import { count, duration } from "../format.js";
import { Notice } from "../parts/states.js";
import { Call, LineFault } from "./call.js";
import { Data } from "./data.js";
import { usageText } from "./figures.js";
import { Sent, WholePrompt } from "./sent.js";
import type { Draft, Story } from "./story.js";

const AT_ONCE = 20;

/** With `whole`, its prompt has notes in the place of text that the run had already. */
type RecordedOpening = Partial<Opening> & { readonly whole?: string };

interface Props {
  run: string;
  story: Story;
}

/** A step's calls in order: what its model was asked, what it said, and each call that it asked for. */
export function Conversation({ run, story, calls }: Props & { calls: readonly Line[] }): ReactNode {
  const [most, setMost] = useState(AT_ONCE);
  // Those that a model asked for come with its turn.
  const own = calls.filter(({ path }) => story.outline.line(parentOf(parentOf(path)))?.kind !== "model");
  return (
    <>
      {own
        .slice(0, most)
        .map((line) =>
          line.kind === "model" ? (
            <ModelTurn key={line.path} run={run} story={story} line={line} />
          ) : (
            <Call key={line.path} story={story} name={line.name ?? ""} line={line} />
          ),
        )}
      {own.length > most && (
        <button type="button" onClick={() => setMost(most * 5)}>
          Show {count(Math.min(own.length, most * 5) - most, "more turn")}
        </button>
      )}
    </>
  );
}

export function Said({ by, who, children }: { by: ReactNode; who: "user" | "model"; children: ReactNode }): ReactNode {
  return (
    <div className={`said by-${who}`}>
      <h3>{by}</h3>
      {children}
    </div>
  );
}

function ModelTurn({ run, story, line }: Props & { line: Line }): ReactNode {
  const { path, name = "", usage, status } = line;
  const opening = story.newest(path, "model.started")?.input as RecordedOpening | undefined;
  // A reply that was of no use is recorded with the failure.
  const reply = (
    status === "running" ? undefined : story.newest(path, "model.finished", "model.reused", "model.failed")?.output
  ) as Partial<Turn> | undefined;
  const parts = reply?.parts ?? [];
  const textOf = (kind: "text" | "reasoning"): string =>
    parts.flatMap((part) => (part.type === kind ? part.text : [])).join("\n");
  const draft = story.drafts.get(path);
  const steered = [...story.messages.values()].filter(({ readAt }) => readAt.includes(path));
  const took = story.took(line);
  const facts = [
    usage && usageText(usage),
    took !== undefined && duration(took),
    status === "reused" && "reused",
    reply?.superseded && "set aside for a newer message",
  ];
  return (
    <>
      {opening?.prompt !== undefined && (
        <Said who="user" by={opening.agent ? `Prompt · ${safe(opening.agent)}` : "Prompt"}>
          {opening.whole ? <WholePrompt run={run} path={path} /> : <Data value={opening.prompt} />}
          {opening.files && <small>With {count(opening.files.length, "file")}.</small>}
        </Said>
      )}
      {steered.map(({ received: { id, by, text } }) => (
        <Said key={id} who="user" by={by ? `Steering · ${safe(by)}` : "Steering"}>
          <Data value={text} />
        </Said>
      ))}
      <Said
        who="model"
        by={
          <>
            {safe(name)} <small>{facts.filter(Boolean).join(" · ")}</small>
          </>
        }
      >
        {draft ? <Writing draft={draft} /> : <Words text={textOf("text")} reasoning={textOf("reasoning")} />}
        <LineFault line={line} />
        <Sent run={run} path={path} />
      </Said>
      {parts
        .filter((part) => part.type === "call")
        .map(({ name, input }, index) => {
          const at = `${path}/tool[${index}]`;
          return <Call key={at} story={story} name={name} line={story.outline.line(at)} asked={input} />;
        })}
      {reply?.correction && <Notice tone="waiting">The model was told: {safe(reply.correction)}</Notice>}
    </>
  );
}

function Words({ text, reasoning }: Draft): ReactNode {
  return (
    <>
      {reasoning && (
        <div className="reasoning">
          <Data label="Reasoning" value={reasoning} />
        </div>
      )}
      {text && <Data value={text} />}
    </>
  );
}

/** The end of a reply that is being written. */
export function Writing({ draft: { text, reasoning } }: { draft: Draft }): ReactNode {
  const end = (all: string): string => (all.length > 1200 ? `…${all.slice(-1200)}` : all);
  return (
    <div className="draft">
      <Words text={end(text)} reasoning={end(reasoning)} />
    </div>
  );
}
