import { AS, BULK, type CommandSpec, FILTER, MODEL } from "./spec.js";

export const INSPECTING: readonly CommandSpec[] = [
  {
    usage: "runs",
    summary: "list runs, newest first",
    options: [
      ...FILTER,
      ["--count", "only count them, by status"],
      ["--limit <n>", "how many to list (default: 100)"],
      ["--after <id>", "list the page after this run"],
    ],
    example: "holdfast runs --status failed --label customer=acme --since 1d",
    load: async () => (await import("../runs/runs.js")).runs,
  },
  {
    usage: "show <id>",
    summary: "show a run's steps and results",
    options: [
      ["--path <path>", "show the model and tool calls of this step, with their results"],
      ["--all", "show every step of a long run"],
    ],
    example: "holdfast show order-1042",
    load: async () => (await import("../runs/show.js")).show,
  },
  {
    usage: "events <id>",
    summary: "print a run's events as JSON Lines",
    options: [
      ["--after <seq>", "only the events after this sequence number"],
      ["--follow", "keep printing them until the run ends"],
    ],
    example: "holdfast events order-1042 --follow",
    load: async () => (await import("../runs/events.js")).events,
  },
  {
    usage: "plan <id>",
    summary: "print a team's plan as a workflow file",
    options: [["--path <path>", "the team step, if the run has several"]],
    example: "holdfast plan report-7 > workflows/report-plan.yaml",
    load: async () => (await import("../runs/plan.js")).plan,
  },
  {
    usage: "stats",
    summary: "count runs, open questions and queued work",
    example: "holdfast stats",
    load: async () => (await import("../runs/stats.js")).stats,
  },
];

export const REPAIRING: readonly CommandSpec[] = [
  {
    usage: "resume [id]",
    summary: "continue interrupted or failed runs",
    details: "Give a run's id, or filters. With neither, it continues every run that is interrupted or due.",
    options: [...BULK, MODEL, AS],
    example: "holdfast resume --status failed --label customer=acme --since 1d",
    load: async () => (await import("../runs/resume.js")).resume,
  },
  {
    usage: "cancel [id]",
    summary: "cancel runs and undo their completed steps",
    details: "Give a run's id, or filters. Open questions are withdrawn, and each completed step's undo runs.",
    options: [...BULK, AS, ["--no-undo", "skip the undo steps; also works if the run's code cannot be loaded"]],
    example: "holdfast cancel order-1042",
    load: async () => (await import("../runs/cancel.js")).cancel,
  },
  {
    usage: "fork <id>",
    summary: "rerun from a step, reusing a run's earlier results",
    details: "It starts a new run. The original does not change.",
    options: [
      ["--from <path>", "the step to rerun, with the steps that depend on it (default: only what has changed)"],
      ["--latest", "use the current version of the workflow"],
      ["-i, --input <key=value>", "an input to change", true],
      ["--inputs <json>", "inputs to change, as JSON, or @file"],
      ["--id <id>", "the fork's id"],
      MODEL,
      AS,
    ],
    example: "holdfast fork order-1042 --from summary --latest",
    load: async () => (await import("../runs/fork.js")).fork,
  },
  {
    usage: "migrate [id...]",
    summary: "move waiting runs to the current version of their workflow",
    options: [
      ["--dry-run", "only list the runs that could move"],
      ["--workflow <workflow>", "only the runs of this workflow"],
      ["--keep-answers", "keep recorded replies and answers, even if their prompt or question has changed"],
    ],
    example: "holdfast migrate --dry-run",
    load: async () => (await import("../runs/migrate.js")).migrate,
  },
];
