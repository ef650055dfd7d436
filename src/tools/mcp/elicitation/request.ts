// What a server asks of a person, as a question, and the answer as the server takes it.
import type { ElicitRequestParams, ElicitResult } from "@modelcontextprotocol/client";
import type { Effect } from "../../../kernel/program/attempt.js";
import type { Asking } from "../../../kernel/program/question.js";
import type { Decision } from "../../../kernel/run.js";
import { HoldfastError } from "../../../plumbing/errors.js";
import { isObject, type JsonObject, toJson } from "../../../plumbing/json.js";
import { APPROVAL, type Policy } from "../../../schema/policy.js";

/** A form to fill in, a page to visit, or with neither a plain yes or no. */
export type Request = { readonly message: string; readonly form?: JsonObject; readonly url?: string };

/** It leaves out what differs each time that a server asks the same thing, such as an `elicitationId`. */
export function requestFrom(server: string, params: ElicitRequestParams): Request {
  const { message } = params;
  if (params.mode !== "url") {
    const { properties, required = [] } = params.requestedSchema;
    if (Object.keys(properties).length === 0) return { message };
    const form = toJson({ type: "object", properties, required, additionalProperties: false }, "The form");
    return { message, form: form as JsonObject };
  }
  const url = URL.parse(params.url);
  if (url?.protocol === "https:" || url?.protocol === "http:") return { message, url: url.href };
  throw new HoldfastError("tool_failed", `The MCP server ${server} asked to open an address that is not a web page.`);
}

/** An answer can change what a call does, so by default it is for those who had to approve the call. */
export function askingOf(server: string, { message, form, url }: Request, call: Effect, given: Policy): Asking {
  const { approvers, quorum, tags } = call.policy?.() ?? {};
  const page =
    url && `It wants you to open a page on ${new URL(url).host}. If you trust that, finish there and approve.`;
  return {
    kind: "ask",
    question: `The MCP server ${server} asks: ${message}`,
    actions: APPROVAL,
    schema: form,
    show: { ...(url && { url }), function: call.name, args: call.input ?? null },
    policy: { ...(!given.approvers && { approvers, quorum }), tags, ...given, reason: page },
  };
}

/** There is no decision if the question expired. */
export function responseOf({ form, url }: Request, decision: Decision | undefined): ElicitResult {
  if (decision?.action !== "approve") return { action: decision ? "decline" : "cancel" };
  if (url) return { action: "accept" };
  const defaults = Object.entries(isObject(form?.properties) ? form.properties : {}).flatMap(([name, field]) =>
    isObject(field) && field.default !== undefined ? [[name, field.default]] : [],
  );
  return {
    action: "accept",
    content: { ...Object.fromEntries(defaults), ...(isObject(decision.value) && decision.value) },
  };
}
