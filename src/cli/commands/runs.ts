import { ANSWER, AS, type CommandSpec, LABEL, MODEL, SESSION } from "./spec.js";

export const RUNNING: readonly CommandSpec[] = [
  {
    usage: "run <workflow>",
    summary: "run a workflow until it ends or waits",
    details: "Give the workflow's name or its file.",
    options: [
      ["-i, --input <key=value>", "an input, read as its declared type; key=@file reads a file", true],
      ["--inputs <json>", "all inputs, as JSON, or @file for a JSON or YAML file"],
      ["--id <id>", "the run's id; if the run exists, it is continued"],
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
    summary: "chat with an agent, a workflow or the router",
    details: "Replies are streamed. On a terminal, you approve tool calls in the chat.",
    options: [
      ["-m, --message <text>", "send one message and exit (default: each line of standard input)"],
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
    usage: "steer <id> <text>",
    summary: "send a message to the agents of a run in progress",
    details: "They read it before their next turn. A message approves nothing.",
    options: [
      ["--path <path>", "send it to every agent under this step, now or later (default: the active agents)"],
      ["--id <id>", "an idempotency key; a second message with it is ignored"],
      AS,
    ],
    example: 'holdfast steer tides "Leave out the Pacific." --path report',
    load: async () => (await import("../runs/steer.js")).steer,
  },
];

export const ANSWERING: readonly CommandSpec[] = [
  {
    usage: "questions",
    summary: "list pending approvals and other open questions",
    options: [["--run <id>", "only this run's questions"]],
    example: "holdfast questions --json",
    load: async () => (await import("../questions/questions.js")).questions,
  },
  {
    usage: "answer [id] [action]",
    summary: "approve, reject or answer a question, and continue its run",
    details: "With no arguments, on a terminal, it asks you each open question.",
    options: ANSWER,
    example: "holdfast answer q_5f0c1d2e3a4b5c6d7e8f approve --as finance",
    load: async () => (await import("../questions/answer.js")).answer,
  },
  {
    usage: "signal <correlation> [action]",
    summary: "send an external event to a run that waits for it",
    details:
      "It answers the question with this correlation. A signal that arrives early is kept until the question is asked.",
    options: [
      ["--id <id>", "an idempotency key; a second signal with it is ignored"],
      ["--user <name>", "send it only to this user's runs"],
      ...ANSWER,
    ],
    example: "holdfast signal payment:A-1042 approve --as bank",
    load: async () => (await import("../questions/answer.js")).signal,
  },
];
