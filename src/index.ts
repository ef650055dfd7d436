export type { AfterRun, BeforeRun } from "./agent/hooks.js";
export { type Deliver, type Delivery, inMemory } from "./announce/announcer.js";
export type { Alert, Announced, Ending, Envelope } from "./announce/envelope.js";
export type { Undelivered } from "./announce/outbox-sender.js";
export { verifySignature, verifyWebhook } from "./announce/signature.js";
export { createEngine, type Engine } from "./client/engine.js";
export { agent, type LoneAgent } from "./client/lone-agent.js";
export type { EngineOptions, RunOptions } from "./client/options.js";
export type * from "./client/public-types.js";
export type { Migration } from "./client/repair/migrate.js";
export type { CancelOptions } from "./client/runs/cancel.js";
export type { Call } from "./client/runs/inspect.js";
export type { ListedRun } from "./client/runs/reading.js";
export type { TeamOptions, TeamPlan, TeamRun } from "./client/runs/teams.js";
export type { DeltaEvent, EventOf, RunEvent } from "./events/event.js";
export type { Span } from "./events/span.js";
export type { SdkTool } from "./flow/ai/types.js";
export type {
  AskOptions,
  AskResult,
  CallOptions,
  EachOptions,
  Flow,
  ModelOptions,
  PromptOptions,
  StepOptions,
  Undo,
  Workflow,
  WorkflowOptions,
} from "./flow/types.js";
export { Cancelled, workflow } from "./flow/workflow.js";
export type { Backlog } from "./kernel/backlog.js";
export type { Clock } from "./kernel/clock.js";
export type { WaitingFor } from "./kernel/locks.js";
export type { Decision, Question, Run, UndoReport } from "./kernel/run.js";
export type { CheckResult } from "./loader/check.js";
export type { Conversion } from "./loader/convert.js";
export type { Artifact } from "./memory/artifacts/artifacts.js";
export type { Storage } from "./memory/artifacts/storage.js";
export type { Memory } from "./memory/memory.js";
export type { Scope } from "./memory/place.js";
export type { Embedding } from "./memory/search/embedder.js";
export type { Metrics, Stats } from "./metrics/metrics.js";
export { parseJsonReply, ReplyError } from "./models/text/json-reply.js";
export { extractToolCalls } from "./models/text/tool-calls.js";
export { HoldfastError, type Issue } from "./plumbing/errors.js";
export type { Json, JsonObject } from "./plumbing/json.js";
export type { Problem } from "./plumbing/problem.js";
export { ToolError, type ToolErrorOptions } from "./plumbing/tool-error.js";
export type { AnswerMessage } from "./questions/answer-message.js";
export type { QuestionStatus } from "./questions/answers.js";
export type { Signalled } from "./questions/signals.js";
export type { Answer } from "./schema/policy.js";
export type { Exchange } from "./sessions/history.js";
export type { AgentOptions } from "./steps/agents/given-agents.js";
export { defineWorkflow, type StepDefinition, type WorkflowDefinition } from "./steps/define-workflow.js";
export { UnknownOutcome } from "./tools/outcome/unknown-outcome.js";
export type { SecretSource } from "./tools/secrets/secrets.js";
export type { ToolUndo, UndoOptions } from "./tools/tool.js";
export { type Tool, type ToolContext, tool } from "./tools/tool.js";
export type { InputsOf, OutputOf } from "./workflow/syntax/typed.js";
