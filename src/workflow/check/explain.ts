import { isObject, type Json } from "../../plumbing/json.js";
import { type GraphEdge, type GraphNode, graphOf, type WorkflowGraph } from "./graph.js";
import type { Block, Plan, Step } from "./plan.js";

/** A graph that also has the steps of its sub-workflows, each beneath the step that runs it. */
export interface ExplainedGraph extends WorkflowGraph {
  readonly nodes: readonly ExplainedNode[];
}

export interface ExplainedNode extends GraphNode {
  /** The step's keys as they are written, without the steps inside it. */
  readonly definition?: Json;
  readonly file?: string;
  /** A definition that was stored, translated or given in code has no lines. */
  readonly line?: number;
  /** The name of the workflow that it runs. */
  readonly workflow?: string;
}

/** Definitions hold prompts and arguments, so they are given only `withDefinitions`. */
export function explain<Run>(plan: Plan<Run>, withDefinitions: boolean): ExplainedGraph {
  const nodes: ExplainedNode[] = [];
  const edges: GraphEdge[] = [];
  const add = (plan: Plan<Run>, holder: string | null): void => {
    const within = (id: string): string => (holder === null ? id : `${holder}/${id}`);
    const steps = new Map(stepsOf(plan.block, ""));
    const graph = graphOf(plan);
    for (const edge of graph.edges) edges.push({ ...edge, from: within(edge.from), to: within(edge.to) });
    for (const node of graph.nodes) {
      const step = steps.get(node.id);
      nodes.push({
        ...node,
        id: within(node.id),
        parent: node.parent === null ? holder : within(node.parent),
        ...(step && withDefinitions && definitionOf(step)),
        ...(step?.plan && { workflow: step.plan.name }),
      });
      if (step?.plan) add(step.plan, within(node.id));
    }
  };
  add(plan, null);
  return { name: plan.name, description: plan.description ?? null, inputs: plan.inputs, nodes, edges };
}

/** Each step by the id that it has in a graph. */
function* stepsOf<Run>(block: Block<Run>, prefix: string): Generator<[string, Step<Run>]> {
  for (const step of block.steps) {
    yield [prefix + step.name, step];
    for (const inner of step.blocks) yield* stepsOf(inner, `${prefix}${step.name}/`);
  }
  if (block.finally) yield* stepsOf(block.finally.block, `${prefix}(finally)/`);
}

function definitionOf<Run>({ source, document, trail }: Step<Run>): Partial<ExplainedNode> {
  const own = Object.entries(isObject(source) ? source : {}).filter(([key]) => key !== "steps" && key !== "finally");
  const { line, frame } = document.locate({ trail, key: true });
  return { definition: Object.fromEntries(own), file: document.file, ...(frame !== undefined && { line }) };
}
