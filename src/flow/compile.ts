// Makes a workflow in code into the run function of a plan.
import { finishWithin } from "../cleanup/boundaries.js";
import { enterCode } from "../cleanup/lookup.js";
import { HALTED } from "../kernel/journal/failure.js";
import type { Scope } from "../kernel/program/scope.js";
import { HoldfastError, messageOf } from "../plumbing/errors.js";
import { copyOf, isObject, type Json, type JsonObject, sameJson, toJson } from "../plumbing/json.js";
import { compileSchema, issuesText, type Schema, type Verdict } from "../schema/schema.js";
import type { Check, Resources } from "../steps/kind.js";
import { checkSettingNamesOnce } from "../steps/tools/settings-check.js";
import { loadCode } from "../steps/tools/user-tools.js";
import { broken } from "../workflow/check/check.js";
import { workflowName } from "../workflow/check/checker.js";
import { leaveToCode } from "../workflow/check/inputs.js";
import { Frame, type StepRun } from "../workflow/run/frame.js";
import { noteEntry, unentered } from "./beneath-yaml.js";
import { digestOfArguments } from "./calls/arguments.js";
import { Binder, type FlowHost } from "./calls/binder.js";
import { KindCalls } from "./calls/kinds.js";
import { ToolNames } from "./calls/tool-names.js";
import { ToolCalls } from "./calls/tools.js";
import { type Calls, flowOf } from "./flow.js";
import { Body } from "./replay/body.js";
import { fault } from "./replay/faults.js";
import { hasFinally } from "./replay/handled.js";
import { Instance } from "./replay/instance.js";
import { note, noted, notedBefore } from "./replay/notes.js";
import { WORKFLOW } from "./types.js";
import { isWorkflow, placeIn } from "./workflow.js";

export async function compileCode(
  workflow: object,
  top: Check,
  resources: Resources,
  host: FlowHost,
  entryFile: string,
): Promise<StepRun> {
  if (!isWorkflow(workflow)) return broken;
  const { options } = workflow[WORKFLOW];
  const schema = options.input && compileSchema(options.input);
  leaveToCode(top.workflow.inputs);
  const parse = schema && (async (given: Json, limit: number) => parsed(await verdictOf(schema, given), limit));
  /** What the check of a run's start made of its inputs, until the run begins. */
  const checkedInputs = new WeakMap<object, Verdict>();
  if (parse) {
    top.workflow.parseInCode = parse;
    top.workflow.startChecks.push(async ({ values }) => {
      const given = values.root("inputs");
      checkedInputs.set(Object(given), { value: await parse(given, values.limits.value) });
    });
  }
  const exports = (await loadCode(top, resources)) ? await host.exportsNear(top.document.file) : {};
  await checkSettingNamesOnce(top, resources);
  const names = new ToolNames(exports, host.givenTools, resources.tools.stubs !== undefined);
  const binder = new Binder(top, resources, host);
  const plan = { inputs: top.workflow.inputs, name: workflowName(top.document) };
  const calls: Calls = { binder, plan, tools: new ToolCalls(binder, names), kinds: new KindCalls(binder, names) };

  // A program's own code is found again by name, perhaps in another file. What a stored definition calls keeps its file.
  const place = top.document.file === entryFile ? "" : top.document.file;
  const run = async (frame: Frame, recalled?: () => void): Promise<Json> => {
    const given = frame.root("inputs");
    enterCode(frame, place, frame.variables);
    const instance = new Instance(frame, recalled);
    const pending = schema && (checkedInputs.get(Object(given)) ?? verdictOf(schema, given));
    checkedInputs.delete(Object(given));
    const verdict = pending instanceof Promise ? await frame.execution.inFlight(pending) : pending;
    const input = verdict ? inputOf(verdict, given, frame, instance.replaying) : {};
    const output = await runBody(instance, frame, (body) => options.run(copyOf(input), flowOf(body, calls, input)));
    const stray = instance.cancelled ? undefined : instance.strays.first();
    if (stray) refuseStray(await frame.execution.inFlight(stray), frame);
    if (hasFinally(frame)) await finishWithin(frame);
    const { nextInputs } = frame.execution;
    // Inputs that are refused must fail this generation, which can still be put right.
    if (parse && nextInputs) await frame.busy(parse(nextInputs, frame.limits.value));
    return output;
  };
  const frameOf = (scope: Scope, variables: JsonObject): Frame => {
    const frame = Object.assign(new Frame(scope, scope.path), { variables, undoesCalls: false });
    frame.workflow = { path: frame.path, limits: { ...frame.limits, ...top.workflow.keys.limits }, initialState: {} };
    return frame;
  };
  resources.cleanups.workflows.set(place, {
    recall(scope, variables) {
      const frame = frameOf(scope, variables);
      // The code started nothing after a failure that it did not go on from, so it need not see one.
      frame.since = Infinity;
      return new Promise((resolve, reject) => void run(frame, resolve).catch(reject));
    },
    cancel: (within) => Promise.allSettled([...unentered(within, place)].map((entry) => run(frameOf(...entry)))),
  });
  return (frame) => {
    noteEntry(frame, place);
    return run(frame);
  };
}

function runBody(instance: Instance, frame: Frame, code: (body: Body) => unknown): Promise<Json> {
  return new Promise((resolve, reject) => {
    const body = new Body(instance, frame);
    instance.root = body;
    // Code that ends during its replay has still to come to every recorded step.
    const end: Parameters<Body["run"]>[1] = (outcome) =>
      instance.whenLive(() =>
        "output" in outcome ? resolve(outcome.output) : reject(explained(located(outcome.thrown), frame)),
      );
    instance.turns.begin();
    body.run(() => code(body), end);
  });
}

/** A run must not complete over a failure that none of its code has seen. */
function refuseStray(reason: unknown, { path }: Frame): void {
  if (reason === undefined) return;
  const message = `An async function failed, and was never awaited: ${messageOf(reason).replace(/\.?$/, ".")} Await it, or catch its failure.`;
  throw fault("not_awaited", message, (reason instanceof HoldfastError && reason.path) || path);
}

/** The message of a bug, such as a null that is read, is of no use without its line. */
function located(thrown: unknown): unknown {
  if (!(thrown instanceof TypeError || thrown instanceof ReferenceError || thrown instanceof RangeError)) return thrown;
  const place = placeIn(thrown.stack ?? "");
  if (!place) return thrown;
  return new Error(`${thrown.message} (at ${place.file.replace(/^.*[/\\]/, "")}:${place.line})`, { cause: thrown });
}

/** A resume that comes to the same failure again says why it did not try that step once more. */
function explained(thrown: unknown, { execution: { id, journal } }: Frame): unknown {
  if (!(thrown instanceof HoldfastError) || thrown === HALTED || journal.resumed === 0) return thrown;
  const stood = [...journal.steps].find(
    ([, { call, end, endSeq }]) =>
      call && end?.type === "step.failed" && end.handled && endSeq < journal.resumed && end.error.path === thrown.path,
  );
  if (!stood) return thrown;
  const hint = `The code has gone on from this failure, so a resume does not try it again. To do that: holdfast fork ${id} --from "${stood[0]}"`;
  return new HoldfastError(thrown.code, `${thrown.message.replace(/\.?$/, ".")} ${hint}`, { path: thrown.path });
}

function verdictOf(schema: Schema, given: Json): Verdict | Promise<Verdict> {
  const refused = (error: unknown): Verdict => ({ issues: [{ trail: [], message: messageOf(error) }] });
  try {
    const verdict = schema.validate(copyOf(given));
    return verdict instanceof Promise ? verdict.catch(refused) : verdict;
  } catch (error) {
    return refused(error);
  }
}

function parsed(verdict: Verdict, limit: number): Json {
  if (!verdict.issues) return toJson(verdict.value, "inputs", { limit });
  throw new HoldfastError("bad_inputs", `${issuesText(verdict.issues, "inputs")}.`, { final: true });
}

/**
 * What the code is given. A default or a transform may give something else the next time, so what it gave first is noted.
 * An input that the schema has gained since gets its default.
 */
function inputOf(verdict: Verdict, given: Json, frame: Frame, replaying: boolean): Json {
  const { path, limits } = frame;
  const fresh = replaying && verdict.issues ? given : parsed(verdict, limits.value);
  const { notes } = frame.execution.journal;
  if (notes.size === 0 && !frame.driver.source && sameJson(fresh, given)) return given;
  // A fork may have other inputs than its parent.
  const key = `input:${digestOfArguments(given)}`;
  const own = noted(frame, path, key);
  const first = own ?? notedBefore(frame, path, key) ?? (replaying ? given : fresh);
  const input: JsonObject | Json = isObject(fresh) && isObject(first) ? { ...fresh, ...first } : first;
  return sameJson(input, own ?? given) ? input : note(frame, path, key, input);
}
