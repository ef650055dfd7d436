import { type ReactNode, useState } from "react";
import type { Run } from "../../src/kernel/run.js";
import type { JsonObject } from "../../src/plumbing/json.js";
import type { Inputs } from "../../src/workflow/check/inputs.js";
import { go } from "../address.js";
import { api, randomId, url } from "../api.js";
import { useAction } from "../data.js";
import { useForm } from "../forms/form.js";
import { schemaOfInputs } from "../forms/inputs.js";
import { Icon } from "../parts/icon.js";
import { Dialog } from "../parts/page.js";
import { Fault } from "../parts/states.js";

interface Props {
  run: Run;
  /** The path that is chosen, from which a fork would run afresh. */
  chosen: string;
  inputs: Inputs;
  values: JsonObject;
  onChanged(): void;
}

const CONFIRMATIONS = {
  cancel: {
    verb: "Cancel the run",
    title: "Cancel this run?",
    text: "It stops for good, and its questions are withdrawn. Each step that has an undo is undone, and the rest stay done.",
  },
  resume: {
    verb: "Retry",
    title: "Retry this run?",
    text: "It goes on from where it failed. No call that succeeded is made again. If it has begun to undo its work, it only finishes that: to go again, fork it.",
  },
};

export function Actions(props: Props): ReactNode {
  const { run, onChanged } = props;
  const [open, setOpen] = useState<"cancel" | "resume" | "fork">();
  const close = (): void => setOpen(undefined);
  // A run that stopped at a limit has undone nothing, and a cancel does that.
  const owesUndos = run.status === "failed" && run.undo && run.undo.standing.length + run.undo.unknown.length > 0;
  return (
    <>
      {run.status === "failed" && (
        <button type="button" className="primary" onClick={() => setOpen("resume")}>
          <Icon name="again" />
          Retry
        </button>
      )}
      <button type="button" onClick={() => setOpen("fork")}>
        <Icon name="fork" />
        Fork
      </button>
      {(run.status === "running" || run.status === "waiting" || owesUndos) && (
        <button type="button" className="danger" onClick={() => setOpen("cancel")}>
          Cancel
        </button>
      )}
      {open === "fork" && <Fork {...props} onClose={close} />}
      {open && open !== "fork" && (
        <Confirm
          {...CONFIRMATIONS[open]}
          onClose={close}
          act={() => api(url`v1/runs/${run.id}/${open}`, {}).then(onChanged)}
        />
      )}
    </>
  );
}

interface ConfirmProps {
  title: string;
  text: string;
  verb: string;
  children?: ReactNode;
  /** Gives nothing if it cannot begin. */
  act(): Promise<unknown> | undefined;
  onClose(): void;
}

function Confirm({ title, text, verb, children, act, onClose }: ConfirmProps): ReactNode {
  const acting = useAction();
  return (
    <Dialog title={title} onClose={onClose}>
      <p className="lead">{text}</p>
      {children}
      <Fault error={acting.error} />
      <form method="dialog" className="buttons">
        <button type="submit">Close</button>
        <button
          type="button"
          className="primary"
          disabled={acting.busy}
          onClick={() => acting.run(async () => act()?.then(onClose))}
        >
          {verb}
        </button>
      </form>
    </Dialog>
  );
}

function Fork({ run, chosen, inputs, values, onClose }: Props & { onClose(): void }): ReactNode {
  const [from, setFrom] = useState(chosen);
  const [latest, setLatest] = useState(false);
  const [id] = useState(() => `fork_${randomId()}`);
  const form = useForm(schemaOfInputs(inputs), { values });
  const fork = (): Promise<void> | undefined => {
    const changed = form.collect();
    const body = { id, latest, inputs: changed, from: from.trim() || undefined };
    return changed && api(url`v1/runs/${run.id}/fork`, body).then(() => go(url`#/runs/${id}`));
  };
  const text =
    "A new run reuses this one's work wherever nothing has changed. It asks before it repeats a side effect.";
  return (
    <Confirm title="Fork this run" text={text} verb="Start the fork" act={fork} onClose={onClose}>
      <label className="field">
        <span>
          Run afresh from <small>optional</small>
        </span>
        <input
          className="code"
          value={from}
          placeholder="A step's path"
          onChange={({ target }) => setFrom(target.value)}
        />
      </label>
      {form.controls}
      <label className="tick">
        <input type="checkbox" checked={latest} onChange={({ target }) => setLatest(target.checked)} />
        Use today's version of the workflow
      </label>
    </Confirm>
  );
}
