import { ANSWER, AS, BULK, type CommandSpec, FILTER, LABEL, MODEL, SESSION } from "./spec.js";

/** Starting runs, answering them and reading them. */
export const RUN_COMMANDS: readonly CommandSpec[] = [
  {
    usage: "run <workflow>",
    summary: "run a workflow, by file or name, until it ends or waits",
    options: [
      ["-i, --input <key=value>", "an input, read as its declared type; key=@file reads a file", true],
      ["--inputs <json>", "all inputs, as JSON, or @file for a JSON or YAML file"],
      ["--id <id>", "the run's id; a run that has it is continued"],
      ...SESSION,
      LABEL,
      ["--trace <json>", "the name, tags and metadata of its trace, as JSON, or @file"],
      ["--detach", "only queue the run for a worker, and print its id"],
      MODEL,
      AS,
    ],
    example: "holdfast run refunds -i tickets=@tickets.json",
    load: async () => (await import("../runs/run.js")).run,
  },
  {
    usage: "chat [target]",
    summary: "talk to an agent, a workflow or the router, with replies as they are written and approvals in place",
    options: [
      ["-m, --message <text>", "send just this one (default: each line of standard input)"],
      ["--attach <file>", "an image or a PDF to send with the first message", true],
      ...SESSION,
      LABEL,
      MODEL,
      AS,
    ],
    example: "holdfast chat support --session order-1042 --user dana",
    load: async () => (await import("../runs/chat.js")).chat,
  },
  {
    usage: "questions",
    summary: "list the open questions",
    options: [["--run <id>", "only those of this run"]],
    example: "holdfast questions --json",
    load: async () => (await import("../questions/questions.js")).questions,
  },
  {
    usage: "answer [id] [action]",
    summary: "answer a question, and continue its run; alone on a terminal, go through all that are open",
    options: ANSWER,
    example: "holdfast answer q_5f0c1d2e3a4b5c6d7e8f approve --as finance",
    load: async () => (await import("../questions/answer.js")).answer,
  },
  {
    usage: "signal <correlation> [action]",
    summary: "answer the question that has this correlation, now or when it is asked",
    options: [
      ["--id <id>", "the event's id; a second signal with it does nothing"],
      ["--user <name>", "only a run of this user takes it"],
      ...ANSWER,
    ],
    example: "holdfast signal payment:A-1042 approve --as bank",
    load: async () => (await import("../questions/answer.js")).signal,
  },
  {
    usage: "steer <id> <text>",
    summary: "give a run's agents a message before their next turn; it approves nothing",
    options: [
      ["--path <path>", "give it to every agent under this path, now or later (default: to those at work)"],
      ["--id <id>", "the message's id; a second message with it does nothing"],
      AS,
    ],
    example: 'holdfast steer tides "Leave out the Pacific." --path report',
    load: async () => (await import("../runs/steer.js")).steer,
  },
  {
    usage: "resume [id]",
    summary:
      "continue a run that was interrupted or has failed, or all that filters find; with neither, all that are interrupted or due",
    options: [...BULK, MODEL, AS],
    example: "holdfast resume --status failed --label customer=acme --since 1d",
    load: async () => (await import("../runs/resume.js")).resume,
  },
  {
    usage: "runs",
    summary: "list runs, newest first",
    options: [
      ...FILTER,
      ["--count", "only count them, by status"],
      ["--limit <n>", "how many (default: 100)"],
      ["--after <id>", "the page after this run"],
    ],
    example: "holdfast runs --status failed --label customer=acme --since 1d",
    load: async () => (await import("../runs/runs.js")).runs,
  },
  {
    usage: "show <id>",
    summary: "show what happened in a run",
    options: [
      ["--path <path>", "what the models and tools at this path were sent, and what they said"],
      ["--all", "every step of a long run"],
    ],
    example: "holdfast show order-1042",
    load: async () => (await import("../runs/show.js")).show,
  },
  {
    usage: "events <id>",
    summary: "print a run's events, one JSON object a line",
    options: [
      ["--after <seq>", "only those after this one"],
      ["--follow", "keep printing them until the run ends"],
    ],
    example: "holdfast events order-1042 --follow",
    load: async () => (await import("../runs/events.js")).events,
  },
  {
    usage: "cancel [id]",
    summary: "stop a run, or all that filters find, withdraw its questions, and undo what it has done",
    options: [
      ...BULK,
      AS,
      ["--no-undo", "leave done what it has done. This also cancels a run whose code cannot be loaded"],
    ],
    example: "holdfast cancel order-1042",
    load: async () => (await import("../runs/cancel.js")).cancel,
  },
];
