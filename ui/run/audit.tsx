import type { ReactNode } from "react";
import type { RunEvent } from "../../src/events/event.js";
import { safe } from "../../src/plumbing/text.js";
import { setSearch, usePlace } from "../address.js";
import { moment } from "../format.js";
import { Rows } from "../parts/rows.js";
import { deedOf } from "./deeds.js";
import type { Story } from "./story.js";

export function Audit({ story }: { story: Story }): ReactNode {
  const { deeds } = story;
  const textOf = (event: RunEvent): string =>
    safe(deedOf(event, story.newest(event.path, "question.raised", "question.reused")?.question) ?? "");
  const chosen = Number(usePlace().search.get("seq"));
  const choose = ({ seq, path }: RunEvent, byKey: boolean): void => setSearch({ seq, at: path }, { replace: byKey });
  return (
    <Rows label="Audit trail" items={deeds} chosen={deeds.findIndex(({ seq }) => seq === chosen)} onChoose={choose}>
      {(event) => (
        <div className="deed" title={textOf(event)}>
          <small>{moment("decision" in event ? event.decision.at : event.at)}</small>
          <span>{textOf(event)}</span>
          <small className="code roomy">{event.path}</small>
        </div>
      )}
    </Rows>
  );
}
