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
