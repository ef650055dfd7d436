// A vector in 512 bits, each of which says on which side of a random plane it lies. The share of bits in which two sketches
// differ estimates the angle between their vectors. So a search reads small sketches, and only the nearest few vectors.
import { createHash } from "node:crypto";
import { cached } from "../../plumbing/maps.js";

const BITS = 512;
/** Three rounds of random signs and a Hadamard transform are as good as a random rotation, at a fraction of its cost. */
const ROUNDS = 3;

/** Stored sketches depend on these signs, so they must never change. */
const signsBySize = new Map<number, Uint8Array>();

/** In hexadecimal. */
export function sketchOf(values: readonly number[]): string {
  const size = Math.max(BITS, 2 ** Math.ceil(Math.log2(values.length)));
  const signs = cached(signsBySize, size, () =>
    createHash("shake256", { outputLength: size }).update("sketch").digest(),
  );
  const turned = new Float64Array(size);
  turned.set(values);
  for (let round = 0; round < ROUNDS; round++) {
    for (let at = 0; at < size; at++) if (((signs[at] ?? 0) >> round) & 1) turned[at] = -(turned[at] ?? 0);
    hadamard(turned);
  }
  const sketch = Buffer.alloc(BITS / 8);
  for (let at = 0; at < BITS; at++)
    if ((turned[at] ?? 0) > 0) sketch[at >> 3] = (sketch[at >> 3] ?? 0) | (1 << (at & 7));
  return sketch.toString("hex");
}

function hadamard(values: Float64Array): void {
  for (let half = 1; half < values.length; half *= 2)
    for (let start = 0; start < values.length; start += 2 * half)
      for (let at = start; at < start + half; at++) {
        const left = values[at] ?? 0;
        const right = values[at + half] ?? 0;
        values[at] = left + right;
        values[at + half] = left - right;
      }
}
