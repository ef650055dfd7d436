import { retryAfter as parseRetryAfter } from "./backoff.js";
import { parseDuration } from "./duration.js";
import { HoldfastError } from "./errors.js";
import { clip } from "./json.js";

// User code may load its own copy of this package, so the error is known by a registered symbol and not by its class.
const TOOL_ERROR: unique symbol = Symbol.for("holdfast.toolError");

const LONGEST_CODE = 100;

/** The codes that the engine acts on, or that promise something about a call. No user code may fail with one. */
const RESERVED_CODE =
  /^(cancelled|expired|halted|rejected|timeout|unknown_outcome|unknown_tool|(undo|finally)_failed|internal|lease_lost|bad_(call|continue|reply)|cannot_continue|duplicate_step|nested_call|not_awaited|context_overflow|request_refused|reply_(refused|cut_off)|(limit|store|code)_.*)$/;

export interface ToolErrorOptions {
  /** What callers branch on. One that the engine uses, such as `expired`, gets the prefix `tool_`. Default: `tool_failed`. */
  readonly code?: string | undefined;
  /** Another attempt cannot help, so `retry` makes none. */
  readonly permanent?: boolean | undefined;
  /** The earliest time for the next attempt: milliseconds, a duration such as `30s`, a date, or a `Retry-After` header. */
  readonly retryAfter?: number | string | Date | null | undefined;
  readonly cause?: unknown;
}

/** A failure that your code reports on purpose. The step, the run and their events keep its `code`. */
export class ToolError extends Error {
  override readonly name: string = "ToolError";
  readonly [TOOL_ERROR] = true;
  readonly code: string;
  readonly permanent: boolean;
  /** In milliseconds. */
  readonly retryAfter: number | undefined;

  constructor(message: string, options: ToolErrorOptions = {}) {
    super(message, options.cause === undefined ? undefined : { cause: options.cause });
    this.code = userCode(options.code);
    this.permanent = Boolean(options.permanent);
    this.retryAfter = millisecondsOf(options.retryAfter);
  }
}

export function isToolError(thrown: unknown): thrown is ToolError {
  return typeof thrown === "object" && thrown !== null && TOOL_ERROR in thrown;
}

/** A code that user code chose, in a form that cannot pass for one of the engine's. */
export function userCode(code: unknown): string {
  const text = clip(String(code ?? ""), LONGEST_CODE) || "tool_failed";
  return RESERVED_CODE.test(text) ? `tool_${text}` : text;
}

/** The engine's form of a `ToolError`. Anything else is given back as it is. */
export function fromToolError(thrown: unknown): unknown {
  if (!isToolError(thrown)) return thrown;
  // A subclass, or another version of the package, may have set these without this constructor.
  const details = { final: Boolean(thrown.permanent), retryAfter: millisecondsOf(thrown.retryAfter), cause: thrown };
  return new HoldfastError(userCode(thrown.code), thrown.message, details);
}

/** A service writes the header, so one that cannot be read asks for nothing, and does not hide the error. */
function millisecondsOf(wait: ToolErrorOptions["retryAfter"]): number | undefined {
  if (typeof wait === "string") return parseDuration(wait) ?? parseRetryAfter(wait);
  const milliseconds = wait instanceof Date ? wait.getTime() - Date.now() : wait;
  return typeof milliseconds === "number" && Number.isFinite(milliseconds) ? Math.max(0, milliseconds) : undefined;
}
