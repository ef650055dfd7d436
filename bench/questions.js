// Times announcements and signals on a SQLite file, at two sizes, to show what they cost and that they grow linearly.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createEngine, inMemory } from "../dist/index.js";

const ASK = { steps: { ok: { ask: "Go?" } } };
const WAIT = { inputs: { key: "string" }, steps: { ok: { ask: "Paid?", correlation: "${inputs.key}" } } };
const APPROVE = { action: "approve" };

async function hundredAtATime(count, act) {
  const indexes = Array(count).keys();
  const work = async () => {
    for (const index of indexes) await act(index);
  };
  await Promise.all(Array.from({ length: 100 }, work));
}

async function parkAndAnswer(engine, count) {
  await hundredAtATime(count, async () => {
    const { questions } = await engine.run(ASK);
    assert.equal((await engine.answer(questions[0].id, APPROVE)).status, "completed");
  });
}

const CASES = {
  "park and answer, no announcer": parkAndAnswer,
  "park and answer, with both events delivered": async (engine, count, memory) => {
    await parkAndAnswer(engine, count);
    await engine.deliver();
    assert.equal(memory.events.length, 2 * count);
  },
  "keep a signal, then use it": async (engine, count) => {
    await hundredAtATime(count, (index) => engine.signal(`key-${index}`, APPROVE));
    await hundredAtATime(count, async (index) =>
      assert.equal((await engine.run(WAIT, { key: `key-${index}` })).status, "completed"),
    );
  },
  "the same, one at a time under one correlation": async (engine, count) => {
    await hundredAtATime(count, () => engine.signal("key", APPROVE));
    for (let index = 0; index < count; index++)
      assert.equal((await engine.run(WAIT, { key: "key" })).status, "completed");
  },
};

for (const [name, measure] of Object.entries(CASES)) {
  const times = [];
  for (const count of [100, 500, 5000]) {
    const [project, memory] = [mkdtempSync(join(tmpdir(), "holdfast-bench-")), inMemory()];
    const engine = await createEngine({ project, announce: name.includes("delivered") ? memory : [] });
    const start = performance.now();
    await measure(engine, count, memory);
    times.push(`${count} runs in ${Math.round(performance.now() - start)} ms`);
    await engine.close();
    rmSync(project, { recursive: true });
  }
  console.log(`${name}: ${times.slice(1).join(", ")}`);
}
