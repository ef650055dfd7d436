/** A set of small whole numbers, at a bit each. Operations on two sets take 32 numbers at a time. */
export class Bits {
  #words = new Uint32Array(0);

  has(number: number): boolean {
    return (((this.#words[number >>> 5] ?? 0) >>> number) & 1) === 1;
  }

  add(number: number): void {
    const index = number >>> 5;
    this.#makeRoom(index + 1);
    this.#words[index] = (this.#words[index] as number) | (1 << number);
  }

  delete(number: number): void {
    if (this.has(number)) this.#words[number >>> 5] = (this.#words[number >>> 5] as number) ^ (1 << number);
  }

  addAll(other: Bits): void {
    this.#makeRoom(other.#words.length);
    const [words, others] = [this.#words, other.#words];
    for (let index = 0; index < others.length; index++)
      words[index] = (words[index] as number) | (others[index] as number);
  }

  /** Its lowest numbers that are in none of the others, up to `most` of them. */
  without(others: readonly Bits[], most: number): number[] {
    const found: number[] = [];
    for (let index = 0; index < this.#words.length; index++) {
      let word = this.#words[index] as number;
      for (let other = 0; word !== 0 && other < others.length; other++)
        word &= ~((others[other] as Bits).#words[index] ?? 0);
      for (; word !== 0; word &= word - 1)
        if (found.push(index * 32 + 31 - Math.clz32(word & -word)) === most) return found;
    }
    return found;
  }

  #makeRoom(length: number): void {
    if (length <= this.#words.length) return;
    const words = new Uint32Array(length);
    words.set(this.#words);
    this.#words = words;
  }
}
