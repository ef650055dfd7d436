import * as z from "zod";
import { sharedAgentKeys } from "../agent/definition.js";
import { runAgent } from "../agent/loop.js";
import { mapSchema, textSchema } from "../workflow/definition.js";
import { asText } from "../workflow/json.js";
import { TEXT } from "../workflow/shape.js";
import { compileAgent } from "./agents.js";
import { defineKind } from "./kind.js";

export const prompt = defineKind({
  key: "prompt",
  summary: "Asks a model or an agent, and gives its text, or the value that fits `schema`.",
  keys: {
    prompt: textSchema.describe("What the model is told."),
    agent: z.union([textSchema, mapSchema]).optional().describe("An agent's name, or its keys. Default: a bare model."),
    ...sharedAgentKeys,
  },
  async compile(step, check, resources) {
    const text = check.prose(step.prompt, ["prompt"]);
    const reported = check.problems.length;
    const agent = await compileAgent(step, check, resources);
    // An agent that could not be read may have had a schema.
    const shape = agent.schema?.gives ?? (check.problems.length > reported ? {} : TEXT);
    return {
      run: (frame) => runAgent(frame, agent, asText(text.evaluate(frame))),
      shape: () => shape,
      pure: agent.tools.size === 0,
    };
  },
});
