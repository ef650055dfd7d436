import { type ReactNode, useState } from "react";
import type { Run } from "../../src/kernel/run.js";
import { safe } from "../../src/plumbing/text.js";
import { usePlace } from "../address.js";
import { api, randomId, url } from "../api.js";
import { useAction } from "../data.js";
import { moment } from "../format.js";
import { Panel } from "../parts/page.js";
import { Fault } from "../parts/states.js";
import { isOpen } from "../runs/table.js";
import { Said } from "./conversation.js";
import { Data } from "./data.js";
import { StepLinks } from "./link.js";
import type { Story } from "./story.js";

interface Props {
  run: Run;
  story: Story;
}

/** The messages that were sent to a run's agents. Whoever `acts` on the run can send one. */
export function Steering({ run, story, acts }: Props & { acts: boolean }): ReactNode {
  const offered = acts && isOpen(run) && story.hasAgents;
  if (!offered && story.messages.size === 0) return null;
  const unread =
    run.status === "completed" || run.status === "cancelled"
      ? "The run ended before an agent read it."
      : "No agent has read it yet.";
  return (
    <Panel title="Steering">
      <div className="stack padded">
        {Array.from(story.messages.values(), ({ received: { id, by, sentAt, text }, readAt }) => (
          <Said
            key={id}
            who="user"
            by={
              <>
                {safe(by ?? "Someone")} <small>{moment(sentAt)}</small>
              </>
            }
          >
            <Data value={text} />
            <small>
              {readAt.length > 0 ? (
                <>
                  Read at <StepLinks paths={readAt} />
                </>
              ) : (
                unread
              )}
            </small>
          </Said>
        ))}
        {offered && <Composer run={run} story={story} />}
      </div>
    </Panel>
  );
}

function Composer({ run, story }: Props): ReactNode {
  const chosen = story.outline.line(usePlace().search.get("at") ?? "");
  const step = chosen && !chosen.name ? chosen.path : undefined;
  const [narrow, setNarrow] = useState(false);
  // The same text sent again, after a lost reply, has the same id and so is one message.
  const [{ id, text }, setMessage] = useState({ id: "", text: "" });
  const sending = useAction();
  const send = (): void =>
    sending.run(async () => {
      await api(url`v1/runs/${run.id}/steer`, { id, text, path: narrow ? step : undefined });
      setMessage({ id: "", text: "" });
    });
  return (
    <>
      <label className="field">
        <span>
          Message for its agents <small>read before their next turn; it approves nothing</small>
        </span>
        <textarea value={text} onChange={({ target }) => setMessage({ id: `m_${randomId()}`, text: target.value })} />
      </label>
      {step && (
        <label className="tick">
          <input type="checkbox" checked={narrow} onChange={({ target }) => setNarrow(target.checked)} />
          Only for those in {safe(step)}
        </label>
      )}
      <Fault error={sending.error} />
      <button type="button" disabled={sending.busy || text.trim() === ""} onClick={send}>
        Steer
      </button>
    </>
  );
}
