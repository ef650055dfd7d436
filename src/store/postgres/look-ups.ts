import { setImmediate } from "node:timers";
import type { Sql } from "../backend.js";

/** The most look-ups in one statement, whose rows are all in memory together. */
const MOST = 100;

interface Asked {
  readonly values: readonly (string | number)[];
  readonly resolve: (rows: never[]) => void;
  readonly reject: (error: unknown) => void;
}

/** Look-ups that have the same text, and are made in one turn of the event loop, share a statement and its planning. */
export function sharingLookUps(read: Sql["read"]): Sql["lookUp"] {
  const waiting = new Map<string, Asked[]>();

  const send = (text: string, all: Asked[]): void => {
    waiting.delete(text);
    while (all.length > 0) {
      const some = all.splice(0, MOST);
      readEach(read, text, some).then(
        (found) => {
          for (const [index, { resolve }] of some.entries()) resolve(found[index] as never[]);
        },
        (error: unknown) => {
          for (const { reject } of some) reject(error);
        },
      );
    }
  };

  return (text, values) => {
    // A value that the server would refuse must not fail the others.
    if (values.some((value) => typeof value === "number" && !Number.isSafeInteger(value))) return read(text, values);
    return new Promise((resolve, reject) => {
      const all = waiting.get(text) ?? [];
      if (all.push({ values, resolve, reject }) > 1) return;
      waiting.set(text, all);
      setImmediate(send, text, all);
    });
  };
}

/** The rows of each look-up, in the order in which it gives them. */
async function readEach(read: Sql["read"], text: string, asked: readonly Asked[]): Promise<object[][]> {
  const { values } = asked[0] as Asked;
  if (asked.length === 1) return [await read<object>(text, values)];
  const columns = values.map((value, index) => `v${index} ${typeof value === "number" ? "bigint" : "text"}`);
  let count = 0;
  // `OFFSET 0` keeps it a loop over the look-ups, each by its index.
  const rows = await read<{ asker: number }>(
    `SELECT asker, found.* FROM json_to_recordset(?) AS given (asker int, ${columns.join(", ")}),
       LATERAL (${text.replace(/\?/g, () => `given.v${count++}`)} OFFSET 0) AS found`,
    [JSON.stringify(asked.map(({ values }, asker) => Object.fromEntries([["asker", asker], ...values.map(named)])))],
  );
  const found = asked.map((): object[] => []);
  for (const row of rows) found[row.asker]?.push(row);
  return found;
}

const named = (value: unknown, index: number): [string, unknown] => [`v${index}`, value];
