import { type ReactNode, useCallback, useMemo, useState } from "react";
import type { ExplainedGraph } from "../../src/workflow/check/explain.js";
import { setSearch, usePlace } from "../address.js";
import { Icon } from "../parts/icon.js";
import { Empty, STATUS_ICONS, type Status } from "../parts/states.js";
import { type Drawing, draw, faceHeight, inView, OUTCOME, PADDING } from "./layout.js";
import { conditionOf, summaryOf } from "./summary.js";

/** How a step stands, over all of its items and passes. */
export interface Mark {
  readonly status: Status;
  readonly note: string;
}

interface Marking {
  marks?: ReadonlyMap<string, Mark>;
  chosen: string;
  onChoose(id: string): void;
}

/** More than this takes seconds to lay out, and cannot be read. */
const MOST_STEPS = 400;
const SMALLEST = 0.8;

export function Graph({ graph, ...marking }: Marking & { graph: ExplainedGraph }): ReactNode {
  const [room, setRoom] = useState(0);
  const frame = useCallback((element: HTMLDivElement) => {
    const observer = new ResizeObserver(([entry]) => setRoom(entry?.contentRect.width ?? 0));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  // As text, so that the rest of the address may change without a new layout.
  const open = usePlace().search.getAll("open").join("\n");
  const shown = useMemo(() => inView(graph, open.split("\n")), [graph, open]);
  const drawings = useMemo(
    () => (shown.nodes.length > MOST_STEPS ? [] : [draw(shown, true), draw(shown, false)]),
    [shown],
  );
  const drawing = drawings.find(({ width }) => width * SMALLEST <= room) ?? drawings[1];
  if (graph.nodes.length === 0) {
    return (
      <Empty icon="workflows" title="No steps to draw">
        A workflow in code makes its steps as it runs. A run's timeline lists them.
      </Empty>
    );
  }
  if (!drawing) {
    return (
      <Empty icon="workflows" title="Too many steps to draw">
        It has {graph.nodes.length.toLocaleString()}.
      </Empty>
    );
  }
  return (
    <div className="graph" ref={frame}>
      {room > 0 && (
        <div className="sheet" style={{ zoom: Math.max(SMALLEST, Math.min(1, room / drawing.width)) }}>
          <Block drawing={drawing} {...marking} />
        </div>
      )}
    </div>
  );
}

function Block({ drawing: { boxes, arrows, width, height }, ...marking }: Marking & { drawing: Drawing }): ReactNode {
  return (
    <div className="block" style={{ width, height }}>
      <svg width={width} height={height} aria-hidden="true">
        <marker id="head" viewBox="0 0 8 8" refX={7} refY={4} markerWidth={6} markerHeight={6} orient="auto">
          <path d="M0 0L8 4L0 8z" />
        </marker>
        {arrows.map(({ edge: { from, to, again }, path, label, at }) => (
          <g key={`${from} ${to} ${label}`} className={again ? "again" : undefined}>
            <path d={path} markerEnd="url(#head)" />
            <text {...at}>{label}</text>
          </g>
        ))}
      </svg>
      {boxes.map((box) => (
        <Box key={box.node.id} box={box} {...marking} />
      ))}
    </div>
  );
}

function Box({
  box: { node, inside, x, y, width, height },
  ...marking
}: Marking & { box: Drawing["boxes"][number] }): ReactNode {
  const { marks, chosen, onChoose } = marking;
  const open = usePlace().search.getAll("open");
  const style = { left: x, top: y, width, height };
  if (node.kind === OUTCOME) {
    return (
      <span className="outcome" style={style}>
        {node.name}
      </span>
    );
  }
  const mark = marks?.get(node.id);
  const state = mark?.status ?? (marks ? "pending" : "plain");
  const [summary, condition] = [summaryOf(node), conditionOf(node)];
  const toggle = (): void =>
    setSearch({ open: open.includes(node.id) ? open.filter((id) => id !== node.id) : [...open, node.id] });
  return (
    <div className={`step ${state}${inside ? " holder" : ""}${chosen === node.id ? " chosen" : ""}`} style={style}>
      <div className="head" style={{ height: faceHeight(node) - 2 }}>
        <div className="face" title={[node.description, summary, condition].filter(Boolean).join("\n")}>
          <span className="sign" aria-hidden="true">
            {mark ? <Icon name={STATUS_ICONS[mark.status]} /> : node.kind[0]}
          </span>
          <span>
            <span className="named">
              <button
                type="button"
                aria-label={`${node.name}, ${marks ? state : summary}`}
                aria-pressed={chosen === node.id}
                onClick={() => onChoose(node.id)}
              >
                {node.name}
              </button>
              <small>{mark?.note}</small>
            </span>
            <small>{summary}</small>
            {condition && <small>{condition}</small>}
          </span>
        </div>
        {node.workflow && (
          <button
            type="button"
            className="quiet"
            aria-label={`Steps of ${node.name}`}
            aria-expanded={open.includes(node.id)}
            onClick={toggle}
          >
            <Icon name={open.includes(node.id) ? "dash" : "plus"} />
          </button>
        )}
      </div>
      {inside && (
        <div style={{ padding: `0 ${PADDING - 1}px` }}>
          <Block drawing={inside} {...marking} />
        </div>
      )}
    </div>
  );
}
