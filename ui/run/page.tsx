import { type ReactNode, useContext } from "react";
import { placeOf } from "../../src/kernel/journal/paths.js";
import type { Run } from "../../src/kernel/run.js";
import type { RunSteps } from "../../src/server/api/views.js";
import { setSearch, usePlace } from "../address.js";
import { url } from "../api.js";
import { type Load, useLoad } from "../data.js";
import { Graph } from "../graph/graph.js";
import { StepFacts } from "../graph/step.js";
import { MeContext } from "../me.js";
import { Inspector } from "../parts/inspector.js";
import { Choice, Page, Panel } from "../parts/page.js";
import { Badge, Loaded } from "../parts/states.js";
import { Labelled } from "../parts/value.js";
import { lastList } from "../runs/filter.js";
import { Actions } from "./actions.js";
import { Audit } from "./audit.js";
import { Writing } from "./conversation.js";
import { Data } from "./data.js";
import { Detail } from "./detail.js";
import { Figures } from "./figures.js";
import { type Followed, useFollowed } from "./follow.js";
import { StepLink } from "./link.js";
import { Notices } from "./notices.js";
import { Questions } from "./questions.js";
import { Steering } from "./steering.js";
import { Timeline } from "./timeline.js";

const MOST_DRAFTS = 3;

interface Props {
  run: Run;
  followed: Followed;
}

export function RunPage({ name: id }: { name: string }): ReactNode {
  const followed = useFollowed(id);
  const { story } = followed;
  const load = useLoad<Run>(url`v1/runs/${id}`, { version: story.turn });
  const { data: run } = load;
  // A run moves up a queue, or is held, with no event of its own. A second observer of the same query looks again for that.
  const unended = run?.status === "running" || run?.status === "waiting";
  useLoad(unended ? url`v1/runs/${id}` : undefined, { every: 3000 });
  // Whether the workflow has been edited matters to whoever is about to retry.
  const steps = useLoad<RunSteps>(url`v1/runs/${id}/steps`, {
    version: story.newest("", "run.migrated")?.seq,
    every: run?.status === "failed" ? 2000 : undefined,
  });
  const me = useContext(MeContext);
  const acts = me.rights.includes("manage") || (me.rights.includes("start") && run?.user === me.name);
  return (
    <Page
      title={run?.workflow ?? "Run"}
      within={[lastList(), "Runs"]}
      badge={run && <Badge status={run.status} />}
      lead={<span className="code">{id}</span>}
      actions={run && acts && <Actions run={run} followed={followed} steps={steps.data} />}
    >
      <Loaded load={load}>
        {(run) => (
          <>
            <Notices run={run} followed={followed} />
            <Figures run={run} followed={followed} />
            <div className="columns">
              <div className="stack">
                {steps.data?.nodes.length !== 0 && <Steps steps={steps} followed={followed} />}
                <History run={run} followed={followed} />
              </div>
              <div className="stack beside">
                <Chosen run={run} followed={followed} steps={steps.data} />
                <Questions run={run} story={story} />
                <Steering run={run} story={story} acts={acts} />
                <Whole run={run} followed={followed} />
              </div>
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Steps({ steps, followed: { marks } }: { steps: Load<RunSteps>; followed: Followed }): ReactNode {
  const chosen = placeOf(usePlace().search.get("at") ?? "");
  const choose = (step: string): void => setSearch({ at: marks.get(step)?.path ?? step });
  return (
    <Panel title="Steps" aside={steps.data?.outdated && <small>The workflow has been edited since.</small>}>
      <Loaded load={steps}>{(graph) => <Graph graph={graph} marks={marks} chosen={chosen} onChoose={choose} />}</Loaded>
    </Panel>
  );
}

const VIEWS = [
  ["", "Timeline"],
  ["audit", "Audit trail"],
] as const;

function History({ run, followed }: Props): ReactNode {
  const view = usePlace().search.get("view") ?? "";
  const { last } = followed.story;
  const behind = !last || Date.parse(last.at) < Date.parse(run.updatedAt);
  const title = <>History {behind && followed.lines.length > 1000 && <small>still loading…</small>}</>;
  return (
    <Panel
      title={title}
      aside={<Choice label="View" options={VIEWS} value={view} onChange={(view) => setSearch({ view })} />}
    >
      {view === "audit" ? <Audit story={followed.story} /> : <Timeline run={run} followed={followed} />}
    </Panel>
  );
}

function Chosen({ run, followed: { story }, steps }: Props & { steps: RunSteps | undefined }): ReactNode {
  const path = usePlace().search.get("at") ?? "";
  const line = story.outline.line(path);
  const node = line?.kind === "item" ? undefined : steps?.nodes.find(({ id }) => id === placeOf(path));
  if (!line && !node) return null;
  return (
    <Inspector path={path}>
      {line ? <Detail run={run.id} story={story} line={line} /> : <p className="lead">It has not begun.</p>}
      {node && steps && <StepFacts graph={steps} node={node} />}
    </Inspector>
  );
}

/** What the run was given and gave, and what its models are writing. */
function Whole({ run, followed: { story } }: Props): ReactNode {
  return (
    <Panel title="Run">
      <div className="stack padded">
        {[...story.drafts].slice(0, MOST_DRAFTS).map(([path, draft]) => (
          <Labelled
            key={path}
            label={
              <>
                Writing · <StepLink path={path} />
              </>
            }
          >
            <Writing draft={draft} />
          </Labelled>
        ))}
        {run.status === "completed" && <Data label="Output" value={run.output} />}
        <Data label="Inputs" value={story.newest("", "run.started")?.inputs} />
      </div>
    </Panel>
  );
}
