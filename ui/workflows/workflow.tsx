import type { ReactNode } from "react";
import type { Run } from "../../src/kernel/run.js";
import { isError } from "../../src/plumbing/problem.js";
import type { WorkflowView } from "../../src/server/api/views.js";
import type { ExplainedGraph } from "../../src/workflow/check/explain.js";
import { setSearch, usePlace, withSearch } from "../address.js";
import { url } from "../api.js";
import { useLoad } from "../data.js";
import { Graph } from "../graph/graph.js";
import { StepFacts } from "../graph/step.js";
import { summaryOf } from "../graph/summary.js";
import { useRight } from "../me.js";
import { Inspector } from "../parts/inspector.js";
import { Page, Panel } from "../parts/page.js";
import { Fault, Loaded, Notice } from "../parts/states.js";
import { runsAt } from "../runs/filter.js";
import { RunTable } from "../runs/table.js";
import { Start } from "./start.js";
import { Triggers } from "./triggers.js";
import { Problems, Soundness } from "./troubles.js";

const LOOK_AGAIN = 2000;

export function WorkflowPage({ name }: { name: string }): ReactNode {
  const load = useLoad<WorkflowView>(url`v1/workflows/${name}`, { every: LOOK_AGAIN });
  const actions = (
    <>
      <a className="button" href={withSearch("#/overview", { workflow: name })}>
        Its figures
      </a>
      <a className="button" href={runsAt({ workflow: name })}>
        Its runs
      </a>
    </>
  );
  return (
    <Page
      title={name}
      within={["#/workflows", "Workflows"]}
      badge={load.data && <Soundness of={load.data} />}
      lead={load.data?.description}
      actions={load.data && actions}
    >
      <Loaded load={load}>
        {(workflow) => (
          <>
            {workflow.runnable && workflow.problems.some(isError) && (
              <Notice tone="waiting">
                The last edit has errors. New runs use the last good version, which is shown here.
              </Notice>
            )}
            <Fault error={workflow.blocked === null ? null : { message: `It cannot start. ${workflow.blocked}` }} />
            <Problems problems={workflow.problems} />
            {workflow.runnable && <Runnable workflow={workflow} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Runnable({ workflow }: { workflow: WorkflowView }): ReactNode {
  const { name, file, triggers } = workflow;
  const steps = useLoad<ExplainedGraph>(url`v1/workflows/${name}/steps`, { every: LOOK_AGAIN });
  const { data: runs = [] } = useLoad<Run[]>(url`v1/runs?workflow=${name}&limit=5&outputs=false`, { every: 3000 });
  const chosen = usePlace().search.get("at") ?? "";
  const node = steps.data?.nodes.find(({ id }) => id === chosen);
  const starts = useRight("start");
  return (
    <div className="columns">
      <div className="stack">
        <Panel title="Steps" aside={<small className="code">{file}</small>}>
          <Loaded load={steps}>
            {(graph) => <Graph graph={graph} chosen={chosen} onChoose={(at) => setSearch({ at })} />}
          </Loaded>
        </Panel>
        {runs.length > 0 && <RunTable runs={runs} />}
      </div>
      <div className="stack beside">
        {node && steps.data && (
          <Inspector path={chosen}>
            {node.definition === undefined && <p>{summaryOf(node)}</p>}
            <StepFacts graph={steps.data} node={node} />
            {node.workflow && <a href={url`#/workflows/${node.workflow}`}>Go to the workflow {node.workflow}</a>}
          </Inspector>
        )}
        {starts && <Start workflow={workflow} />}
        {triggers.length > 0 && <Triggers workflow={workflow} />}
      </div>
    </div>
  );
}
