import { RECOMMENDED } from "../../models/providers/recommended.js";
import { AS, type CommandSpec, MEMORY, MODEL, SHARED } from "./spec.js";

export const SETUP: readonly CommandSpec[] = [
  {
    usage: "doctor",
    summary: "show the store and the model in use, and check the model",
    options: [MODEL, ["--call", "also call the model, to test streaming, tools, a second turn and structured output"]],
    example: "holdfast doctor --call",
    load: async () => (await import("../project/doctor.js")).doctor,
  },
  {
    usage: "provider",
    summary: "manage model providers and their API keys",
    details: "A profile holds a model, a base URL and a key. Your profiles apply to all your projects.",
    example: "holdfast provider list",
    commands: [
      {
        usage: "add <name>",
        summary: "add or replace a profile; the first one becomes the default",
        options: [
          ["--model <model>", "its model, as the provider names it"],
          ["--type <preset>", "the kind of provider (default: the preset with this name, or openai-compatible)"],
          ["--base-url <url>", "its API's base URL"],
          ["--api-key <key>", "its key; - reads it from standard input"],
        ],
        example: `holdfast provider add anthropic --model ${RECOMMENDED.anthropic} --api-key - < key.txt`,
        load: async () => (await import("../project/provider.js")).add,
      },
      {
        usage: "list",
        summary: "list the profiles, without their keys",
        example: "holdfast provider list",
        load: async () => (await import("../project/provider.js")).list,
      },
      {
        usage: "use <profile>",
        summary: "make this profile the default",
        example: "holdfast provider use ollama",
        load: async () => (await import("../project/provider.js")).use,
      },
      {
        usage: "delete <profile>",
        summary: "delete a profile and its key",
        example: "holdfast provider delete ollama",
        load: async () => (await import("../project/provider.js")).remove,
      },
    ],
  },
  {
    usage: "mcp",
    summary: "manage MCP servers, or serve workflows as MCP tools",
    example: "holdfast mcp list",
    commands: [
      {
        usage: "add <name> <url-or-command...>",
        summary: "add a server to holdfast.yaml, by URL or by a command after --",
        options: [
          ["--env <key=value>", "an environment variable for the command; the value ${NAME} reads a secret", true],
          ["--header <key=value>", "an HTTP header; ${NAME} at the end of the value reads a secret", true],
        ],
        example: "holdfast mcp add files -- npx -y @modelcontextprotocol/server-filesystem ./data",
        load: async () => (await import("../project/mcp.js")).add,
      },
      {
        usage: "list",
        summary: "list the servers, without starting them",
        example: "holdfast mcp list --json",
        load: async () => (await import("../project/mcp.js")).list,
      },
      {
        usage: "remove <name>",
        summary: "remove a server",
        example: "holdfast mcp remove files",
        load: async () => (await import("../project/mcp.js")).remove,
      },
      {
        usage: "login <name>",
        summary: "sign in to a server with OAuth, for all processes on the store",
        options: [
          ["--scope <scopes>", "the scopes to request, separated by spaces (default: those that the server lists)"],
          ["--port <n>", "the port of the redirect address, http://127.0.0.1:PORT/callback (default: any)"],
        ],
        example: "holdfast mcp login tracker",
        load: async () => (await import("../serving/mcp-login.js")).login,
      },
      {
        usage: "logout <name>",
        summary: "revoke a server's tokens, and delete them",
        example: "holdfast mcp logout tracker",
        load: async () => (await import("../serving/mcp-login.js")).logout,
      },
      {
        usage: "tools [name]",
        summary: "start a server, or all of them, and list the tools",
        example: "holdfast mcp tools files",
        load: async () => (await import("../project/mcp.js")).tools,
      },
      {
        usage: "serve",
        summary: "serve the project's workflows as MCP tools over stdio",
        options: [MODEL, AS],
        example: "holdfast mcp serve",
        load: async () => (await import("../serving/mcp-serve.js")).mcpServe,
      },
    ],
  },
  {
    usage: "memory",
    summary: "manage agents' memories and documents (RAG)",
    example: "holdfast memory add handbook/ --agent support",
    commands: [
      {
        usage: "add <path...>",
        summary: "index PDF, Word, HTML, Markdown or text files, or folders",
        options: MEMORY,
        example: "holdfast memory add handbook/ --collection handbook",
        load: async () => (await import("../project/memory.js")).add,
      },
      {
        usage: "search <words...>",
        summary: "search memories and documents as an agent would",
        options: [
          ...MEMORY,
          ["--limit <n>", "how many to list (default: 5)"],
          ["--by <ranking>", "words (keyword search only) or meaning (vector search only)"],
        ],
        example: "holdfast memory search refund deadline --agent support",
        load: async () => (await import("../project/memory.js")).search,
      },
      {
        usage: "list",
        summary: "list memories, newest first",
        options: [...MEMORY, SHARED, ["--limit <n>", "how many to list (default: 100)"]],
        example: "holdfast memory list --agent support --user dana",
        load: async () => (await import("../project/memory.js")).list,
      },
      {
        usage: "forget [id]",
        summary: "delete a memory, a document, or all of a user's memories",
        options: [
          ...MEMORY,
          SHARED,
          ["--source <source>", "every chunk of this document"],
          ["--all", "everything that `memory list` shows"],
        ],
        example: "holdfast memory forget --all --agent support --user dana",
        load: async () => (await import("../project/memory.js")).forget,
      },
    ],
  },
  {
    usage: "completion <shell>",
    summary: "print the tab completion script for bash, zsh or fish",
    example: 'eval "$(holdfast completion bash)"',
    load: async () => (await import("../completion/scripts.js")).completion,
  },
];
