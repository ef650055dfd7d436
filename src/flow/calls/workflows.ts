// `flow.workflow`.
import { cancelCode, type Mount } from "../../cleanup/lookup.js";
import type { Definition } from "../../kernel/commits.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { isObject, type Json, toJson } from "../../plumbing/json.js";
import { fillInputs } from "../../workflow/check/inputs.js";
import { Frame } from "../../workflow/run/frame.js";
import { type Program, runWorkflow } from "../../workflow/run/program.js";
import type { WorkflowObject } from "../../workflow/syntax/typed.js";
import type { Request } from "../replay/call.js";
import { fault } from "../replay/faults.js";
import { note, noted } from "../replay/notes.js";
import { WORKFLOW, type Workflow } from "../types.js";
import { keepValidators } from "../validators.js";
import { isWorkflow } from "../workflow.js";
import { argumentsOf, digestOfArguments, parseOptions } from "./arguments.js";
import { type Binder, NO_DETACHING, refuse } from "./binder.js";
import { undoableSchema, withUndo } from "./undo.js";

type Other = string | WorkflowObject | Workflow;

export function workflowRequest(
  binder: Binder,
  other: Other,
  given: unknown,
  options: unknown,
  within: Frame,
): Request {
  if (typeof other !== "string" && !isObject(other)) throw new Error("Give it a workflow, or the name of one.");
  const inputs = argumentsOf(given, "inputs", within.limits);
  const name = typeof other === "string" ? other : isWorkflow(other) ? other[WORKFLOW].options.name : other.name;

  const work = async (frame: Frame, resumed: boolean): Promise<Json> => {
    const { execution, path, limits } = frame;
    if (path.split("/").length > limits.nesting) {
      const message = `This is nested deeper than limits.nesting (${limits.nesting}). Flatten it, or raise the limit.`;
      throw new HoldfastError("limit_nesting", message, { final: true });
    }
    // Its own replay is still to come.
    const replays = Number(resumed);
    execution.replays += replays;
    let output: Promise<Json>;
    try {
      const program = await execution
        .inFlight(programOf(frame, other, binder))
        .catch((error: unknown) => refuse(frame, resumed, error));
      if (program.detaches) throw fault("bad_call", `The step "${path}" has a gate that detaches. ${NO_DETACHING}`);
      if (program.plan.queue || program.plan.continues)
        throw fault(
          "bad_call",
          `The workflow of the step "${path}" has "queue" or "continue", which are for a whole run. Start it as a run of its own.`,
        );
      keepValidators(frame, program.validators);
      output = runWorkflow(program.plan, fillInputs(program.plan.inputs, inputs, program.plan.name), frame);
      if (resumed) output = output.finally(() => cancelCode(frame, program.cleanups));
    } finally {
      execution.replays -= replays;
      execution.flush();
    }
    return output;
  };
  const cleanups: Mount = async (scope) => {
    const frame = new Frame(scope, scope.path);
    const program = await frame.load(programOf(frame, other, binder)).catch((error) => refuse(frame, true, error));
    keepValidators(frame, program.validators);
    return program.cleanups;
  };
  const { undo, ...settings } = options === undefined ? {} : parseOptions(undoableSchema, options);
  const digest = digestOfArguments(name ?? null, inputs);
  const request: Request = { kind: "workflow", holdsCode: true, digest, work, mounts: [cleanups], ...settings };
  return withUndo(request, name ?? "workflow", undo, binder);
}

/** A step keeps the definition that it began with, as a run does. The journal holds each definition once. */
async function programOf(frame: Frame, other: Other, { host, file }: Binder): Promise<Program> {
  if (isWorkflow(other)) return host.current(other, file);
  const hash = noted(frame, frame.path, "definition");
  if (typeof hash === "string") return host.stored(hash, noted(frame, "", hash) as unknown as Definition);
  const program = await host.current(other, file);
  if (noted(frame, "", program.hash) === undefined) note(frame, "", program.hash, toJson(program.definition, "It"));
  note(frame, frame.path, "definition", program.hash);
  return program;
}
