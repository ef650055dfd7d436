import { HoldfastError } from "../../plumbing/errors.js";
import { ANSWERS } from "./answers.js";
import type { SchemaChange } from "./change.js";
import { CHECKPOINTS } from "./checkpoints.js";
import { DISPATCH } from "./dispatch.js";
import { ENCRYPTION } from "./encryption.js";
import { ERASURE } from "./erasure.js";
import { EVALS } from "./evals.js";
import { GENERATIONS } from "./generations.js";
import { HELD_RUNS } from "./held.js";
import { HOLDERS } from "./holders.js";
import { LABELS } from "./labels.js";
import { LOCKS } from "./locks.js";
import { MCP_LOGINS } from "./mcp-logins.js";
import { POSTGRES_1 } from "./postgres-1.js";
import { QUESTION_TIMES } from "./question-times.js";
import { RECOVERIES } from "./recoveries.js";
import { REPLIES } from "./replies.js";
import { SIGN_INS } from "./sign-ins.js";
import { SKETCHES } from "./sketches.js";
import { SOURCES } from "./sources.js";
import { SQLITE_1 } from "./sqlite-1.js";
import { THROTTLES } from "./throttles.js";
import { UNDO } from "./undo.js";

/** Each feature keeps its change in a file of its own, and is listed here once. They are applied in this order. */
const FORMAT_2: readonly SchemaChange[] = [
  HOLDERS,
  RECOVERIES,
  DISPATCH,
  LOCKS,
  GENERATIONS,
  THROTTLES,
  CHECKPOINTS,
  UNDO,
  SOURCES,
  HELD_RUNS,
  LABELS,
  SKETCHES,
  ERASURE,
  EVALS,
  ENCRYPTION,
  MCP_LOGINS,
  QUESTION_TIMES,
  ANSWERS,
  SIGN_INS,
  REPLIES,
];

/** The changes that make each format from the one before. The tables of a released format are never edited. */
const FORMATS: readonly (readonly SchemaChange[])[] = [[{ sqlite: SQLITE_1, postgres: POSTGRES_1 }], FORMAT_2];

/** The format that this release writes. An empty database has format 0. */
export const FORMAT = FORMATS.length;

export function changesSince(format: number): SchemaChange[] {
  return FORMATS.slice(format).flat();
}

/** Refuses a database that this release must not write to. `format` is undefined if it holds another program's tables. */
export function checkFormat(location: string, format: number | undefined, elsewhere: string): number {
  if (format === undefined)
    throw new HoldfastError("bad_store", `${location} is a database, but not a Holdfast store. ${elsewhere}`);
  if (format > FORMAT) throw newerStore(location, format);
  return format;
}

export function newerStore(location: string, format: number): HoldfastError {
  const message = `${location} has format ${format}, and this Holdfast reads up to ${FORMAT}. Upgrade Holdfast.`;
  return new HoldfastError("newer_store", message);
}
