import type { ReactNode } from "react";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18";

/** Strokes on a grid of 24. */
const PATHS = {
  inbox: "M4 13l2.5-8h11l2.5 8v6H4zM4 13h5l1 2.5h4l1-2.5h5",
  chart: "M6 19v-6M12 19V5M18 19v-9",
  copy: "M9 9h10v10H9zM5 15V5h10",
  runs: "M3 12h4l3-7 4 14 3-7h4",
  workflows: "M4 4h6v6H4zM14 14h6v6h-6zM7 10v4a3 3 0 0 0 3 3h4",
  evals: "M9 4h6M10 4v6l-5 10h14l-5-10V4M7.5 15h9",
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  check: "M5 12.5l4.5 4.5L19 7.5",
  cross: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  clock: `${RING}M12 7.5V12l3 2`,
  alert: `${RING}M12 7.5v5.5M12 16.5v.01`,
  pause: "M9 6v12M15 6v12",
  plus: "M6 12h12M12 6v12",
  dash: "M6 12h12",
  spin: "M12 4a8 8 0 1 1-8 8",
  play: "M8 5.5v13l10.5-6.5z",
  again: "M19 12a7 7 0 1 1-2.3-5.2M18 3.5v4h-4",
  fork: "M7 4v16M17 4v3c0 4-10 3-10 8",
  people: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M5 20c1-3.5 3.5-5 7-5s6 1.5 7 5",
  hook: "M13 3L5 13.5h6L10 21l9-11h-6.5z",
  stop: "M7 7h10v10H7z",
  clip: "M16 8v8a4 4 0 0 1-8 0V6.5a2.75 2.75 0 0 1 5.5 0V16a1.5 1.5 0 0 1-3 0V8",
  file: "M6 3.5h8l4 4v13H6zM13.5 3.5V8H18",
  send: "M12 19V5M6 11l6-6 6 6",
  theme: `${RING}M12 3v18M12 8l5-3M12 13l8.5-4.5M12 18l9-5`,
  leave: "M10 5H5v14h5M10 12h10M16.5 8.5L20 12l-3.5 3.5",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): ReactNode {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function Brand(): ReactNode {
  return (
    <span className="brand">
      <img src="icon.svg" alt="" width={26} height={26} />
      Holdfast
    </span>
  );
}
