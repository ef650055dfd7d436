import { expect, test } from "vitest";
import { mounted, shop } from "../server/support.js";
import { project } from "../support/project.js";

const HOSTILE = "\u001b[2J\u009b2J\u202eevil\u2028\u0007\r";
const RAW = /[^\P{Cc}\n\t]|[\u2028\u202e]/u;

test("no command prints a stranger's control characters, and its JSON still gives them", async () => {
  const home = project({
    "holdfast.yaml": { announce: [{ log: "debug" }] },
    "workflows/w.yaml": {
      inputs: { text: "string" },
      steps: {
        kept: { call: "remember", with: { agent: "clerk", text: "${inputs.text}" } },
        sure: { ask: "Refund ${inputs.text}?", show: { text: "${inputs.text}" }, actions: ["approve"] },
      },
      output: { text: "${inputs.text}" },
    },
    "workflows/bad.yaml": { inputs: { text: "string" }, steps: { a: { value: "${{'a': 1}[inputs.text]}" } } },
  });
  const printed = [];
  const holdfast = async (...args) => {
    const done = await home.holdfast(...args);
    printed.push([args.join(" "), done.stdout + done.stderr]);
    return done;
  };
  await holdfast("run", "w", "--id", "r", "-i", `text=${HOSTILE}`);
  const [{ id, question }] = (await holdfast("questions", "--json")).json;
  expect(question).toBe(`Refund ${HOSTILE}?`);
  await holdfast("answer", id, "approve", "--as", HOSTILE);
  await holdfast("run", "bad", "-i", `text=${HOSTILE}`);
  for (const command of ["show r", "show r --path kept", "show r --json", "events r", "memory list --agent clerk"])
    await holdfast(...command.split(" "));
  expect(printed[0][1]).toMatch(/^agent-wait .*\\u009b2J\\u202eevil/m);
  expect(printed.filter(([, text]) => RAW.test(text) || !text.includes("evil"))).toEqual([]);
});

test("a sender cannot drive a terminal, or forge a line, through the server's log", async () => {
  const trigger = { webhook: "bearer", secret: { $secret: "HOOK_SECRET" }, with: { n: "${body.n}" } };
  const workflow = { inputs: { n: "number" }, triggers: { t: trigger }, steps: { a: { value: "${inputs.n}" } } };
  const { send, logged } = await mounted({ ...shop(), "workflows/w.yaml": workflow });
  const headers = { authorization: "Bearer the-hook-secret" };
  await send("/signed/hooks/w/t", { as: null, body: "\u009b2J\nforged", headers });
  expect(logged).toEqual([expect.stringContaining("\\u009b2J\n  forged")]);
});

test("a process warning shows control characters as escapes", async () => {
  const home = project({
    "app.mjs": `import { createEngine } from ${JSON.stringify(import.meta.resolve("holdfast"))};
      const engine = await createEngine({ store: ":memory:" });
      engine.on(() => { throw new Error(${JSON.stringify(HOSTILE)}); });
      await engine.run({ steps: { a: { value: 1 } } });
      await engine.close();`,
  });
  const { stderr } = await home.spawn(process.execPath, ["app.mjs"]).done;
  expect([stderr.includes("\\u202eevil"), RAW.test(stderr)]).toEqual([true, false]);
});
