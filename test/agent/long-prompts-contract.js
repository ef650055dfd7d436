// What every store does with prompts that are kept in pieces.
import { pathToFileURL } from "node:url";
import { scriptedModel } from "holdfast/testing";
import { expect, test } from "vitest";
import { MARKER, newKey, secretsIn } from "../encryption/workload.js";
import { open as openStore } from "../stores/contract.js";
import { eventsOf, open } from "../support/engine.js";
import { project, REPOSITORY } from "../support/project.js";

export const textOf = ({ messages }) => messages[0].content[0].text;
export const promptsSent = async (engine, id) =>
  (await engine.inspect(id, "")).flatMap(({ kind, sent }) => (kind === "model" ? textOf(sent) : []));

/** Every piece of it has the marker. */
const document = Array.from({ length: 1000 }, (_, n) => `${MARKER}${(n * 7919) % 100_003}`).join(" ");
const PROMPTS = ["0", "1", "2", "last"].map((part) => `Part ${part} of ${document}`);
const FILES = {
  "workflows/read.yaml": {
    inputs: { document: "string", again: { type: "boolean", default: false } },
    steps: {
      all: { loop: 3, steps: { ask: { prompt: "Part ${index} of ${inputs.document}" } } },
      go: { after: "all", ask: "Go?" },
      last: { after: "go.approve", prompt: "Part last of ${inputs.document}" },
      next: { after: "last", if: "inputs.again", continue: { with: { again: false } } },
    },
  },
};
const KILLED = `
  import { createEngine } from "${pathToFileURL(REPOSITORY)}/dist/index.js";
  import { scriptedModel } from "${pathToFileURL(REPOSITORY)}/dist/testing/index.js";
  const model = scriptedModel(({ path }) => (path.startsWith("all[1]") ? process.kill(process.pid, "SIGKILL") : "Yes"));
  await (await createEngine({ model })).run("read", { document: "${document}" }, { id: "r" });`;

const approve = async (engine) => engine.answer((await engine.questions())[0].id, { action: "approve" });

/** `fresh` gives the location of a new, empty store, and `bytesOf` all that it holds. */
export function longPromptsContract(fresh, bytesOf) {
  async function setUp() {
    const [store, model, spans] = [await fresh(), scriptedModel(() => "Yes"), []];
    const here = project({ ...FILES, "killed.mjs": KILLED }, { HOLDFAST_DATABASE_URL: store });
    const tracing = { telemetry: { content: true }, onTrace: (span) => spans.push(span) };
    let engine;
    const restart = async (keys = "") => {
      await engine?.close();
      engine = await open({ project: here.root, store, model, secrets: { HOLDFAST_ENCRYPTION_KEY: keys }, ...tracing });
      return engine;
    };
    const traced = () => spans.filter(({ kind }) => kind === "model").map(({ input }) => textOf(input));
    const inClear = async () => secretsIn(await bytesOf(store), [MARKER]).length > 0;
    return { store, here, model, restart, traced, inClear };
  }

  test("the pieces of prompts are encrypted by a rekey, and serve a run that wakes from its checkpoint", async () => {
    const [{ store, restart, traced, inClear }, first, second] = [await setUp(), newKey(), newKey()];
    await (await restart()).run("read", { document }, { id: "r" });
    const { database, close } = await openStore(store);
    expect(await database.read("SELECT run FROM main.checkpoints", [])).toHaveLength(1);
    await close();
    await approve(await restart());
    await (await restart()).run("read", { document }, { id: "waiting" });
    expect(await inClear()).toBe(true);
    await (await restart(first)).rekey();
    await (await restart(`${second},${first}`)).rekey();
    await approve(await restart(second));
    const engine = await restart(second);
    for (const id of ["r", "waiting"]) {
      expect(await promptsSent(engine, id)).toEqual(PROMPTS);
      const { input } = (await eventsOf(engine, id)).findLast(({ type }) => type === "model.started");
      expect(input.prompt.length).toBeLessThan(document.length / 2);
    }
    await engine.close();
    expect([traced(), await inClear()]).toEqual([[...PROMPTS, ...PROMPTS], false]);
  });

  test("a new generation and a fork have their own pieces of prompts, and an erasure leaves none", async () => {
    const { model, restart, traced, inClear } = await setUp();
    const engine = await restart();
    await engine.run("read", { document, again: true }, { id: "r" });
    await approve(engine);
    await approve(engine);
    await engine.fork("r", { id: "fork", from: "last" });
    expect(model.requests.map(textOf)).toEqual([...PROMPTS, ...PROMPTS, PROMPTS[3]]);
    expect([await promptsSent(engine, "r"), await promptsSent(engine, "fork")]).toEqual([PROMPTS, PROMPTS]);
    const eraser = await restart();
    expect([traced(), await inClear()]).toEqual([model.requests.map(textOf), true]);
    await eraser.erase("r");
    await eraser.close();
    expect(await inClear()).toBe(false);
  });

  test("a process that is killed once a prompt's pieces are stored leaves them to the next", async () => {
    const { here, model, restart } = await setUp();
    expect((await here.spawn(process.execPath, ["killed.mjs"]).done).signal).toBe("SIGKILL");
    const engine = await restart();
    await engine.resume("r");
    await approve(engine);
    expect([model.requests.map(textOf), await promptsSent(engine, "r")]).toEqual([PROMPTS.slice(1), PROMPTS]);
  });
}
