import type { ReactNode } from "react";
import { duration, moment } from "../format.js";
import { Icon } from "../parts/icon.js";

const MINUTE = 60_000;
const SOON = 60 * MINUTE;

export function Deadline({ at, now }: { at: string | null; now: number }): ReactNode {
  if (at === null) return null;
  const left = Date.parse(at) - now;
  const text = left < MINUTE ? "Under a minute" : duration(left - (left % MINUTE));
  return (
    <span className={left < SOON ? "badge failed" : "badge waiting"} title={moment(at)}>
      <Icon name="clock" />
      {left <= 0 ? "Past its deadline" : `${text} left`}
    </span>
  );
}
