import type { Engine } from "../client/engine.js";
import { placeOf } from "../kernel/journal/paths.js";
import type { ReadyProgram } from "../loader/programs.js";
import { HoldfastError } from "../plumbing/errors.js";
import { isError, type Problem } from "../plumbing/problem.js";
import { suggest } from "../plumbing/suggest.js";
import { graphOf } from "../workflow/check/graph.js";
import { type Eval, readEval, type Variant } from "./file/eval-file.js";
import { type Data, fileData } from "./running/data.js";
import { Lane } from "./running/lane.js";
import { RECORDED_FIELDS } from "./running/recorded.js";
import type { Walls } from "./running/sandbox.js";

export interface CheckedEval {
  readonly definition: Eval;
  /** The rows of its file. Recorded runs are not read to check it. */
  readonly data: Data | undefined;
  /** The tools that it and its workflows name. */
  readonly tools: readonly string[];
}

/** Checks an eval's file, its data and each variant's workflow. It calls no model. Undefined if there is an error. */
export async function checkEval(
  path: string,
  engine: Engine,
  problems: Problem[],
  limit = Infinity,
): Promise<CheckedEval | undefined> {
  const found: Problem[] = [];
  try {
    const definition = await readEval(path, engine.internal.parts, found);
    if (!definition || found.some(isError)) return undefined;
    if ("runs" in definition.data) definition.formulas.checkColumns(new Set(RECORDED_FIELDS));
    const data = "runs" in definition.data ? undefined : await fileData(definition, definition.data, engine, limit);
    const tools = await checkVariants(definition, wallsOf(definition, engine, []));
    return found.some(isError) ? undefined : { definition, data, tools };
  } finally {
    problems.push(...found);
  }
}

export function wallsOf({ stubbed, allow }: Eval, engine: Engine, replayed: readonly string[]): Walls {
  const { use, memoryStores } = engine.internal.parts;
  const documents: Walls["documents"] = (collections, ...search) =>
    use(false, ({ store }) => memoryStores.recall(store, { collections }, ...search));
  return { root: engine.project.root, stubbed, replayed, allow, documents };
}

/** Gives the names of the tools. */
async function checkVariants(definition: Eval, walls: Walls): Promise<string[]> {
  const { place, variants, workflow, stubbed, allow } = definition;
  const tools = new Set([...stubbed, ...allow]);
  const lane = new Lane(definition, walls);
  try {
    for (const variant of variants) {
      const program = await lane.program(variant).catch((error: unknown) => {
        if (!(error instanceof HoldfastError)) throw error;
        const within = variant.workflow === workflow ? place : variant.place;
        if (error.problems) place.problems.push(...error.problems);
        else within.error(error.code, ["workflow"], error.message, "Name a workflow, or its file.");
      });
      if (!program) continue;
      // A tool's id ends in its name.
      for (const id of program.cleanups.tools.keys()) tools.add(id.slice(id.lastIndexOf("#") + 1));
      // A workflow in code shows its steps and its agents only as it runs.
      if (!program.definition.code) checkChanges(variant, program);
    }
  } finally {
    await lane.close();
  }
  return [...tools];
}

/** The kinds of step whose inner paths are not in the workflow's own graph. */
const OPAQUE = new Set(["workflow", "team", "prompt"]);

/** A change that touches nothing would be reported as making no difference. */
function checkChanges({ models, agentFiles, place }: Variant, { plan, definition }: ReadyProgram): void {
  const { nodes } = graphOf(plan);
  for (const path of Object.keys(models)) {
    const step = placeOf(path);
    if (nodes.some(({ id, kind }) => id === step || (OPAQUE.has(kind) && step.startsWith(`${id}/`)))) continue;
    const inner = nodes.find(({ name }) => name === step);
    const hint = inner
      ? `Write its whole path, ${inner.id}.`
      : suggest(
          step,
          nodes.map(({ id }) => id),
        );
    place.error("unknown_step", { trail: ["models", path], key: true }, `${plan.name} has no step "${path}".`, hint);
  }
  const agents = Object.keys(definition.links).flatMap((link) => /^agent (\S+)/.exec(link)?.[1] ?? []);
  for (const name of Object.keys(agentFiles).filter((name) => !agents.includes(name))) {
    const hint = suggest(name, new Set(agents), "It reads no agent from a file.");
    place.error(
      "unknown_agent",
      { trail: ["agents", name], key: true },
      `${plan.name} uses no agent file "${name}".`,
      hint,
    );
  }
}
