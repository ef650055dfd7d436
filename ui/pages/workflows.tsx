import type { ReactNode } from "react";
import type { WorkflowView } from "../../src/server/api/views.js";
import { url } from "../api.js";
import { useLoad } from "../data.js";
import { count } from "../format.js";
import { Icon } from "../parts/icon.js";
import { Page } from "../parts/page.js";
import { Badge, Empty, Loaded } from "../parts/states.js";

export function WorkflowsPage(): ReactNode {
  const load = useLoad<WorkflowView[]>("v1/workflows", { every: 3000 });
  return (
    <Page title="Workflows" lead="Read from the project's files. An edit takes effect at once.">
      <Loaded load={load}>
        {(workflows) =>
          workflows.length === 0 ? (
            <Empty icon="workflows" title="No workflows yet">
              Add a file to <code>workflows/</code>, or run <code>holdfast init</code>.
            </Empty>
          ) : (
            <div className="tiles">
              {workflows.map((workflow) => (
                <Tile key={workflow.name} workflow={workflow} />
              ))}
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function Tile({ workflow }: { workflow: WorkflowView }): ReactNode {
  const { name, description, file, nodes, triggers } = workflow;
  return (
    <a className="card tile" href={url`#/workflows/${name}`}>
      <header>
        <h2>{name}</h2>
        <Soundness workflow={workflow} />
      </header>
      <p className="lead">{description ?? file}</p>
      <footer>
        <span>
          <Icon name="workflows" />
          {workflow.runnable ? count(nodes.length, "step") : "Cannot be started"}
        </span>
        {triggers.map(({ name, kind }) => (
          <span key={name}>
            <Icon name={kind === "cron" ? "clock" : "hook"} />
            {name}
          </span>
        ))}
      </footer>
    </a>
  );
}

export function Soundness({ workflow: { problems } }: { workflow: WorkflowView }): ReactNode {
  const errors = problems.filter(({ severity }) => severity === "error").length;
  if (errors > 0) return <Badge status="failed">{count(errors, "error")}</Badge>;
  if (problems.length === 0) return <Badge status="finished">Checked</Badge>;
  return (
    <span className="badge waiting">
      <Icon name="alert" />
      {count(problems.length, "warning")}
    </span>
  );
}
