// Loading from the server and acting on it. A query's key is its path.
import { keepPreviousData, QueryClient, skipToken, useMutation, useQuery } from "@tanstack/react-query";
import { useEffect, useEffectEvent, useState } from "react";
import { api, asRefusal, type Refusal } from "./api.js";

export const queries = new QueryClient({
  defaultOptions: {
    // Nothing is kept for a page that was left, so nobody acts on a question or a run as it was minutes ago.
    queries: { retry: false, networkMode: "always", gcTime: 0 },
    // By default an action taken offline is held, and sent whenever the network returns.
    mutations: { networkMode: "always" },
  },
});

/** Loads again whatever is on show from a path that begins so. */
export function refresh(prefix: string): Promise<void> {
  return queries.invalidateQueries({ predicate: ({ queryKey }) => String(queryKey[0]).startsWith(prefix) });
}

export interface Load<T> {
  readonly data: T | undefined;
  readonly error: Refusal | undefined;
  reload(): void;
}

interface Freshness {
  /** Loads it again this often, in milliseconds, while the page can be seen. */
  readonly every?: number | undefined;
  /** Loads it again when this changes. */
  readonly version?: unknown;
  /** When the path changes, as with a filter, the old path's data stays on show until the new arrives. */
  readonly keep?: boolean;
}

const BETWEEN_VERSIONS = 150;

/** What was loaded stays on show while it is loaded again, and if that fails. No path loads nothing. */
export function useLoad<T>(path: string | undefined, { every, version, keep }: Freshness = {}): Load<T> {
  const { data, error, isFetching, refetch } = useQuery<T>({
    queryKey: [path],
    queryFn: path === undefined ? skipToken : ({ signal }) => api<T>(path, undefined, signal),
    refetchInterval: every ?? false,
    ...(keep && { placeholderData: keepPreviousData }),
  });

  // A new version waits for the load that is under way. Otherwise one that kept changing would never let any end.
  const [loaded, setLoaded] = useState({ version });
  const behind = path !== undefined && !isFetching && loaded.version !== version;
  const catchUp = useEffectEvent(() => {
    setLoaded({ version });
    void refetch();
  });
  useEffect(() => {
    if (!behind) return;
    const timer = setTimeout(catchUp, BETWEEN_VERSIONS);
    return () => clearTimeout(timer);
  }, [behind]);

  // A query forgets its error as it tries again, which would make the message blink.
  const [settled, setSettled] = useState({ path, error });
  if (!isFetching && (settled.error !== error || settled.path !== path)) setSettled({ path, error });
  const shown = error ?? (isFetching && settled.path === path ? settled.error : null);
  return { data, error: shown ? asRefusal(shown) : undefined, reload: () => void refetch() };
}

export interface Action {
  readonly busy: boolean;
  readonly error: Refusal | undefined;
  run(task: () => Promise<unknown>): void;
  /** Forgets the error. */
  reset(): void;
}

export function useAction(): Action {
  const { isPending, error, mutate, reset } = useMutation({ mutationFn: (task: () => Promise<unknown>) => task() });
  return { busy: isPending, error: error ? asRefusal(error) : undefined, run: mutate, reset };
}
