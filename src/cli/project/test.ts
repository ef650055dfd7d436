import { existsSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { sharingPython } from "../../loader/code/python.js";
import { FileLibrary, nameOf } from "../../loader/documents/library.js";
import { shownPath } from "../../loader/project/files.js";
import { findRoot, openProject, type Project } from "../../loader/project/project.js";
import { formatDuration } from "../../plumbing/duration.js";
import { HoldfastError, refusal } from "../../plumbing/errors.js";
import { isError, type Problem, tidy } from "../../plumbing/problem.js";
import { type Case, readCases } from "../../testing/cases/case-files.js";
import { type Coverage, coverageOf } from "../../testing/cases/coverage.js";
import { findFiles } from "../../testing/cases/find-files.js";
import { junitOf } from "../../testing/cases/junit.js";
import { recordCase } from "../../testing/cases/record.js";
import { type CaseResult, type CaseTrace, runCase } from "../../testing/cases/run-case.js";
import type { Action } from "../action.js";
import { EXIT, type Output, oneLine, safe } from "../terminal/output.js";
import { exportEnv, withEngine } from "../with-engine.js";
import { createFile } from "./create-file.js";

interface Flags {
  readonly record?: string;
  readonly junit?: string;
  readonly name?: string;
}

export const test: Action<Flags> = async (given, { record, junit, name }, output) => {
  const paths = record === undefined ? given : [await writeRecording(record, given, output)];
  const root = findRoot(process.cwd());
  const cases = (await loadCases(paths.length > 0 ? paths : [root])).filter(({ test }) =>
    test.name.includes(name ?? ""),
  );
  if (cases.length === 0) {
    const where = `${name === undefined ? "" : ` named "${name}"`} in ${paths.join(", ") || shownPath(root)}`;
    throw new HoldfastError(
      "no_cases",
      `There are no cases${where}. Write a .test.yaml file, or record a run with --record.`,
    );
  }

  const report = junit === undefined ? undefined : createFile(junit);
  const results: CaseResult[] = [];
  const traces: CaseTrace[] = [];
  await sharingPython(async () => {
    for (const { test, project } of cases) {
      exportEnv({ project });
      const { result, trace } = await runCase(test, project);
      if (!output.json) output.result(undefined, () => resultText(result, results.at(-1), output));
      results.push(result);
      if (trace) traces.push(trace);
    }
  });
  if (report !== undefined) writeFileSync(report, junitOf(results));

  const coverage = coverageOf(traces);
  const untested = paths.length > 0 || name !== undefined ? [] : await untestedWorkflows(root, coverage);
  const failed = results.filter(({ failures }) => failures.length > 0).length;
  output.result({ ok: failed === 0, cases: results, coverage, untested }, () => {
    const without = untested.length > 0 ? [oneLine(`No cases for: ${untested.join(", ")}`)] : [];
    // A workflow in code shows no branches in advance.
    const branching = coverage.filter(({ branches }) => branches > 0);
    return ["", ...branching.map(coverageText), ...without, `${results.length - failed} passed, ${failed} failed`].join(
      "\n",
    );
  });
  return failed === 0 ? EXIT.done : EXIT.failed;
};

/** Each file belongs to the nearest project above it, or else to the one that the command is run in. */
async function loadCases(paths: readonly string[]): Promise<{ test: Case; project: Project }[]> {
  const projects = new Map<string, Project>();
  const problems: Problem[] = [];
  const cases: { test: Case; project: Project }[] = [];
  for (const file of findFiles(paths, "test")) {
    const root = findRoot(dirname(file), findRoot(process.cwd()));
    const project = projects.get(root) ?? (await openProject(root));
    projects.set(root, project);
    for (const test of await readCases(file, project, problems)) cases.push({ test, project });
  }
  if (problems.some(isError)) throw refusal("bad_case", tidy(problems));
  return cases;
}

/** Gives the file that it wrote. */
async function writeRecording(id: string, [given, ...more]: readonly string[], output: Output): Promise<string> {
  if (more.length > 0 || (given !== undefined && !/\.test\.ya?ml$/i.test(given)))
    throw new HoldfastError("bad_usage", "--record writes one file, whose name ends in .test.yaml.");
  return withEngine({}, output, async (engine) => {
    const recorded = await recordCase(engine, id);
    const file = given ?? join(engine.project.root, "tests", `${id.replace(/[^\w.-]|^\./g, "_")}.test.yaml`);
    if (given === undefined && existsSync(file))
      throw new HoldfastError("bad_usage", `${shownPath(file)} exists. To replace it, name it after --record ${id}.`);
    const { stringify } = await import("yaml");
    writeFileSync(createFile(file), stringify(recorded, { lineWidth: 0, aliasDuplicateObjects: false }));
    if (!output.json)
      output.note(
        `Wrote ${shownPath(resolve(file))}. It holds the run's inputs, prompts and results: read it before you commit it.`,
      );
    return file;
  });
}

async function untestedWorkflows(root: string, coverage: readonly Coverage[]): Promise<string[]> {
  const workflows = await new FileLibrary(await openProject(root)).all("workflow", root);
  return workflows.map(nameOf).filter((name) => coverage.every(({ workflow }) => workflow !== name));
}

function resultText(
  { name, file, duration, failures }: CaseResult,
  before: CaseResult | undefined,
  output: Output,
): string {
  const paint = (style: "green" | "red" | "dim" | "bold", text: string): string =>
    output.paint(style, text, process.stdout);
  const mark = failures.length === 0 ? paint("green", "✓") : paint("red", "✗");
  return [
    ...(before?.file === file ? [] : [paint("bold", oneLine(file))]),
    `  ${mark} ${oneLine(name)} ${paint("dim", formatDuration(duration))}`,
    ...failures.map(({ line, message }) =>
      safe(`${file}:${line}\n${message.replace(/^/gm, "  ")}`).replace(/^/gm, "      "),
    ),
  ].join("\n");
}

function coverageText({ workflow, branches, untaken }: Coverage): string {
  const head = `${workflow}: ${branches - untaken.length} of ${branches} branches taken${untaken.length > 0 ? ". No case took:" : ""}`;
  return [head, ...untaken].map(oneLine).join("\n  ");
}
