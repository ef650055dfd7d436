import { cached } from "../../plumbing/maps.js";
import type { GraphNode, WorkflowGraph } from "../../workflow/check/graph.js";
import type { Action } from "../action.js";
import { NO_STORE, withEngine } from "../with-engine.js";

export const graph: Action = ([workflow = ""], _flags, output) =>
  withEngine(NO_STORE, output, async (engine) => {
    const { warnings: _warnings, ...described } = await engine.describe(workflow);
    const text = mermaid(described);
    return output.result({ ...described, mermaid: text }, () => text);
  });

const BRACKETS: Readonly<Record<string, readonly [string, string]>> = {
  route: ["{", "}"],
  ask: ["[/", "/]"],
  prompt: ["(", ")"],
  workflow: ["[[", "]]"],
};

/** Anything but plain words goes in as an entity, so no label can end its quotes or add markup. */
function label(text: string): string {
  return `"${text.replace(/[^\p{L}\p{N} _,:()-]/gu, (character) => `#${character.codePointAt(0)};`)}"`;
}

function mermaid({ nodes, edges }: WorkflowGraph): string {
  // Step names such as `end` are Mermaid keywords, so nodes go by number.
  const ids = new Map(nodes.map(({ id }, index) => [id, `s${index}`]));
  const children = new Map<string | null, GraphNode[]>();
  for (const node of nodes) cached(children, node.parent, () => []).push(node);

  const draw = ({ id, name, kind, conditional, undo }: GraphNode): string[] => {
    const marks = `${conditional ? " (if)" : ""}${undo ? " (undo)" : ""}`;
    const text = label(kind === "finally" ? kind : `${name}: ${kind === "steps" ? "block" : kind}${marks}`);
    const inner = children.get(id);
    if (inner) return [`subgraph ${ids.get(id)}[${text}]`, ...inner.flatMap(draw).map((line) => `  ${line}`), "end"];
    const [open, close] = BRACKETS[kind] ?? ["[", "]"];
    return [`${ids.get(id)}${open}${text}${close}`];
  };
  const arrows = edges.map(({ from, to, outcomes, again }) => {
    const words = [...outcomes, ...(again ? ["again"] : [])].join(", ");
    return `${ids.get(from)} ${again ? "-.->" : "-->"}${words && `|${label(words)}|`} ${ids.get(to)}`;
  });
  return ["flowchart TD", ...[...(children.get(null) ?? []).flatMap(draw), ...arrows].map((line) => `  ${line}`)].join(
    "\n",
  );
}
