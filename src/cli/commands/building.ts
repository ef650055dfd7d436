import { type CommandSpec, MODEL } from "./spec.js";

export const BUILDING: readonly CommandSpec[] = [
  {
    usage: "init [dir]",
    summary: "create a project that is ready to run",
    options: [
      ["--example <example>", "start from one of the example projects, such as invoices"],
      [
        "--deploy <kinds>",
        "add files for docker, compose or systemd, separated by commas; also to an existing project",
      ],
    ],
    example: "holdfast init demo",
    load: async () => (await import("../project/init.js")).init,
  },
  {
    usage: "draft <description>",
    summary: "generate a workflow from a description",
    details: "A model writes the workflow, its agents and a test case. You approve them before they are saved.",
    options: [
      ["--workflow <workflow>", "propose a change to this workflow, as a patch"],
      ["--answer <text>", "answer the pending draft's questions, or ask for changes"],
      ["-y, --yes", "write the files without asking"],
      MODEL,
    ],
    example: 'holdfast draft "Summarise a ticket, and post the summary"',
    load: async () => (await import("../project/draft.js")).draft,
  },
  {
    usage: "convert <file>",
    summary: "convert a CrewAI, AgentFlow or Neurosurfer file",
    details: "It prints the Holdfast version of the file.",
    options: [["--stubs", "add a stub to tools.ts for each missing function, tool and schema"]],
    example: "holdfast convert flow.yaml > research.yaml",
    load: async () => (await import("../project/convert.js")).convert,
  },
  {
    usage: "check [path...]",
    summary: "find errors in workflows without calling a model",
    details: "With no path, it checks the whole project.",
    example: "holdfast check workflows/refunds.yaml",
    load: async () => (await import("../project/check.js")).check,
  },
  {
    usage: "test [path...]",
    summary: "run workflow tests with mocked models and tools",
    details: "It runs the cases in .test.yaml files.",
    options: [
      ["--name <text>", "only the cases whose name contains this text"],
      ["--junit <file>", "also write the results as JUnit XML"],
      ["--record <run>", "record this run as a test case, in the given path or in tests/"],
    ],
    example: "holdfast test --junit results.xml",
    load: async () => (await import("../project/test.js")).test,
  },
  {
    usage: "eval [path...]",
    summary: "score and compare variants of a workflow on a dataset",
    details: "With no path, it runs every .eval.yaml file in evals/.",
    options: [
      ["--variant <name>", "only this variant; the first is the baseline", true],
      ["--limit <n>", "only the first n rows"],
      ["--repeats <n>", "how many times to run each row"],
      ["--concurrency <n>", "the most runs at once"],
      ["--fresh", "call the model again instead of using cached replies"],
      ["--junit <file>", "also write the scores as JUnit XML"],
      ["--rows <file>", "also write every row's results, as JSON Lines"],
    ],
    example: "holdfast eval evals/triage.eval.yaml --limit 20",
    load: async () => (await import("../project/eval.js")).evaluate,
  },
  {
    usage: "graph <workflow>",
    summary: "print a workflow as a Mermaid flowchart",
    example: "holdfast graph refunds > refunds.mmd",
    load: async () => (await import("../project/graph.js")).graph,
  },
];
