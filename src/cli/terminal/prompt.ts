import { createInterface } from "node:readline/promises";

/** Reads a line from the terminal. Gives undefined on Ctrl-C or Ctrl-D. */
export async function prompt(text: string): Promise<string | undefined> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<undefined>((resolve) => terminal.once("close", () => resolve(undefined)));
  const line = await Promise.race([terminal.question(text).catch(() => undefined), closed]);
  terminal.close();
  if (line === undefined) process.stderr.write("\n");
  return line?.trim();
}

/** Anything but a yes is a no. Gives undefined on Ctrl-C or Ctrl-D. */
export async function yesOrNo(question: string): Promise<boolean | undefined> {
  const typed = await prompt(`${question} [y/N] `);
  return typed === undefined ? undefined : /^y(es)?$/i.test(typed);
}
