import { HoldfastError } from "./errors.js";
import { suggest } from "./suggest.js";

type KeyOf<Options> = Options extends unknown ? keyof Options : never;

/** Every key of a type of options. A table with a key too few or too many does not compile. */
export type OptionKeys<Options> = Readonly<Record<KeyOf<Options>, true>>;

/**
 * Refuses an option that `owner` does not know. Types do not reach JavaScript, or an object that was built elsewhere, and
 * an option that is dropped can change what a call pays, shows or deletes.
 */
export function checkOptions(owner: string, options: unknown, known: Readonly<Record<string, true>>): void {
  if (options === undefined) return;
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    const message = `${owner} takes its options as an object, with the keys ${Object.keys(known).join(", ")}.`;
    throw new HoldfastError("bad_usage", message);
  }
  for (const key of Object.keys(options)) {
    if (known[key] === true) continue;
    throw new HoldfastError("bad_usage", `${owner} has no option "${key}". ${suggest(key, Object.keys(known))}`);
  }
}
