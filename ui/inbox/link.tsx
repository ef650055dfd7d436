import { type ReactNode, useEffect } from "react";
import type { QuestionView } from "../../src/client/access/audience.js";
import { own } from "../../src/plumbing/json.js";
import { url } from "../api.js";
import { Brand } from "../parts/icon.js";
import { Empty } from "../parts/states.js";
import { ThemeButton } from "../parts/theme.js";
import { Asked, useQuestion } from "./card.js";

/** No second try mends these. */
const DEAD: Readonly<Record<string, readonly [title: string, text: string]>> = {
  link_expired: ["This link has expired", "It takes no answer any more. The question may still be open."],
  bad_signature: [
    "This link does not work",
    "A part of it may be missing. Open it again from the message that it came in.",
  ],
  not_approver: ["This link no longer works", "The person that it was sent to may not answer this question now."],
  unknown_question: ["This question has gone", "It has been deleted, and needs no answer."],
};

/** Where an approval link leads. Opening it changes nothing. */
export function LinkPage({ token }: { token: string }): ReactNode {
  const path = url`signed/approvals/${token}`;
  const load = useQuestion<QuestionView & { approver: string }>(path);
  const dead = own(DEAD, load.error?.code ?? "");
  useEffect(() => {
    document.title = "Your answer · Holdfast";
  }, []);
  return (
    <main className="page narrow linked">
      <header>
        <h1>
          <Brand />
        </h1>
        <ThemeButton />
      </header>
      {dead ? (
        <div className="card" role="alert">
          <Empty icon="clock" title={dead[0]}>
            {dead[1]}{" "}
            <a className="button" href="#/inbox">
              Sign in to see your inbox
            </a>
          </Empty>
        </div>
      ) : (
        <Asked load={load} desk={{ readAt: path, answerAt: path, name: load.data?.approver ?? "" }} />
      )}
    </main>
  );
}
