// The other types that public signatures name. A name that says too little outside its own file gets a longer one.

export type { AgentDefinition } from "../agent/definition.js";
export type { Changed as HookResult, HookTask } from "../agent/hooks.js";
export type {
  AnnouncerSource,
  DeliverKeys,
  Kind as AnnouncerKind,
  Kinds as AnnouncerKinds,
} from "../announce/announcer-settings.js";
export type { Announce } from "../announce/announcers.js";
export type { ReplyTo, Transition } from "../announce/envelope.js";
export type { Body as WebhookBody, HeaderSource, VerifyOptions } from "../announce/signature.js";
export type { Origin as EventOrigin } from "../events/event.js";
export type { EventOptions, Listener as RunListener } from "../events/listeners.js";
export type { SpanKind } from "../events/span.js";
export type { SteeringMessage } from "../events/steering.js";
export type { AgentOnly } from "../flow/types.js";
export type { QuestionCounts } from "../kernel/backlog.js";
export type { QuestionState } from "../kernel/commits.js";
export type { EffectKind, TraceLabels } from "../kernel/journal/entries.js";
export type { Busy, LockKey } from "../kernel/locks.js";
export type {
  Attachment,
  Delta,
  Failure,
  Identity,
  RunCounts,
  RunFacts,
  RunOutcome,
  RunStatus,
  RunTags,
  Source,
  Usage,
} from "../kernel/run.js";
export type { Page, Pruned, QuestionFilter } from "../kernel/store.js";
export type { AgentSummary, Conversation } from "../loader/chat-targets.js";
export type { GivenWorkflows } from "../loader/code/workflows.js";
export type { ConvertOptions } from "../loader/convert.js";
export type { Version as WorkflowVersion, WorkflowReference } from "../loader/programs.js";
export type { ArtifactScope, Content as ArtifactContent } from "../memory/artifacts/artifacts.js";
export type { CollectionScope, MemoryScope, SearchScope } from "../memory/place.js";
export type { EmbeddingModel, EmbedFunction, Vectors } from "../memory/search/embedder.js";
export type {
  Callable as LanguageModelV3Like,
  CallableV4 as LanguageModelV4Like,
  LanguageModel,
  Listener as ModelListener,
  Message as ModelMessage,
  Model,
  Part as ModelReplyPart,
  Reply as ModelReply,
  Request as ModelInput,
  Response as ModelOutput,
  ToolSpecification,
  Tuning as ModelTuning,
} from "../models/model.js";
export type { TextCall } from "../models/text/call-syntax.js";
export type { JsonReplyOptions, JsonType } from "../models/text/json-reply.js";
export type { OfferedName } from "../models/text/tool-calls.js";
export type { Details as ErrorDetails } from "../plumbing/errors.js";
export type { SignalOptions } from "../questions/signals.js";
export type { Finding as MigrationFinding } from "../repair/migration.js";
export type {
  AcceptedBy,
  GivenBy,
  Outcome as ToolOutcome,
  Recorded,
  ResultOf,
  Then as ArgsAndOptions,
} from "../schema/inferred.js";
export type { GivenLabels, Labels } from "../schema/labels.js";
export type { Limits } from "../schema/limits.js";
export type { SchemaSource } from "../schema/schema.js";
export type { SessionFilter, SessionSummary } from "../sessions/list.js";
export type { Session } from "../sessions/members.js";
export type { TeamInput } from "../steps/team/keys.js";
export type { ErasedCounts, ErasureRecord } from "../store/erasure/records.js";
export type { TelemetrySettings } from "../telemetry/telemetry-settings.js";
export type { Wait } from "../tools/call/gate.js";
export type { Asker as SecretRequest, Found as SecretValue, Values as SecretValues } from "../tools/secrets/secrets.js";
export type { ArgsOf, Reconciled, Throttle, ToolDefinition, ToolFunction } from "../tools/tool.js";
export type { WorkOptions } from "../worker/worker.js";
export type { GraphEdge, GraphNode, WorkflowGraph } from "../workflow/check/graph.js";
export type { Inputs as InputSchemas } from "../workflow/check/inputs.js";
export type { WorkflowObject } from "../workflow/syntax/typed.js";
export type { BulkOptions, BulkResult, BulkRun } from "./bulk/bulk.js";
export type { InputsFor, OutputFor } from "./engine.js";
export type { EraseOptions, Erasure } from "./erasure/erase.js";
export type { ErasedRun, EraseTarget } from "./erasure/plan.js";
export type { Ingested, IngestedDocument, IngestProgress } from "./ingest.js";
export type { LoneAgentOptions, TaskOptions } from "./lone-agent.js";
export type { EngineArtifacts, EngineMemory } from "./memory.js";
export type { IngestOptions, Limited as MemoryLimit, MemorySearch, NewMemory } from "./memory-options.js";
export type {
  AnswerOptions,
  GivenFile,
  PruneOptions,
  Rekeyed,
  RekeyOptions,
  RekeyProgress,
  ResumeOptions,
  ToolsByName,
} from "./options.js";
export type { ForkOptions } from "./repair/fork.js";
export type { MigrateOptions } from "./repair/migrate.js";
export type { RunFilter, RunSelector } from "./runs/filter.js";
export type { SteerOptions } from "./runs/steer.js";
export type { TaskResult, Tasks } from "./runs/teams.js";
export type { HistoryOptions, Sessions, StopOptions } from "./sessions.js";
