import type { EventOptions } from "../engine/events.js";
import type { SignalOptions } from "../engine/signals.js";
import type { QuestionFilter, RunFilter } from "../engine/store.js";
import type { WorkOptions } from "../engine/worker.js";
import type { OptionKeys } from "../workflow/options.js";
import type { ConvertOptions } from "./convert.js";
import type { Engine } from "./engine.js";
import type { ForkOptions } from "./fork.js";
import type { MigrateOptions } from "./migrate.js";
import type { AnswerOptions, EngineOptions, RunOptions } from "./options.js";

// The options that `createEngine` and each method of an engine know. Any other is refused.

export const ENGINE_KEYS: OptionKeys<EngineOptions> = {
  project: true,
  store: true,
  model: true,
  baseURL: true,
  apiKey: true,
  tools: true,
  agents: true,
  secrets: true,
  announce: true,
  embedding: true,
  artifacts: true,
  telemetry: true,
  onTrace: true,
  clock: true,
  standIns: true,
};

export const RUN_KEYS: OptionKeys<RunOptions> = {
  id: true,
  session: true,
  busy: true,
  user: true,
  trusted: true,
  trace: true,
  signal: true,
  detach: true,
};

export const FORK_KEYS: OptionKeys<ForkOptions> = {
  from: true,
  latest: true,
  workflow: true,
  inputs: true,
  id: true,
  trusted: true,
};

export const MIGRATE_KEYS: OptionKeys<MigrateOptions> = { runs: true, workflow: true, dryRun: true, keepAnswers: true };

export const ANSWER_KEYS: OptionKeys<AnswerOptions> = { by: true, roles: true, wait: true };

export const SIGNAL_KEYS: OptionKeys<SignalOptions & AnswerOptions> = { ...ANSWER_KEYS, id: true };

export const LIST_KEYS: OptionKeys<RunFilter> = {
  status: true,
  workflow: true,
  session: true,
  user: true,
  limit: true,
  after: true,
};

export const QUESTIONS_KEYS: OptionKeys<QuestionFilter> = { run: true, correlation: true, limit: true, after: true };

export const EVENTS_KEYS: OptionKeys<EventOptions> = {
  after: true,
  follow: true,
  live: true,
  deltas: true,
  signal: true,
};

export const ON_KEYS: OptionKeys<Parameters<Engine["on"]>[1]> = { deltas: true };

export const WORK_KEYS: OptionKeys<WorkOptions> = { concurrency: true, onError: true };

export const CONVERT_KEYS: OptionKeys<ConvertOptions> = { stubs: true };

export const DESCRIBE_KEYS: OptionKeys<Parameters<Engine["describe"]>[1]> = { id: true };

export const RESUME_KEYS: OptionKeys<Parameters<Engine["resume"]>[1]> = { failed: true };

export const CANCEL_KEYS: OptionKeys<Parameters<Engine["cancel"]>[1]> = { by: true };

export const PRUNE_KEYS: OptionKeys<Parameters<Engine["prune"]>[0]> = { olderThan: true, dryRun: true };
