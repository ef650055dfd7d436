// Every view has an address, such as `#/runs/r_1?at=pay`. It is in the fragment, which a server and its logs never see.
import { useMemo, useSyncExternalStore } from "react";

export interface Place {
  /** `["runs", "r_1"]` */
  readonly parts: readonly string[];
  readonly search: URLSearchParams;
}

/** Search parameters. One that is empty or undefined is left out, and a list repeats its key. */
export type Search = Readonly<Record<string, string | number | readonly string[] | undefined>>;

interface Move {
  /** Adds no entry to the history. For what changes at each key press. */
  readonly replace?: boolean;
}

function onHashChange(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

function placeOf(hash: string): Place {
  const [path = "", ...query] = hash.split("?");
  // Unlike `decodeURIComponent`, this takes a stray percent sign.
  const decoded = (part: string): string => new URLSearchParams(`part=${part}`).get("part") ?? "";
  return { parts: path.split("/").slice(1).filter(Boolean).map(decoded), search: new URLSearchParams(query.join("?")) };
}

export function usePlace(): Place {
  const hash = useSyncExternalStore(onHashChange, () => location.hash);
  return useMemo(() => placeOf(hash), [hash]);
}

/** A page's address or an API's path, with these parameters set, and any others that it has kept. */
export function withSearch(address: string, changes: Search): string {
  const [path = "", ...query] = address.split("?");
  const search = new URLSearchParams(query.join("?"));
  for (const [key, values] of Object.entries(changes)) {
    search.delete(key);
    for (const value of [values ?? []].flat()) if (value !== "") search.append(key, String(value));
  }
  return search.size > 0 ? `${path}?${search}` : path;
}

export function go(hash: string, { replace }: Move = {}): void {
  history[replace || hash === location.hash ? "replaceState" : "pushState"](null, "", hash);
  // The browser's own event would come a task later, and an input whose value is in the address would lose its caret.
  dispatchEvent(new Event("hashchange"));
}

/** Changes some search parameters of the page on show. */
export function setSearch(changes: Search, move?: Move): void {
  go(withSearch(location.hash || "#/", changes), move);
}
