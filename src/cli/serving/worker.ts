import type { Action } from "../action.js";
import { wholeNumber } from "../values.js";
import { type EngineFlags, withEngine } from "../with-engine.js";

import { type LogFlags, logFailure, openLog } from "./log.js";
import type { MetricsFlags } from "./metrics-server.js";

interface Flags extends EngineFlags, LogFlags, MetricsFlags {
  readonly concurrency?: string;
}

export const worker: Action<Flags> = (_args, flags, output) => {
  const log = openLog(flags, output);
  return withEngine(flags, output, async (engine) => {
    const driven = { completed: 0, failed: 0, cancelled: 0 };
    engine.on((event) => {
      const { type, run } = event;
      if (type === "run.recovered") log.write("warn", { event: type, run }, `recovered ${run}`);
      else if (type === "run.waiting") log.write("info", { event: type, run }, `waiting ${run}`);
      else if (type === "run.completed" || type === "run.cancelled") {
        const status = type === "run.completed" ? "completed" : "cancelled";
        driven[status]++;
        log.write("info", { event: type, run }, `${status} ${run}`);
      } else if (event.type === "run.failed") {
        driven.failed++;
        logFailure(log, run, event.error);
      }
    });
    const concurrency = wholeNumber(flags.concurrency, "--concurrency");
    if ((flags.metricsPort ?? flags.metricsHost) !== undefined) {
      const url = await (await import("./metrics-server.js")).serveMetrics(engine, flags);
      log.write("info", { event: "metrics", url }, `metrics at ${url}`);
    }
    log.write("info", { event: "working" }, `working on ${await engine.internal.location()}`);
    await engine.work({
      concurrency,
      onError: ({ code, message, run }) => log.write("error", { event: "error", run, code }, `error ${message}`),
    });
    log.write("info", { event: "stopped" }, "stopped");
    return output.result(driven, () => undefined);
  });
};
