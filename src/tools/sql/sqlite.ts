import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import { CutOff } from "../../engine/effect.js";
import { driverPath } from "../../store/sqlite/driver.js";
import { formatDuration } from "../../workflow/duration.js";
import { HoldfastError } from "../../workflow/errors.js";
import { startChild } from "../child.js";
import { type Answer, type Query, READ_ONLY, REPEATED_COLUMN, TOO_LARGE } from "./query.js";

/**
 * Runs in a process of its own. The driver blocks and cannot be interrupted, so an endless query would otherwise stop
 * every run in this one. ATTACH is denied because it, and VACUUM INTO through it, name files outside the root.
 */
const PROGRAM = `
const query = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
const { DatabaseSync, constants } = require(query.driver);
const bound = (value) =>
  typeof value === "boolean" || Number.isSafeInteger(value) ? BigInt(value)
  : typeof value === "object" && value !== null ? JSON.stringify(value) : value;
const plain = (value) =>
  typeof value === "bigint" ? (Number.isSafeInteger(Number(value)) ? Number(value) : String(value))
  : value instanceof Uint8Array ? Buffer.from(value).toString("base64") : value;
let reply;
try {
  const database = new DatabaseSync(query.database, { readOnly: !query.write, timeout: query.timeout / 2 | 0 });
  database.exec(query.write ? "BEGIN IMMEDIATE" : "BEGIN");
  const denied = [constants.SQLITE_ATTACH, constants.SQLITE_TRANSACTION];
  database.setAuthorizer((action) => (denied.includes(action) ? constants.SQLITE_DENY : constants.SQLITE_OK));
  const statement = database.prepare(query.text);
  const columns = statement.columns().map(({ name }) => name);
  if (new Set(columns).size < columns.length) throw new Error(query.repeatedColumn);
  statement.setReadBigInts(true);
  statement.setReturnArrays(true);
  const params = Array.isArray(query.params) ? query.params.map(bound)
    : [Object.fromEntries(Object.entries(query.params).map(([name, value]) => [name, bound(value)]))];
  const rows = [];
  let room = query.bytes;
  for (const row of statement.iterate(...params)) {
    if (rows.length < query.rows) room -= JSON.stringify(rows[rows.push(row.map(plain)) - 1]).length;
    else if (!query.write) break;
    if (room < 0) throw new Error(query.tooLarge);
  }
  database.setAuthorizer(null);
  const { changed } = database.prepare("SELECT changes() AS changed").get();
  if (query.write) database.exec("COMMIT");
  database.close();
  reply = { columns, rows, changed };
} catch (error) {
  reply = { error: error.message };
}
process.stdout.write(JSON.stringify(reply));
`;

/** The driver would ignore a second statement, and take a missing parameter for NULL. */
function faultIn({ text, params }: Pick<Query, "text" | "params">): string | undefined {
  const bare = text.replace(/'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?|--[^\n]*|\/\*.*?(?:\*\/|$)/gs, (part) =>
    /^[-/]/.test(part) ? " " : "x",
  );
  const parts = bare
    .split(";")
    .map((part) => part.trim())
    .filter(Boolean);
  const isTrigger = /^create\s+(temp\w*\s+)?trigger\b/i.test(parts[0] ?? "");
  if (parts.length !== (isTrigger ? parts.findIndex((part) => /^end$/i.test(part)) + 1 : 1))
    return "Give one statement";
  const marks = bare.match(/\?\d*|(?<!\w)[:@$]\w+/g) ?? [];
  const [wanted, given] = [
    new Set(marks.map((mark, index) => (mark === "?" ? index : mark))).size,
    Object.keys(params).length,
  ];
  return given < wanted ? `The statement has ${wanted} parameters, and "params" gives ${given}` : undefined;
}

export async function querySqlite({ signal, ...query }: Query): Promise<Answer> {
  const fault = faultIn(query);
  if (fault) throw new HoldfastError("sql_failed", `${fault}.`, { final: true });
  const child = await startChild({ command: [process.execPath, "-e", PROGRAM], cwd: dirname(query.database) });
  const rows = Math.min(query.rows, Number.MAX_SAFE_INTEGER);
  const words = { tooLarge: TOO_LARGE, repeatedColumn: REPEATED_COLUMN };
  child.process.stdin.end(JSON.stringify({ ...query, ...words, rows, driver: driverPath() }));
  const [{ code, late }, said, errors] = await Promise.all([
    child.within(query.timeout, signal),
    text(child.process.stdout),
    text(child.process.stderr),
  ]);
  if (late) throw new CutOff("timeout", `The statement was stopped after ${formatDuration(query.timeout)}.`);
  if (code !== 0) throw new CutOff("cut_off", `SQLite stopped during the statement. ${errors.slice(-500)}`);
  const reply: Answer | { error: string } = JSON.parse(said);
  if (!("error" in reply)) return reply;
  // The driver gives no result code for an error that comes while rows are read.
  if (reply.error.includes("readonly database") && !query.write)
    throw new HoldfastError("read_only", READ_ONLY, { final: true });
  throw new HoldfastError("sql_failed", `The statement failed: ${reply.error}.`, {
    final: !reply.error.includes("is locked"),
  });
}
