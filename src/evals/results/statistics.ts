// Means and comparisons in constant memory. The unit is the row: its repeats are averaged first, since they are not
// independent evidence about other rows.
import type { Difference, Mean } from "../../schema/eval-results.js";
import { signTail, tCritical, tTail, Z } from "./distributions.js";

/** Keeps a mean of exactly 0.9 from missing a `require` of 0.9. */
export const rounded = (value: number): number => Number(value.toPrecision(12));

/** Welford's running mean and variance. */
class Moments {
  count = 0;
  mean = 0;
  #squares = 0;

  add(value: number): void {
    const step = value - this.mean;
    this.mean += step / ++this.count;
    this.#squares += step * (value - this.mean);
  }

  get standardError(): number {
    return Math.sqrt(this.#squares / (this.count - 1) / this.count);
  }

  /** Half the width of Student's 95% interval. One value has none. */
  get margin(): number | undefined {
    return this.count > 1 ? tCritical(this.count - 1) * this.standardError : undefined;
  }
}

const isBinary = (value: number): boolean => value === 0 || value === 1;

/** One score of one variant. */
export class Sample {
  readonly #moments = new Moments();
  #sum = 0;
  #binary = true;
  #highest = 0;

  add(value: number): void {
    this.#moments.add(value);
    this.#sum += value;
    this.#binary &&= isBinary(value);
    this.#highest = Math.max(this.#highest, value);
  }

  /** Wilson's interval for a pass rate, which is honest near 0 and 1. Student's for any other score. */
  summary(): Mean {
    const { count, margin } = this.#moments;
    const mean = this.#sum / count;
    if (!this.#binary) return { mean: rounded(mean), ...around(mean, margin, 0, this.#highest > 1 ? Infinity : 1) };
    const weight = Z ** 2 / count;
    const spread = Z * Math.sqrt((mean * (1 - mean) + weight / 4) / count);
    return { mean: rounded(mean), ...around((mean + weight / 2) / (1 + weight), spread / (1 + weight), 0, 1) };
  }
}

/** One score of a variant and of the baseline, row by row. */
export class Pairs {
  readonly #moments = new Moments();
  #sum = 0;
  #binary = true;
  #better = 0;
  #worse = 0;

  add(baseline: number, value: number): void {
    const difference = rounded(value - baseline);
    this.#moments.add(difference);
    this.#sum += difference;
    this.#binary &&= isBinary(baseline) && isBinary(value);
    if (difference > 0) this.#better++;
    if (difference < 0) this.#worse++;
  }

  /** A difference is called real only if its test and its interval both say so. */
  summary(): Difference {
    const [better, worse] = [this.#better, this.#worse];
    const difference = rounded(this.#sum / this.#moments.count);
    const { low, high, p } = this.#binary ? this.#ofRates() : this.#ofMeans();
    const real = p < 0.05 && low !== null && high !== null && (low > 0 || high < 0);
    return {
      difference,
      low,
      high,
      p: rounded(p),
      better,
      worse,
      verdict: real ? (difference > 0 ? "better" : "worse") : "noise",
    };
  }

  /** McNemar's exact test, with the interval of Bonett and Price. */
  #ofRates() {
    const count = this.#moments.count + 2;
    const [up, down] = [(this.#better + 1) / count, (this.#worse + 1) / count];
    const margin = Z * Math.sqrt((up + down - (up - down) ** 2) / count);
    return { ...around(up - down, margin, -1, 1), p: signTail(this.#better, this.#worse) };
  }

  /** The paired t-test. It would be certain of any two rows that moved alike, so those get the sign test. */
  #ofMeans() {
    const { mean, margin, standardError, count } = this.#moments;
    const p = standardError > 0 ? tTail(mean / standardError, count - 1) : signTail(this.#better, this.#worse);
    return { ...around(mean, margin, -Infinity, Infinity), p };
  }
}

function around(middle: number, margin: number | undefined, least: number, most: number): Pick<Mean, "low" | "high"> {
  if (margin === undefined) return { low: null, high: null };
  const [centre, reach] = [rounded(middle), rounded(margin)];
  return { low: rounded(Math.max(least, centre - reach)), high: rounded(Math.min(most, centre + reach)) };
}
