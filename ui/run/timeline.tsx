import { type ReactNode, useDeferredValue, useMemo, useState } from "react";
import type { Line } from "../../src/events/outline.js";
import { progressText } from "../../src/events/progress-text.js";
import type { Run } from "../../src/kernel/run.js";
import { safe } from "../../src/plumbing/text.js";
import { setSearch, usePlace } from "../address.js";
import { useNow } from "../clock.js";
import { count, duration, moment } from "../format.js";
import { Icon } from "../parts/icon.js";
import { Rows } from "../parts/rows.js";
import { Empty, STATUS_ICONS } from "../parts/states.js";
import type { Followed } from "./follow.js";
import { itemsText, type Story } from "./story.js";

function matching(story: Story, lines: readonly Line[], text: string): readonly Line[] {
  if (text === "") return lines;
  const pattern = new RegExp(
    text.replace(/[^\w\s]/g, (mark) => (mark < "\x7f" ? `\\${mark}` : mark)),
    "i",
  );
  const has = (field: string | undefined): boolean => field !== undefined && pattern.test(field);
  return lines.filter(
    (line) =>
      has(line.path) || has(line.status) || has(line.name) || has(line.error?.message) || has(story.previewOf(line)),
  );
}

function noteOf(story: Story, line: Line): string {
  const { kind, name, status, route, undo, retries, progress } = line;
  const [items, wake] = [story.itemsOf(line), story.wakeOf(line)];
  const notes = [
    route ? `→ ${route.outcome}` : (story.previewOf(line) ?? name ?? kind),
    items && itemsText(items),
    status === "running" && progress && progressText(progress.value),
    retries && `retried ${retries}×`,
    wake && `until ${moment(wake.at)}`,
    status === "interrupted" && "may have taken effect",
    undo === "undone" && "undone",
  ];
  return safe(notes.filter(Boolean).join(" · ").slice(0, 200));
}

export function Timeline({ run, followed: { story, lines } }: { run: Run; followed: Followed }): ReactNode {
  const { search } = usePlace();
  const [typed, chosen] = [search.get("find") ?? "", search.get("at")];
  const filter = useDeferredValue(typed.trim());
  const shown = useMemo(() => matching(story, lines, filter), [story, lines, filter]);
  const position = useMemo(() => shown.findIndex(({ path }) => path === chosen), [shown, chosen]);
  // Once it has been seen running, it is followed to its end.
  const [live, setLive] = useState(false);
  if (!live && run.status === "running") setLive(true);

  // The bars leave out the time that the run spent failed, which would squeeze all the work into two slivers.
  const start = Date.parse(lines[0]?.startedAt ?? run.startedAt);
  const now = useNow(500);
  const end = Math.max(Date.parse(story.last?.at ?? run.updatedAt), run.status === "running" ? now : 0);
  const along = (time: number): number => Math.max(0, time - start - story.pausedWithin(start, time));
  const percent = (time: number): number => Math.min(100, (100 * along(time)) / Math.max(1, along(end)));
  return (
    <>
      <div className="toolbar">
        <input
          type="search"
          aria-label="Filter the timeline"
          placeholder="Filter by path, tool, status, error or an item's value"
          value={typed}
          onChange={({ target }) => setSearch({ find: target.value }, { replace: true })}
        />
        <small>{count(shown.length, "row")}</small>
      </div>
      {shown.length === 0 ? (
        <Empty icon="runs" title={filter ? "Nothing matches" : "No step has begun"} />
      ) : (
        <Rows
          label="Timeline"
          items={shown}
          chosen={position}
          follow={live && !filter}
          onChoose={({ path }, byKey) => setSearch({ at: path }, { replace: byKey })}
        >
          {(line) => {
            const { path, label, depth, status, startedAt, endedAt } = line;
            const [from, to] = [percent(Date.parse(startedAt)), percent(endedAt ? Date.parse(endedAt) : end)];
            const took = status === "skipped" ? undefined : story.took(line);
            return (
              <div className={`line ${status}`}>
                <span className="name" style={{ paddingLeft: filter ? 0 : depth * 14 }}>
                  <span className="state" role="img" aria-label={status}>
                    <Icon name={STATUS_ICONS[status]} />
                  </span>
                  <span>{safe(filter ? path : label)}</span>
                  <small>{noteOf(story, line)}</small>
                </span>
                <span className="track">
                  {status !== "skipped" && <span style={{ marginLeft: `${from}%`, width: `${to - from}%` }} />}
                </span>
                <small className="number">{took !== undefined && duration(took)}</small>
              </div>
            );
          }}
        </Rows>
      )}
    </>
  );
}
