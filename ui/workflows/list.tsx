import type { ReactNode } from "react";
import { isError } from "../../src/plumbing/problem.js";
import { safe } from "../../src/plumbing/text.js";
import type { AgentView, WorkflowView } from "../../src/server/api/views.js";
import { url } from "../api.js";
import { count } from "../format.js";
import { Icon } from "../parts/icon.js";
import { Page, Panel } from "../parts/page.js";
import { Empty, Loaded } from "../parts/states.js";
import { Problems, Soundness, useAgents, useWorkflows } from "./troubles.js";

export function WorkflowsPage(): ReactNode {
  const load = useWorkflows();
  const { data: agents = [] } = useAgents();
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
      {agents.length > 0 && (
        <Panel title="Agents">
          {agents.map((agent) => (
            <Agent key={agent.name} agent={agent} />
          ))}
        </Panel>
      )}
    </Page>
  );
}

function Tile({ workflow }: { workflow: WorkflowView }): ReactNode {
  const { name, description, file, nodes, triggers, runnable, blocked } = workflow;
  return (
    <a className="card tile" href={url`#/workflows/${name}`}>
      <header>
        <h2>{name}</h2>
        <Soundness of={workflow} />
      </header>
      <p className="lead">{blocked ? safe(blocked) : (description ?? file)}</p>
      <footer>
        <span>
          <Icon name="workflows" />
          {!runnable ? "Cannot be started" : nodes.length === 0 ? "In code" : count(nodes.length, "step")}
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

function Agent({ agent }: { agent: AgentView }): ReactNode {
  const { name, file, problems, runnable } = agent;
  return (
    <div className="agent">
      <div className="summary">
        <strong>{name}</strong>
        <small className="code">{file}</small>
        <Soundness of={agent} />
      </div>
      {problems.some(isError) && (
        <p>{runnable ? "Chat uses its last good version until this is mended." : "It cannot be used."}</p>
      )}
      <Problems problems={problems} />
    </div>
  );
}
