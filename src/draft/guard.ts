// What a model's YAML is held to, whatever it was told: only the keys of `language.ts`, and a gate on each call that needs one.
import { type Document, isMap, isScalar, isSeq, type YAMLMap } from "yaml";
import { AGENT_KEYS, STEP_KEYS, TOOL_KEYS, WORKFLOW_KEYS } from "./language.js";

export type Role = "workflow" | "agent";

interface Visitor {
  /** A key that a draft may not bring in. */
  foreign(key: string, value: unknown): void;
  /** `gate` is missing where a call cannot have one. It gives false if the call had one. */
  use(tool: string, gate: (() => boolean) | undefined): void;
}

function walk(document: Document, role: Role, visitor: Visitor): void {
  const only = (map: YAMLMap, keys: readonly string[]): void => {
    for (const { key, value } of map.items) if (!keys.includes(String(key))) visitor.foreign(String(key), value);
  };
  const gateOn = (map: YAMLMap) => (): boolean => {
    if (map.get("wait")) return false;
    map.set("wait", true);
    return true;
  };
  const tools = (list: unknown): void => {
    for (const [index, item] of isSeq(list) ? list.items.entries() : []) {
      if (isMap(item)) {
        only(item, TOOL_KEYS);
        visitor.use(String(item.get("name")), gateOn(item));
      } else if (isScalar(item) && isSeq(list)) {
        visitor.use(String(item), () => {
          list.set(index, document.createNode({ name: String(item), wait: true }, { flow: true }));
          return true;
        });
      }
    }
  };
  const agent = (map: unknown): void => {
    if (!isMap(map)) return;
    only(map, [...AGENT_KEYS, "instructions"]);
    tools(map.get("tools"));
  };
  const step = (map: unknown): void => {
    if (!isMap(map)) return;
    only(map, STEP_KEYS);
    if (map.has("call")) visitor.use(String(map.get("call")), gateOn(map));
    if (map.hasIn(["until", "call"])) visitor.use(String(map.getIn(["until", "call"])), undefined);
    if (isScalar(map.get("undo", true))) visitor.foreign("undo", map.get("undo"));
    tools(map.get("tools"));
    agent(map.get("agent"));
    step(map.get("undo"));
    blocks(map);
  };
  const blocks = (map: YAMLMap): void => {
    for (const block of [map.get("steps"), map.get("finally")])
      for (const { value } of isMap(block) ? block.items : []) step(value);
  };
  if (role === "agent") agent(document.contents);
  else if (isMap(document.contents)) {
    only(document.contents, WORKFLOW_KEYS);
    blocks(document.contents);
  }
}

/** Guards the files of one draft. What the files that it changes have already stays allowed, and as it is. */
export class Guard {
  readonly faults: string[] = [];
  readonly used = new Set<string>();
  readonly gated = new Set<string>();
  readonly #kept = new Set<string>();
  /** How many calls of each tool the originals make with no gate. */
  readonly #ungated = new Map<string, number>();

  constructor(private readonly isSafe: (tool: string) => boolean) {}

  /** It gates the document too, so give it a copy. */
  allow(original: Document, role: Role): void {
    walk(original, role, {
      foreign: (key, value) => this.#kept.add(JSON.stringify([key, value])),
      use: (tool, gate) => void ((gate?.() ?? true) && this.#ungated.set(tool, (this.#ungated.get(tool) ?? 0) + 1)),
    });
  }

  /** Gives whether it changed the document. */
  guard(document: Document, role: Role, file: string): boolean {
    const ungated = new Map<string, number>();
    walk(document.clone(), role, {
      foreign: () => {},
      use: (tool, gate) => void ((gate?.() ?? true) && ungated.set(tool, (ungated.get(tool) ?? 0) + 1)),
    });
    let changed = false;
    walk(document, role, {
      foreign: (key, value) => {
        if (!this.#kept.has(JSON.stringify([key, value])))
          this.faults.push(`${file}: "${key}" is not a key that you may use there.`);
      },
      use: (tool, gate) => {
        this.used.add(tool);
        // With one more than before, there is no telling which is the new one.
        if (this.isSafe(tool) || (ungated.get(tool) ?? 0) <= (this.#ungated.get(tool) ?? 0)) return;
        if (!gate)
          this.faults.push(`${file}: "until" cannot call ${tool}, which is not idempotent. Write an expression.`);
        if (!gate?.()) return;
        this.gated.add(tool);
        changed = true;
      },
    });
    for (const [tool, count] of ungated) this.#ungated.set(tool, Math.max(0, (this.#ungated.get(tool) ?? 0) - count));
    return changed;
  }
}
