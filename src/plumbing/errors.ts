import { formatProblem, isError, type Problem } from "./problem.js";

/** What is wrong with one part of a value. */
export interface Issue {
  readonly trail: readonly (string | number)[];
  readonly message: string;
}

export interface Details {
  readonly problems?: readonly Problem[];
  readonly issues?: readonly Issue[] | undefined;
  readonly cause?: unknown;
  readonly final?: boolean;
  readonly retryAfter?: number | undefined;
  readonly path?: string | undefined;
  readonly run?: string;
}

/** Every error that Holdfast raises. Branch on `code`; the message is for people. */
export class HoldfastError extends Error {
  override readonly name = "HoldfastError";
  readonly code: string;
  /** What the checker found, when a definition or its inputs were refused. */
  readonly problems: readonly Problem[] | undefined;
  /** What is wrong with each part of an answer's `value` or `args`, or of a call's arguments. */
  readonly issues: readonly Issue[] | undefined;
  /** Trying again cannot help or is not safe, so a step's `retry` passes it by. */
  readonly final: boolean;
  /** The milliseconds that a service asked to be left alone for. A step's `retry` waits at least that long. */
  readonly retryAfter: number | undefined;
  /** Where in a run it happened. */
  readonly path: string | undefined;
  /** The run that was under way when it happened. That run is not lost: resume it. */
  readonly run: string | undefined;

  constructor(code: string, message: string, details: Details = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.problems = details.problems;
    this.issues = details.issues;
    this.final = details.final ?? false;
    this.retryAfter = details.retryAfter;
    this.path = details.path;
    this.run = details.run;
  }
}

/** An error that stopped this process from driving a run, which is otherwise as it was. */
export function aboutRun(run: string, error: unknown, preface = ""): HoldfastError {
  const code = error instanceof HoldfastError ? error.code : "internal";
  return new HoldfastError(code, preface + messageOf(error), { cause: error, run });
}

export function hasCode(error: unknown, code: string): boolean {
  return typeof error === "object" && error !== null && "code" in error && error.code === code;
}

/** The text of anything that user code can throw. */
export function messageOf(thrown: unknown): string {
  if (typeof thrown !== "object" || thrown === null) return String(thrown);
  if ("message" in thrown && typeof thrown.message === "string" && thrown.message !== "") return thrown.message;
  // Node gives one with no message when it cannot connect to any address of a host.
  if (thrown instanceof AggregateError && thrown.errors[0] instanceof Error)
    return thrown.errors[0].message || thrown.name;
  return thrown instanceof Error ? thrown.name : process.getBuiltinModule("node:util").inspect(thrown);
}

const MOST_IN_MESSAGE = 10;

export function refusal(code: string, problems: readonly Problem[]): HoldfastError {
  const errors = problems.filter(isError);
  const lines = errors.slice(0, MOST_IN_MESSAGE).map(formatProblem);
  if (errors.length > lines.length) lines.push(`…and ${errors.length - lines.length} more.`);
  return new HoldfastError(code, lines.join("\n"), { problems });
}

/** For `catch`: an error with one of these codes gives undefined, and any other is thrown again. */
export function ignoring(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!codes.some((code) => hasCode(error, code))) throw error;
  };
}
