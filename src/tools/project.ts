import type { Json } from "../plumbing/json.js";
import type { Env } from "../plumbing/options.js";
import type { Site } from "../questions/links.js";
import type { Document } from "../workflow/syntax/document.js";
import type { Secrets } from "./secrets/secrets.js";
import type { ToolContext } from "./tool.js";
import type { ToolSettings } from "./tool-settings.js";

/** The project, as tools see it. */
export interface ToolProject {
  readonly root: string;
  /** The folder of Holdfast's own data. */
  readonly home: string;
  readonly env: Env;
  readonly settings: ToolSettings & Site["settings"];
  readonly settingsDocument: Document;
  readonly secrets: Secrets;
}

/** Takes the place of tools in a test. They keep their validation and their gates, and read no secret. */
export interface ToolStubs {
  /** The tools that the test names. They are all that `server.*` offers of a server that is not started. */
  readonly names: readonly string[];
  /** Whether this tool really runs. */
  real(name: string): boolean;
  run(name: string, args: unknown, context: ToolContext): unknown;
  /** What stands in for this tool's `reconcile`, if any of its calls is to be lost. */
  reconcileOf?(name: string): ((args: unknown, context: ToolContext) => unknown) | undefined;
}

/** One place in a workflow that names a tool. */
export interface Use {
  readonly by: "step" | "model";
  /** Its `with`, as written. */
  readonly written: Json;
  /** The file of the workflow, from the project's root. */
  readonly file: string;
}
