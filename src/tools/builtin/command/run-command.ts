import * as z from "zod";
import { CutOff, Uncertain } from "../../../kernel/program/attempt.js";
import { formatDuration, positiveDurationSchema } from "../../../plumbing/duration.js";
import { HoldfastError } from "../../../plumbing/errors.js";
import { isList, isObject, type Json } from "../../../plumbing/json.js";
import type { Frame } from "../../../workflow/run/frame.js";
import { startChild } from "../../child.js";
import { Excerpt } from "../../excerpt.js";
import { refused } from "../../refused.js";
import { DATA, hasData, outlineOf, outlineOfArgument } from "../authorship.js";
import { builtin, type Site, writtenArgument } from "../builtin.js";
import { pathArgument, rootArgument, workspaceOf } from "../files/workspace.js";
import { isAllowed } from "./allow-list.js";
import { isHarmless, loadsCode } from "./harmless.js";

const USUAL_TIMEOUT = 120_000;
const MOST_OUTPUT = { step: 1_000_000, model: 30_000 };

const inputSchema = z.strictObject({
  command: z
    .array(z.string())
    .min(1)
    .optional()
    .describe('The program and its arguments, such as ["git", "status"]. No shell reads them.'),
  shell: z.string().min(1).optional().describe("Instead of command: a line for the shell, for pipes and redirection."),
  cwd: pathArgument.optional().describe("The folder to run in, from the root folder."),
  stdin: z.string().optional().describe("Text for its standard input."),
  allow_failure: z.boolean().optional().describe("An exit code other than 0 is a result, not an error."),
  timeout: positiveDurationSchema.optional().describe("The most time that it may take."),
  max_output: z.int().positive().optional().describe("The most characters to keep of each of stdout and stderr."),
  env: z.record(z.string(), z.string()).optional().describe("Variables to add to its environment."),
  root: rootArgument,
});

type Arguments = z.output<typeof inputSchema>;

async function mustWait(args: Arguments, site: Site<"run_command">, frame: Frame): Promise<boolean> {
  const { command, shell, cwd, stdin, env = {}, root } = args;
  const outline = (key: keyof Arguments): Json =>
    args[key] === undefined ? null : outlineOfArgument(site.use, key, frame);
  const [ofWords, ofEnv] = [outline("command") ?? outline("shell"), outline("env")];
  const variables = Object.keys(env).filter((name) => isObject(ofEnv) && hasData(ofEnv[name]));
  // No entry of `allow` says anything about the environment.
  if ((!isObject(ofEnv) && hasData(ofEnv)) || variables.some(loadsCode)) return true;

  const words = command ?? [shell ?? ""];
  const untrusted = {
    words: words.map((_, index) => hasData(isList(ofWords) ? ofWords[index] : ofWords)),
    stdin: hasData(outline("stdin")),
    folder: hasData([outline("cwd"), outline("root")]),
    variables,
  };
  const place = { cwd, site, workspace: workspaceOf(site, root) };
  if (site.use.by === "step" && (await isHarmless({ words, untrusted }, place))) return false;
  return !command || shell !== undefined || !(await isAllowed(command, stdin, place));
}

export const runCommand = builtin({
  name: "run_command",
  description: "Runs a program and gives its exit code and output.",
  input: inputSchema,
  reserved: ["timeout", "max_output", "env", "root"],
  output: z.object({ code: z.number().nullable(), stdout: z.string(), stderr: z.string(), truncated: z.boolean() }),
  idempotent: false,
  wait: {
    reason: "The command holds text from a model or from data, and is not allow-listed with these arguments.",
    when: mustWait,
  },
  fault({ use }) {
    const line = writtenArgument(use, "shell");
    const outline = typeof line === "string" ? outlineOf(line) : "";
    if (outline !== DATA && outline.includes(DATA))
      return [
        "A value is written into the shell's line, where it could run as a command.",
        'Give it under "env" and write "$NAME" there, or use "command".',
      ];
    const given = ["command", "shell"].filter((key) => writtenArgument(use, key) !== undefined).length;
    if (given === 1 || (given === 0 && (use.by === "model" || typeof use.written === "string"))) return undefined;
    return ['run_command takes one of "command" and "shell".', "Write command: [program, argument, …]."];
  },
  async run(args, call) {
    const { settings, use, context, frame, secrets } = call;
    const command = args.shell === undefined ? args.command : args.command ? undefined : [args.shell];
    if (!command) throw refused("bad_arguments", 'Give either "command" or "shell".');
    const cwd = workspaceOf(call, args.root).existing(args.cwd ?? ".", "directory").real;
    const env = { ...(await secrets.fill(settings.env, frame)), ...args.env };
    const child = await startChild({ command, cwd, env, shell: args.shell !== undefined });
    const most = args.max_output ?? MOST_OUTPUT[use.by];
    const [out, errors] = [new Excerpt(child.process.stdout, most), new Excerpt(child.process.stderr, most)];
    child.process.stdin.end(args.stdin);

    const timeout = args.timeout ?? settings.timeout ?? USUAL_TIMEOUT;
    const { code, signal, late } = await child.within(timeout, context.signal);
    const [stdout, stderr] = [out.text(secrets.masker), errors.text(secrets.masker)];
    if (!late && (code === 0 || args.allow_failure)) return { code, stdout, stderr, truncated: out.cut || errors.cut };

    const said = [stdout, stderr].map((text) => text.trim().slice(-8000)).filter(Boolean);
    const report = (what: string): string => [`${command[0]} ${what}.`, ...said].join("\n");
    if (!late && !signal) throw new HoldfastError("command_failed", report(`exited with code ${code}`));
    const ending = late ? `was stopped after ${formatDuration(timeout)}` : `was ended by ${signal}`;
    // It may have done part of its work, so neither a step nor a model repeats it unasked.
    const Kind = use.by === "step" ? Uncertain : call.idempotent ? HoldfastError : CutOff;
    throw new Kind(late ? "timeout" : "command_failed", report(`${ending}, perhaps partway through its work`));
  },
});
