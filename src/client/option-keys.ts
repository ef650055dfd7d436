import type { EventOptions } from "../events/listeners.js";
import type { Page, QuestionFilter } from "../kernel/store.js";
import type { ConvertOptions } from "../loader/convert.js";
import type { OptionKeys } from "../plumbing/options.js";
import type { SignalOptions } from "../questions/signals.js";
import type { WorkOptions } from "../worker/worker.js";
import type { BulkOptions } from "./bulk/bulk.js";
import type { EraseOptions } from "./erasure/erase.js";
import type { AnswerOptions, EngineOptions, PruneOptions, RekeyOptions, ResumeOptions, RunOptions } from "./options.js";
import type { ForkOptions } from "./repair/fork.js";
import type { MigrateOptions } from "./repair/migrate.js";
import type { CancelOptions } from "./runs/cancel.js";
import type { RunFilter, RunSelector } from "./runs/filter.js";

// The options that `createEngine` and each method of an engine know. Any other is refused.

export const ENGINE_KEYS: OptionKeys<EngineOptions> = {
  project: true,
  store: true,
  model: true,
  baseURL: true,
  apiKey: true,
  tools: true,
  agents: true,
  workflows: true,
  secrets: true,
  announce: true,
  embedding: true,
  artifacts: true,
  telemetry: true,
  onTrace: true,
  clock: true,
  stubs: true,
};

export const RUN_KEYS: OptionKeys<RunOptions> = {
  id: true,
  session: true,
  busy: true,
  user: true,
  files: true,
  labels: true,
  startedBy: true,
  trusted: "boolean",
  trace: true,
  signal: true,
  detach: "boolean",
};

export const FORK_KEYS: OptionKeys<ForkOptions> = {
  forkedBy: true,
  from: true,
  latest: "boolean",
  workflow: true,
  inputs: true,
  id: true,
  trusted: "boolean",
};

export const MIGRATE_KEYS: OptionKeys<MigrateOptions> = {
  runs: true,
  workflow: true,
  dryRun: "boolean",
  keepAnswers: "boolean",
};

export const ANSWER_KEYS: OptionKeys<AnswerOptions> = { by: true, roles: true, remote: true, wait: "boolean" };

export const SIGNAL_KEYS: OptionKeys<SignalOptions & AnswerOptions> = { ...ANSWER_KEYS, id: true, user: true };

export const SELECTOR_KEYS: OptionKeys<RunSelector> = {
  status: true,
  workflow: true,
  session: true,
  user: true,
  labels: true,
  cause: true,
  waitsFor: true,
  since: true,
  until: true,
};

export const LIST_KEYS: OptionKeys<RunFilter> = { ...SELECTOR_KEYS, outputs: "boolean", limit: true, after: true };

export const QUESTIONS_KEYS: OptionKeys<QuestionFilter> = { run: true, correlation: true, limit: true, after: true };

export const EVENTS_KEYS: OptionKeys<EventOptions> = {
  after: true,
  follow: "boolean",
  live: "boolean",
  deltas: "boolean",
  signal: true,
};

export const ON_KEYS: OptionKeys<Pick<EventOptions, "deltas">> = { deltas: "boolean" };

export const WORK_KEYS: OptionKeys<WorkOptions> = { concurrency: true, onError: true };

export const CONVERT_KEYS: OptionKeys<ConvertOptions> = { stubs: "boolean" };

export const DESCRIBE_KEYS: OptionKeys<Pick<RunOptions, "id">> = { id: true };

export const RESUME_KEYS: OptionKeys<ResumeOptions> = { failed: "boolean", by: true };

export const CANCEL_KEYS: OptionKeys<CancelOptions> = { by: true, undo: "boolean" };

export const BULK_KEYS: OptionKeys<BulkOptions> = {
  dryRun: "boolean",
  ids: true,
  confirm: true,
  onProgress: true,
  concurrency: true,
  signal: true,
};

export const REKEY_KEYS: OptionKeys<RekeyOptions> = { onProgress: true };

export const ERASE_KEYS: OptionKeys<EraseOptions> = {
  dryRun: "boolean",
  cancel: "boolean",
  by: true,
  confirm: true,
  onProgress: true,
};

export const PAGE_KEYS: OptionKeys<Page> = { limit: true, after: true };

export const PRUNE_KEYS: OptionKeys<PruneOptions> = { olderThan: true, dryRun: "boolean" };
