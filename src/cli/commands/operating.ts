import { AS, CONFIRM, type CommandSpec, LOG, MODEL } from "./spec.js";

export const OPERATING: readonly CommandSpec[] = [
  {
    usage: "serve",
    summary: "start the HTTP API, the console, triggers and a worker",
    options: [
      ["--port <n>", "the port; 0 picks a free one (default: PORT, or 4700)"],
      ["--host <address>", "the address to listen on (default: 127.0.0.1)"],
      ["--as <name>", "the user or role that HOLDFAST_TOKEN signs in as (default: admin)"],
      LOG,
      MODEL,
    ],
    example: "holdfast serve --port 8080",
    load: async () => (await import("../serving/serve.js")).serve,
  },
  {
    usage: "worker",
    summary: "execute queued runs, recover interrupted ones and fire timers",
    details: "It runs until you stop it.",
    options: [
      ["--concurrency <n>", "the most runs to execute at once (default: 100)"],
      ["--metrics-port <n>", "serve Prometheus metrics on this port"],
      ["--metrics-host <address>", "the address to serve them on (default: 127.0.0.1)"],
      LOG,
    ],
    example: "holdfast worker --concurrency 20",
    load: async () => (await import("../serving/worker.js")).worker,
  },
  {
    usage: "prune",
    summary: "delete old runs that have ended",
    options: [
      ["--older-than <duration>", "how long ago a run must have ended"],
      ["--dry-run", "only count them"],
    ],
    example: "holdfast prune --older-than 30d --dry-run",
    load: async () => (await import("../runs/prune.js")).prune,
  },
  {
    usage: "erase [id]",
    summary: "delete all data of a run, a user or a label",
    details: "The forks and sessions of those runs are deleted too.",
    options: [
      ["--user <user>", "all of this user's runs, memories and artifacts"],
      ["--label <name=value>", "the runs with this label", true],
      ["--cancel", "first cancel the runs that have not ended"],
      ...CONFIRM,
      AS,
    ],
    example: "holdfast erase --user dana --dry-run",
    load: async () => (await import("../runs/erase.js")).erase,
  },
  {
    usage: "erasures",
    summary: "list the audit log of erasures",
    options: [
      ["--limit <n>", "how many to list (default: 100)"],
      ["--after <id>", "list the page after this erasure"],
    ],
    example: "holdfast erasures --json",
    load: async () => (await import("../runs/erase.js")).erasures,
  },
  {
    usage: "rekey",
    summary: "encrypt the store, or rotate its encryption key",
    details: "It encrypts everything with the first key in HOLDFAST_ENCRYPTION_KEY.",
    example: "holdfast rekey",
    load: async () => (await import("../project/rekey.js")).rekey,
  },
];
