/** Numbers from 0 to 1, the same for the same seed. */
export function seeded(seed) {
  let state = seed;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/** Of 30,000 words, with the frequencies of Zipf's law: the commonest is in most texts. */
export const wordsBy = (random) => (count) =>
  Array.from({ length: count }, () => `w${Math.floor(30_000 ** random())}x`).join(" ");
