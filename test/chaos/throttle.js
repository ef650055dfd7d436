// The throttle on `transfer`, and the promises that it must keep through the faults.
import { setTimeout as delay } from "node:timers/promises";

const [RATE, CONCURRENCY] = [25, 6];
export const TRANSFERS = ["fee", "deposit", "settle"];

export const SETTINGS = { tools: { transfer: { throttle: { rate: `${RATE}/s`, concurrency: CONCURRENCY } } } };

/** Gives each broken promise as `{kind, text}`. Call it while the workers are alive, so that their permits still count. */
export async function throttleViolations({ holdfast, project, engine, ids, outside, lease, stallTimeout }) {
  const found = [];
  const { lines } = outside.read();
  const starts = await startsOfSentCalls(engine, ids, lines);
  const crowded = starts.find((time, index) => starts[index + RATE] < time + 1000);
  if (crowded) found.push({ kind: "rate exceeded", text: `over ${RATE} starts in the second from ${crowded}` });
  const most = mostAtOnce(lines, lease);
  if (most > CONCURRENCY) found.push({ kind: "concurrency exceeded", text: `${most} transfers ran at once` });
  const free = await freePermits(holdfast, project, stallTimeout);
  if (free < CONCURRENCY) found.push({ kind: "leaked permit", text: `only ${free} of ${CONCURRENCY} can be had` });
  return found;
}

/**
 * When each transfer that was sent had its start recorded. The time of sending will not do, since SIGSTOP can put that off.
 * Nor will every recorded start: a worker that never hears that its commit succeeded sends nothing, and gives the permit back.
 */
async function startsOfSentCalls(engine, ids, lines) {
  const recorded = new Map();
  for (const run of ids) {
    for await (const { type, name, input, at } of engine.events(run, { live: false })) {
      if (type !== "tool.started" || name !== "transfer") continue;
      const call = `${run} ${input.what}`;
      recorded.set(call, [...(recorded.get(call) ?? []), { time: Date.parse(at) }]);
    }
  }
  const sent = lines
    .filter(({ is, what }) => is === "begin" && TRANSFERS.includes(what))
    .map(({ run, what, at }) => recorded.get(`${run} ${what}`).findLast(({ time }) => time <= at));
  return [...new Set(sent)].map(({ time }) => time).sort((a, b) => a - b);
}

/** A call whose worker was killed, or stopped for longer than its lease, has lost its permit, and is left out. */
function mostAtOnce(lines, lease) {
  const begun = new Map();
  const changes = [];
  for (const [index, { is, pid, run, what, at }] of lines.entries()) {
    const call = `${pid} ${run} ${what}`;
    if (is === "begin" && TRANSFERS.includes(what)) begun.set(call, { index, at });
    if (is === "end" && at - begun.get(call)?.at < lease) [changes[begun.get(call).index], changes[index]] = [1, -1];
  }
  let [running, most] = [0, 0];
  for (const change of changes.filter(Boolean)) {
    running += change;
    most = Math.max(most, running);
  }
  return most;
}

/** Makes calls that keep their permits until all of them have one. */
async function freePermits(holdfast, project, stallTimeout) {
  let [held, free] = [0, undefined];
  const deadline = Date.now() + stallTimeout;
  const transfer = async () => {
    held++;
    while (held < CONCURRENCY && Date.now() < deadline) await delay(20);
    free ??= held;
  };
  const engine = await holdfast.createEngine({ project, tools: { transfer } });
  const steps = Object.fromEntries(Array.from({ length: CONCURRENCY }, (_, n) => [`call${n}`, { call: "transfer" }]));
  void engine.run({ steps }).catch(() => {});
  while (free === undefined && Date.now() < deadline + 1000) await delay(20);
  await engine.close();
  return free ?? 0;
}
