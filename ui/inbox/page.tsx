// A list beside the one question that is being read. Whatever happens to the list, that question stays where it is.
import { type ReactNode, useEffect, useRef, useState, useSyncExternalStore } from "react";
import type { History } from "../../src/client/inbox/history.js";
import type { Inbox } from "../../src/client/inbox/inbox.js";
import { setSearch, usePlace, withSearch } from "../address.js";
import { count } from "../format.js";
import { useRight } from "../me.js";
import { Choice, Page } from "../parts/page.js";
import { Empty, Loaded } from "../parts/states.js";
import { QuestionCard } from "./card.js";
import { type Item, Lines, usePages } from "./lists.js";

type View = "yours" | "all" | "decided";

const LEADS = {
  yours: "What is waiting for you.",
  all: "What is waiting for anyone.",
  decided: "What you have decided, and what came of it.",
};

const FILTERS = { q: undefined, kind: undefined, workflow: undefined, due: undefined };

const SIDE_BY_SIDE = matchMedia("(width >= 1000px)");

function onResize(listener: () => void): () => void {
  SIDE_BY_SIDE.addEventListener("change", listener);
  return () => SIDE_BY_SIDE.removeEventListener("change", listener);
}

export function InboxPage(): ReactNode {
  const { search } = usePlace();
  const reads = useRight("read");
  const views: (readonly [View, string])[] = [
    ["yours", "Yours"],
    ...(reads ? [["all", "Everyone's"] as const] : []),
    ["decided", "Decided"],
  ];
  const view = views.find(([name]) => name === search.get("whose"))?.[0] ?? (reads ? "all" : "yours");
  const given = (key: string): string | undefined => search.get(key) ?? undefined;
  const path =
    view === "decided"
      ? withSearch("v1/inbox/history", { search: given("q"), limit: 25 })
      : withSearch("v1/inbox", {
          everyones: view === "all" ? "true" : undefined,
          search: given("q"),
          ...Object.fromEntries(["kind", "workflow", "due", "sort"].map((key) => [key, given(key)])),
        });
  const pages = usePages<Inbox | History>(path);
  const items = pages.data?.flatMap(({ items }): readonly Item[] => items) ?? [];
  const [first] = pages.data ?? [];
  const inbox = first && "total" in first ? first : undefined;

  // Where there is room, the first question is opened. Another takes its place only when the reader asks.
  const wide = useSyncExternalStore(onResize, () => SIDE_BY_SIDE.matches);
  const [opened, setOpened] = useState<string>();
  if (wide && opened === undefined && items[0] && !pages.behind) setOpened(items[0].id);
  const chosen = given("question") ?? opened;
  const back = (): void => {
    setOpened(undefined);
    setSearch({ question: undefined });
  };
  const next = view !== "decided" && items.find((item) => item.id !== chosen && "yours" in item && item.yours);
  const filtered = Object.keys(FILTERS).some((key) => search.has(key));
  const change = (whose: View): void => {
    const leaves = (whose === "decided") !== (view === "decided");
    if (leaves) setOpened(undefined);
    setSearch({ whose, ...(leaves && { ...FILTERS, question: undefined }) });
  };

  return (
    <div className={chosen ? "inbox reading" : "inbox"}>
      <Page
        title="Inbox"
        lead={LEADS[view]}
        actions={<Choice label="Whose questions" options={views} value={view} onChange={change} />}
      >
        <div className="desk">
          <section className="card listing" aria-label="Questions">
            <Filters search={search} inbox={view === "decided" ? undefined : inbox} />
            <Loaded load={pages}>
              {() => (
                <>
                  <Lines items={items} chosen={chosen} />
                  {items.length === 0 && !pages.more && <Nothing view={view} filtered={filtered} />}
                  {pages.more && (
                    <button type="button" className="more" onClick={pages.more}>
                      {view === "decided" ? "Look further back" : "Show more"}
                    </button>
                  )}
                </>
              )}
            </Loaded>
          </section>
          {chosen && (
            <Reading key={chosen} takesFocus={search.has("question")} onBack={back}>
              <QuestionCard
                id={chosen}
                after={
                  next && (
                    <a
                      className="button next"
                      href={withSearch(withSearch("#/inbox", Object.fromEntries(search)), { question: next.id })}
                    >
                      Next question
                    </a>
                  )
                }
              />
            </Reading>
          )}
        </div>
      </Page>
    </div>
  );
}

interface ReadingProps {
  takesFocus: boolean;
  onBack(): void;
  children: ReactNode;
}

function Reading({ takesFocus, onBack, children }: ReadingProps): ReactNode {
  const place = useRef<HTMLElement>(null);
  useEffect(() => {
    if (!takesFocus) return;
    place.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [takesFocus]);
  return (
    <section className="chosen" aria-label="The chosen question" tabIndex={-1} ref={place}>
      <button type="button" className="quiet back" onClick={onBack}>
        ← Back to the list
      </button>
      {children}
    </section>
  );
}

const SORTS = { "": "Most urgent", oldest: "Oldest first", newest: "Newest first" };
const DUE = {
  "": "Any deadline",
  overdue: "Overdue",
  "1h": "Due in an hour",
  "1d": "Due in a day",
  "7d": "Due in a week",
};
const KINDS = { "": "Any kind", gate: "Approvals", ask: "Questions", "unknown-outcome": "Unknown outcomes" };

function Filters({ search, inbox }: { search: URLSearchParams; inbox: Inbox | undefined }): ReactNode {
  const select = (label: string, key: string, listed: Readonly<Record<string, string>>): ReactNode => {
    const value = search.get(key) ?? "";
    const options = Object.hasOwn(listed, value) ? listed : { ...listed, [value]: value };
    return (
      <select aria-label={label} value={value} onChange={({ target }) => setSearch({ [key]: target.value })}>
        {Object.entries(options).map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
    );
  };
  return (
    <search>
      <input
        type="search"
        aria-label="Search"
        placeholder="Search by any word or number"
        maxLength={200}
        value={search.get("q") ?? ""}
        onChange={({ target }) => setSearch({ q: target.value }, { replace: true })}
      />
      {inbox && (
        <>
          {select("Sort", "sort", SORTS)}
          {select("Deadline", "due", DUE)}
          {select("Kind", "kind", KINDS)}
          {select("Workflow", "workflow", {
            "": "Any workflow",
            ...Object.fromEntries(inbox.workflows.map((name) => [name, name])),
          })}
          <small role="status">{count(inbox.total, "question")}</small>
        </>
      )}
    </search>
  );
}

function Nothing({ view, filtered }: { view: View; filtered: boolean }): ReactNode {
  if (filtered)
    return (
      <Empty icon="inbox" title="Nothing matches">
        <button type="button" onClick={() => setSearch(FILTERS)}>
          Clear the search and filters
        </button>
      </Empty>
    );
  if (view === "decided")
    return (
      <Empty icon="inbox" title="Nothing yet">
        Each question that you answer is listed here.
      </Empty>
    );
  return (
    <Empty icon="check" title="Nothing is waiting">
      When a run needs an approval or an answer{view === "yours" && " from you"}, it appears here.
    </Empty>
  );
}
