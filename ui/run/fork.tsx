import { type ReactNode, useState } from "react";
import type { Run } from "../../src/kernel/run.js";
import type { JsonObject } from "../../src/plumbing/json.js";
import type { RunSteps, WorkflowView } from "../../src/server/api/views.js";
import type { Inputs } from "../../src/workflow/check/inputs.js";
import { go, usePlace } from "../address.js";
import { api, randomId, url } from "../api.js";
import { useLoad } from "../data.js";
import { useForm } from "../forms/form.js";
import { schemaOfInputs } from "../forms/inputs.js";
import { Confirm } from "../parts/confirm.js";
import { Fault } from "../parts/states.js";
import { isOpen } from "../runs/table.js";
import type { Story } from "./story.js";

interface Props {
  run: Run;
  story: Story;
  steps: RunSteps | undefined;
  /** It opens with today's version chosen. */
  latest: boolean;
  onClose(): void;
}

export function Fork({ run, story, steps, latest: atFirst, onClose }: Props): ReactNode {
  const chosen = usePlace().search.get("at") ?? "";
  const [from, setFrom] = useState(story.outline.line(chosen) ? chosen : "");
  const [latest, setLatest] = useState(atFirst);
  const [id] = useState(() => `fork_${randomId()}`);
  const today = useLoad<WorkflowView>(latest ? url`v1/workflows/${run.workflow}` : undefined);
  const inputs: Inputs | undefined = latest ? today.data?.inputs : (steps?.inputs ?? {});
  const values: JsonObject = story.newest("", "run.started")?.inputs ?? {};
  const form = useForm(schemaOfInputs(inputs ?? {}), { values });
  const fork = (): Promise<void> | undefined => {
    const changed = form.collect();
    const body = { id, latest, inputs: changed, from: from.trim() || undefined };
    return changed && api(url`v1/runs/${run.id}/fork`, body).then(() => go(url`#/runs/${id}`));
  };
  const text = `A new run reuses this one's work wherever nothing has changed. It asks before it repeats a side effect.${isOpen(run) ? " This run goes on beside it." : ""}`;
  return (
    <Confirm
      title="Fork this run"
      text={text}
      verb="Start the fork"
      ready={inputs !== undefined}
      act={fork}
      onClose={onClose}
    >
      <label className="tick">
        <input type="checkbox" checked={latest} onChange={({ target }) => setLatest(target.checked)} />
        Use today's version of the workflow{steps?.outdated && ", which has been edited"}
      </label>
      <Fault error={today.error} />
      <label className="field">
        <span>
          Run afresh from <small>optional</small>
        </span>
        <input
          className="code"
          value={from}
          placeholder="A step's path"
          onChange={({ target }) => setFrom(target.value)}
        />
      </label>
      {form.controls}
    </Confirm>
  );
}
