import type { Command, Option } from "commander";
import { valuesOf } from "./values.js";

/** Where the finished words of a command line lead. */
interface Position {
  readonly command: Command;
  /** How many arguments the command has been given. */
  readonly given: number;
  /** The option whose value comes next. */
  readonly option: Option | undefined;
}

/** What the last word may become, one a line. A tab and a description follow a command or an option. */
export async function candidates(program: Command, words: readonly string[]): Promise<string[]> {
  const [finished, last = ""] = [words.slice(0, -1), words.at(-1)];
  // What follows `--` is another program's.
  if (finished.includes("--")) return [];
  return (await offered(positionAfter(program, finished), last)).filter((line) => line.startsWith(last));
}

function positionAfter(program: Command, words: readonly string[]): Position {
  let [command, given] = [program, 0];
  let option: Option | undefined;
  for (const word of words) {
    if (option) option = undefined;
    else if (word.startsWith("-")) option = optionWithValue(command, word);
    else if (word !== "help" || command.commands.length === 0) {
      const inner = given === 0 && command.commands.find((each) => each.name() === word);
      if (inner) command = inner;
      else given++;
    }
  }
  return { command, given, option };
}

async function offered({ command, given, option }: Position, last: string): Promise<string[]> {
  if (option) return valuesFor(option);
  const [flag = "", value] = last.split("=");
  const joined = value === undefined ? undefined : optionWithValue(command, flag);
  if (joined) return (await valuesFor(joined)).map((each) => `${flag}=${each}`);
  const help = command.createHelp();
  if (last.startsWith("-"))
    return help.visibleOptions(command).map(({ long, description }) => `${long}\t${description}`);
  const inner = given === 0 ? help.visibleCommands(command) : [];
  if (inner.length > 0) return inner.map((each) => `${each.name()}\t${help.subcommandDescription(each)}`);
  return valuesOf(command.registeredArguments[given]?.name() ?? "");
}

function optionWithValue({ options }: Command, flag: string): Option | undefined {
  return options.find(({ required, short, long }) => required && (flag === long || flag === short));
}

function valuesFor({ flags }: Option): Promise<string[]> {
  return valuesOf(flags.slice(flags.indexOf("<") + 1, -1));
}
