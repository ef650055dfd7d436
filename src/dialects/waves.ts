import type { Reporter } from "../workflow/reporter.js";

interface Dependant<Node> {
  readonly id: string;
  readonly needs: readonly Node[];
  readonly place: Reporter;
}

/** Nodes in layers: each in the first after all that it needs, in the order given. Undefined once a cycle is reported. */
export function inWaves<Node extends Dependant<Node>>(nodes: readonly Node[]): Node[][] | undefined {
  const dependants = new Map(nodes.map((node): [Node, Node[]] => [node, []]));
  for (const node of nodes) for (const need of node.needs) dependants.get(need)?.push(node);
  const unmet = new Map(nodes.map((node) => [node, node.needs.length]));
  const depths = new Map(nodes.filter(({ needs }) => needs.length === 0).map((node) => [node, 0]));
  for (const [node, depth] of depths) {
    for (const next of dependants.get(node) ?? []) {
      unmet.set(next, (unmet.get(next) ?? 0) - 1);
      if (unmet.get(next) === 0) depths.set(next, depth + 1);
    }
  }
  const waves: Node[][] = [];
  for (const node of nodes) {
    const depth = depths.get(node);
    if (depth === undefined) return reportCycle(node, (other) => !depths.has(other));
    if (!waves[depth]?.push(node)) waves[depth] = [node];
  }
  return waves;
}

/** Every stuck node needs another, so following needs from one runs into a cycle. */
function reportCycle<Node extends Dependant<Node>>(start: Node, isStuck: (node: Node) => boolean): undefined {
  const walk = new Set<Node>();
  let node = start;
  for (; !walk.has(node); node = node.needs.find(isStuck) ?? node) walk.add(node);
  const cycle = [...walk].slice([...walk].indexOf(node)).slice(0, 12);
  node.place.error(
    "cycle",
    [],
    `These nodes need each other: ${[...cycle, node].map(({ id }) => id).join(" → ")}.`,
    "Remove one of the edges.",
  );
}
