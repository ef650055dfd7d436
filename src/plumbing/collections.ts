// Collections for what lives only as long as a run or a call. See "Memory" in ARCHITECTURE.md.

/** A set that seldom holds more than one item. A `Set` takes 200 bytes, and as many again each time that it is emptied. */
export class SmallSet<Item extends object> {
  size = 0;
  #oldest: Item | undefined;
  #rest: Set<Item> | undefined;

  add(item: Item): void {
    if (this.size === 0) {
      this.#oldest = item;
      this.size = 1;
    } else if (item !== this.#oldest && !this.#rest?.has(item)) {
      this.#rest = (this.#rest ?? new Set()).add(item);
      this.size++;
    }
  }

  delete(item: Item): void {
    if (item === this.#oldest) {
      this.#oldest = undefined;
      this.size--;
    } else if (this.#rest?.delete(item)) this.size--;
  }

  *[Symbol.iterator](): Iterator<Item> {
    if (this.#oldest) yield this.#oldest;
    yield* this.#rest ?? [];
  }
}

interface Link<Item> {
  readonly item: Item;
  next: Link<Item> | undefined;
}

/** First in, first out. An array's own `shift` costs its whole length once it is long. */
export class Queue<Item> {
  #head: Link<Item> | undefined;
  #tail: Link<Item> | undefined;

  get first(): Item | undefined {
    return this.#head?.item;
  }

  add(item: Item): void {
    const link = { item, next: undefined };
    if (this.#tail === undefined) this.#head = link;
    else this.#tail.next = link;
    this.#tail = link;
  }

  shift(): Item | undefined {
    const head = this.#head;
    if (head === undefined) return undefined;
    this.#head = head.next;
    if (head === this.#tail) this.#tail = undefined;
    // A link that has reached the old generation would keep all those after it.
    head.next = undefined;
    return head.item;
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
