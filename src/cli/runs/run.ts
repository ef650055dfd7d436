import type { Engine } from "../../client/engine.js";
import type { Busy } from "../../kernel/locks.js";
import { HoldfastError, hasCode } from "../../plumbing/errors.js";
import { type Json, own, put } from "../../plumbing/json.js";
import { parseLabels } from "../../schema/labels.js";
import { type Inputs, isRequired, OTHER_INPUTS } from "../../workflow/check/inputs.js";
import type { Action } from "../action.js";
import { driveAndReport } from "../drive.js";
import { type Output, oneLine, safe } from "../terminal/output.js";
import { prompt } from "../terminal/prompt.js";
import { type Limit, parseInput, parseMap } from "../values.js";
import { type EngineFlags, withEngine } from "../with-engine.js";

export interface InputFlags {
  readonly input?: string[];
  readonly inputs?: string;
}

interface Flags extends EngineFlags, InputFlags {
  readonly id?: string;
  readonly session?: string;
  readonly user?: string;
  readonly busy?: Busy;
  readonly label?: string[];
  readonly trace?: string;
  readonly detach?: boolean;
}

export const run: Action<Flags> = ([workflow = ""], flags, output) =>
  withEngine(flags, output, async (engine) => {
    const { id, session, user, busy } = flags;
    const labels = flags.label && parseLabels(flags.label);
    const { inputs: declared, warnings } = await engine.describe(workflow, { id });
    if (!output.json) for (const warning of warnings) output.note(output.problem(warning));
    const limit = await inputLimit(engine, workflow);
    const inputs = await readInputs(flags, declared, limit);
    if (output.interactive && !(await exists(engine, id))) await askForMissing(inputs, declared, limit, output);
    const trace = flags.trace === undefined ? undefined : await parseMap(flags.trace, "--trace", limit);
    const options = { id, session, user, busy, labels, trace, trusted: true };
    if (flags.detach) {
      const queued = await engine.run(workflow, inputs, { ...options, detach: true });
      if (!output.json)
        output.note(`${queued.status === "running" ? "queued" : queued.status} in ${await engine.internal.location()}`);
      return output.result(queued, () => queued.id);
    }
    return driveAndReport(engine, flags, output, () => engine.run(workflow, inputs, options));
  });

/** A workflow may raise the project's limit. If it lowers it, the engine refuses the inputs. */
export async function inputLimit(engine: Engine, workflow: string): Promise<Limit> {
  const program = await engine.internal.program(workflow).catch(() => undefined);
  return ["value", Math.max(engine.project.limits.value, program?.plan.limits.value ?? 0)];
}

export async function readInputs(flags: InputFlags, declared: Inputs, limit: Limit): Promise<Record<string, Json>> {
  const inputs = flags.inputs === undefined ? {} : { ...(await parseMap(flags.inputs, "--inputs", limit)) };
  const typed = new Set<string>();
  for (const pair of flags.input ?? []) {
    const [name = "", text] = pair.split(/=(.*)/s);
    if (text === undefined) throw new HoldfastError("bad_usage", `-i takes key=value, and "${pair}" has no "=".`);
    if (typed.has(name))
      throw new HoldfastError("bad_usage", `-i ${name} is given twice. Write a list as -i '${name}=["a", "b"]'.`);
    typed.add(name);
    const schema = own(declared, name) ?? declared[OTHER_INPUTS];
    put(inputs, name, schema ? await parseInput(name, text, schema, limit) : text);
  }
  return inputs;
}

async function exists(engine: Engine, id: string | undefined): Promise<boolean> {
  return id !== undefined && engine.get(id).then(Boolean, (error) => !hasCode(error, "unknown_run"));
}

async function askForMissing(
  inputs: Record<string, Json>,
  declared: Inputs,
  limit: Limit,
  output: Output,
): Promise<void> {
  // An input that is not declared is probably the missing one, misspelt. The engine's refusal says so.
  if (Object.keys(inputs).some((name) => !Object.hasOwn(declared, name))) return;
  for (const [name, schema] of Object.entries(declared)) {
    const about = [schema.description, schema.type].filter(Boolean).join("; ");
    while (isRequired(schema) && !Object.hasOwn(inputs, name)) {
      const text = await prompt(`${name}${about && ` (${oneLine(about)})`}: `);
      if (text === undefined) return;
      try {
        inputs[name] = await parseInput(name, text, schema, limit);
      } catch (error) {
        if (!(error instanceof HoldfastError)) throw error;
        output.note(output.paint("red", safe(error.message)));
      }
    }
  }
}
