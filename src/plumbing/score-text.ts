// An eval's figures in words. The console bundles this file for the browser.

interface Interval {
  readonly low: number | null;
  readonly high: number | null;
}

export function scoreText(value: number): string {
  return value.toLocaleString("en", { maximumFractionDigits: 3, useGrouping: false });
}

function signed(value: number): string {
  return value.toLocaleString("en", { maximumFractionDigits: 3, useGrouping: false, signDisplay: "exceptZero" });
}

export function intervalText({ low, high }: Interval, text = scoreText): string {
  return low === null || high === null ? "no interval" : `${text(low)} to ${text(high)}`;
}

export function meanText(score: (Interval & { readonly mean: number }) | undefined): string {
  return score ? `${scoreText(score.mean)} (${intervalText(score)})` : "";
}

export function verdictText({ verdict }: { readonly verdict: "better" | "worse" | "noise" }): string {
  return verdict === "noise" ? "within the noise" : verdict;
}

export function differenceText(found: Interval & Record<"difference" | "p" | "better" | "worse", number>): string {
  const { difference, p, better, worse } = found;
  const chance = p < 0.001 ? "p < 0.001" : `p = ${scoreText(p)}`;
  return `${signed(difference)} (${intervalText(found, signed)}), ${chance}; up in ${better}, down in ${worse}`;
}
