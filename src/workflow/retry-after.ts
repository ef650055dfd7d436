/** The milliseconds that a `Retry-After` header asks for, as seconds or as a date. */
export function retryAfter(header: unknown): number | undefined {
  if (typeof header !== "string" || header.trim() === "") return undefined;
  const wait = [Number(header) * 1000, Date.parse(header) - Date.now()].find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}
