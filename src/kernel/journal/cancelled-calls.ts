// A cancel stops the waiting for a call, and cannot take the call back.
import type { EffectRecord, Entry } from "./entries.js";

const MOST_NAMED = 5;

type Effects = ReadonlyMap<string, EffectRecord>;

/** Whether this entry ends a call that its run's cancel cut off. */
export function isCutByCancel(entry: Entry): boolean {
  return entry.type === "effect.failed" && entry.kind === "tool" && entry.error.code === "cancelled";
}

/** Ends each call whose outcome is still open as its run is cancelled: nobody will be asked about it now. */
export function* endsOfOpenCalls(journal: {
  readonly effects: Effects;
  wentOnFrom(path: string): boolean;
}): Generator<Entry> {
  for (const [path, { entry }] of [...journal.effects]) {
    if (entry.kind !== "tool" || entry.type === "effect.finished" || isCutByCancel(entry)) continue;
    const settled = entry.type === "effect.failed" && (!entry.uncertain || entry.output !== undefined);
    if (settled || journal.wentOnFrom(path)) continue;
    const { kind, name } = entry;
    const error = { code: "cancelled", message: `The run was cancelled. ${mayHaveActed(name)}`, path };
    yield { type: "effect.failed", path, kind, name, error, uncertain: true, keyed: true };
  }
}

export function mayHaveActed(name: string): string {
  return `${name} was cut off, and may have taken effect.`;
}

/** What a cancelled run says of itself. */
export function cancelMessage(effects: Effects, by: string | null): string {
  const cancelled = `The run was cancelled${by === null ? "" : ` by ${by}`}.`;
  const calls = [...effects].filter(([, { entry }]) => isCutByCancel(entry));
  if (calls.length === 0) return cancelled;
  const named = calls.slice(0, MOST_NAMED).map(([path, { entry }]) => `${entry.name} at ${path}`);
  const more = calls.length > named.length ? `, and ${calls.length - named.length} more` : "";
  const cut = calls.length === 1 ? "A call was" : `${calls.length} calls were`;
  return `${cancelled} ${cut} cut off, and may have taken effect: ${named.join(", ")}${more}.`;
}

/** Once the entry `cancel` is recorded, code can start only its clean-up. Nothing else would tell that this has failed. */
export function failedCleanups(
  steps: Iterable<{ readonly start: number; readonly call: unknown; readonly end: Entry | undefined }>,
  cancel = Infinity,
): string {
  const failed = new Set<string>();
  for (const { start, call, end } of steps)
    if (call && start > cancel && end?.type === "step.failed" && end.error.code !== "cancelled")
      failed.add(` Its clean-up failed at ${end.error.path}: ${end.error.message.replace(/\.?$/, ".")}`);
  return [...failed].slice(0, MOST_NAMED).join("");
}
