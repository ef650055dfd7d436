import { type ReactNode, useState } from "react";
import type { Question, Run } from "../../src/kernel/run.js";
import { withSearch } from "../address.js";
import { count } from "../format.js";
import { QuestionCard } from "../inbox/card.js";
import type { Story } from "./story.js";

const MOST_AT_ONCE = 3;

/** As in the inbox, a card that has closed keeps its place. */
export function Questions({ run: { id: run, questions }, story }: { run: Run; story: Story }): ReactNode {
  const [seen, setSeen] = useState<readonly Question[]>([]);
  const added = questions.slice(0, MOST_AT_ONCE).filter(({ id }) => !seen.some((other) => other.id === id));
  if (added.length > 0) setSeen([...seen, ...added]);
  return (
    <>
      {seen.map(({ id, path }) => (
        <QuestionCard
          key={id}
          id={id}
          version={`${questions.some((open) => open.id === id)} ${story.at(path).length}`}
        />
      ))}
      {questions.length > MOST_AT_ONCE && (
        <a href={withSearch("#/inbox", { q: run })}>
          {count(questions.length - MOST_AT_ONCE, "more question")} in the inbox
        </a>
      )}
    </>
  );
}
