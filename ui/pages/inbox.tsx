import { type ReactNode, useState } from "react";
import type { Question } from "../../src/kernel/run.js";
import { url } from "../api.js";
import { useLoad } from "../data.js";
import { useRight } from "../me.js";
import { Choice, Page } from "../parts/page.js";
import { QuestionCard } from "../parts/question.js";
import { Empty, Loaded } from "../parts/states.js";

const PAGE = 20;
const LOOK_AGAIN = 2000;

export function InboxPage(): ReactNode {
  const reads = useRight("read");
  const [yours, setYours] = useState(!reads);
  const whose = [
    [false, "Everyone's"],
    [true, "Yours"],
  ] as const;
  return (
    <Page
      narrow
      title="Inbox"
      lead="What is waiting for a person, oldest first."
      actions={reads && <Choice label="Whose questions" options={whose} value={yours} onChange={setYours} />}
    >
      <Questions key={String(yours)} yours={yours} />
    </Page>
  );
}

/** One page of questions, and on request the next. */
function Questions({ yours, after }: { yours: boolean; after?: string | undefined }): ReactNode {
  const from = after === undefined ? "" : url`&after=${after}`;
  const load = useLoad<Question[]>(`v1/questions?yours=${yours}&limit=${PAGE}${from}`, { every: LOOK_AGAIN });
  // A card stays where it is once it has closed. Otherwise the next would slide under a finger that was about to approve.
  const [seen, setSeen] = useState<readonly string[]>([]);
  const [next, setNext] = useState<string>();
  const open = load.data?.map(({ id }) => id) ?? [];
  const voting = new Set(load.data?.flatMap(({ id, quorum = 1 }) => (quorum > 1 ? id : [])));
  const added = next === undefined ? open.filter((id) => !seen.includes(id)) : [];
  if (added.length > 0) setSeen([...seen, ...added]);
  return (
    <Loaded load={load}>
      {() => (
        <>
          {seen.length === 0 && after === undefined && (
            <Empty icon="check" title="Nothing is waiting">
              When a run needs an approval or an answer{yours && " from you"}, it appears here.
            </Empty>
          )}
          {seen.map((id) => (
            <QuestionCard
              key={id}
              id={id}
              version={open.includes(id)}
              every={voting.has(id) ? LOOK_AGAIN : undefined}
            />
          ))}
          {next !== undefined && <Questions yours={yours} after={next} />}
          {next === undefined && open.length === PAGE && (
            <button type="button" onClick={() => setNext(open.at(-1))}>
              Show more
            </button>
          )}
        </>
      )}
    </Loaded>
  );
}
