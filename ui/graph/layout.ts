import { graphlib, layout } from "@dagrejs/dagre";
import type { ExplainedGraph, ExplainedNode } from "../../src/workflow/check/explain.js";
import type { GraphEdge } from "../../src/workflow/check/graph.js";
import { conditionOf, summaryOf } from "./summary.js";

interface Point {
  readonly x: number;
  readonly y: number;
}

interface Size {
  readonly width: number;
  readonly height: number;
}

/** The steps of one block. Places are from the block's own corner. */
export interface Drawing extends Size {
  readonly boxes: readonly (Point & Size & { readonly node: ExplainedNode; readonly inside: Drawing | undefined })[];
  readonly arrows: readonly {
    readonly edge: GraphEdge;
    readonly path: string;
    readonly label: string;
    readonly at: Point;
  }[];
}

export const PADDING = 14;
/** The kind of the node that stands for an outcome which no arrow has. */
export const OUTCOME = "outcome";
const CHARACTER = 7.6;
const SMALL_CHARACTER = 6.3;
/** Room beside a name for a count of runs. */
const NOTE = 44;
const WIDEST_TEXT = 170;

/** The height of a step, without the steps inside it. */
export function faceHeight(node: ExplainedNode): number {
  return conditionOf(node) ? 66 : 52;
}

function faceOf(node: ExplainedNode): Size {
  if (node.kind === OUTCOME) return { width: node.name.length * SMALL_CHARACTER + 24, height: 24 };
  const text = Math.max(summaryOf(node).length, conditionOf(node).length) * SMALL_CHARACTER;
  const width =
    Math.max(90, node.name.length * CHARACTER + NOTE, Math.min(WIDEST_TEXT, text)) + 62 + (node.workflow ? 28 : 0);
  return { width, height: faceHeight(node) };
}

/** What is drawn: the steps of a sub-workflow only if it is `open`, and every outcome. */
export function inView(graph: ExplainedGraph, open: readonly string[]): ExplainedGraph {
  const hiding = new Set<string | null>();
  const nodes: ExplainedNode[] = [];
  const edges = [...graph.edges];
  const followed = new Set(edges.flatMap(({ from, outcomes }) => outcomes.map((outcome) => `${from}.${outcome}`)));
  for (const node of graph.nodes) {
    if (hiding.has(node.parent) || (node.workflow && !open.includes(node.id))) hiding.add(node.id);
    if (hiding.has(node.parent)) continue;
    nodes.push(node);
    for (const name of node.outcomes) {
      const id = `${node.id}.${name}`;
      if (followed.has(id)) continue;
      nodes.push({ id, name, kind: OUTCOME, parent: node.parent, description: null, conditional: false, outcomes: [] });
      edges.push({ from: node.id, to: id, outcomes: [], again: false });
    }
  }
  return { ...graph, nodes, edges };
}

/** Each block is laid out by itself, and is then one large step of the block around it. */
export function draw(graph: ExplainedGraph, across: boolean, parent: string | null = null): Drawing {
  const nodes = graph.nodes.filter((node) => node.parent === parent);
  const ids = new Set(nodes.map(({ id }) => id));
  const edges = graph.edges.filter(({ from, to }) => ids.has(from) && ids.has(to));
  const sheet = new graphlib.Graph({ multigraph: true });
  sheet.setGraph({ rankdir: across ? "LR" : "TB", nodesep: 16, edgesep: 14, ranksep: across ? 44 : 34 });

  const sized = nodes.map((node) => {
    const inside = graph.nodes.some((other) => other.parent === node.id) ? draw(graph, across, node.id) : undefined;
    const face = faceOf(node);
    const width = Math.max(face.width, inside ? Math.max(inside.width + 2 * PADDING, 200) : 0);
    const height = face.height + (inside ? inside.height + PADDING : 0);
    sheet.setNode(node.id, { width, height });
    return { node, inside, width, height };
  });
  // Dagre puts the branch that it is given last at the top, and the first in the file belongs there.
  const labelled = edges.toReversed().map((edge, index) => {
    const label = [...edge.outcomes, ...(edge.again ? ["again"] : [])].join(", ");
    // An arrow back is laid out as one forward, so that it does not reorder the steps.
    const [v, w] = edge.again ? [edge.to, edge.from] : [edge.from, edge.to];
    sheet.setEdge(v, w, { width: label.length * 6.4, height: label ? 16 : 0, labelpos: "c" }, String(index));
    return { edge, label, key: { v, w, name: String(index) } };
  });
  layout(sheet);

  const boxes = sized.map((box) => {
    const { x = 0, y = 0 } = sheet.node(box.node.id);
    return { ...box, x: x - box.width / 2, y: y - box.height / 2 };
  });
  const arrows = labelled.map(({ edge, label, key }) => {
    const points: Point[] = [...(sheet.edge(key).points ?? [])];
    const at = points[Math.floor(points.length / 2)] ?? { x: 0, y: 0 };
    const [from, to] = [key.v, key.w].map((id) => boxes.find(({ node }) => node.id === id));
    if (from && to && from !== to) {
      const shift = edge.again ? 14 : 0;
      points.splice(0, 1, portOf(from, 1, across, shift));
      points.splice(-1, 1, portOf(to, 0, across, shift));
    }
    return { edge, label, at, path: curve(edge.again ? points.reverse() : points, across) };
  });
  const { width = 0, height = 0 } = sheet.graph();
  return { boxes, arrows, width, height };
}

/** Where an arrow meets a box: `side` is 0 on its way in, and 1 on its way out. */
function portOf({ x, y, width, height }: Point & Size, side: number, across: boolean, shift: number): Point {
  return across
    ? { x: x + width * side, y: y + height / 2 + shift }
    : { x: x + width / 2 + shift, y: y + height * side };
}

function curve(points: readonly Point[], across: boolean): string {
  const segments = points.map(({ x, y }, index) => {
    const last = points[index - 1];
    if (!last) return `M${x} ${y}`;
    const [midX, midY] = [(last.x + x) / 2, (last.y + y) / 2];
    return across ? `C${midX} ${last.y} ${midX} ${y} ${x} ${y}` : `C${last.x} ${midY} ${x} ${midY} ${x} ${y}`;
  });
  return segments.join("");
}
