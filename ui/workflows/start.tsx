import { type ReactNode, useState } from "react";
import type { WorkflowView } from "../../src/server/api/views.js";
import { go } from "../address.js";
import { api, randomId, url } from "../api.js";
import { useAction } from "../data.js";
import { useForm } from "../forms/form.js";
import { schemaOfInputs } from "../forms/inputs.js";
import { Icon } from "../parts/icon.js";
import { Panel } from "../parts/page.js";
import { Fault } from "../parts/states.js";

export function Start({ workflow: { name, inputs } }: { workflow: WorkflowView }): ReactNode {
  const form = useForm(schemaOfInputs(inputs));
  const starting = useAction();
  // A second click, or another try after a lost reply, starts no second run.
  const [id] = useState(() => `r_${Date.now().toString(36)}${randomId().slice(0, 10)}`);
  const start = (): void => {
    const inputs = form.collect();
    if (inputs)
      starting.run(() => api(url`v1/workflows/${name}/runs`, { inputs, id }).then(() => go(url`#/runs/${id}`)));
  };
  return (
    <Panel title="Start a run">
      <div className="stack padded">
        {form.controls || <p className="lead">It takes no inputs.</p>}
        <Fault error={starting.error} />
        <button type="button" className="primary" disabled={starting.busy} onClick={start}>
          <Icon name="play" />
          Start
        </button>
      </div>
    </Panel>
  );
}
