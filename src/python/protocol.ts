// What passes between this process and python/holdfast/host: one line of JSON for each message.
import type { Json, JsonObject } from "../plumbing/json.js";

/** The host's first line. What comes before it was printed while the interpreter started. */
export const READY = "holdfast is ready";

export interface LoadRequest {
  readonly adapter: string;
  /** A dotted name, the absolute path of a file, or "" for none. */
  readonly source: string;
  readonly path: string;
  readonly options: JsonObject;
}

/** Names a function in the host. It is the same in every process that has loaded the same request. */
export type Handle = string;

export interface DescribedGate {
  readonly wait: boolean | JsonObject | null;
  readonly when: Handle | null;
}

export interface DescribedFunction extends DescribedGate {
  readonly kind: "function";
  readonly run: Handle;
  readonly input: JsonObject | null;
  readonly output: JsonObject | null;
  readonly validate: Handle | null;
  readonly reconcile: Handle | null;
  /** Keys of `tool()`, as user code wrote them. */
  readonly options: JsonObject;
  readonly undo: (DescribedGate & { readonly run: Handle; readonly options: JsonObject }) | null;
}

export interface DescribedSchema {
  readonly kind: "schema";
  readonly schema: JsonObject;
  readonly validate: Handle | null;
  /** `validate` does not know every keyword, so the JSON Schema checks what it gives. */
  readonly recheck: boolean;
}

export type Described =
  | DescribedFunction
  | DescribedSchema
  | { readonly kind: "data"; readonly value: Json }
  | { readonly kind: "module"; readonly members: Readonly<Record<string, Described>> }
  | { readonly kind: "fault"; readonly code: string; readonly message: string; readonly hint: string };

/** An exception and those that it wraps, with the fields that `deliveryOf` reads. */
interface Signs {
  readonly name: string;
  readonly message: string;
  readonly code: string | null;
  readonly status: number | null;
  readonly errors: readonly Signs[];
}

export interface Failure {
  /** `reported` is a ToolError, and `deliberate` a general error that the project's own code raised. */
  readonly kind: "error" | "deliberate" | "reported" | "unknown";
  readonly message: string;
  readonly signs: Signs;
  /** The call's HTTP requests, the latest last. */
  readonly exchanges: readonly { method: string; host: string; sent: boolean; status: number | null }[];
  /** The exception is, or wraps, one that a followed HTTP client raised. */
  readonly fromClient: boolean;
  readonly code?: string | null;
  readonly permanent?: boolean;
  readonly retryAfter?: number | string | null;
}

export interface Returned {
  readonly result: Json;
  /** `ctx.state`, if the call read it. */
  readonly state?: JsonObject;
  /** The keys that it gave to `ctx.update`. */
  readonly updates?: readonly string[];
}

/** A call's request for a part of its `ctx`. */
export type Ask =
  { readonly ask: "key" | "runId" | "user" | "decision" | "state" } | { readonly ask: "secret"; readonly name: string };

/** A call's `ctx.progress`, which has no answer. `unfit` says why its value cannot be sent. */
export type Report = { readonly ask: "progress" } & ({ readonly value: Json } | { readonly unfit: string });

/** Each request, with its reply. */
export interface Requests {
  load: {
    sent: LoadRequest & { handle: Handle; allowScripts: boolean };
    /** `files` are all of the project's that the process has imported. */
    reply: { export: Described; files: readonly string[] };
  };
  call: { sent: { handle: Handle; args: unknown }; reply: Returned | { failure: Failure } | { unusable: string } };
  validate: {
    sent: { handle: Handle; value: unknown; keep: boolean };
    reply: { value: Json } | { issues: readonly { path: readonly (string | number)[]; message: string }[] };
  };
  update: {
    sent: { call: number; values: JsonObject };
    reply: { values: JsonObject } | { key: string; fault: string };
  };
}

/** A message about a call, which has no reply. */
export type Note =
  | { readonly do: "cancel" | "forget" }
  | { readonly do: "answer"; readonly value: unknown }
  | { readonly do: "answer"; readonly fault: string; readonly code: string | null; readonly permanent: boolean };
