/** The wait after this many retries. It doubles, and is spread so that what failed together does not come back together. */
export function spreadBackoff(retries: number, first: number, longest: number): number {
  return Math.min(first * 2 ** retries, longest) * (1 - Math.random() / 4);
}

/** A wait that a server asked for, and up to a quarter more. It gave the same wait to all who failed together. */
export function spreadAfter(asked: number): number {
  return asked * (1 + Math.random() / 4);
}

/** The milliseconds that a `Retry-After` header asks for, as seconds or as a date. */
export function retryAfter(header: unknown): number | undefined {
  if (typeof header !== "string" || header.trim() === "") return undefined;
  const wait = [Number(header) * 1000, Date.parse(header) - Date.now()].find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}
