import { isObject, own } from "../../plumbing/json.js";
import { nearest, suggest } from "../../plumbing/suggest.js";
import { isUnsettled } from "../../tools/builtin/command/words.js";
import { type Binding, isCallable, type Source } from "../../tools/call/binding.js";
import { entryOf } from "../../tools/tool-settings.js";
import { Check as AnyCheck } from "../../workflow/check/check.js";
import { Reporter } from "../../workflow/check/reporter.js";
import { checkJsonSchema } from "../../workflow/check/schema-check.js";
import type { Check, Resources } from "../kind.js";
import { withGate } from "./policy.js";
import { withThrottles } from "./throttles.js";
import { loadCode } from "./user-tools.js";

/** The tool with what holdfast.yaml says of it, under its own name or as `server.*`. */
export async function withSettings(tool: Binding, check: Check, resources: Resources): Promise<Binding> {
  const { settings } = resources.tools.project;
  let binding = withThrottles(tool, settings, () => inSettings(check, resources));
  if (!settings.tools) return binding;
  await checkSettingNamesOnce(check, resources);
  if (tool.name === "run_command") checkAllowed(check, resources);
  for (const key of new Set([tool.name.replace(/\..*/, ".*"), tool.name])) {
    const entry = entryOf(settings, key);
    if (!entry) continue;
    const place = inSettings(check, resources);
    for (const side of ["input", "output"] as const) if (entry[side]) checkJsonSchema(entry[side], [key, side], place);
    const added = withGate({ ...binding, gates: [] }, entry.wait, [key, "wait"], place, resources)?.gates ?? [];
    const gates = [...added.map((gate) => ({ ...gate, key: `settings:${key}` })), ...binding.gates];
    binding = { ...binding, gates, idempotent: entry.idempotent ?? binding.idempotent };
  }
  return binding;
}

/** Settings serve every workflow, so their expressions see no step, input or state. */
function inSettings({ problems, checker, workflow }: Check, { tools }: Resources): Check {
  const level = { steps: new Map(), variables: new Map(), within: undefined, outer: undefined, depth: 0 };
  return new AnyCheck(new Reporter(tools.project.settingsDocument, problems, ["tools"]), checker, workflow, level);
}

function checkAllowed(check: Check, resources: Resources): void {
  for (const [index, entry] of (resources.tools.project.settings.tools?.run_command?.allow ?? []).entries()) {
    if (!isUnsettled(entry)) continue;
    inSettings(check, resources).warn(
      "unchecked_operands",
      ["run_command", "allow", index],
      `"${entry}" does not allow operands or stdin, because the program might execute them. A call that has them waits for approval.`,
      'If the program takes them only as data, write "<data>" in place of "*". Otherwise name a script or a subcommand.',
    );
  }
}

const checked = new WeakSet<Check["workflow"]>();

/** A gate under a misspelt name would guard nothing. A name that is like none here may be another workflow's. */
export async function checkSettingNamesOnce(check: Check, resources: Resources): Promise<void> {
  if (checked.has(check.workflow)) return;
  checked.add(check.workflow);
  const { tools } = resources;
  const { exports = {}, python, isInPython, isInFlow } = (await loadCode(check, resources)) ?? {};
  const known = [...Object.keys(exports).filter((name) => isCallable(exports[name])), ...tools.names()];
  for (const key of Object.keys(tools.project.settings.tools ?? {})) {
    if (own(exports, key) !== undefined || known.includes(key)) continue;
    const [name = key] = key.split(".");
    const names = key.includes(".") ? [...(await tools.servers()).configured().keys()] : [...known];
    if (key.includes(".") && names.includes(name)) continue;
    if (python?.defines(key) || (await isProjectTool(key, check, resources))) continue;
    // A `from` may lead to it.
    if (isCallable(own(exports, key.replace(/\W/g, "_"))) || isMember(exports, key) || isInPython?.(key)) continue;
    if (isInFlow?.(key)) continue;
    if (python && !key.includes(".")) {
      // If it is broken, the workflows that need it say so.
      const members = await python.exports().catch(() => undefined);
      if (!members || own(members, key) !== undefined) continue;
      names.push(...Object.keys(members).filter((member) => isCallable(members[member])));
    }
    const near = nearest(name, names);
    const hint = near ? `Did you mean "${near}"?` : "Remove it, unless other user code has that tool.";
    const message = `There is no tool "${key}", so these settings do nothing.`;
    inSettings(check, resources)[near ? "error" : "warn"](
      "unknown_setting",
      { trail: [key], key: true },
      message,
      hint,
    );
  }
}

function isMember(exports: Readonly<Record<string, unknown>>, key: string): boolean {
  return isCallable(key.split(".").reduce<unknown>((at, part) => (isObject(at) ? own(at, part) : undefined), exports));
}

/** Whether `tools.ts` has it, for a workflow that names another module. If that is broken, its own workflows say so. */
async function isProjectTool(name: string, { workflow }: Check, resources: Resources): Promise<boolean> {
  if (workflow.keys.functions === undefined) return false;
  const code = await resources.code(workflow.document.file, undefined).catch(() => undefined);
  return own(code?.exports, name) !== undefined || code?.python?.defines(name) === true;
}

/** The same, for the tools of a server whose list is known. */
export function checkSettingNames(server: string, tools: readonly Source[], check: Check, resources: Resources): void {
  const names = tools.map(({ name }) => name);
  for (const key of Object.keys(resources.tools.project.settings.tools ?? {})) {
    if (!key.startsWith(`${server}.`) || key === `${server}.*` || names.includes(key)) continue;
    const message = `The MCP server ${server} has no tool "${key}", so these settings do nothing.`;
    inSettings(check, resources).error("unknown_setting", { trail: [key], key: true }, message, suggest(key, names));
  }
}
