import type { Services } from "../../kernel/execution.js";
import type { EntryOf } from "../../kernel/journal/entries.js";
import type { Question, RunStatus } from "../../kernel/run.js";
import { JOURNALS_AT_ONCE, journalOf, type StoredRun } from "../../kernel/store.js";
import type { WorkflowReference } from "../../loader/programs.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { inGroups, paged } from "../../plumbing/pages.js";
import { type Finding, judgeMigration, type Verdict } from "../../repair/migration.js";
import { missingUndo } from "../../repair/missing-undos.js";
import { Past } from "../../repair/past.js";
import type { Program } from "../../workflow/run/program.js";
import { inputsFor, type RepairContext, referenceOf } from "./context.js";

export interface MigrateOptions {
  /** Default: every waiting run. */
  readonly runs?: readonly string[] | undefined;
  /** Moves only the runs of this workflow, and to this version of it. */
  readonly workflow?: WorkflowReference | undefined;
  readonly dryRun?: boolean | undefined;
  /** A model's reply or a person's answer stands, though today's definition would ask for it in other words. */
  readonly keepAnswers?: boolean | undefined;
}

/** What became of one run. */
export interface Migration {
  readonly run: string;
  readonly workflow: string;
  /** `current`: it has today's definition already. `compatible` is a dry run's `migrated`. */
  readonly status: "current" | "compatible" | "migrated" | "incompatible";
  /** The step that keeps it from moving, and why. */
  readonly fault: Finding | null;
  /** The questions whose terms have changed. They are withdrawn, and asked again if today's definition asks them. */
  readonly voided: readonly Question[];
}

const MOST_ATTEMPTS = 3;

export async function migrate(context: RepairContext, options: MigrateOptions): Promise<Migration[]> {
  const { runner, programs } = context;
  const target =
    options.workflow === undefined ? undefined : await programs[options.dryRun ? "current" : "toRun"](options.workflow);
  const migrations: Migration[] = [];
  const move = ({ id }: { readonly id: string }): Promise<Migration> => migrateOne(context, id, target, options);
  if (options.runs) {
    const runs = await Promise.all([...new Set(options.runs)].map((id) => runner.stored(id)));
    const other = runs.find(({ status }) => status !== "waiting");
    if (other) {
      const message = `The run ${other.id} is ${other.status}, and only a waiting run can be migrated. To run it on today's definition: holdfast fork ${other.id} --latest`;
      throw new HoldfastError("not_waiting", message);
    }
    for await (const migration of inGroups(runs, move, JOURNALS_AT_ONCE)) migrations.push(migration);
    return migrations;
  }
  for await (const migration of inGroups(runsThatAre("waiting", context, target), move, JOURNALS_AT_ONCE))
    migrations.push(migration);
  if (!options.dryRun) return migrations;
  // A run that is under way or owes a clean-up does not move, but after a deploy it goes on with today's code all the same.
  for (const status of ["running", "failed"] as const)
    for await (const run of runsThatAre(status, context, target)) {
      const goesOn = status === "running" || run.undo?.owed || run.error?.code === "finally_failed";
      const fault = goesOn && (await faultOfCode(context, run, target, options));
      if (fault) migrations.push({ run: run.id, workflow: run.workflow, status: "incompatible", fault, voided: [] });
    }
  return migrations;
}

function runsThatAre(status: RunStatus, { runner }: RepairContext, target: Program | undefined) {
  return paged((page) => runner.store.runs({ status, workflow: target?.plan.name, ...page }));
}

async function faultOfCode(
  { runner }: RepairContext,
  { id, hash }: StoredRun,
  target: Program | undefined,
  { keepAnswers = false }: MigrateOptions,
): Promise<Finding | undefined> {
  try {
    const program = target?.definition.code ? target : await runner.services.load(hash);
    const kept = program.definition.code ? await replayCode(id, program, runner.services, keepAnswers) : [];
    if (!Array.isArray(kept)) return kept;
    return program.hash === hash ? await missingUndo(id, program, runner.store) : undefined;
  } catch (error) {
    if (!(error instanceof HoldfastError) || error.code.startsWith("store_")) throw error;
    return { path: "", message: error.message };
  }
}

/** Code is not stored, so a run may not fit it even if its definition is today's. Gives why not, or what lets it fit. */
async function replayCode(
  id: string,
  program: Program,
  services: Services,
  keepAnswers: boolean,
): Promise<EntryOf<"value.noted">[] | Finding> {
  const { CodeChanged, dryReplay } = await import("../../flow/dry-replay.js");
  return dryReplay(id, program, services, { keepAnswers }).catch((error: unknown) => {
    if (error instanceof CodeChanged) return { path: error.path ?? "", message: error.difference };
    throw error;
  });
}

/** Takes no lease. It judges the journal as it stands, and the store moves the run only if that has not grown since. */
async function migrateOne(
  context: RepairContext,
  id: string,
  target: Program | undefined,
  { dryRun = false, keepAnswers = false }: MigrateOptions,
): Promise<Migration> {
  const { runner, programs } = context;
  const { store, clock, notices, committed } = runner.services;
  for (let attempt = 1; ; attempt++) {
    const run = await runner.stored(id);
    const result = (status: Migration["status"], { fault, voided = [] }: Partial<Verdict> = {}): Migration => ({
      run: id,
      workflow: run.workflow,
      status,
      fault: fault ?? null,
      voided: fault ? [] : voided,
    });
    const refused = (message: string): Migration => result("incompatible", { fault: { path: "", message } });
    if (run.status !== "waiting") return refused(`It is ${run.status} by now.`);
    try {
      const program = target ?? (await programs.current(await referenceOf(context, run)));
      const kept = program.definition.code ? await replayCode(id, program, runner.services, keepAnswers) : [];
      if (!Array.isArray(kept)) return result("incompatible", { fault: kept });
      const fault = program.hash === run.hash ? await missingUndo(id, program, store) : undefined;
      if (fault) return result("incompatible", { fault });
      if (program.hash === run.hash && kept.length === 0) return result("current");
      if (attempt > MOST_ATTEMPTS) {
        if (program.hash !== run.hash)
          return refused("It has an answer that it has not processed yet. Resume it, then migrate again.");
        // Its code holds it until it has these notes, so they go in behind the answer.
        for (const note of kept) await store.post(id, note);
        await runner.drive(id).catch(() => {});
        return result("migrated");
      }
      const past = new Past(id, await journalOf(store, id));
      const inputs = inputsFor(program, past, {});
      const verdict = await judgeMigration(past, { program, inputs, keepAnswers }, runner.services);
      if (verdict.fault || dryRun) return result(verdict.fault ? "incompatible" : "compatible", verdict);

      const { journal } = past;
      const batch = { seq: journal.seq + 1, at: clock.now(), entries: [...verdict.entries, ...kept] };
      for (const entry of batch.entries) journal.apply(entry);
      const { hash, definition } = program;
      const commit = { ...batch, notices: notices(id, batch.entries, journal) };
      if (!(await store.migrate({ ...commit, run: id, hash, definition }))) continue;
      committed(id, journal.started.workflow, commit);
      // It has moved, and is due. If this process cannot go on with it, another will.
      await runner.drive(id).catch(() => {});
      return result("migrated", verdict);
    } catch (error) {
      // One workflow that is broken today must not keep the runs of the others from moving.
      if (!(error instanceof HoldfastError) || error.code.startsWith("store_")) throw error;
      return refused(error.message);
    }
  }
}
