import { DURATION_HELP, parseDuration } from "../../plumbing/duration.js";
import { HoldfastError } from "../../plumbing/errors.js";
import type { Overview } from "../../store/search/summary.js";
import type { EngineParts } from "../wiring/parts.js";
import { queryOf, type RunSelector } from "./filter.js";

const DEFAULT_BUCKETS = 24;
const MOST_BUCKETS = 400;

export function overview({ use, clock }: EngineParts, selector: RunSelector, bucket?: string): Promise<Overview> {
  const now = Math.floor(clock.now());
  const query = queryOf({ ...selector, since: selector.since ?? "1d" }, now);
  const { since = now, until = Math.max(since, now + 1) } = query;
  const step = bucket === undefined ? Math.max(1, Math.ceil((until - since) / DEFAULT_BUCKETS)) : parseDuration(bucket);
  if (!step) throw new HoldfastError("bad_usage", `"bucket" must be ${DURATION_HELP}, not "${bucket}".`);
  if ((until - since) / step > MOST_BUCKETS)
    throw new HoldfastError(
      "bad_usage",
      `The period has over ${MOST_BUCKETS} buckets of ${bucket}. Give a longer one.`,
    );
  return use(false, ({ store }) => store.overview({ ...query, since, until }, step));
}
