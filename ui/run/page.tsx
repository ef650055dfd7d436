import { type ReactNode, useContext, useMemo, useState } from "react";
import { placeOf } from "../../src/kernel/journal/paths.js";
import { addUsage, NO_USAGE, type Question, type Run, spendOf } from "../../src/kernel/run.js";
import { costText } from "../../src/models/cost-text.js";
import { safe } from "../../src/plumbing/text.js";
import type { WorkflowGraph } from "../../src/workflow/check/graph.js";
import { usePlace } from "../address.js";
import { url } from "../api.js";
import { useNow } from "../clock.js";
import { useLoad } from "../data.js";
import { count, moment } from "../format.js";
import { QuestionCard } from "../inbox/card.js";
import { MeContext } from "../me.js";
import { elapsed } from "../pages/runs.js";
import { Graph } from "../parts/graph.js";
import { Icon } from "../parts/icon.js";
import { Choice, Page, Panel } from "../parts/page.js";
import { Badge, Loaded, Notice } from "../parts/states.js";
import { Labelled, Value } from "../parts/value.js";
import { Actions } from "./actions.js";
import { Audit } from "./audit.js";
import { Detail, Draft, newest, usageText } from "./detail.js";
import { marksOf } from "./marks.js";
import { type Story, useStory } from "./story.js";
import { Timeline } from "./timeline.js";
import { Undone } from "./undone.js";

/** Of a run's open questions and of its replies in progress, each. */
const MOST_AT_ONCE = 3;

export function RunPage({ name: id }: { name: string }): ReactNode {
  const [attempt, setAttempt] = useState(0);
  const story = useStory(id, attempt);
  const load = useLoad<Run>(url`v1/runs/${id}`, { version: `${story.turn} ${attempt}` });
  const graph = useLoad<WorkflowGraph>(url`v1/runs/${id}/graph`);
  const [chosen, setChosen] = useState(usePlace().search.get("at") ?? "");
  const marks = useMemo(() => marksOf(story.lines), [story.lines]);
  const me = useContext(MeContext);
  const started = newest(story, "", "run.started");
  const acts = me.rights.includes("manage") || (me.rights.includes("start") && started?.user === me.name);
  const { data: run } = load;
  const actions = run && acts && (
    <Actions
      run={run}
      chosen={chosen}
      inputs={graph.data?.inputs ?? {}}
      values={started?.inputs ?? {}}
      onChanged={() => setAttempt(attempt + 1)}
    />
  );
  return (
    <Page
      title={run?.workflow ?? "Run"}
      within={["#/runs", "Runs"]}
      badge={run && <Badge status={run.status} />}
      lead={<span className="code">{id}</span>}
      actions={actions}
    >
      <Loaded load={load}>
        {(run) => (
          <>
            {!story.connected && <Notice tone="waiting">The connection was lost. Rejoining…</Notice>}
            {run.error && run.status === "cancelled" && <Notice tone="stopped">{safe(run.error.message)}</Notice>}
            {run.error && run.status !== "cancelled" && (
              <Notice tone="failed">
                <strong>Failed{run.error.path && ` at ${run.error.path}`}.</strong> {safe(run.error.message)}
              </Notice>
            )}
            <Undone run={run} />
            <Figures run={run} story={story} />
            <div className="columns">
              <div className="stack">
                <Panel title="Steps">
                  <Loaded load={graph}>
                    {(graph) => (
                      <Graph
                        graph={graph}
                        marks={marks}
                        chosen={placeOf(chosen)}
                        onChoose={(step) => setChosen(marks.get(step)?.path ?? "")}
                      />
                    )}
                  </Loaded>
                </Panel>
                <History run={run} story={story} chosen={chosen} onChoose={setChosen} />
              </div>
              <div className="stack">
                <Questions run={run} story={story} />
                <Inspector run={run} story={story} chosen={chosen} onClose={() => setChosen("")} />
              </div>
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Figures({ run, story }: { run: Run; story: Story }): ReactNode {
  const now = useNow(1000);
  const { lines } = story;
  const { usage, calls } = useMemo(
    () => ({
      usage: lines.reduce((sum, line) => (line.depth === 0 && line.usage ? addUsage(sum, line.usage) : sum), NO_USAGE),
      calls: lines.filter(({ name }) => name).length,
    }),
    [lines],
  );
  const figures = {
    Started: moment(run.startedAt),
    By: newest(story, "", "run.started")?.user ?? "–",
    Duration: elapsed(run, now),
    Calls: calls.toLocaleString(),
    Tokens: usage.input + usage.output > 0 ? usageText(spendOf(usage).usage) : "–",
    ...(run.cost !== 0 && { Cost: costText(run.cost) }),
  };
  return (
    <dl className="card figures">
      {Object.entries(figures).map(([name, figure]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{figure}</dd>
        </div>
      ))}
    </dl>
  );
}

/** As in the inbox, a card that has closed keeps its place. */
function Questions({ run: { questions }, story }: { run: Run; story: Story }): ReactNode {
  const [seen, setSeen] = useState<readonly Question[]>([]);
  const added = questions.slice(0, MOST_AT_ONCE).filter(({ id }) => !seen.some((other) => other.id === id));
  if (added.length > 0) setSeen([...seen, ...added]);
  return (
    <>
      {seen.map(({ id, path }) => (
        <QuestionCard
          key={id}
          id={id}
          version={questions.some((open) => open.id === id) && story.byPath.get(path)?.length}
        />
      ))}
      {questions.length > MOST_AT_ONCE && (
        <a href="#/inbox">{count(questions.length - MOST_AT_ONCE, "more question")} in the inbox</a>
      )}
    </>
  );
}

const TABS = [
  ["timeline", "Timeline"],
  ["audit", "Audit trail"],
] as const;

function History({
  run,
  story,
  chosen,
  onChoose,
}: {
  run: Run;
  story: Story;
  chosen: string;
  onChoose(path: string): void;
}): ReactNode {
  const [tab, setTab] = useState<"timeline" | "audit">("timeline");
  const [deed, setDeed] = useState(0);
  const now = useNow(500);
  return (
    <Panel title="History" aside={<Choice label="View" options={TABS} value={tab} onChange={setTab} />}>
      {tab === "timeline" ? (
        <Timeline run={run} lines={story.lines} now={now} chosen={chosen} onChoose={onChoose} />
      ) : (
        <Audit
          story={story}
          chosen={deed}
          onChoose={({ seq, path }) => {
            setDeed(seq);
            onChoose(path);
          }}
        />
      )}
    </Panel>
  );
}

function Inspector({
  run,
  story,
  chosen,
  onClose,
}: {
  run: Run;
  story: Story;
  chosen: string;
  onClose(): void;
}): ReactNode {
  const line = story.lines.find(({ path }) => path === chosen);
  if (line) {
    const close = (
      <button type="button" className="quiet" aria-label="Back to the run" onClick={onClose}>
        <Icon name="cross" />
      </button>
    );
    return (
      <div className="inspector">
        <Panel title={<span className="code">{chosen}</span>} aside={close}>
          <div className="stack padded">
            <Detail key={chosen} run={run.id} story={story} line={line} />
          </div>
        </Panel>
      </div>
    );
  }
  return (
    <Panel title="Run">
      <div className="stack padded">
        {[...story.drafts].slice(0, MOST_AT_ONCE).map(([path, text]) => (
          <Labelled key={path} label={`Writing · ${path}`}>
            <Draft text={text} />
          </Labelled>
        ))}
        {run.status === "completed" && (
          <Labelled label="Output">
            <Value value={run.output} />
          </Labelled>
        )}
        <Labelled label="Inputs">
          <Value value={newest(story, "", "run.started")?.inputs ?? {}} />
        </Labelled>
      </div>
    </Panel>
  );
}
