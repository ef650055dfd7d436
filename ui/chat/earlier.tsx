import { useInfiniteQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { safe } from "../../src/plumbing/text.js";
import type { ChatView } from "../../src/server/chat/views.js";
import { withSearch } from "../address.js";
import { api, asRefusal, url } from "../api.js";
import { useNow } from "../clock.js";
import { queries } from "../data.js";
import { ago, moment } from "../format.js";
import { Icon } from "../parts/icon.js";
import { STATUS_ICONS } from "../parts/states.js";

const PAGE = 30;

const keyOf = (partner: string): string[] => [url`v1/chats/${partner}`];

export function refreshEarlier(partner: string): void {
  void queries.invalidateQueries({ queryKey: keyOf(partner) });
}

interface Props {
  partner: string;
  current: string | undefined;
  onChosen(): void;
}

/** The reader's conversations with one agent or workflow. */
export function Earlier({ partner, current, onChosen }: Props): ReactNode {
  const { data, error, hasNextPage, fetchNextPage } = useInfiniteQuery({
    queryKey: keyOf(partner),
    queryFn: ({ queryKey: [path = ""], pageParam: after, signal }) =>
      api<ChatView[]>(withSearch(path, { limit: PAGE, after }), undefined, signal),
    initialPageParam: "",
    getNextPageParam: (page) => (page.length === PAGE ? page.at(-1)?.id : undefined),
    refetchInterval: ({ state }) => state.error !== null && 2000,
  });
  const now = useNow(30_000);
  const chats = data?.pages.flat();
  return (
    <nav className="earlier" aria-label="Earlier conversations">
      {chats?.length === 0 && <p className="lead">Your conversations with {partner} will be listed here.</p>}
      {!chats && error && <p className="lead">{asRefusal(error).message}</p>}
      {chats?.map(({ id, title, status, updatedAt }) => (
        <a
          key={id}
          href={url`#/chat/${partner}/${id}`}
          aria-current={id === current ? "page" : undefined}
          onClick={onChosen}
        >
          <span>{safe(title) || "Untitled"}</span>
          <small>
            <time dateTime={updatedAt} title={moment(updatedAt)}>
              {ago(updatedAt, now)}
            </time>
            {status !== "completed" && status !== "cancelled" && (
              <span className={status}>
                <Icon name={STATUS_ICONS[status]} />
                {status}
              </span>
            )}
          </small>
        </a>
      ))}
      {hasNextPage && (
        <button type="button" className="quiet" onClick={() => void fetchNextPage()}>
          Show older
        </button>
      )}
    </nav>
  );
}
