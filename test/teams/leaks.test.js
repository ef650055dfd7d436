import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

test("to add the project's folder as documents gives no user another's memories", async () => {
  const home = project({
    "holdfast.yaml": { memory: { folder: "memories" } },
    "returns.md": "A card is refunded in 3 days.",
  });
  const { memory } = await open({ project: home.root });
  await memory.add("Her card ends in 4242", { agent: "clerk", user: "dana" });
  await memory.ingest(".", { agent: "clerk", shared: true });
  expect(await memory.search("card", { agent: "clerk", user: "erik" })).toMatchObject([{ source: "returns.md" }]);
});

test("a program that reads `holdfast chat` gets no draft whose review is open", async () => {
  const home = project({
    "replies.yaml": [{ text: "We admit it." }],
    "workflows/help.yaml": {
      model: "script/replies.yaml",
      inputs: { message: "string" },
      steps: {
        draft: { prompt: "${inputs.message}", history: "session" },
        review: { ask: "Send it?", show: "${steps.draft}", actions: ["send"] },
      },
      output: "${steps.draft}",
    },
  });
  expect(await home.holdfast("chat", "help", "-m", "Hi")).toMatchObject({
    code: 3,
    stdout: "",
    stderr: expect.stringContaining("We admit it."),
  });
});
