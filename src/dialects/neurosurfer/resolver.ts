import { cached } from "../../plumbing/maps.js";
import { suggest } from "../../plumbing/suggest.js";
import type { Reporter } from "../../workflow/check/reporter.js";
import type { Spot } from "../../workflow/syntax/document.js";
import type { Steps, Translation } from "../translation.js";
import { type Cel, field, listOf, literal, mapOf, wrap } from "../writing.js";
import type { GraphInputs } from "./inputs.js";
import { accumulatorOf, type Node } from "./nodes.js";
import { RunningSummary } from "./running-summary.js";

/** A name that leads nowhere. */
export class Unknown extends Error {
  constructor(
    private readonly code: string,
    message: string,
    private readonly hint: string,
  ) {
    super(message);
  }

  report(place: Reporter, spot: Spot = { trail: [] }): void {
    place.error(this.code, spot, this.message, this.hint);
  }
}

/** A value that a node leaves for later ones. */
interface Provided {
  readonly node: Node;
  /** It is read through `steps`, or from an earlier pass through `last`. */
  read(root: Root): Cel;
}

type Root = "steps" | "last";

type Space = "nodes" | "vars";

const MOST_READS = 8;

/** The nodes of a graph or of a body, and the names that they all see. */
export class Level {
  readonly steps: Steps = {};
  /** For each name, oldest first. */
  readonly left: Readonly<Record<Space, Map<string, Provided[]>>> = { nodes: new Map(), vars: new Map() };
  readonly #summaries = new Map<string, RunningSummary<Provided>>();

  constructor(
    readonly nodes: ReadonlyMap<string, Node>,
    readonly inputs: GraphInputs,
    private readonly translation: Translation,
    /** The names that loops and maps give, such as `item`. */
    readonly scope: ReadonlyMap<string, Cel> = new Map(),
    /** The resolver of the node whose body this is. */
    readonly outer?: Resolver,
  ) {
    for (const node of nodes.values()) {
      const { id, keys, steps, body } = node;
      const leave = (space: Space, name: string | undefined, read: Provided["read"]): void => {
        if (name !== undefined && !this.left[space].get(name)?.push({ node, read }))
          this.left[space].set(name, [{ node, read }]);
      };
      // What the last pass of a loop left is there for the nodes after it.
      for (const inner of node.kind === "loop" ? body.values() : []) {
        const read: Provided["read"] = (root) => `get(get(${root}.${steps.first}, "nodes"), ${literal(inner.id)})`;
        if (!nodes.has(inner.id)) leave("nodes", inner.id, read);
        leave("vars", inner.keys.writes, read);
      }
      const result: Provided["read"] = (root) => `${root}.${steps.result}`;
      leave("nodes", id, result);
      leave("vars", keys.writes, result);
      leave("vars", accumulatorOf(node), result);
      const error: Provided["read"] = (root) =>
        root === "steps" ? `get(errors.${steps.first}, "message")` : "dyn(null)";
      if (keys.on_error !== undefined) leave("vars", `${id}__error`, error);
    }
  }

  /** Where the newest value of a name may be, newest first: among the first `count` of this pass, or the last of the one before. */
  newest(space: Space, name: string, root: Root, count: number): Cel[] {
    const newestFirst = (reads: readonly Cel[]): readonly Cel[] => (root === "steps" ? reads.toReversed() : reads);
    const summary = cached(this.#summaries, `${root}.${space}.${name}`, () => {
      const values = this.left[space].get(name) ?? [];
      const sumUp = (reads: readonly Cel[], { node }: Provided): Cel => {
        const step = this.translation.names.claim(`${name}_${root === "steps" ? "so_far" : "before"}`);
        const value = wrap(firstOf(newestFirst(reads)) ?? "null");
        this.steps[step] = this.translation.from(node.place, { needs: [], value });
        return `steps.${step}`;
      };
      const ordered = root === "steps" ? values : values.toReversed();
      return new RunningSummary(ordered, MOST_READS, ({ read }) => read(root), sumUp);
    });
    return [...newestFirst(summary.first(count))];
  }
}

/** What one node can name. It sees what Neurosurfer, which runs one node at a time, would have run before it. */
export class Resolver {
  constructor(
    readonly level: Level,
    readonly node: Node,
    /** It sees the node's own result too, as a loop's `until` sees its whole body. */
    private readonly inclusive = false,
  ) {}

  /** A bare name in an expression. */
  root(name: string): Cel {
    const scoped = this.level.scope.get(name);
    if (scoped) return scoped;
    if (name === "inputs") return "inputs";
    if (name === "nodes" || name === "vars")
      return mapOf(this.#names(name).map((key) => [key, this.find(name, key) ?? "null"]));
    if (name === "state") return mapOf(["inputs", "nodes", "vars"].map((space) => [space, this.root(space)]));
    const known = ["inputs", "nodes", "vars", "state", ...this.level.scope.keys(), "True", "False", "None"];
    const space = this.level.inputs.has(name) ? "inputs" : this.find("nodes", name) && "nodes";
    throw new Unknown(
      "unknown_root",
      `"${name}" is not known here.`,
      space ? `Did you mean "${space}.${name}"?` : suggest(name, known),
    );
  }

  /** Undefined unless `space` is `inputs`, `nodes` or `vars`. */
  member(space: string, name: string): Cel | undefined {
    if (this.level.scope.has(space)) return undefined;
    if (space === "inputs") return this.level.scope.get(name) ?? this.level.inputs.read(name, this.node.place, false);
    if (space !== "nodes" && space !== "vars") return undefined;
    const found = this.find(space, name) ?? (space === "vars" ? this.level.scope.get(name) : undefined);
    if (found) return found;
    const hint = this.level.left[space].has(name) ? 'Add the node to "depends_on".' : suggest(name, this.#names(space));
    throw new Unknown("unknown_step", `No node before this one gives ${space}.${name}.`, hint);
  }

  /** A bare name in a placeholder. Undefined if there is none. */
  bare(name: string): Cel | undefined {
    const { scope, inputs } = this.level;
    const input = inputs.has(name) ? () => inputs.read(name, this.node.place, true) : undefined;
    const written = scope.has(name) ? undefined : this.find("vars", name);
    if (written && input) return firstOf([written, input()]);
    return scope.get(name) ?? written ?? this.#dependency(name) ?? input?.();
  }

  /** The outputs of the nodes that this one depends on. */
  dependencies(): [id: string, value: Cel][] {
    return Array.from(this.node.needs, ({ id, steps }) => [id, field("steps", steps.result)]);
  }

  /** The newest value of this name. A node that was pruned leaves what was there before. */
  find(space: Space, name: string): Cel | undefined {
    const all = this.level.left[space].get(name) ?? [];
    const earlier = all.findLastIndex(({ node }) => this.inclusive || node.rank < this.node.rank) + 1;
    const values = this.level.newest(space, name, "steps", earlier);
    if (this.level.outer?.node.kind === "loop")
      values.push(...this.level.newest(space, name, "last", all.length - earlier));
    const passes = space === "vars" && name === this.#accumulator() ? this.level.scope.get("acc") : undefined;
    if (passes) values.push(`(size(${passes}) == 0 ? dyn(null) : dyn(${passes}))`);
    const outer = space === "nodes" && values.length > 0 ? undefined : this.level.outer?.find(space, name);
    return firstOf(outer ? [...values, outer] : values);
  }

  /** That of the loop whose body this is. */
  #accumulator(): string | undefined {
    return this.level.outer && accumulatorOf(this.level.outer.node);
  }

  #dependency(name: string): Cel | undefined {
    const { nodes, outer } = this.level;
    const node = nodes.get(name);
    if (node && this.node.needs.has(node)) return field("steps", node.steps.result);
    return outer ? outer.#dependency(name) : undefined;
  }

  #names(space: Space): string[] {
    const outer = this.level.outer ? this.level.outer.#names(space) : [];
    return [...new Set([...this.level.left[space].keys(), this.#accumulator() ?? "", ...outer])].filter((name) =>
      this.find(space, name),
    );
  }
}

function firstOf(values: readonly Cel[]): Cel | undefined {
  return values.length < 2 ? values[0] : `get(${listOf(values)}.filter(x, x != null), 0)`;
}
