import type { Announce } from "../announce/announcers.js";
import type { Clock } from "../kernel/clock.js";
import type { TraceLabels } from "../kernel/journal/entries.js";
import type { Busy } from "../kernel/locks.js";
import type { Identity } from "../kernel/run.js";
import type { GivenWorkflows } from "../loader/code/workflows.js";
import type { MemoryStoresOptions, MemoryStubs } from "../memory/stores.js";
import type { LanguageModel, Model } from "../models/model.js";
import type { GivenLabels } from "../schema/labels.js";
import type { SchemaSource } from "../schema/schema.js";
import type { AgentOptions } from "../steps/agents/given-agents.js";
import type { ToolStubs } from "../tools/project.js";
import type { SecretSource } from "../tools/secrets/secrets.js";
import type { Tool, ToolFunction } from "../tools/tool.js";
import type { TraceOptions } from "./wiring/telemetry.js";

export type ToolsByName = Readonly<Record<string, Tool | ToolFunction | SchemaSource>>;

export interface EngineOptions<Tools = ToolsByName> extends TraceOptions, MemoryStoresOptions {
  /** The project's folder. Default: the nearest, from the working directory up, that has `holdfast.yaml` or `.holdfast/`. */
  readonly project?: string | undefined;
  /** `":memory:"`, the path of a SQLite file or a PostgreSQL URL. Default: `HOLDFAST_DATABASE_URL`, else `.holdfast/holdfast.db`. */
  readonly store?: string | undefined;
  /** Used for every step, whatever the workflow names. */
  readonly model?: string | LanguageModel | Model | undefined;
  /** The address and the key of the model, for agents that give none of their own. */
  readonly baseURL?: string | undefined;
  readonly apiKey?: string | undefined;
  /** Tools, functions and schemas by name. They override the project's. */
  readonly tools?: Tools | undefined;
  /** Agents by name. They override the project's. */
  readonly agents?: Readonly<Record<string, AgentOptions>> | undefined;
  /** Workflows in code, as a list or by name. They override the project's, and a worker can drive their runs. */
  readonly workflows?: GivenWorkflows | undefined;
  /** Secrets by name, or a function that finds one for a run's user. What it lacks comes from the environment. */
  readonly secrets?: SecretSource | undefined;
  /** @internal For tests: runs in the place of tools, whatever their source. */
  readonly stubs?: (ToolStubs & MemoryStubs) | undefined;
  /** Where questions are announced, in place of the list in `holdfast.yaml`. */
  readonly announce?: Announce | undefined;
  readonly clock?: Clock | undefined;
}

export interface AnswerOptions extends Identity {
  /** False gives the run as soon as the answer is durable, and drives it in the background. */
  readonly wait?: boolean | undefined;
}

/** An image or a PDF. `data` is its bytes, or those in base64, or a `data:` URL. */
export interface GivenFile {
  readonly name?: string | undefined;
  readonly data: Uint8Array | string;
}

export interface RunOptions {
  /** If a run has this id, that run is continued and no other is started. */
  readonly id?: string | undefined;
  /** The runs of one user's session take turns, and steps with `history: session` share its conversation. */
  readonly session?: string | undefined;
  /** What the run does if its session has an unfinished one. Default: `queue`. */
  readonly busy?: Busy | undefined;
  readonly user?: string | undefined;
  /** Attached to the run's message. Its first step with `history: session` is sent them, and they stay in the conversation. */
  readonly files?: readonly GivenFile[] | undefined;
  /** What the run is found by. They go over its workflow's own. */
  readonly labels?: GivenLabels | undefined;
  /** @internal Who starts it on the server, on its user's behalf. Like that user, they do not approve it by role. */
  readonly startedBy?: string | undefined;
  /** Its inputs are your own, so they may name a private host or a program. Default: they may be a stranger's. */
  readonly trusted?: boolean | undefined;
  /** The name, tags and metadata of its trace. */
  readonly trace?: TraceLabels | undefined;
  /** Cancels the run if it aborts before the run ends or waits. */
  readonly signal?: AbortSignal | undefined;
  /** Only queues the run, for a worker to drive. */
  readonly detach?: boolean | undefined;
}

export interface ResumeOptions {
  readonly failed?: boolean;
  /** Who asks for it. The event `run.resumed` names them. */
  readonly by?: string | undefined;
}

export interface PruneOptions {
  olderThan: string;
  dryRun?: boolean;
}

export interface RekeyOptions {
  /** Told of the counts so far, and of the table that is being rewritten, or "files". */
  readonly onProgress?: ((progress: RekeyProgress) => void) | undefined;
}

export interface RekeyProgress extends Pick<Rekeyed, "rows" | "files"> {
  readonly part: string;
}

export interface Rekeyed {
  /** The id of the key that the store now writes with. It is no secret. */
  readonly key: string;
  /** The id of the key that it wrote with before, or null if it was not yet encrypted. */
  readonly previous: string | null;
  /** How many rows of the store this call rewrote. */
  readonly rows: number;
  /** How many files of artifacts it encrypted, in a folder or a bucket. */
  readonly files: number;
}
