import type { ReactNode } from "react";
import { useAction } from "../data.js";
import { Dialog } from "./page.js";
import { Fault } from "./states.js";

interface Props {
  title: string;
  text: string;
  verb: string;
  /** False while there is nothing to act on. */
  ready?: boolean;
  children?: ReactNode;
  /** Gives nothing if it cannot begin. */
  act(): Promise<unknown> | undefined;
  onClose(): void;
}

export function Confirm({ title, text, verb, ready = true, children, act, onClose }: Props): ReactNode {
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
          disabled={acting.busy || !ready}
          onClick={() => acting.run(async () => act()?.then(onClose))}
        >
          {verb}
        </button>
      </form>
    </Dialog>
  );
}
