const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];

/** The length of a bucket, and how many there are. */
const BUCKETS = new Map([
  ["1h", [2 * MINUTE, 30]],
  ["1d", [HOUR, 24]],
  ["7d", [6 * HOUR, 28]],
  ["30d", [DAY, 30]],
]);

/** A period that ends now begins on a round time of the browser's clock, so that its buckets stay where they are. */
export function periodOf(since: string, until: string | undefined, now: number): { since: string; bucket?: string } {
  const [length, buckets] = BUCKETS.get(since) ?? [];
  if (until !== undefined || !length || !buckets) return { since };
  const local = now - new Date(now).getTimezoneOffset() * MINUTE;
  return { since: new Date(now - (local % length) - buckets * length).toISOString(), bucket: `${length / MINUTE}m` };
}

/** As short as the length of the whole period allows. */
export function tickText(time: string, period: number): string {
  const parts = period > 2 * DAY ? ({ month: "short", day: "numeric" } as const) : ({ timeStyle: "short" } as const);
  return new Date(time).toLocaleString(undefined, parts);
}

export function spanText({ since, until }: { since: string; until: string }): string {
  const format = new Intl.DateTimeFormat(undefined, {
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
  });
  return format.formatRange(new Date(since), new Date(until));
}
