// The open questions that a caller may see: searched, filtered, sorted and counted.
import { LRUCache } from "lru-cache";
import type { Question } from "../../kernel/run.js";
import type { Store } from "../../kernel/store.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { cached, idOf } from "../../plumbing/maps.js";
import { personOf } from "../../questions/approvers.js";
import { countedVotes } from "../../questions/votes.js";
import { audienceOf } from "../access/audience.js";
import { type Caller, demand } from "../access/roles.js";
import { answerer } from "../access/rules.js";
import type { Engine } from "../engine.js";
import { type Listed, matcher } from "./listed.js";
import { OpenIndex, type OpenQuestion } from "./open-index.js";

export const SORTS = ["deadline", "oldest", "newest"] as const;

export interface InboxQuery {
  /** Also those that the caller may only read, or has approved already. */
  readonly everyones: boolean;
  readonly search: string;
  readonly kind?: Question["kind"] | undefined;
  readonly workflow?: string | undefined;
  /** Only those whose deadline is at most this many milliseconds away, or whose first reminder has passed. */
  readonly due?: number | "overdue" | undefined;
  readonly sort: (typeof SORTS)[number];
  readonly limit: number;
  readonly after?: string | undefined;
}

export interface InboxItem extends Listed {
  /** It waits for the caller: they may answer it, and no approval of theirs counts. */
  readonly yours: boolean;
  readonly approvalsDue?: number | undefined;
}

export interface Inbox {
  readonly items: readonly InboxItem[];
  /** The `after` of the next page, if there is one. */
  readonly next: string | null;
  /** How many match. */
  readonly total: number;
  /** How many wait for the caller, whatever the query. */
  readonly yours: number;
  /** The workflows that there are to choose from. */
  readonly workflows: readonly string[];
}

type Place = readonly [first: number, second: number, id: string];

const PLACES: Record<InboxQuery["sort"], (question: OpenQuestion) => Place> = {
  deadline: ({ deadline, askedAt, listed }) => [Math.min(deadline, Number.MAX_SAFE_INTEGER), askedAt, listed.id],
  oldest: ({ askedAt, listed }) => [askedAt, 0, listed.id],
  newest: ({ askedAt, listed }) => [-askedAt, 0, listed.id],
};

function compare(a: Place, b: Place): number {
  return a[0] - b[0] || a[1] - b[1] || (a[2] < b[2] ? -1 : Number(a[2] > b[2]));
}

const indexes = new WeakMap<Store, Promise<OpenIndex>>();

export async function inboxOf(engine: Engine, caller: Caller, query: InboxQuery): Promise<Inbox> {
  const { everyones, search, kind, workflow, due = Infinity, sort, limit } = query;
  if (everyones) demand(caller, "read");
  const after = query.after === undefined ? undefined : cursorOf(query.after);
  const open = await engine.internal.withStore(async (store) =>
    (await cached(indexes, store, async () => new OpenIndex(await store.questionSearch()))).current(),
  );
  const now = engine.clock.now();
  const matches = matcher(search, audienceOf(caller) !== "public");
  const verdicts = verdictsOf(engine, caller);
  const workflows = new Set<string>();
  const found: { place: Place; listed: Listed; yours: boolean; votes: number }[] = [];
  let waiting = 0;
  for (const question of open) {
    const { listed, deadline, voted, access, starters } = question;
    if (deadline <= now) continue;
    if (!verdicts.has(question)) {
      const known = { project: engine.project, internal: { starters: async () => starters } };
      verdicts.set(question, (await answerer(known, caller, access)) !== undefined);
    }
    const votes = voted ? countedVotes(voted.question, voted.decisions, now) : [];
    const yours = verdicts.get(question) === true && !votes.some(({ by }) => personOf(by) === personOf(caller.name));
    if (yours) waiting++;
    else if (!everyones) continue;
    workflows.add(listed.workflow);
    const chosen = (kind ?? listed.kind) === listed.kind && (workflow ?? listed.workflow) === listed.workflow;
    const isDue = due === "overdue" ? question.overdueAt <= now : deadline <= now + due;
    if (chosen && isDue && matches(question))
      found.push({ place: PLACES[sort](question), listed, yours, votes: votes.length });
  }
  const rest = limit === 0 ? [] : found.filter(({ place }) => !after || compare(place, after) > 0);
  const page = rest.sort((a, b) => compare(a.place, b.place)).slice(0, limit);
  return {
    items: page.map(({ listed, yours, votes }) => ({
      ...listed,
      yours,
      ...((listed.quorum ?? 1) > 1 && { approvalsDue: (listed.quorum ?? 1) - votes }),
    })),
    next: rest.length > limit ? (page.at(-1)?.place.join(":") ?? null) : null,
    total: found.length,
    yours: waiting,
    workflows: [...workflows].sort(),
  };
}

/** A page begins after a place in the order, so it is right though the question that was there has closed. */
export function cursorOf(after: string): Place {
  const [, first, second, id = ""] = /^(-?\d{1,16}):(\d{1,16})(?::(.+))?$/.exec(after) ?? [];
  if (first !== undefined && [first, second].every((part) => Number.isSafeInteger(Number(part))))
    return [Number(first), Number(second), id];
  throw new HoldfastError("bad_request", '"after" takes the "next" of the page before.');
}

const MOST_CALLERS = 100;
const verdictsByCaller = new LRUCache<string, WeakMap<OpenQuestion, boolean>>({ max: MOST_CALLERS });

/** Whether the caller may answer each question. That depends only on who they are, and on the settings. */
function verdictsOf({ project }: Engine, { name, roles, operator }: Caller): WeakMap<OpenQuestion, boolean> {
  const key = JSON.stringify([idOf(project.settings), name, roles, operator]);
  return cached<string, WeakMap<OpenQuestion, boolean>>(verdictsByCaller, key, () => new WeakMap());
}
