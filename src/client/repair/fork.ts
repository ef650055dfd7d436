import { isoTime } from "../../kernel/clock.js";
import { newRunId } from "../../kernel/ids.js";
import { NO_USAGE, type Run } from "../../kernel/run.js";
import type { WorkflowReference } from "../../loader/programs.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { isObject, toJson } from "../../plumbing/json.js";
import { inGroups } from "../../plumbing/pages.js";
import { forkEntries } from "../../repair/fork.js";
import { Past } from "../../repair/past.js";
import { isTaken } from "../../worker/missing.js";
import type { Runner } from "../../worker/runner.js";
import { labelsFor, queueOf } from "../../workflow/run/program.js";
import { changedInput } from "../runs/same-run.js";
import { inputsFor, type RepairContext, referenceOf } from "./context.js";

export interface ForkOptions {
  /** The step to rerun, with the steps that depend on it. Default: only what has changed. */
  readonly from?: string | undefined;
  /** Uses today's version of the workflow, in place of the one that the run has. */
  readonly latest?: boolean | undefined;
  /** Uses this workflow. A run that began from an object has no file to find today's version in. */
  readonly workflow?: WorkflowReference | undefined;
  /** Go over the run's own. */
  readonly inputs?: Readonly<Record<string, unknown>> | undefined;
  /** The fork's id. If that fork exists, it is continued. */
  readonly id?: string | undefined;
  /** Those inputs are your own. A fork is trusted only if its parent is too. */
  readonly trusted?: boolean | undefined;
  /** @internal The user who makes it on the server. Like the run's own user, they do not approve it by role. */
  readonly forkedBy?: string | undefined;
}

/** Makes a fork, and drives it until it ends or waits. */
export async function fork(context: RepairContext, parent: string, options: ForkOptions): Promise<Run> {
  const { runner, programs, project } = context;
  const { store, clock } = runner.services;
  const { id = newRunId(), from, latest, workflow } = options;
  const run = await runner.stored(parent);
  if (await isTaken(store, id)) return continueFork(runner, id, parent, options);

  const today = workflow ?? (latest ? await referenceOf(context, run) : undefined);
  const program = await (today ? programs.toRun(today) : programs.stored(run.hash, () => store.definition(run.hash)));
  const past = new Past(parent, await store.journal(parent, 0));
  const given = toJson(options.inputs ?? {}, "inputs", { limit: program.plan.limits.value ?? project.limits.value });
  if (!isObject(given))
    throw new HoldfastError("bad_inputs", "The inputs must be an object, with a key for each input.");
  const { override, fallback, addressed } = past.journal.models;
  const { forkedBy = [], carried, labels = {}, derivedLabels = [] } = past.journal.started;
  const inputs = inputsFor(program, past, given);
  const lock = await queueOf(program, inputs, past.journal.started);
  // A fork is no new request, so it is not refused, and it cancels no run.
  const queue = lock && ({ ...lock, busy: "queue" } as const);
  const inherited = Object.entries(labels).filter(([name]) => !derivedLabels.includes(name));
  const started = {
    ...past.journal.started,
    ...(await labelsFor(program, inputs, past.journal.started, Object.fromEntries(inherited))),
    workflow: program.plan.name,
    origin: past.journal.started.origin ?? parent,
    forkedBy: options.forkedBy ? [...new Set([...forkedBy, options.forkedBy])] : past.journal.started.forkedBy,
    inputs,
    queue,
    carried: carried && { ...carried, usage: NO_USAGE },
    trusted: past.journal.started.trusted && (options.trusted === true || Object.keys(given).length === 0),
    startedAt: isoTime(clock.now()),
    traceparent: context.telemetry?.anchor(program.plan.name),
    models: {
      override: context.models.override ?? override,
      fallback: today ? (context.models.fallback ?? fallback) : (fallback ?? context.models.fallback),
      addressed: context.models.addressed ?? (context.models.override === undefined ? addressed : undefined),
    },
  };
  // Code is not stored, so nothing says that it is still the parent's.
  const sameProgram = !today && !program.definition.code;
  const entries = await forkEntries(past, { id, started, program, from, sameProgram }, runner.services);
  const forkGroup = await store.joinForkGroup(parent);
  if (forkGroup === undefined) throw new HoldfastError("unknown_run", `The run ${parent} has just been pruned.`);
  // It reads its parent's session, but takes no turn in it.
  const { user } = started;
  const forked = await runner.start(
    program,
    { id, inputs, session: undefined, queue, user, labels: started.labels, entries, parent, forkGroup },
    () => {},
  );
  if (forked?.waitingFor) return context.lines.seeThrough(runner, forked);
  return forked ?? continueFork(runner, id, parent, options);
}

export async function forksOf(runner: Runner, parent: string): Promise<Pick<Run, "id" | "status">[]> {
  await runner.stored(parent);
  const forks: Pick<Run, "id" | "status">[] = [];
  for await (const run of inGroups(await runner.store.forkGroup(parent), ({ id }) => runner.store.run(id)))
    if (run?.parent === parent) forks.push({ id: run.id, status: run.status });
  return forks;
}

/** A fork that is asked for again is continued, if it is the same fork with the same inputs. */
async function continueFork(
  runner: Runner,
  id: string,
  parent: string,
  { from, inputs = {} }: ForkOptions,
): Promise<Run> {
  const conflict = (difference: string): HoldfastError =>
    new HoldfastError("id_conflict", `The run ${id} exists, and ${difference}. Choose another id.`);
  const [started, forked] = (await runner.store.journal(id, 0, 1, "all"))[0]?.entries ?? [];
  if (
    started?.type !== "run.started" ||
    forked?.type !== "run.forked" ||
    forked.parent !== parent ||
    forked.from !== from
  )
    throw conflict(`is not this fork of ${parent}`);
  const past = await runner.store.journal(parent, 0, undefined, started.generation ?? 0);
  const { inputs: inherited } = past.length > 0 ? new Past(parent, past).journal.started : started;
  const kept = Object.entries(inherited).filter(([name]) => Object.hasOwn(started.inputs, name));
  const wanted = toJson({ ...Object.fromEntries(kept), ...inputs }, "inputs");
  const changed = isObject(wanted) ? changedInput(wanted, started.inputs) : undefined;
  if (changed !== undefined) throw conflict(`began with another value of the input "${changed}"`);
  return runner.drive(id);
}
