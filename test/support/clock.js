/** Time that moves only when told to. A run parks for every timer, so resume it after `advance`. */
export function manualClock(start = Date.parse("2030-01-01T00:00:00Z")) {
  let now = start;
  const timers = new Set();
  return {
    patience: 0,
    now: () => now,
    at(time, callback) {
      const timer = { time, callback };
      timers.add(timer);
      if (time <= now) setImmediate(() => timers.delete(timer) && callback());
      return () => timers.delete(timer);
    },
    advance(milliseconds) {
      now += milliseconds;
      for (const timer of [...timers].sort((a, b) => a.time - b.time)) {
        if (timer.time <= now && timers.delete(timer)) timer.callback();
      }
    },
  };
}
