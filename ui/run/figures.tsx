import { type ReactNode, useMemo } from "react";
import { addUsage, NO_USAGE, type Run, spendOf, type Usage } from "../../src/kernel/run.js";
import { costText } from "../../src/models/cost-text.js";
import { safe } from "../../src/plumbing/text.js";
import { url } from "../api.js";
import { useNow } from "../clock.js";
import { useLoad } from "../data.js";
import { duration, moment } from "../format.js";
import { runsAt } from "../runs/filter.js";
import { elapsed } from "../runs/table.js";
import type { Followed } from "./follow.js";
import { sumOf } from "./marks.js";
import { itemsText } from "./story.js";

export function usageText({ input, output, cacheRead, cost }: Usage): string {
  const cached = cacheRead > 0 ? ` (${cacheRead.toLocaleString()} cached)` : "";
  return `${input.toLocaleString()} in${cached}, ${output.toLocaleString()} out${typeof cost === "number" ? `, cost ${costText(cost)}` : ""}`;
}

export function Figures({ run, followed: { story, lines } }: { run: Run; followed: Followed }): ReactNode {
  const { id, user, session, labels, parent, cost } = run;
  const { data: forks = [] } = useLoad<Pick<Run, "id" | "status">[]>(url`v1/runs/${id}/forks`, { every: 5000 });
  const { usage, items } = useMemo(() => {
    const outermost = lines.filter(({ depth, status }) => depth === 0 && status !== "skipped");
    const lists = outermost.flatMap((line) => story.itemsOf(line) ?? []);
    return {
      usage: outermost.reduce((sum, line) => addUsage(sum, line.usage ?? NO_USAGE), NO_USAGE),
      items: lists.length > 0 && lists.reduce(sumOf),
    };
  }, [story, lines]);
  const paused = story.pausedWithin(0, Infinity);
  const link = (href: string, text: string): ReactNode => (
    <a key={href} href={href}>
      {safe(text)}
    </a>
  );
  const figures: Record<string, ReactNode> = {
    Started: moment(run.startedAt),
    Duration: (
      <span>
        {duration(elapsed(run, useNow(1000)) - paused)}
        {paused > 0 && <small> and {duration(paused)} until retried</small>}
      </span>
    ),
    Generation: story.newest("", "run.started")?.generation?.toLocaleString(),
    Items: items && itemsText(items),
    Calls: story.calls.toLocaleString(),
    Tokens: usage.input + usage.output > 0 && usageText(spendOf(usage).usage),
    Cost: cost !== 0 && costText(cost),
    User: user && link(runsAt({ user }), user),
    Session: session && link(runsAt({ session }), session),
    Labels:
      Object.keys(labels).length > 0 &&
      Object.entries(labels).map((pair) => link(runsAt({ label: [pair.join("=")] }), pair.join("="))),
    "Forked from": parent && link(url`#/runs/${parent}`, parent),
    Forks: forks.length > 0 && forks.map((fork) => link(url`#/runs/${fork.id}`, `${fork.id} (${fork.status})`)),
  };
  return (
    <dl className="card figures">
      {Object.entries(figures).map(
        ([name, figure]) =>
          figure && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{figure}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
