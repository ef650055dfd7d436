import type { Frame } from "../engine/frame.js";
import type { Model } from "../models/model.js";
import type { Binding } from "../tools/binding.js";
import type { Schema } from "../workflow/schema.js";
import type { Template } from "../workflow/template.js";

export interface OfferedTool {
  readonly binding: Binding;
  /** The arguments that the workflow fixes. The model neither sees nor sets them. */
  readonly fixed: Template;
  readonly fixedNames: readonly string[];
}

/** An agent as one step uses it. */
export interface Agent {
  readonly name: string | undefined;
  readonly instructions: string | undefined;
  readonly tools: ReadonlyMap<string, OfferedTool>;
  readonly schema: Schema | undefined;
  /** Throws if this process cannot call it. */
  model(frame: Frame): Promise<Model>;
}
