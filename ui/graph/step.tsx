import { lazy, type ReactNode } from "react";
import type { ExplainedGraph, ExplainedNode } from "../../src/workflow/check/explain.js";
import { Boundary } from "../parts/boundary.js";
import { Labelled } from "../parts/value.js";

/** It brings a YAML library. */
const Definition = lazy(() => import("./definition.js"));

/** What a step is, whether or not it has run. */
export function StepFacts({ graph, node }: { graph: ExplainedGraph; node: ExplainedNode }): ReactNode {
  const { id, description, file, line, outcomes, definition } = node;
  const followers = (outcome: string): string =>
    graph.edges
      .filter((edge) => edge.from === id && edge.outcomes.includes(outcome))
      .map(({ to, again }) => to.slice(to.lastIndexOf("/") + 1) + (again ? " again" : ""))
      .join(", ");
  return (
    <>
      {description && <p>{description}</p>}
      {definition !== undefined && (
        <Labelled label={<span className="code">{line ? `${file}:${line}` : file}</span>}>
          <Boundary>
            <Definition node={node} />
          </Boundary>
        </Labelled>
      )}
      {outcomes.length > 0 && (
        <Labelled label="Outcomes">
          <ul className="listed">
            {outcomes.map((outcome) => (
              <li key={outcome}>
                <strong>{outcome}</strong>{" "}
                {followers(outcome) ? `→ ${followers(outcome)}` : <small>no step beside it names this</small>}
              </li>
            ))}
          </ul>
        </Labelled>
      )}
    </>
  );
}
