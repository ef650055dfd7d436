import type { OfferedTool } from "../../agent/agent.js";
import type { ToolUse } from "../../agent/definition.js";
import { isObject, type JsonObject, type Trail, trailText } from "../../plumbing/json.js";
import type { WaitKeys } from "../../schema/policy.js";
import { editValidator } from "../../tools/call/arguments.js";
import type { Binding } from "../../tools/call/binding.js";
import { secretKeys, withoutSecrets } from "../../tools/call/secret-arguments.js";
import { registerTool } from "../../tools/call/undo.js";
import type { Use } from "../../tools/project.js";
import { fillSpots, markerSchema, type SecretSpot, secretSpots } from "../../tools/secrets/marker.js";
import type { Template } from "../../workflow/expression/template.js";
import type { Frame } from "../../workflow/run/frame.js";
import type { Import } from "../../workflow/syntax/imports.js";
import type { Check, Resources } from "../kind.js";
import { compileArguments } from "./arguments.js";
import { checkEditable, withGate } from "./policy.js";
import { withSettings } from "./settings-check.js";
import { findSources } from "./tool-sources.js";

interface Keys {
  readonly from?: Import | undefined;
  readonly with?: string | JsonObject | undefined;
  readonly wait?: WaitKeys | undefined;
}

/** The tool that a step calls, and its arguments. `standard` arguments apply, unchecked, if it gives none. */
export async function calledTool(
  step: Keys & { readonly call: string },
  check: Check,
  resources: Resources,
  standard?: JsonObject,
): Promise<{ binding: Binding | undefined; args: (frame: Frame) => JsonObject }> {
  const spots = findSpots(step.with, ["with"], check);
  const [binding] = await bind(step.call, "step", step, spots, ["call"], [], check, resources);
  const accepts = step.with === undefined && standard ? undefined : binding?.input?.accepts;
  const args = compileArguments(blanked(step.with ?? standard ?? {}, spots), accepts, step.call, check);
  return { binding, args: spots.length === 0 ? args : (frame) => marked(args(frame), spots) };
}

/** The tools that a `tools` list offers to a model, by name. One that is named beats the same one under `server.*`. */
export async function offerTools(
  uses: readonly ToolUse[],
  check: Check,
  resources: Resources,
): Promise<Map<string, OfferedTool>> {
  const offered = new Map<string, OfferedTool>();
  const listed = new Set<string>();
  for (const [index, use] of uses.entries()) {
    const at: Trail = ["tools", index];
    const { name, ...keys }: Exclude<ToolUse, string> = typeof use === "string" ? { name: use } : use;
    const spots = findSpots(keys.with, [...at, "with"], check);
    const bindings = await bind(name, "model", keys, spots, at, at, check, resources);
    const plain = check.template(blanked(keys.with ?? {}, spots), [...at, "with"]);
    const fixed: Template = { shape: plain.shape, evaluate: (values) => marked(plain.evaluate(values), spots) };
    if (listed.has(name)) check.error("duplicate_key", at, `"${name}" is listed twice.`, "Remove one of them.");
    listed.add(name);
    for (const binding of bindings) {
      if (binding.name !== name && listed.has(binding.name)) continue;
      if (binding.plain || (binding.input && !binding.input.accepts)) {
        const hint = "Declare it with tool({ description, input, run }), with a Zod 4 or JSON Schema input.";
        check.error("bad_tool", at, `A model cannot be told how to call "${name}".`, hint);
      }
      check.fit(plain, { ...binding.input?.accepts, required: [] }, [...at, "with"], binding.name);
      offered.set(binding.name, { binding, fixed, fixedNames: Object.keys(keys.with ?? {}) });
    }
  }
  return offered;
}

/** The tools of a name as one place uses them. `at` is the name, and `within` holds `with` and `wait`. */
async function bind(
  name: string,
  by: Use["by"],
  keys: Keys,
  spots: readonly SecretSpot[],
  at: Trail,
  within: Trail,
  check: Check,
  resources: Resources,
): Promise<Binding[]> {
  const { file } = check.workflow.document;
  const place = resources.inCode
    ? placeInCode(name, check)
    : `${file}#${trailText(`${check.document.file}:`, [...check.trail, ...at])}`;
  const bindings: Binding[] = [];
  for (const source of await findSources(
    name,
    keys.from,
    { by, written: keys.with ?? {}, file },
    at,
    check,
    resources,
  )) {
    if (source.fault) check.error("bad_tool", at, ...source.fault);
    const own = {
      id: `${place}#${source.name}`,
      secrets: resources.secrets,
      spots: spots.length > 0 ? spots : undefined,
    };
    const set = await withSettings({ ...source, ...own }, check, resources);
    const gated = withStub(withGate(set, keys.wait, [...within, "wait"], check, resources) ?? set, resources);
    // A detached call finds its tool by this place, and `server.*` has many tools at one.
    const binding = withGate(gated, undefined, [...within, source.name], check, resources) ?? gated;
    for (const secret of [...(binding.needs ?? []), ...(binding.spots ?? []).map((spot) => spot.name)]) {
      if (!resources.secrets.names.has(secret)) resources.preflight.push(() => resources.secrets.require(secret));
      resources.secrets.add(secret);
    }
    checkEditable(binding, [...(binding.reserved ?? []), ...secretKeys(spots)], at, check);
    if (binding.preflight) resources.preflight.push(binding.preflight);
    resources.validators.set(binding.id, editValidator(withoutSecrets(binding)));
    registerTool(resources.cleanups, binding, undoOf(binding, resources));
    bindings.push(binding);
  }
  // Its expressions are checked, and count as reads, even when the tool is unknown.
  if (bindings.length === 0) withGate(undefined, keys.wait, [...within, "wait"], check, resources);
  return bindings;
}

/** Code is not stored. An undo and a gate must find their tool again after its list is edited, or its workflow is moved. */
function placeInCode(name: string, { document, workflow, trail }: Check): string {
  return trailText(document.file === workflow.document.file ? "" : `${document.file}:`, [...trail, name]);
}

/** A tool's own `undo`, as a tool. */
function undoOf({ undo, id, secrets }: Binding, resources: Resources): Binding | undefined {
  if (!undo) return undefined;
  const binding = withStub({ ...undo.source, id: `${id}.undo`, secrets }, resources);
  resources.validators.set(binding.id, editValidator(binding));
  return binding;
}

/** In a test, the tool with something else to run. */
export function withStub(binding: Binding, { tools }: Resources): Binding {
  if (!tools.isStubbed(binding)) return binding;
  const run: Binding["run"] = (args, context) => tools.stubs?.run(binding.name, args, context);
  return {
    ...withoutSecrets(binding),
    needs: undefined,
    preflight: undefined,
    before: undefined,
    reconcile: tools.stubs?.reconcileOf?.(binding.name),
    run,
  };
}

function findSpots(written: Keys["with"], at: Trail, check: Check): SecretSpot[] {
  return secretSpots(written).filter(({ trail, marker }) => {
    if (trail.length > 0) return check.parse(markerSchema, marker, [...at, ...trail]);
    check.error("bad_value", at, "A secret is one argument, not all of them.", "Write token: { $secret: NAME }.");
    return false;
  });
}

/** To the checker a secret is text. */
function blanked(written: string | JsonObject, spots: readonly SecretSpot[]): string | JsonObject {
  return fillSpots(written, spots, () => "");
}

function marked(args: ReturnType<Template["evaluate"]>, spots: readonly SecretSpot[]): JsonObject {
  return isObject(args) ? fillSpots(args, spots, ({ marker }) => marker) : {};
}
