// The lines of the inbox and of the history.
import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { HistoryItem } from "../../src/client/inbox/history.js";
import type { InboxItem } from "../../src/client/inbox/inbox.js";
import { safe } from "../../src/plumbing/text.js";
import { withSearch } from "../address.js";
import { api, asRefusal } from "../api.js";
import { useNow } from "../clock.js";
import type { Load } from "../data.js";
import { ago, moment } from "../format.js";
import { Deadline } from "./deadline.js";
import { OUTCOMES, verbOf } from "./decisions.js";

const LOOK_AGAIN = 3000;

export interface Pages<Page> extends Load<Page[]> {
  /** They are those of the filter before this one. */
  readonly behind: boolean;
  readonly more: (() => void) | undefined;
}

export function usePages<Page extends { readonly next: string | null }>(path: string): Pages<Page> {
  const query = useInfiniteQuery({
    queryKey: [path, "pages"],
    queryFn: ({ pageParam: after, signal }) => api<Page>(withSearch(path, { after }), undefined, signal),
    initialPageParam: "",
    getNextPageParam: ({ next }) => next,
    placeholderData: keepPreviousData,
    refetchInterval: LOOK_AGAIN,
  });
  return {
    data: query.data?.pages,
    error: query.error ? asRefusal(query.error) : undefined,
    reload: () => void query.refetch(),
    behind: query.isPlaceholderData,
    more: query.hasNextPage ? () => void query.fetchNextPage() : undefined,
  };
}

export type Item = InboxItem | HistoryItem;

export function Lines({ items, chosen }: { items: readonly Item[]; chosen: string | undefined }): ReactNode {
  const now = useNow(15_000);
  return (
    <ul className="lines">
      {items.map((item) => (
        <li key={item.id}>
          <a
            href={withSearch(location.hash.startsWith("#/inbox") ? location.hash : "#/inbox", { question: item.id })}
            aria-current={item.id === chosen}
          >
            <strong>{safe(item.title)}</strong>
            {item.amount && <strong className="amount">{item.amount}</strong>}
            {item.about && <span className="about">{safe(item.about)}</span>}
            <span className="state">
              {"answer" in item ? <Decided item={item} now={now} /> : <Waiting item={item} now={now} />}
            </span>
          </a>
        </li>
      ))}
    </ul>
  );
}

function Waiting({ item, now }: { item: InboxItem; now: number }): ReactNode {
  const { workflow, askedAt, expiresAt, quorum = 1, approvalsDue } = item;
  return (
    <>
      <small>
        {workflow} · {ago(askedAt, now)}
        {approvalsDue !== undefined && ` · ${quorum - approvalsDue} of ${quorum}`}
      </small>
      <Deadline at={expiresAt} now={now} />
    </>
  );
}

function Decided({ item, now }: { item: HistoryItem; now: number }): ReactNode {
  const { answer, editedSince, approvalsDue, outcome } = item;
  const { tone, badge } = outcome
    ? OUTCOMES[outcome]
    : { tone: "waiting", badge: approvalsDue && `${approvalsDue} more due` };
  return (
    <>
      <small title={moment(answer.at)}>
        {verbOf(answer.action)} {ago(answer.at, now)}
        {editedSince && " · edited since"}
      </small>
      {badge && <span className={`badge ${tone}`}>{badge}</span>}
    </>
  );
}
