import { UnknownOutcome } from "holdfast";
import { manualClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { eventually } from "../support/project.js";

const HOUR = 3_600_000;
const asking = (keys) => ({ name: "asking", steps: { ok: { ask: "Go?", ...keys } } });

/** Each sample of a page of metrics, by its name and labels. */
export const samplesOf = (text) =>
  Object.fromEntries([...text.matchAll(/^holdfast_(.*) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]));

/** `location` gives an empty store. */
export function statsContract(location) {
  test("stats count all that waits in the store, and the metrics say the same", async () => {
    const [store, clock] = [await location(), manualClock()];
    const lose = () => Promise.reject(new UnknownOutcome("No reply."));
    const announce = { name: "pager", deliver: () => Promise.reject(new Error("Down.")), tags: { page: "yes" } };
    const engine = await open({ store, clock, announce, tools: { lose } });
    await engine.run({ steps: { a: { value: 1 } } });
    await engine.run({ steps: { a: { fail: "No." } } });
    await engine.cancel((await engine.run(asking())).id);
    await engine.run(asking({ remind: "1h", tags: { page: "yes" } }));
    await engine.run(asking({ timeout: "3h" }));
    await engine.resume((await engine.run({ steps: { a: { call: "lose" } } })).id);
    for (let count = 0; count < 3; count++)
      await engine.start({ ...asking(), name: "queued", queue: { concurrency: 1 } }, {}, { detach: true });
    await engine.start(asking(), {}, { detach: true });
    await engine.deliver();
    clock.advance(2 * HOUR);

    // The timer of the reminder is due too.
    expect(await engine.stats()).toEqual({
      runs: { running: 2, waiting: 5, completed: 1, failed: 1, cancelled: 1 },
      queue: { depth: 3, setAside: 0, oldestSeconds: 7200 },
      waiting: { inQueues: 2, forPermits: 0 },
      questions: { open: 3, overdue: 1, unknownOutcomes: 1, oldestSeconds: 7200 },
      answerable: { open: 3, overdue: 1, unknownOutcomes: 1, oldestSeconds: 7200 },
      undelivered: { pager: 1 },
      workers: 0,
    });
    expect(samplesOf(await (await engine.metrics()).text())).toEqual({
      store_up: 1,
      'runs{status="running"}': 2,
      'runs{status="waiting"}': 5,
      'runs{status="completed"}': 1,
      'runs{status="failed"}': 1,
      'runs{status="cancelled"}': 1,
      workers: 0,
      queue_depth: 3,
      queue_oldest_age_seconds: 7200,
      queue_set_aside: 0,
      runs_queued: 2,
      calls_throttled: 0,
      questions_open: 3,
      questions_overdue: 1,
      questions_oldest_age_seconds: 7200,
      unknown_outcomes_open: 1,
      'announcements_undelivered{announcer="pager"}': 1,
    });
  });

  test("a question past its deadline is open until a worker closes it, but is not answerable", async () => {
    const clock = manualClock();
    const engine = await open({ store: await location(), clock });
    await engine.run(asking({ timeout: "1h" }));
    await clock.advance(HOUR / 2);
    await engine.run(asking({ remind: "10m", timeout: "3h" }));
    await clock.advance(HOUR / 2);
    expect(await engine.stats()).toMatchObject({
      questions: { open: 2, overdue: 2, oldestSeconds: 3600 },
      answerable: { open: 1, overdue: 1, oldestSeconds: 1800 },
    });
  });

  test("a run that no worker has the code for is counted as set aside", async () => {
    const store = await location();
    const author = await open({ store, tools: { rare: () => 1 } });
    await author.start({ steps: { a: { call: "rare" } } }, {}, { detach: true });
    void (await open({ store })).work({ onError: () => {} });
    await eventually(async () => (await author.stats()).queue.setAside === 1);
    expect(await author.stats()).toMatchObject({ workers: 1, queue: { depth: 1 } });
  });
}
