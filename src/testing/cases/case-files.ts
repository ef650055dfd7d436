import { basename } from "node:path";
import * as z from "zod";
import { looksLikePath } from "../../loader/documents/library.js";
import { readDocument, shownPath } from "../../loader/project/files.js";
import type { Project } from "../../loader/project/project.js";
import type { Problem } from "../../plumbing/problem.js";
import { Reporter } from "../../workflow/check/reporter.js";
import { type CaseReply, replySchema } from "../scripted-model.js";
import { type CaseKeys, caseFileSchema, type Move } from "./case.js";
import { compileExpectation, type Expectation } from "./expectation.js";
import { fileNear } from "./find-files.js";

/** A case, with its file's defaults filled in. */
export interface Case extends Omit<CaseKeys, "replies" | "expect" | "when_waiting"> {
  readonly name: string;
  readonly workflow: string;
  readonly file: string;
  readonly line: number;
  readonly replies: readonly CaseReply[];
  readonly moves: readonly (Omit<Move, "expect"> & {
    readonly line: number;
    readonly expect: readonly Expectation[];
  })[];
  readonly expect: readonly Expectation[];
}

const CASE_FILE = /\.test\.ya?ml$/i;

/** What is wrong with the file goes into `problems`. */
export async function readCases(path: string, project: Project, problems: Problem[]): Promise<Case[]> {
  const document = await readDocument(path, project);
  problems.push(...document.problems);
  const reporter = new Reporter(document, problems);
  const parsed = document.data === undefined ? undefined : reporter.parse(caseFileSchema, document.data ?? {});
  if (!parsed) return [];
  const { cases, ...shared } = parsed;
  const stem = basename(path).replace(CASE_FILE, "");
  const near = (name: string): string | undefined => fileNear(path, project.root, name);
  const repliesOf = async ({ replies = [] }: CaseKeys, place: Reporter): Promise<CaseReply[]> => {
    if (typeof replies !== "string") return replies;
    const file = near(replies);
    if (!file)
      place.error("bad_value", ["replies"], `There is no file ${replies}.`, "Name it from this file's folder.");
    const script = file === undefined ? undefined : await readDocument(file, project);
    problems.push(...(script?.problems ?? []));
    return (
      (script?.data !== undefined && new Reporter(script, problems).parse(z.array(replySchema), script.data)) || []
    );
  };
  const defaults = {
    replies: await repliesOf(shared, reporter),
    expect: expectations(shared, reporter),
    moves: movesOf(shared, reporter),
  };

  const read: Case[] = [];
  for (const [index, keys] of (cases ?? [{}]).entries()) {
    const place = cases ? reporter.under("cases", index) : reporter;
    const workflow = keys.workflow ?? shared.workflow ?? stem;
    read.push({
      ...shared,
      ...keys,
      name: keys.name ?? `${shared.name ?? stem}${cases ? ` ${index + 1}` : ""}`,
      workflow: (looksLikePath(workflow) && near(workflow)) || workflow,
      file: shownPath(path),
      line: lineOf(place),
      inputs: { ...shared.inputs, ...keys.inputs },
      tools: { ...shared.tools, ...keys.tools },
      allow: [...(shared.allow ?? []), ...(keys.allow ?? [])],
      replies: [...(await repliesOf(keys, place)), ...defaults.replies],
      moves: keys.when_waiting ? movesOf(keys, place) : defaults.moves,
      expect: [...defaults.expect, ...expectations(keys, place)],
    });
  }
  return read;
}

function expectations({ expect = [] }: Pick<CaseKeys, "expect">, place: Reporter): Expectation[] {
  return expect.flatMap((source, index) => compileExpectation(source, place.under("expect", index)) ?? []);
}

function movesOf({ when_waiting: moves = [] }: CaseKeys, within: Reporter): Case["moves"] {
  return moves.map((move, index) => {
    const place = within.under("when_waiting", index);
    const kinds = [move.answer, move.advance, move.cancel, move.expect].filter((given) => given !== undefined);
    if (kinds.length !== 1)
      place.error(
        "bad_value",
        [],
        "This must have one of answer, advance, cancel and expect.",
        "Give each its own entry.",
      );
    for (const key of ["at", "signal", "as", "roles", "refused"] as const) {
      if (move[key] !== undefined && !move.answer)
        place.error("bad_value", [key], `"${key}" goes only with "answer".`, "Add the answer, or remove it.");
    }
    if (move.at !== undefined && move.signal !== undefined)
      place.error("bad_value", ["at"], "A signal finds its question by its correlation.", 'Remove "at".');
    return { ...move, line: lineOf(place), expect: expectations(move, place) };
  });
}

function lineOf({ document, trail }: Reporter): number {
  return document.locate({ trail }).line;
}
