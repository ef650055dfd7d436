// The t and binomial distributions, both by the incomplete beta function. test/evals checks them against SciPy.

/** The 97.5th percentile of the normal distribution. */
export const Z = 1.959963984540054;

/** The chance of a value at least this far from 0, on either side, under Student's t. */
export function tTail(t: number, freedom: number): number {
  return incompleteBeta(freedom / (freedom + t * t), freedom / 2, 0.5);
}

/** The value that 5% of Student's t lies beyond, on both sides together. */
export function tCritical(freedom: number): number {
  // It falls from 12.7 for one degree of freedom towards Z.
  let [low, high] = [Z, 13];
  while (high - low > 1e-13) {
    const middle = (low + high) / 2;
    if (tTail(middle, freedom) > 0.05) low = middle;
    else high = middle;
  }
  return high;
}

/** The chance that tosses of a fair coin split at least this unevenly. */
export function signTail(heads: number, tails: number): number {
  if (heads === tails) return 1;
  return Math.min(1, 2 * incompleteBeta(0.5, Math.max(heads, tails), Math.min(heads, tails) + 1));
}

/** Stirling's series, which is exact to a double's precision from 20 up. */
function logGamma(x: number): number {
  if (x < 20) return logGamma(x + 1) - Math.log(x);
  const series = 1 / (12 * x) - 1 / (360 * x ** 3) + 1 / (1260 * x ** 5) - 1 / (1680 * x ** 7);
  return (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + series;
}

/** The regularised function, by its continued fraction. That converges quickly below the mean, and symmetry gives the rest. */
function incompleteBeta(x: number, a: number, b: number): number {
  if (x <= 0) return 0;
  if (x > (a + 1) / (a + b + 2)) return 1 - incompleteBeta(1 - x, b, a);
  const term = (index: number): number => {
    const m = Math.floor(index / 2);
    const top = index % 2 === 0 ? m * (b - m) : -(a + m) * (a + b + m);
    return (top * x) / ((a + index - 1) * (a + index));
  };
  // It needs some multiple of this root in terms, and is summed from the last.
  let fraction = 1;
  for (let index = 100 + 10 * Math.ceil(Math.sqrt(a + b)); index > 0; index--) fraction = 1 + term(index) / fraction;
  const logBeta = logGamma(a) + logGamma(b) - logGamma(a + b);
  return Math.exp(a * Math.log(x) + b * Math.log1p(-x) - logBeta) / (a * fraction);
}
