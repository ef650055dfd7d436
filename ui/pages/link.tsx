import type { ReactNode } from "react";
import type { QuestionView } from "../../src/client/access/audience.js";
import { url } from "../api.js";
import { useLoad } from "../data.js";
import { Brand } from "../parts/icon.js";
import { Asked } from "../parts/question.js";

/** Where an approval link leads. Opening it changes nothing. */
export function LinkPage({ token }: { token: string }): ReactNode {
  const path = url`signed/approvals/${token}`;
  const load = useLoad<QuestionView & { approver: string }>(path);
  return (
    <main className="page narrow linked">
      <header>
        <h1>
          <Brand />
        </h1>
        {load.data && <span className="lead">Answering as {load.data.approver}</span>}
      </header>
      <Asked load={load} answerAt={path} />
    </main>
  );
}
