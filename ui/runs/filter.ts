// A filter is the search parameters that the address and the API have in common.
import { type Search, usePlace, withSearch } from "../address.js";

const KEYS = ["status", "workflow", "user", "session", "cause", "waitsFor", "since", "until"] as const;

export type Filter = Partial<Record<(typeof KEYS)[number], string | undefined>> & { label?: readonly string[] };

export function useFilter(): Filter {
  const { search } = usePlace();
  const given = KEYS.flatMap((key) => (search.get(key) ? [[key, search.get(key)]] : []));
  return { ...Object.fromEntries(given), ...(search.has("label") && { label: search.getAll("label") }) };
}

export function runsAt(filter: Filter & Search): string {
  return withSearch("#/runs", filter);
}

const LAST_LIST = "holdfast.runs";

/** A run's page leads back to the list as this tab last had it. */
export function lastList(): string {
  return sessionStorage.getItem(LAST_LIST) ?? "#/runs";
}

export function rememberList(address: string): void {
  sessionStorage.setItem(LAST_LIST, address);
}
