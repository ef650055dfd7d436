import { expect } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

/** A model that gives `reply({system, user})`, or a tool call if that is `{tool, args}`. It notes each request. */
export function scripted(reply = ({ user }) => `re: ${user}`) {
  const requests = [];
  const textOf = ({ content }) =>
    typeof content === "string" ? content : content.map((part) => part.text ?? part.output?.value ?? "").join("");
  const doGenerate = async ({ prompt, tools = [], temperature, maxOutputTokens }) => {
    const said = (wanted) => prompt.filter(({ role }) => role === wanted).map(textOf);
    const request = {
      system: said("system").join("\n"),
      user: said("user").at(-1).split("\n\nGive your final answer as JSON")[0],
      earlier: said("assistant"),
      results: said("tool"),
      tools: tools.map(({ name }) => name),
      temperature,
      maxOutputTokens,
    };
    requests.push(request);
    const given = await reply(request);
    const call = given.tool && {
      type: "tool-call",
      toolCallId: "c",
      toolName: given.tool,
      input: JSON.stringify(given.args),
    };
    const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
    return {
      content: [call || { type: "text", text: given }],
      finishReason: { unified: call ? "tool-calls" : "stop" },
      usage,
      warnings: [],
    };
  };
  return { specificationVersion: "v3", provider: "test", modelId: "test", supportedUrls: {}, doGenerate, requests };
}

/** A project whose first file is another system's, or whose only file is, if `files` is its text. */
export async function foreign(files, options = {}) {
  const all = typeof files === "string" ? { "flow.yaml": files } : files;
  const folder = project(all);
  const [name] = Object.keys(all);
  const file = folder.path(name);
  const engine = await open({ model: scripted(), ...options, project: folder.root });
  return {
    ...folder,
    engine,
    file,
    run: (inputs, more) => engine.run(file, inputs, more),
    /** Each as `line code`, with `?` after a warning's. */
    problems: async () =>
      (await engine.check(file)).problems.map(
        ({ line, code, severity }) => `${line} ${code}${severity === "error" ? "" : "?"}`,
      ),
    /** The output of a run that completes, which its conversion must give too. */
    async output(inputs) {
      const converted = name.replace(/[^/]*$/, "converted.yaml");
      const run = await engine.run(file, inputs);
      expect(run.error).toBeNull();
      expect(run.status).toBe("completed");
      folder.write({ [converted]: (await engine.convert(file)).text });
      expect((await engine.run(folder.path(converted), inputs)).output).toEqual(run.output);
      folder.remove(converted);
      return run.output;
    },
  };
}
