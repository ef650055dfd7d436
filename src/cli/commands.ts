import { RECOMMENDED } from "../models/providers/recommended.js";
import { OPERATING_COMMANDS } from "./commands/operating.js";
import { RUN_COMMANDS } from "./commands/runs.js";
import { AS, type CommandSpec, MEMORY, MODEL, SHARED } from "./commands/spec.js";

export const COMMANDS: readonly CommandSpec[] = [
  {
    usage: "init [dir]",
    summary: "make a project that runs at once",
    options: [
      ["--example <name>", "start from one of the example projects, such as invoices"],
      [
        "--deploy <kinds>",
        "add files for docker, compose or systemd, separated by commas; also to an existing project",
      ],
    ],
    example: "holdfast init demo",
    load: async () => (await import("./project/init.js")).init,
  },
  {
    usage: "draft <description>",
    summary: "have a model write a workflow, its agents and a test case, for you to approve",
    options: [
      ["--workflow <workflow>", "propose a change to this workflow, as a patch"],
      ["--answer <text>", "answer the waiting draft's questions, or say how to revise its files"],
      ["-y, --yes", "ask nothing, and write the files"],
      MODEL,
    ],
    example: 'holdfast draft "Summarise a ticket, and post the summary"',
    load: async () => (await import("./project/draft.js")).draft,
  },
  {
    usage: "check [path...]",
    summary: "find the mistakes in workflows, or in the whole project, without calling a model",
    example: "holdfast check workflows/refunds.yaml",
    load: async () => (await import("./project/check.js")).check,
  },
  {
    usage: "test [path...]",
    summary: "run the cases in .test.yaml files, with no model and no real tool",
    options: [
      ["--name <text>", "only the cases whose name has this text"],
      ["--junit <file>", "also write the results as JUnit XML"],
      ["--record <run>", "write a case that repeats this run, to the path given or to tests/"],
    ],
    example: "holdfast test --junit results.xml",
    load: async () => (await import("./project/test.js")).test,
  },
  {
    usage: "eval [path...]",
    summary: "score a workflow's variants on data, as .eval.yaml files say (default: all in evals/)",
    options: [
      ["--variant <name>", "only this variant; the first is the baseline", true],
      ["--limit <n>", "only the first rows"],
      ["--repeats <n>", "how often to run each row"],
      ["--concurrency <n>", "the most runs at once"],
      ["--fresh", "make every model call again, even one that is saved"],
      ["--junit <file>", "also write the scores as JUnit XML"],
      ["--rows <file>", "also write every row's results, as JSON Lines"],
    ],
    example: "holdfast eval evals/triage.eval.yaml --limit 20",
    load: async () => (await import("./project/eval.js")).evaluate,
  },
  ...RUN_COMMANDS,
  ...OPERATING_COMMANDS,
  {
    usage: "fork <id>",
    summary: "start a new run that reuses what this one did, up to a path",
    options: [
      ["--from <path>", "what runs afresh, with all that depends on it (default: only what has changed)"],
      ["--latest", "use today's version of the workflow"],
      ["-i, --input <key=value>", "an input to change", true],
      ["--inputs <json>", "inputs to change, as JSON, or @file"],
      ["--id <id>", "the fork's id"],
      MODEL,
      AS,
    ],
    example: "holdfast fork order-1042 --from summary --latest",
    load: async () => (await import("./runs/fork.js")).fork,
  },
  {
    usage: "provider",
    summary: "manage your own profiles: a model, its address and its key, for all your projects",
    example: "holdfast provider list",
    commands: [
      {
        usage: "add <name>",
        summary: "add a profile, or replace it; the first is put in use",
        options: [
          ["--model <model>", "its model, as the provider names it"],
          ["--type <preset>", "the preset that it starts from (default: that of its name, else openai-compatible)"],
          ["--base-url <url>", "the address of its API"],
          ["--api-key <key>", "its key; - reads it from standard input"],
        ],
        example: `holdfast provider add anthropic --model ${RECOMMENDED.anthropic} --api-key - < key.txt`,
        load: async () => (await import("./project/provider.js")).add,
      },
      {
        usage: "list",
        summary: "list the profiles, without their keys",
        example: "holdfast provider list",
        load: async () => (await import("./project/provider.js")).list,
      },
      {
        usage: "use <name>",
        summary: "use this profile's model wherever nothing else names one",
        example: "holdfast provider use ollama",
        load: async () => (await import("./project/provider.js")).use,
      },
      {
        usage: "delete <name>",
        summary: "delete a profile and its key",
        example: "holdfast provider delete ollama",
        load: async () => (await import("./project/provider.js")).remove,
      },
    ],
  },
  {
    usage: "doctor",
    summary: "say which model would be used and why, and whether it has what it needs",
    options: [MODEL, ["--call", "also try the model: streaming, a tool, a second turn and a schema"]],
    example: "holdfast doctor --call",
    load: async () => (await import("./project/doctor.js")).doctor,
  },
  {
    usage: "migrate [id...]",
    summary: "move waiting runs to today's version of their workflow",
    options: [
      ["--dry-run", "only say which could move"],
      ["--workflow <workflow>", "only the runs of this workflow"],
      ["--keep-answers", "let replies and answers stand that would now be asked for in other words"],
    ],
    example: "holdfast migrate --dry-run",
    load: async () => (await import("./runs/migrate.js")).migrate,
  },
  {
    usage: "mcp",
    summary: "manage the MCP servers whose tools workflows can use",
    example: "holdfast mcp list",
    commands: [
      {
        usage: "add <name> <target...>",
        summary: "add a server to holdfast.yaml: its URL, or -- and its command",
        options: [
          ["--env <key=value>", "a variable for its command; ${NAME} as the value is a secret", true],
          ["--header <key=value>", "a header for its URL; ${NAME} at the end of the value is a secret", true],
        ],
        example: "holdfast mcp add files -- npx -y @modelcontextprotocol/server-filesystem ./data",
        load: async () => (await import("./project/mcp.js")).add,
      },
      {
        usage: "list",
        summary: "list the servers, without starting them",
        example: "holdfast mcp list --json",
        load: async () => (await import("./project/mcp.js")).list,
      },
      {
        usage: "remove <name>",
        summary: "remove a server",
        example: "holdfast mcp remove files",
        load: async () => (await import("./project/mcp.js")).remove,
      },
      {
        usage: "login <name>",
        summary: "sign in to a remote server with OAuth, for every process on the store",
        options: [
          ["--scope <scopes>", "the scopes to ask for, with spaces between (default: those that the server names)"],
          ["--port <n>", "the port of the redirect address, http://127.0.0.1:PORT/callback (default: any)"],
        ],
        example: "holdfast mcp login tracker",
        load: async () => (await import("./serving/mcp-login.js")).login,
      },
      {
        usage: "logout <name>",
        summary: "revoke a server's tokens, and delete them",
        example: "holdfast mcp logout tracker",
        load: async () => (await import("./serving/mcp-login.js")).logout,
      },
      {
        usage: "tools [name]",
        summary: "start a server, or all of them, and list the tools",
        example: "holdfast mcp tools files",
        load: async () => (await import("./project/mcp.js")).tools,
      },
      {
        usage: "serve",
        summary: "offer the project's workflows as MCP tools, on stdin and stdout",
        options: [MODEL, AS],
        example: "holdfast mcp serve",
        load: async () => (await import("./serving/mcp-serve.js")).mcpServe,
      },
    ],
  },
  {
    usage: "convert <file>",
    summary: "print a CrewAI, AgentFlow or Neurosurfer file in Holdfast's own form",
    options: [["--stubs", "add to tools.ts an outline of each function, tool and schema that is still to be written"]],
    example: "holdfast convert flow.yaml > research.yaml",
    load: async () => (await import("./project/convert.js")).convert,
  },
  {
    usage: "memory",
    summary: "manage what agents recall",
    example: "holdfast memory add handbook/ --agent support",
    commands: [
      {
        usage: "add <path...>",
        summary: "store PDF, Word, HTML, Markdown or text files, or folders of them, for agents to search",
        options: MEMORY,
        example: "holdfast memory add handbook/ --collection handbook",
        load: async () => (await import("./project/memory.js")).add,
      },
      {
        usage: "search <words...>",
        summary: "show what an agent would recall",
        options: [
          ...MEMORY,
          ["--limit <n>", "how many (default: 5)"],
          ["--by <ranking>", "rank by words or by meaning alone"],
        ],
        example: "holdfast memory search refund deadline --agent support",
        load: async () => (await import("./project/memory.js")).search,
      },
      {
        usage: "list",
        summary: "list memories, newest first",
        options: [...MEMORY, SHARED, ["--limit <n>", "how many (default: 100)"]],
        example: "holdfast memory list --agent support --user dana",
        load: async () => (await import("./project/memory.js")).list,
      },
      {
        usage: "forget [id]",
        summary: "remove a memory, a document, or all of one user's",
        options: [
          ...MEMORY,
          SHARED,
          ["--source <source>", "every chunk of this document"],
          ["--all", "all that `list` shows"],
        ],
        example: "holdfast memory forget --all --agent support --user dana",
        load: async () => (await import("./project/memory.js")).forget,
      },
    ],
  },
  {
    usage: "plan <id>",
    summary: "print the plan of a run's team as a workflow file",
    options: [["--path <path>", "the team step, if the run has several"]],
    example: "holdfast plan report-7 > workflows/report-plan.yaml",
    load: async () => (await import("./runs/plan.js")).plan,
  },
  {
    usage: "graph <workflow>",
    summary: "draw a workflow as a Mermaid flowchart",
    example: "holdfast graph refunds > refunds.mmd",
    load: async () => (await import("./project/graph.js")).graph,
  },
];
