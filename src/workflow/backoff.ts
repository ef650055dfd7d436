/** The wait after this many retries. It doubles, and is spread so that what failed together does not come back together. */
export function spreadBackoff(retries: number, first: number, longest: number): number {
  return Math.min(first * 2 ** retries, longest) * (1 - Math.random() / 4);
}
