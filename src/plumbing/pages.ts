const PAGE = 500;

/** Every item of a list that is read a page at a time, each page after the last id of the one before. */
export async function* paged<Item extends { readonly id: string }>(
  read: (page: { readonly after: string | undefined; readonly limit: number }) => Promise<readonly Item[]>,
  from?: string,
): AsyncGenerator<Item> {
  for (let after = from; ; ) {
    const page = await read({ after, limit: PAGE });
    yield* page;
    if (page.length < PAGE) return;
    after = page.at(-1)?.id;
  }
}

/**
 * What `work` makes of each item, in order. It works on a group of items at once, so their look-ups share round trips to
 * the database. A failure is thrown in its item's turn, once its whole group has ended.
 */
export async function* inGroups<Item, Result>(
  items: Iterable<Item> | AsyncIterable<Item>,
  work: (item: Item) => Promise<Result>,
  size = 100,
): AsyncGenerator<Result> {
  const group: Item[] = [];
  async function* results(): AsyncGenerator<Result> {
    for (const outcome of await Promise.allSettled(group.splice(0).map((item) => work(item)))) {
      if (outcome.status === "rejected") throw outcome.reason;
      yield outcome.value;
    }
  }
  for await (const item of items) if (group.push(item) >= size) yield* results();
  yield* results();
}
