import type { Effect } from "../../kernel/program/attempt.js";
import type { Frame } from "../../workflow/run/frame.js";
import type { RunSecrets } from "../secrets/secrets.js";
import type { ToolContext } from "../tool.js";

/** What Holdfast's own tools get of a call, beyond `ctx`. */
export interface Call {
  readonly frame: Frame;
  readonly effect: Effect;
  readonly context: ToolContext;
  readonly secrets: RunSecrets;
  /** The arguments whose values an approver wrote. */
  readonly edited: readonly string[];
  /** It is safe to make again, by the word of its tool, the settings or its step. */
  readonly idempotent: boolean;
  /** A model asked for it, and is told if it fails. */
  readonly byModel: boolean;
  /** It is idempotent and has not read its key, so it is safe to make again under any other. */
  isHarmless(): boolean;
}
