// Imports point down this list, or along a line of it.
const LAYERS = [
  ["cli"],
  ["server", "testing"],
  ["index.ts", "project"],
  ["dialects"],
  ["steps"],
  ["agent"],
  ["models", "tools", "memory", "announce", "telemetry", "store", "wait"],
  ["engine"],
  ["plumbing"],
  ["workflow"],
];

const anyOf = (names) => `^src/(${names.join("|")})`;

module.exports = {
  forbidden: [
    ...LAYERS.slice(1).map((layer, index) => ({
      name: `nothing-above-${layer[0]}`,
      severity: "error",
      from: { path: anyOf(layer) },
      to: { path: anyOf(LAYERS.slice(0, index + 1).flat()) },
    })),
    {
      name: "every-folder-has-a-layer",
      severity: "error",
      from: { pathNot: anyOf(LAYERS.flat()), path: "^src" },
      to: {},
    },
    {
      name: "no-cycles",
      severity: "error",
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ["type-only", "dynamic-import"] } },
    },
    {
      name: "the-language-does-no-io",
      severity: "error",
      from: { path: "^src/(workflow|engine)" },
      to: { path: "^(node:)?(fs|net|https?|child_process|worker_threads)(/|$)" },
    },
    {
      name: "the-engine-knows-no-model-and-no-sql",
      severity: "error",
      from: { path: "^src/(workflow|engine)" },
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
