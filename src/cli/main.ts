#!/usr/bin/env node
import { Command, CommanderError, Option } from "commander";
import manifest from "../../package.json" with { type: "json" };
import type { CommandSpec } from "./commands/spec.js";
import { COMMANDS } from "./commands.js";
import { EXIT, Output } from "./terminal/output.js";

const words = process.argv.slice(2);
// What follows `--` is another program's.
const output = new Output((words.includes("--") ? words.slice(0, words.indexOf("--")) : words).includes("--json"));
let exitCode: number = EXIT.done;

function declare(parent: Command, spec: CommandSpec): void {
  const { usage, summary, details, options = [], example, load, commands = [] } = spec;
  const command = parent
    .command(usage)
    .summary(summary)
    .description([`${summary.charAt(0).toUpperCase()}${summary.slice(1)}.`, details ?? []].flat().join("\n"))
    .addHelpText("after", `\nExample:\n  ${example}`);
  for (const inner of commands) declare(command, inner);
  if (!load) return;
  for (const [flags, description, repeats] of options) {
    const option = new Option(flags, description);
    command.addOption(
      repeats ? option.argParser((value: string, earlier: string[] = []) => [...earlier, value]) : option,
    );
  }
  command.option("--json", "print one JSON value, and never prompt").action(async () => {
    const action = await load();
    exitCode = (await action(command.args, command.opts(), output)) ?? EXIT.done;
  });
}

const program = new Command("holdfast")
  .description("Runs LLM-agent workflows that outlive their process.")
  .version(manifest.version, "-V, --version", "print the version")
  .helpOption("-h, --help", "show this help")
  .configureHelp({ subcommandTerm: (command) => command.name() })
  .addHelpText(
    "after",
    "\nExample:\n  holdfast init demo && cd demo && holdfast run hello\n\nRun holdfast COMMAND --help for a command's arguments and options.\nExit codes: 0 completed, 1 failed or cancelled, 2 refused, 3 waiting.",
  )
  .configureOutput({ outputError: () => {} })
  .exitOverride();
for (const [heading, specs] of Object.entries(COMMANDS)) {
  program.commandsGroup(`${heading}:`);
  for (const spec of specs) declare(program, spec);
}
program.helpCommand("help [command]", "show a command's help");
// What the scripts of `holdfast completion` call on each Tab.
program.command("__complete <words...>", { hidden: true }).action(async (typed: string[]) => {
  const { candidates } = await import("./completion/candidates.js");
  for (const line of await candidates(program, typed)) process.stdout.write(`${line}\n`);
});

// An error that user code throws outside any call ends the process as a crash would, and the run can be resumed.
process.on("uncaughtException", (error) => void output.crash(error));

try {
  await program.parseAsync(words, { from: "user" });
} catch (error) {
  if (!(error instanceof CommanderError)) exitCode = output.refuse(error);
  else if (error.code === "commander.help" && error.exitCode !== 0) exitCode = EXIT.refused;
  else if (error.exitCode !== 0) exitCode = output.misuse(error.message.replace(/^error: /, ""));
}
await output.exit(exitCode);
