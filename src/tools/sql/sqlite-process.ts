import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { CutOff } from "../../kernel/program/attempt.js";
import { formatDuration, LONGEST_TIMER } from "../../plumbing/duration.js";
import { driverPath } from "../../store/sqlite/driver.js";
import { type Child, startChild } from "../child.js";
import { type Answer, type Query, REPEATED_COLUMN, TOO_LARGE } from "./query.js";

/**
 * Answers each line of its input with a line, both JSON in base64. Each statement has a connection of its own, so none
 * leaves anything to the next. ATTACH is denied because it, and VACUUM INTO through it, name files outside the root.
 */
const PROGRAM = `
const { DatabaseSync, constants } = require(process.argv[1]);
const bound = (value) =>
  typeof value === "boolean" || Number.isSafeInteger(value) ? BigInt(value)
  : typeof value === "object" && value !== null ? JSON.stringify(value) : value;
const plain = (value) =>
  typeof value === "bigint" ? (Number.isSafeInteger(Number(value)) ? Number(value) : String(value))
  : value === Infinity || value === -Infinity ? String(value)
  : value instanceof Uint8Array ? Buffer.from(value).toString("base64") : value;
function answer(database, query) {
  database.exec(query.write ? "BEGIN IMMEDIATE" : "BEGIN");
  const denied = [constants.SQLITE_ATTACH, constants.SQLITE_TRANSACTION];
  database.setAuthorizer((action) => (denied.includes(action) ? constants.SQLITE_DENY : constants.SQLITE_OK));
  const statement = database.prepare(query.text);
  const columns = statement.columns().map(({ name }) => name);
  if (new Set(columns).size < columns.length) throw new Error(${JSON.stringify(REPEATED_COLUMN)});
  statement.setReadBigInts(true);
  statement.setReturnArrays(true);
  const params = Array.isArray(query.params) ? query.params.map(bound)
    : [Object.fromEntries(Object.entries(query.params).map(([name, value]) => [name, bound(value)]))];
  const rows = [];
  let room = query.bytes;
  for (const row of statement.iterate(...params)) {
    if (rows.length < query.rows) room -= JSON.stringify(rows[rows.push(row.map(plain)) - 1]).length;
    else if (!query.write) break;
    if (room < 0) throw new Error(${JSON.stringify(TOO_LARGE)});
  }
  database.setAuthorizer(null);
  const { changed } = database.prepare("SELECT changes() AS changed").get();
  database.exec("COMMIT");
  return { columns, rows, changed };
}
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const query = JSON.parse(Buffer.from(line, "base64"));
  let database, reply;
  try {
    database = new DatabaseSync(query.database, { readOnly: !query.write, timeout: query.timeout / 2 | 0 });
    reply = answer(database, query);
  } catch (error) {
    reply = { error: error.message };
  }
  database?.close();
  // The driver lets go of the file only when the connection's statements have been collected.
  gc();
  setImmediate(() => console.log(Buffer.from(JSON.stringify(reply)).toString("base64")));
});
`;

/** How long a process is kept for another statement. */
const IDLE_TIMEOUT = 2000;

interface Helper {
  readonly child: Child;
  readonly replies: AsyncIterator<string>;
  errors: string;
}

const idle = new Map<Helper, NodeJS.Timeout>();

async function start(): Promise<Helper> {
  const child = await startChild({
    command: [process.execPath, "--expose-gc", "-e", PROGRAM, driverPath()],
    cwd: tmpdir(),
  });
  const replies = createInterface({ input: child.process.stdout })[Symbol.asyncIterator]();
  const helper = { child, replies, errors: "" };
  child.process.stderr.on("data", (piece) => (helper.errors = (helper.errors + piece).slice(-500)));
  child.process.once("exit", () => take(helper));
  // A statement's own timer keeps this process alive.
  child.release();
  return helper;
}

function take(helper: Helper): Helper {
  clearTimeout(idle.get(helper));
  idle.delete(helper);
  return helper;
}

/**
 * Runs a statement in another process. The driver blocks and cannot be interrupted, so an endless query would otherwise
 * stop every run in this one.
 */
export async function runApart({ signal, ...query }: Query): Promise<Answer | { error: string }> {
  const kept = [...idle.keys()].at(-1);
  const helper = kept ? take(kept) : await start();
  const { child, replies } = helper;
  let stopped = false;
  const stop = (): void => {
    stopped = true;
    void child.within(0);
  };
  const timer = setTimeout(stop, Math.min(query.timeout, LONGEST_TIMER));
  signal.addEventListener("abort", stop);
  const asked = JSON.stringify({ ...query, rows: Math.min(query.rows, Number.MAX_SAFE_INTEGER) });
  if (signal.aborted) stop();
  else child.process.stdin.write(`${Buffer.from(asked).toString("base64")}\n`);
  const { value = "" } = await replies.next();
  clearTimeout(timer);
  signal.removeEventListener("abort", stop);

  // A process that is killed as it writes leaves half a line.
  const reply = parseReply(value);
  if (!reply) {
    await child.within(0);
    if (stopped) throw new CutOff("timeout", `The statement was stopped after ${formatDuration(query.timeout)}.`);
    throw new CutOff("cut_off", `SQLite stopped during the statement. ${helper.errors}`);
  }
  // Only the end of the process is sure to drop a failed statement's locks, or what a PRAGMA has set for all connections.
  if (stopped || "error" in reply || /\bpragma\b/i.test(query.text)) await child.within(0);
  else idle.set(helper, setTimeout(() => take(helper).child.process.stdin.end(), IDLE_TIMEOUT).unref());
  return reply;
}

function parseReply(line: string): Answer | { error: string } | undefined {
  try {
    return JSON.parse(Buffer.from(line, "base64").toString());
  } catch {
    return undefined;
  }
}
