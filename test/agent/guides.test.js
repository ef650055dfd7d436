import { expect, test } from "vitest";
import { installHoldfast } from "../examples/support.js";
import { listen } from "../server/support.js";
import { commandsOf, filesOf, runCommand, runTranscripts } from "../support/docs.js";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

test("the example of docs/guides/steering.md runs as shown", async () => {
  const replies = [
    { turn: 0, calls: [{ tool: "send" }] },
    { last: "Report back in French.", text: "C'est envoyé." },
  ];
  const settings = { "holdfast.yaml": "model: script/replies.yaml", "replies.yaml": replies };
  const here = project({ ...filesOf("docs/guides/steering.md"), ...settings });
  installHoldfast(here);
  expect(await runTranscripts("docs/guides/steering.md", here)).toBe(3);
  expect((await here.holdfast("test", "--record", "spring")).stderr).toContain("was steered");
});

test("the panel of docs/guides/judges.md goes by its majority, and asks a person when there is none", async () => {
  let votes = { qwen3: "pass", gemma3: "fail", mistral: "pass" };
  const asked = [];
  const url = await listen(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(404).end();
    const { model } = JSON.parse(Buffer.concat(await request.toArray()));
    asked.push(model);
    const message = { role: "assistant", content: JSON.stringify({ reason: model, vote: votes[model] }) };
    response.writeHead(votes[model] ? 200 : 404, { "content-type": "application/json" });
    response.end(JSON.stringify({ choices: [{ index: 0, message, finish_reason: "stop" }] }));
  });
  const here = project({ ...filesOf("docs/guides/judges.md"), ".env": `OLLAMA_BASE_URL=${url}/v1` });
  expect(JSON.parse(await runCommand(commandsOf("docs/guides/judges.md")[0], here)).verdict).toBe("pass");

  const engine = await open({ project: here.root });
  expect((await engine.check()).problems).toEqual([]);
  votes = { qwen3: "fail", gemma3: "fail" };
  expect((await engine.run("panel", { reply: "No." })).output).toMatchObject({ verdict: "fail", ballots: [{}, {}] });
  votes = { qwen3: "pass", gemma3: "maybe" };
  const split = await engine.run("panel", { reply: "No." });
  expect(split.questions[0].show.ballots).toEqual([{ reason: "qwen3", vote: "pass" }]);
  expect((await engine.answer(split.questions[0].id, { action: "fail" })).output.verdict).toBe("fail");
  [votes.gemma3, asked.length] = ["pass", 0];
  expect([(await engine.fork(split.id, { from: "b" })).output.verdict, asked]).toEqual(["pass", ["gemma3"]]);
});
