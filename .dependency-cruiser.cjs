// Imports point down this list, so no two folders import each other.
const LAYERS = [
  "cli",
  "evals",
  "draft",
  "testing",
  "server",
  "index.ts",
  "client",
  "loader",
  "flow",
  "dialects",
  "steps",
  "agent",
  "locks",
  "sessions",
  "memory",
  "wait",
  "announce",
  "models",
  "python",
  "tools",
  "telemetry",
  "metrics",
  "repair",
  "store",
  "encryption",
  "throttle",
  "worker",
  "workflow",
  "events",
  "cleanup",
  "questions",
  "kernel",
  "schema",
  "plumbing",
];

// So do the imports between the folders inside these.
const INNER_LAYERS = {
  cli: ["serving", "project", "runs", "questions", "terminal"],
  server: ["api", "chat", "triggers", "auth", "http"],
  loader: ["documents", "code", "project"],
  tools: ["builtin", "mcp", "sql", "table", "web", "documents", "call", "outcome", "secrets"],
  workflow: ["run", "check", "syntax", "expression"],
};

const anyOf = (names, within = "src") => `^${within}/(${names.join("|")})(/|$)`;

const pointingDown = (layers, within = "src") =>
  layers.slice(1).map((layer, index) => ({
    name: `nothing-above-${within}/${layer}`,
    severity: "error",
    from: { path: anyOf([layer], within) },
    to: { path: anyOf(layers.slice(0, index + 1), within) },
  }));

module.exports = {
  forbidden: [
    ...pointingDown(LAYERS),
    ...Object.entries(INNER_LAYERS).flatMap(([folder, layers]) => pointingDown(layers, `src/${folder}`)),
    {
      name: "every-folder-has-a-layer",
      severity: "error",
      from: { pathNot: anyOf(LAYERS), path: "^src" },
      to: {},
    },
    {
      name: "no-cycles",
      severity: "error",
      from: {},
      to: { circular: true },
    },
    {
      name: "the-language-does-no-io",
      severity: "error",
      from: { path: "^src/(workflow|kernel|worker|repair|questions|events)" },
      to: { path: "^(node:)?(fs|net|https?|child_process|worker_threads)(/|$)" },
    },
    {
      name: "the-engine-knows-no-model-and-no-sql",
      severity: "error",
      from: { path: "^src/(workflow|kernel|worker|repair|questions|events)" },
      to: { path: "node_modules/(@ai-sdk|@photostructure|pg|graphile-worker)/" },
    },
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: "tsconfig.json" },
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default", "types"] },
  },
};
