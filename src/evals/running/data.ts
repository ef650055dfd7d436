import { readFile } from "node:fs/promises";
import type { Engine } from "../../client/engine.js";
import { shownPath } from "../../loader/project/files.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { describe, type JsonObject } from "../../plumbing/json.js";
import { paged } from "../../plumbing/pages.js";
import { gatedCall } from "../../questions/summary.js";
import { isQuestion, wasSteered } from "../../testing/cases/record.js";
import { readRows } from "../../tools/table/read.js";
import type { Eval } from "../file/eval-file.js";
import type { FileKeys, RunsKeys } from "../file/keys.js";
import { type Recording, readRecorded } from "./recorded.js";

export interface Row {
  /** Its place in the data, from 1. */
  readonly number: number;
  readonly values: JsonObject;
  readonly recording?: Recording;
}

export interface Data {
  readonly count: number;
  /** The tools whose recorded calls can be replayed. */
  readonly tools: readonly string[];
  /** How many recorded runs were left out because they were steered. */
  readonly steered: number;
  rows(): Iterable<Row> | AsyncIterable<Row>;
}

/** Undefined once what is wrong is reported. */
export async function fileData(
  definition: Eval,
  keys: FileKeys,
  engine: Engine,
  limit: number,
): Promise<Data | undefined> {
  const { place, formulas } = definition;
  const path = definition.locate(keys.path, ["data"]);
  if (path === undefined) return undefined;
  let all: JsonObject[];
  try {
    const mask = (text: string): string => engine.project.secrets.masker.text(text);
    all = await readRows(await readFile(path), { ...keys, path: shownPath(path) }, mask);
  } catch (error) {
    if (!(error instanceof HoldfastError)) throw error;
    place.error(error.code, ["data"], error.message, "To give it options, write data: { path: …, … }.");
    return undefined;
  }
  const columns = new Set<string>();
  for (const row of all) for (const name of Object.keys(row)) columns.add(name);
  const reported = place.problems.length;
  if (all.length > 0) formulas.checkColumns(columns);
  if (place.problems.length > reported) return undefined;
  const chosen: Row[] = [];
  for (const [index, values] of all.entries()) {
    const row = { number: index + 1, values };
    if (chosen.length < limit && isChosen(definition, row)) chosen.push(row);
  }
  return { count: chosen.length, tools: [], steered: 0, rows: () => chosen };
}

/** It reads each run when its turn comes, and holds only their ids. `known` are the workflows' own tools. */
export async function recordedData(
  definition: Eval,
  keys: RunsKeys,
  engine: Engine,
  limit: number,
  known: readonly string[],
): Promise<Data> {
  const { workflow = (await engine.describe(definition.workflow)).name } = keys;
  const names = new Set(known);
  const chosen: { id: string; number: number }[] = [];
  const read = async ({ id, number }: (typeof chosen)[number]): Promise<Row> => {
    const { row, recording } = await readRecorded(engine, id, [...names]);
    return { number, values: row, recording };
  };
  let [number, steered] = [0, 0];
  for await (const { id } of paged((page) => engine.list({ ...keys, workflow, outputs: false, ...page }))) {
    const events = await engine.internal.storedEvents(id);
    if (wasSteered(events)) {
      steered++;
      continue;
    }
    for (const event of events) {
      const name = event.type === "tool.started" ? event.name : isQuestion(event) && gatedCall(event.question)?.name;
      if (name) names.add(name);
    }
    const run = { id, number: ++number };
    if (!definition.where || isChosen(definition, await read(run))) chosen.push(run);
    if (chosen.length === limit) break;
  }
  async function* rows(): AsyncGenerator<Row> {
    for (const run of chosen) yield await read(run);
  }
  return { count: chosen.length, tools: [...names], steered, rows };
}

/** A row that `where` cannot judge is not passed over in silence. */
function isChosen({ where, file }: Eval, { number, values }: Row): boolean {
  try {
    const chosen = where ? where({ row: values }) : true;
    if (typeof chosen === "boolean") return chosen;
    throw new Error(`It gave ${describe(chosen)}, and must give true or false.`);
  } catch (error) {
    throw new HoldfastError("bad_eval", `In ${file}, "where" failed for row ${number}. ${messageOf(error)}`);
  }
}
