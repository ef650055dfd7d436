import { createRequire } from "node:module";
import type { DatabaseSyncInstance, StatementSyncInstance } from "@photostructure/sqlite";

export type Database = DatabaseSyncInstance;
export type Statement = StatementSyncInstance;

const load = createRequire(import.meta.url);

/** The one place that names the driver. Its API is that of `node:sqlite`. */
export function driverPath(): string {
  return load.resolve("@photostructure/sqlite");
}

export function openDatabase(
  path: string,
  options: { readOnly?: boolean; timeout?: number; allowExtension?: boolean } = {},
): Database {
  const { DatabaseSync }: typeof import("@photostructure/sqlite") = load(driverPath());
  return new DatabaseSync(path, options);
}

/** SQLite's primary result code, if the error is SQLite's. */
export function resultCode(error: unknown): number | undefined {
  return typeof error === "object" && error !== null && "errcode" in error ? Number(error.errcode) & 0xff : undefined;
}

export const BUSY = 5;
