import type { ReactNode } from "react";
import { isError, type Problem } from "../../src/plumbing/problem.js";
import { safe } from "../../src/plumbing/text.js";
import type { AgentView, WorkflowView } from "../../src/server/api/views.js";
import { url } from "../api.js";
import { useLoad } from "../data.js";
import { count } from "../format.js";
import { Badge, Notice } from "../parts/states.js";

const LOOK_AGAIN = 3000;

export const useWorkflows = () => useLoad<WorkflowView[]>("v1/workflows", { every: LOOK_AGAIN });
export const useAgents = () => useLoad<AgentView[]>("v1/agents", { every: LOOK_AGAIN });

/** Why a workflow's schedule starts no run, if it has one and does not. */
function stalledBy({ blocked, triggers }: WorkflowView): string | undefined {
  return triggers.flatMap((trigger) => (trigger.kind === "cron" && (blocked ?? trigger.fault)) || [])[0];
}

export function Soundness({ of }: { of: WorkflowView | AgentView }): ReactNode {
  const { problems } = of;
  const errors = problems.filter(isError).length;
  if (errors > 0) return <Badge status="failed">{count(errors, "error")}</Badge>;
  if ("blocked" in of && (of.blocked || stalledBy(of))) return <Badge status="failed">Cannot start</Badge>;
  if (problems.length > 0) return <Badge status="interrupted">{count(problems.length, "warning")}</Badge>;
  return <Badge status="finished">Checked</Badge>;
}

export function Problems({ problems }: { problems: readonly Problem[] }): ReactNode {
  return problems.map(({ file, line, column, severity, code, message, hint, frame }) => (
    <Notice key={`${file} ${line} ${column} ${message}`} tone={severity === "error" ? "failed" : "waiting"}>
      <strong>{message}</strong> {hint}
      <p className="code">
        {file}:{line}:{column} · {code}
      </p>
      {frame && <pre>{frame}</pre>}
    </Notice>
  ));
}

/** What is wrong with the project and fails no run, so that no figure would show it. */
export function Troubles(): ReactNode {
  const [workflows = [], agents = []] = [useWorkflows().data, useAgents().data];
  const broken = ({ problems, runnable }: AgentView): string | undefined =>
    problems.some(isError)
      ? `has errors. ${runnable ? "Its last good version is in use." : "It cannot be started."}`
      : undefined;
  const troubles = [
    ...workflows.map((workflow) => ({
      name: `The workflow ${workflow.name}`,
      href: url`#/workflows/${workflow.name}`,
      text: stalledBy(workflow) ? `is not running on its schedule. ${stalledBy(workflow)}` : broken(workflow),
    })),
    ...agents.map((agent) => ({ name: `The agent ${agent.name}`, href: "#/workflows", text: broken(agent) })),
  ].filter(({ text }) => text);
  if (troubles.length === 0) return null;
  return (
    <Notice tone="failed">
      {troubles.map(({ name, href, text = "" }) => (
        <p key={name}>
          <a href={href}>{name}</a> {safe(text)}
        </p>
      ))}
    </Notice>
  );
}
