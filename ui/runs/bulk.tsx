import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import type { BulkResult } from "../../src/client/bulk/bulk.js";
import { api, asRefusal } from "../api.js";
import { refresh } from "../data.js";
import { count } from "../format.js";
import { Confirm } from "../parts/confirm.js";
import { Icon } from "../parts/icon.js";
import { Fault, Skeleton } from "../parts/states.js";
import type { Filter } from "./filter.js";

const MOST_NAMED = 5;

const ACTIONS = {
  resume: {
    verb: "Retry",
    doing: "Retrying",
    text: "Each goes on from where it failed, on the version of the workflow that it began with. No call that succeeded is made again.",
  },
  cancel: {
    verb: "Cancel",
    doing: "Cancelling",
    text: "Each stops for good. Its questions are withdrawn, and each step that has an undo is undone. A call that is under way may still take effect.",
  },
};

interface Props {
  filter: Filter;
  /** Is told, in words, what has begun. */
  onBegun(text: string): void;
}

/** Acts on all that a filter finds. The filter must have a status, so that one slip cannot reach every run. */
export function BulkButton({ filter, onBegun }: Props): ReactNode {
  const [open, setOpen] = useState(false);
  const { status } = filter;
  if (status !== "failed" && status !== "running" && status !== "waiting") return null;
  const action = status === "failed" ? "resume" : "cancel";
  return (
    <>
      <button type="button" className={action === "cancel" ? "danger" : "primary"} onClick={() => setOpen(true)}>
        {action === "resume" && <Icon name="again" />}
        {ACTIONS[action].verb} all
      </button>
      {open && <BulkDialog action={action} filter={filter} onBegun={onBegun} onClose={() => setOpen(false)} />}
    </>
  );
}

function BulkDialog({
  action,
  filter,
  onBegun,
  onClose,
}: Props & { action: keyof typeof ACTIONS; onClose(): void }): ReactNode {
  const { verb, doing, text } = ACTIONS[action];
  const path = `v1/bulk/${action}`;
  const { label = [], ...rest } = filter;
  const selector = { ...rest, labels: Object.fromEntries(label.map((pair) => pair.split(/=(.*)/s, 2))) };
  const { data, error } = useQuery({
    queryKey: [path, filter],
    staleTime: Infinity,
    queryFn: () => api<BulkResult & { ids: string[] }>(path, { ...selector, dryRun: true }),
  });
  const runs = data ? count(data.found, "run") : "runs";
  const act = async (): Promise<void> => {
    // A run that has come to match since the count was not agreed to.
    const { found } = await api<BulkResult>(path, { ...selector, ids: data?.ids ?? [] });
    onBegun(`${doing} ${count(found, "run")}. The server goes on with it if you leave.`);
    void refresh("v1/run");
  };
  return (
    <Confirm
      title={`${verb} ${runs}?`}
      text={text}
      verb={`${verb} ${runs}`}
      ready={!!data?.found}
      act={act}
      onClose={onClose}
    >
      <Fault error={error && asRefusal(error)} />
      {!data && !error && <Skeleton />}
      {data && (
        <ul className="listed">
          {data.runs.slice(0, MOST_NAMED).map(({ id, workflow }) => (
            <li key={id}>
              {workflow} <small className="code">{id}</small>
            </li>
          ))}
          {data.found > MOST_NAMED && <li>and {(data.found - MOST_NAMED).toLocaleString()} more</li>}
        </ul>
      )}
    </Confirm>
  );
}
