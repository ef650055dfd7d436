import { nearest } from "../plumbing/suggest.js";

/** What to say of a collection that holds nothing. `filled` are those that hold something. */
export function emptyCollection(name: string, filled: readonly string[]): string {
  const near = nearest(name, filled);
  const fix = near ? `Did you mean "${near}"?` : `Fill it with: holdfast memory add PATH --collection ${name}`;
  return `The collection "${name}" holds no documents. ${fix}`;
}
