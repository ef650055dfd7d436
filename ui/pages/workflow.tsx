import { type ReactNode, useMemo, useState } from "react";
import type { Run } from "../../src/kernel/run.js";
import type { TriggerView, WorkflowView } from "../../src/server/api/views.js";
import { go } from "../address.js";
import { api, randomId, url } from "../api.js";
import { useAction, useLoad } from "../data.js";
import { moment } from "../format.js";
import { useForm } from "../forms/form.js";
import { schemaOfInputs } from "../forms/inputs.js";
import { useRight } from "../me.js";
import { Graph } from "../parts/graph.js";
import { Icon } from "../parts/icon.js";
import { Page, Panel } from "../parts/page.js";
import { Fault, Loaded, Notice } from "../parts/states.js";
import { Labelled } from "../parts/value.js";
import { RunTable } from "./runs.js";
import { Soundness } from "./workflows.js";

export function WorkflowPage({ name }: { name: string }): ReactNode {
  const load = useLoad<WorkflowView>(url`v1/workflows/${name}`, { every: 2000 });
  const runs = useLoad<Run[]>(url`v1/runs?workflow=${name}&limit=5&outputs=false`, { every: 3000 }).data ?? [];
  const starts = useRight("start");
  return (
    <Page
      title={name}
      within={["#/workflows", "Workflows"]}
      badge={load.data && <Soundness workflow={load.data} />}
      lead={load.data?.description}
    >
      <Loaded load={load}>
        {(workflow) => (
          <>
            <Problems workflow={workflow} />
            {workflow.runnable && (
              <div className="columns">
                <div className="stack">
                  <Steps workflow={workflow} />
                  {runs.length > 0 && <RunTable runs={runs} />}
                </div>
                <div className="stack">
                  {starts && <Start workflow={workflow} />}
                  {workflow.triggers.length > 0 && <Triggers triggers={workflow.triggers} />}
                </div>
              </div>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Steps({ workflow }: { workflow: WorkflowView }): ReactNode {
  // It is loaded again and again, and laid out only when it has changed.
  const text = JSON.stringify(workflow);
  const graph: WorkflowView = useMemo(() => JSON.parse(text), [text]);
  return (
    <Panel title="Steps" aside={<small className="code">{workflow.file}</small>}>
      <Graph graph={graph} />
    </Panel>
  );
}

function Problems({ workflow: { problems, runnable } }: { workflow: WorkflowView }): ReactNode {
  const stale = runnable && problems.some(({ severity }) => severity === "error");
  return (
    <>
      {stale && (
        <Notice tone="waiting">
          The last edit has errors. New runs use the last good version, which is shown here.
        </Notice>
      )}
      {problems.map(({ file, line, column, severity, code, message, hint, frame }) => (
        <Notice key={`${file} ${line} ${column} ${message}`} tone={severity === "error" ? "failed" : "waiting"}>
          <strong>{message}</strong> {hint}
          <p className="code">
            {file}:{line}:{column} · {code}
          </p>
          {frame && <pre>{frame}</pre>}
        </Notice>
      ))}
    </>
  );
}

function Start({ workflow: { name, inputs } }: { workflow: WorkflowView }): ReactNode {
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

function Triggers({ triggers }: { triggers: readonly TriggerView[] }): ReactNode {
  return (
    <Panel title="Triggers">
      <div className="stack padded">
        {triggers.map((trigger) => (
          <Labelled
            key={trigger.name}
            label={`${trigger.name} · ${trigger.kind === "cron" ? trigger.timezone : trigger.scheme}`}
          >
            <div className="value code">
              {trigger.kind === "cron" ? trigger.cron : `POST ${new URL(`.${trigger.path}`, location.href)}`}
            </div>
            {trigger.kind === "cron" && (
              <small>{trigger.next ? `Next: ${moment(trigger.next)}` : "It will not fire again."}</small>
            )}
          </Labelled>
        ))}
      </div>
    </Panel>
  );
}
