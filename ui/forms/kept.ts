import { useState } from "react";

const kept = new Map<string, unknown>();

/** State that is still there when its page is opened again, for as long as the tab is. With no key it is plain state. */
export function useKept<T>(key: string | undefined, initial: T): [T, (value: T) => void] {
  const [value, setValue] = useState(() => (key !== undefined && kept.has(key) ? (kept.get(key) as T) : initial));
  const set = (next: T): void => {
    if (key !== undefined) kept.set(key, next);
    setValue(next);
  };
  return [value, set];
}
