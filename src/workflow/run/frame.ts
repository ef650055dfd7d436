import { Scope } from "../../kernel/program/scope.js";
import { isObject, type Json, type JsonObject, own } from "../../plumbing/json.js";
import type { Inputs } from "../check/inputs.js";
import type { Values } from "../expression/expression.js";

/** What a step kind does when its step runs: plain async code, durable through the effects that it performs. */
export type StepRun = (frame: Frame) => Json | Promise<Json>;

/** The steps that a frame can read. The root `outcomes` lists what holds of a step, and is null if it did not run. */
export interface Neighbours {
  member(root: string, name: string, asOf: number): Json;
}

/** A scope that expressions can be evaluated in. */
export class Frame extends Scope implements Values {
  variables: JsonObject;
  /** The inputs that the run's own workflow declares. */
  declaredInputs: Inputs;
  neighbours: Neighbours | undefined;
  /** `state` and `last` are read as they stood before this entry. */
  asOf: number;
  /** The path with the visits and passes within its workflow left out. Every pass of a step has the same one. */
  lineage: string;
  /** The calls beneath it are undone by the `undo` of their tools. */
  undoesCalls: boolean;
  /** What each gate beneath it shows, besides what the gate does itself. */
  show: Json | undefined;
  /** A step that succeeds in part leaves here what `errors` is to hold. */
  errors: JsonObject | undefined;

  constructor(within: Scope, path: string) {
    super(within, path);
    const parent = within instanceof Frame ? within : undefined;
    this.variables = parent?.variables ?? {};
    this.declaredInputs = parent?.declaredInputs ?? {};
    this.neighbours = parent?.neighbours;
    this.asOf = parent?.asOf ?? 0;
    this.lineage = parent?.lineage ?? "";
    this.undoesCalls = parent?.undoesCalls ?? false;
    this.show = parent?.show;
  }

  /** Steps in branches that run together do not see each other through `last`. */
  override branch(suffix: string): this {
    const branch = this.child(suffix);
    branch.lineage += suffix;
    return branch;
  }

  /** Adds variables to those that its expressions see. */
  define(variables: JsonObject): this {
    this.variables = { ...this.variables, ...variables };
    return this;
  }

  /** A frame at this path, whose expressions see what those of `other` do. */
  seeing({ variables, neighbours, asOf, workflow }: Frame): this {
    return Object.assign(this.child(""), { variables, neighbours, asOf, workflow });
  }

  root(name: string): Json {
    return this.variables[name] ?? (name === "state" ? this.state(this.asOf) : null);
  }

  member(root: string, name: string): Json | undefined {
    if (root !== "state") return this.neighbours?.member(root, name, this.asOf);
    // An undo has a copy of the state as its step left it.
    const { state } = this.variables;
    return isObject(state) ? own(state, name) : this.stateValue(name, this.asOf);
  }
}
