// Collections for what lives only as long as a run or a call. See "Memory" in ARCHITECTURE.md.

/** A set that seldom holds more than one item. A `Set` takes 200 bytes, and as many again each time that it is emptied. */
export class SmallSet<Item extends object> {
  #oldest: Item | undefined;
  #rest: Set<Item> | undefined;

  get size(): number {
    return (this.#oldest ? 1 : 0) + (this.#rest?.size ?? 0);
  }

  add(item: Item): void {
    if (this.size === 0) this.#oldest = item;
    else if (item !== this.#oldest) this.#rest = (this.#rest ?? new Set()).add(item);
  }

  delete(item: Item): void {
    if (item === this.#oldest) this.#oldest = undefined;
    else this.#rest?.delete(item);
  }

  *[Symbol.iterator](): Iterator<Item> {
    if (this.#oldest) yield this.#oldest;
    yield* this.#rest ?? [];
  }
}

/** A long-lived map of values that come and go. The tables that a `Map` has outgrown keep their values until a full collection. */
export class TransientMap<Key, Value> {
  readonly #boxes = new Map<Key, { value: Value | undefined }>();

  get size(): number {
    return this.#boxes.size;
  }

  has(key: Key): boolean {
    return this.#boxes.has(key);
  }

  get(key: Key): Value | undefined {
    return this.#boxes.get(key)?.value;
  }

  set(key: Key, value: Value): void {
    this.#boxes.set(key, { value });
  }

  delete(key: Key): void {
    const box = this.#boxes.get(key);
    if (box) box.value = undefined;
    this.#boxes.delete(key);
  }

  values(): Value[] {
    return Array.from(this.#boxes.values(), ({ value }) => value as Value);
  }
}
