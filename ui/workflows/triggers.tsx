import type { ReactNode } from "react";
import type { TriggerView, WorkflowView } from "../../src/server/api/views.js";
import { Panel } from "../parts/page.js";
import { Fault } from "../parts/states.js";
import { Labelled } from "../parts/value.js";

export function Triggers({ workflow: { triggers, blocked } }: { workflow: WorkflowView }): ReactNode {
  return (
    <Panel title="Triggers">
      <div className="stack padded">
        {triggers.map((trigger) =>
          trigger.kind === "cron" ? (
            <Schedule key={trigger.name} trigger={trigger} blocked={blocked !== null} />
          ) : (
            <Labelled key={trigger.name} label={`${trigger.name} · ${trigger.scheme}`}>
              <div className="value code">POST {String(new URL(`.${trigger.path}`, location.href))}</div>
            </Labelled>
          ),
        )}
      </div>
    </Panel>
  );
}

function timeIn(time: string, timeZone?: string): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short", timeZone });
}

function Schedule({ trigger, blocked }: { trigger: TriggerView & { kind: "cron" }; blocked: boolean }): ReactNode {
  const { name, cron, timezone, next, fault } = trigger;
  return (
    <Labelled label={`${name} · ${timezone}`}>
      <div className="value code">{cron}</div>
      {blocked || fault ? (
        <Fault error={{ message: fault ?? "It starts no run until the workflow can start." }} />
      ) : next ? (
        <small>
          Next: {timeIn(next, timezone)} in {timezone}
          {timeIn(next) !== timeIn(next, timezone) && `, which is ${timeIn(next)} your time`}
        </small>
      ) : (
        <small>It will not fire again.</small>
      )}
    </Labelled>
  );
}
