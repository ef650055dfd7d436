import type { Model, Tuning } from "../models/model.js";
import type { Schema } from "../schema/schema.js";
import type { Binding } from "../tools/call/binding.js";
import type { Template } from "../workflow/expression/template.js";
import type { Frame } from "../workflow/run/frame.js";
import type { Task } from "./task.js";

export interface OfferedTool {
  readonly binding: Binding;
  /** The arguments that the workflow fixes. The model neither sees nor sets them. */
  readonly fixed: Template;
  readonly fixedNames: readonly string[];
}

interface Briefed {
  readonly agent: Agent;
  readonly task: Task;
}

/** Completes an agent and its task when it is about to work. It may perform effects beneath `frame`. */
export type Brief = (frame: Frame, given: Briefed) => Promise<Briefed>;

/** An agent as one step uses it. */
export interface Agent {
  readonly name: string | undefined;
  readonly description: string | undefined;
  instructions: string | undefined;
  /** What the model may call, by the name that it is told: tools, and other agents. */
  readonly tools: ReadonlyMap<string, OfferedTool | Agent>;
  readonly schema: Schema | undefined;
  /** The model is offered a tool to give its result with. */
  readonly finish: boolean;
  /** Goes over `limits.turns`. */
  readonly turns: number | undefined;
  readonly tuning: Tuning;
  readonly context: {
    /** The size at which the conversation is compacted. */
    readonly tokens: number;
    /** The most characters of one result that are sent. */
    readonly result: number;
    readonly compact?: "trim" | "summary" | undefined;
  };
  readonly onRepeat: "warn" | "fail" | "ignore";
  readonly timeout: ((frame: Frame) => number) | undefined;
  readonly beforeRun: Binding | undefined;
  readonly afterRun: Binding | undefined;
  /** Adds what depends on the task: variables, conditional context, memories and lessons. */
  brief?: Brief | undefined;
  /** Throws if this process cannot call it. */
  model(frame: Frame): Promise<Model>;
}
