import { digestOf } from "../../kernel/journal/digest.js";
import { messageOf } from "../../plumbing/errors.js";
import { copyOf, isObject, type Json } from "../../plumbing/json.js";
import { textSchema } from "../../schema/basics.js";
import type { Binding } from "../../tools/call/binding.js";
import type { ToolContext } from "../../tools/tool.js";
import { broken } from "../../workflow/check/check.js";
import { findStep, findVariable } from "../../workflow/check/draft.js";
import type { Frame } from "../../workflow/run/frame.js";
import { type Check, defineKind } from "../kind.js";
import { argumentsSchema, compileArguments } from "../tools/arguments.js";
import { loadCalling } from "../tools/load.js";
import { warnIfRetried } from "../tools/retry-warning.js";

type Script = (scope: Json, args: unknown, context: ToolContext) => Promise<unknown>;

const AsyncFunction = Object.getPrototypeOf(async () => {}).constructor as new (...source: string[]) => Script;

export const script = defineKind({
  key: "script",
  summary: "Runs inline JavaScript, and gives what it returns. Refused unless `HOLDFAST_ALLOW_SCRIPTS=1`.",
  keys: {
    script: textSchema.describe(
      "The body of an async function. It sees `args`, `ctx`, `state` and the roots that expressions see.",
    ),
    with: argumentsSchema.optional().describe("Its `args`."),
  },
  async compile(step, check, resources) {
    const { callTool, PLAIN_CODE, runUserCode, withStub } = await loadCalling();
    const args = compileArguments(step.with, undefined, "the script", check);
    const roots = rootsOf(step.script, check);
    const scope = check.template(roots, ["script"]);
    if (!resources.allowScripts) {
      const hint = "Move it to tools.ts, or set HOLDFAST_ALLOW_SCRIPTS=1 if you trust this file.";
      check.error(
        "scripts_disabled",
        { trail: ["script"], key: true },
        "A script can do anything that this process can, so scripts are off.",
        hint,
      );
      return { run: broken };
    }
    warnIfRetried("The script", check);
    try {
      const state = /\bstate\b/.test(step.script) ? "const { state } = ctx;" : "";
      const body = new AsyncFunction(
        `{${Object.keys(roots)}}`,
        "args",
        "ctx",
        `${state}return (async () => {"use strict";\n${step.script}\n})()`,
      );
      const run = (frame: Frame): Promise<Json> => {
        const seen = scope.evaluate(frame);
        const run: Binding["run"] = (given, context, call) =>
          runUserCode(() => body(copyOf(seen), given, context), call);
        const digest = digestOf([step.script, seen]);
        const binding = { ...PLAIN_CODE, ...SCRIPT, secrets: resources.secrets, digest, run };
        return callTool(frame, withStub(binding, resources), args(frame));
      };
      return { run, tool: SCRIPT.id };
    } catch (error) {
      check.error(
        "bad_script",
        ["script"],
        `This is not valid JavaScript: ${messageOf(error)}.`,
        "Write the body of a function, and return its result.",
      );
      return { run: broken };
    }
  },
});

const SCRIPT = { name: "script", id: "script" };

/** The roots and steps that the code mentions, as expressions. They order the script just as any other step's would. */
function rootsOf(code: string, { level }: Check): Record<string, Json> {
  const roots: Record<string, Json> = {};
  for (const [, root = "", dotted, quoted] of code.matchAll(
    /(?<![\w$.])([A-Za-z_]\w*)(?:\??\.(\w+)|\[["'](\w+)["']\])?/g,
  )) {
    const member = dotted ?? quoted;
    const seen = roots[root];
    if (["steps", "errors", "last", "ended"].includes(root)) {
      // Only `steps` is surely ours. The code may have its own `errors` or `last`.
      if (member === undefined || (root !== "steps" && !findStep(level, member))) continue;
      roots[root] = { ...(isObject(seen) && seen), [member]: `\${${root}.${member}}` };
    } else if (findVariable(level, root)) roots[root] = `\${${root}}`;
  }
  return roots;
}
