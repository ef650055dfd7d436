import type { ReactNode } from "react";
import type { RunEvent } from "../../src/events/event.js";
import { safe } from "../../src/plumbing/text.js";
import { setSearch, usePlace } from "../address.js";
import { moment } from "../format.js";
import { Rows } from "../parts/rows.js";
import { deedOf } from "./deeds.js";
import type { Story } from "./story.js";

export function Audit({ story: { deeds } }: { story: Story }): ReactNode {
  const chosen = Number(usePlace().search.get("seq"));
  const choose = ({ seq, path }: RunEvent, byKey: boolean): void => setSearch({ seq, at: path }, { replace: byKey });
  return (
    <Rows label="Audit trail" items={deeds} chosen={deeds.findIndex(({ seq }) => seq === chosen)} onChoose={choose}>
      {(event) => (
        <div className="deed" title={deedOf(event)}>
          <small>{moment("decision" in event ? event.decision.at : event.at)}</small>
          <span>{safe(deedOf(event) ?? "")}</span>
          <small className="code roomy">{event.path}</small>
        </div>
      )}
    </Rows>
  );
}
