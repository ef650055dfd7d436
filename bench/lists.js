// A cold sample loads this, so it imports nothing.

export const range = (length) => Array.from({ length }, (_, index) => index);

/** Maps over the items with at most `width` under way. */
export async function pool(items, width, work) {
  const results = [];
  const queue = items.entries();
  const worker = async () => {
    for (const [index, item] of queue) results[index] = await work(item);
  };
  await Promise.all(range(width).map(worker));
  return results;
}
