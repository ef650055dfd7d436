import { newRunId } from "../../kernel/ids.js";
import type { ReadyProgram, WorkflowReference } from "../../loader/programs.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { isObject, type JsonObject, toJson } from "../../plumbing/json.js";
import { emitWarning } from "../../plumbing/text.js";
import { labelsOf } from "../../schema/labels.js";
import { isTaken } from "../../worker/missing.js";
import { fillInputs, needsParsing, parseInputs } from "../../workflow/check/inputs.js";
import { labelsFor, queueOf } from "../../workflow/run/program.js";
import type { RunOptions } from "../options.js";
import type { Launch } from "../sessions.js";
import type { EngineParts } from "../wiring/parts.js";
import { traceLabels } from "../wiring/telemetry.js";
import { checkSameRun } from "./same-run.js";

/** Launches a run. Unless its caller `waits`, one that has to queue comes to rest there, and goes on in the background. */
export function launch(
  parts: EngineParts,
  workflow: WorkflowReference,
  inputs: unknown,
  options: RunOptions,
  { waits = true } = {},
): Promise<Launch> {
  if (options.session === undefined && options.busy !== undefined)
    throw new HoldfastError("bad_usage", '"busy" is about a session, and this run has none. Give it one.');
  if (options.session === undefined) return launchNow(parts, workflow, inputs, options, waits);
  const { session, busy = parts.project.settings.sessions?.busy ?? "queue" } = options;
  return parts.sessions.send({ ...options, session, busy }, () =>
    launchNow(parts, workflow, inputs, { ...options, busy }, waits),
  );
}

/** Resolves once the run's start is durable. A failure after that has no caller, so it is a warning. */
export async function untilStarted({ id, begun, settled }: Launch): Promise<void> {
  let started = false;
  settled.catch((error: Error) => started && emitWarning(`The run ${id} stopped: ${error.message}`));
  await Promise.race([begun, settled]);
  started = true;
}

/** Checks a request, and starts its run or continues the one that has its id. Whatever it throws, nothing has started. */
async function launchNow(
  parts: EngineParts,
  workflow: WorkflowReference,
  inputs: unknown,
  options: RunOptions,
  waits: boolean,
): Promise<Launch> {
  const { use, programs, project, telemetry, lines } = parts;
  const { id = newRunId(), session, busy, user, signal, detach } = options;
  if (options.id !== undefined) checkId(id);
  const trace = options.trace && traceLabels(options.trace);
  const labels = options.labels === undefined ? undefined : labelsOf(options.labels);
  if (signal?.aborted) throw new HoldfastError("cancelled", "The signal had aborted, so no run was started.");
  const exists = options.id !== undefined && (await use(false, ({ store }) => isTaken(store, id)));
  const program = exists ? await programs.toRun(workflow).catch(() => undefined) : await programs.toRun(workflow);
  const given = toJson(inputs, "inputs", { limit: program?.plan.limits.value ?? project.limits.value });
  if (!isObject(given))
    throw new HoldfastError("bad_inputs", "The inputs must be an object, with a key for each input.");
  const filled = program && !exists ? fillInputs(program.plan.inputs, given, program.plan.name) : undefined;
  if (program && filled) {
    const { startChecks, inputs: declared } = program.plan;
    if (startChecks.length > 0 || needsParsing(declared)) await checkInputs(program, filled, options);
    // The keys that a queued run needs are the worker's.
    if (!detach) await program.preflight();
  }
  const queue = filled && program?.plan.queue && (await queueOf(program, filled, options));
  const labelled =
    filled && program && (labels || program.plan.labels) && (await labelsFor(program, filled, options, labels));
  const attached = options.files && (await import("./files.js")).attachedTo(id, options.files, filled && program);
  const hasLocks = session !== undefined || program?.plan.queue !== undefined;

  let begin: (() => void) | undefined;
  // A caller who waits, and whom no later message of a session waits for, needs only the end.
  const begun = waits && session === undefined ? undefined : new Promise<void>((resolve) => (begin = resolve));
  const settled = use(true, async (runner) => {
    const cancel = (): void => void runner.cancel(id).catch(() => {});
    try {
      const traceparent = program && filled && telemetry?.anchor(program.plan.name);
      const steering =
        busy === "steer" && program && filled
          ? await (await import("./steer.js")).interjection(parts, runner, program, given, { ...options, id })
          : undefined;
      const created = steering ? () => void steering.send().then(begin) : begin;
      const start = filled && {
        id,
        inputs: filled,
        files: attached?.files,
        session,
        busy,
        steers: steering?.run,
        queue,
        user,
        ...labelled,
        startedBy: options.startedBy,
        trusted: options.trusted,
        trace,
        traceparent,
      };
      if (start && attached) await attached.keep(runner.store);
      const started =
        program && start && (detach ? runner.enqueue(program, start) : runner.start(program, start, created));
      if (signal?.aborted) cancel();
      signal?.addEventListener("abort", cancel);
      let run = await started;
      if (run && steering) await steering.send();
      if (!run) {
        await checkSameRun(runner.store, id, program?.plan.name, given, {
          user,
          session,
          labels,
          files: attached?.files,
        });
        begin?.();
        run = await (detach ? runner.get(id) : runner.drive(id));
      }
      if (detach || !hasLocks) return run;
      // A signal can cancel the run for as long as somebody watches it.
      return await lines.seeThrough(runner, run, { wait: waits || signal !== undefined });
    } catch (error) {
      await attached?.abandon(runner.store);
      throw error;
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  });
  return { id, hasLocks, begun: begun ?? settled, settled };
}

/** Refuses a run that is sure to fail for its inputs. */
async function checkInputs(
  { plan, limits: outer }: ReadyProgram,
  filled: JsonObject,
  { trusted = false, detach = false }: RunOptions,
): Promise<void> {
  const limits = { ...outer, ...plan.limits };
  const parsed = needsParsing(plan.inputs) && (await parseInputs(plan.inputs, filled, limits.value));
  const inputs = parsed ? { ...filled, ...parsed } : filled;
  const values = { limits, root: () => inputs, member: () => undefined };
  for (const check of plan.startChecks) await check({ values, trusted, detach });
}

export function checkId(id: string): void {
  if (/^[^\s/\p{C}]{1,200}$/u.test(id)) return;
  const message = `${JSON.stringify(id)} cannot be a run's id. Use up to 200 characters, with no spaces or slashes.`;
  throw new HoldfastError("bad_id", message);
}
