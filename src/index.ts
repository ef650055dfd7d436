export type { AgentDefinition } from "./agent/definition.js";
export type { AfterRun, BeforeRun } from "./agent/hooks.js";
export { type Deliver, type Delivery, inMemory } from "./announce/announcer.js";
export type { Undelivered } from "./announce/courier.js";
export type { Envelope } from "./announce/envelope.js";
export { verifySignature, verifyWebhook } from "./announce/signature.js";
export type { AnswerMessage } from "./engine/answer-message.js";
export type { QuestionStatus } from "./engine/answers.js";
export type { Clock } from "./engine/clock.js";
export type { DeltaEvent, EventOf, RunEvent } from "./engine/event.js";
export type { Decision, Failure, Identity, Question, Run, RunStatus, Usage } from "./engine/run.js";
export type { Signalled, SignalOptions } from "./engine/signals.js";
export type { WorkOptions } from "./engine/worker.js";
export type { Artifact, ArtifactScope } from "./memory/artifacts.js";
export type { Embedding } from "./memory/embedder.js";
export type { Exchange } from "./memory/history.js";
export type { MemoryScope } from "./memory/place.js";
export type { Storage } from "./memory/storage.js";
export type { Memory } from "./memory/table.js";
export { type JsonReplyOptions, parseJsonReply, ReplyError } from "./models/text/json-reply.js";
export { extractToolCalls } from "./models/text/tool-calls.js";
export { agent, type LoneAgent, type LoneAgentOptions, type TaskOptions } from "./project/agent.js";
export type { CheckResult } from "./project/check.js";
export type { Conversion, ConvertOptions } from "./project/convert.js";
export {
  type AnswerOptions,
  createEngine,
  type Engine,
  type EngineOptions,
  type RunOptions,
} from "./project/engine.js";
export type { ForkOptions } from "./project/fork.js";
export type { AgentOptions } from "./project/given-agents.js";
export type { Call } from "./project/inspect.js";
export type { MigrateOptions, Migration } from "./project/migrate.js";
export type { TaskResult, Tasks, TeamOptions, TeamPlan, TeamRun } from "./project/teams.js";
export type { Span } from "./telemetry/span.js";
export type { SecretSource } from "./tools/secrets.js";
export { type Tool, type ToolContext, tool } from "./tools/tool.js";
export { HoldfastError } from "./workflow/errors.js";
export type { Json, JsonObject } from "./workflow/json.js";
export type { Answer } from "./workflow/policy.js";
export type { Problem } from "./workflow/problem.js";
export { defineWorkflow, type InputsOf, type OutputOf } from "./workflow/typed.js";
