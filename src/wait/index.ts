export { type Deliver, type Delivery, inMemory } from "../announce/announcer.js";
export type {
  AnnouncerSource,
  DeliverKeys,
  Kind as AnnouncerKind,
  Kinds as AnnouncerKinds,
} from "../announce/announcer-settings.js";
export type { Announce } from "../announce/announcers.js";
export type { Alert, Announced, Ending, Envelope, ReplyTo, Transition } from "../announce/envelope.js";
export type { Body as WebhookBody, HeaderSource, VerifyOptions } from "../announce/signature.js";
export { verifySignature, verifyWebhook } from "../announce/signature.js";
export type { Question } from "../kernel/run.js";
export type { Details as ErrorDetails, Issue } from "../plumbing/errors.js";
export { HoldfastError } from "../plumbing/errors.js";
export type { Json, JsonObject } from "../plumbing/json.js";
export type { Problem } from "../plumbing/problem.js";
export type { Answer } from "../schema/policy.js";
export type { Duration, Policy, WaitOptions, WaitPolicy } from "./policy.js";
export type { PublishOptions } from "./publish.js";
export { type Interrupt, type Parked, questionIdFor } from "./question.js";
export type { Body as WaitBody } from "./wait.js";
export { type Framework, makePublishInterrupts, makeWait, type Reply, type Waiting } from "./wait.js";
