import { join } from "node:path";
import { projectPath } from "../../plumbing/file-paths.js";

/** Coding assistants read this file before they work on a project. */
export const GUIDE = "AGENTS.md";

/** It points at the installed manual and schemas, which are those of the version that runs. */
export function guideFor(root: string, installed: string): string {
  const at = (path: string): string => `\`${projectPath(root, join(installed, path))}\``;
  return `# Working on this project

It runs on Holdfast, an engine for durable LLM-agent workflows. Workflows are in \`workflows/\`, agents in \`agents/\`, tools in
\`tools.ts\` or \`tools.py\`, settings in \`holdfast.yaml\` and test cases in \`tests/\`.

Look keys up, and do not guess them. These match the installed version:

- The manual: ${at("docs")}. \`README.md\` is its index, and \`reference/README.md\` leads to every key.
  Start with \`guides/workflows.md\`, \`guides/tools.md\` and \`guides/testing.md\`.
- The JSON Schemas: ${at("dist/schemas")}, with \`workflow.json\`, \`agent.json\`, \`settings.json\` and \`cases.json\`.

After each change, run both of these. Neither calls a model.

- \`holdfast check --json\` gives each mistake with its file, line and fix.
- \`holdfast test\` runs the cases, with stubs in place of tools. Add a case for each branch that it says no case took.

Keep to these rules:

- Give \`wait\` to a tool that moves money, sends a message or deletes something. Remove no gate unless you are asked to.
- Mark a tool \`idempotent\` only if a second call is harmless, as when it passes \`ctx.key\` to its service.
- In a \`*.workflow.ts\`, whatever has an effect or could differ on replay goes inside \`flow.step\`.
- \`holdfast run\`, \`answer\`, \`resume\` and \`fork\` call real tools. Ask before you use them, and never approve a question yourself.
- Keep secrets in \`.env\`, and leave \`.holdfast/\` alone.
`;
}
