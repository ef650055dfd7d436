import { inspect } from "node:util";
import type { Audience } from "../../client/access/audience.js";
import { noSuch } from "../../client/access/rules.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { jsonResponse } from "./response.js";
import type { Log } from "./route.js";

const CODES_BY_STATUS = {
  401: ["unauthenticated", "bad_signature"],
  403: ["forbidden", "not_approver", "cross_site", "bad_host"],
  404: ["not_found", "unknown_run", "unknown_question", "unknown_workflow", "unknown_trigger", "unknown_eval"],
  405: ["bad_method"],
  409: [
    "already_answered",
    "question_changed",
    "ambiguous_signal",
    "question_withdrawn",
    "question_expired",
    "id_conflict",
    "session_busy",
    "queue_busy",
    "not_waiting",
    "run_unfinished",
    "run_ended",
    "rekey_blocked",
  ],
  410: ["link_expired", "erased"],
  413: ["limit_body", "limit_message", "limit_value", "limit_question"],
  422: ["bad_definition", "run_failed"],
  429: ["limit_runs", "limit_rate"],
  500: ["internal"],
  503: [
    "closed",
    "store_failed",
    "store_busy",
    "bad_store",
    "newer_store",
    "wrong_encryption_key",
    "rekey_needed",
    "code_missing",
    "missing_secret",
    "missing_key",
    "missing_package",
    "missing_address",
    "mcp_unreachable",
    "mcp_login_needed",
    "provider_unreachable",
    "no_model",
    "unknown_model",
    "bad_settings",
    "run_interrupted",
    "erasure_unfinished",
  ],
};

const STATUSES = new Map(
  Object.entries(CODES_BY_STATUS).flatMap(([status, codes]) => codes.map((code) => [code, Number(status)] as const)),
);

const STORE_FAULT = /^(store_failed|store_busy|bad_store|newer_store|wrong_encryption_key)$/;

/**
 * The refusals whose words are about the request alone. Any other may name a secret, a host or a file, or quote another
 * program, so only an operator is given its words.
 */
const ABOUT_THE_REQUEST: ReadonlySet<string> = new Set([
  ...([401, 403, 404, 405, 409, 410, 413, 429] as const).flatMap((status) => CODES_BY_STATUS[status]),
  "bad_request",
  "bad_usage",
  "bad_inputs",
  "bad_attachment",
  "bad_answer",
  "bad_correlation",
  "answer_lapsed",
  "run_failed",
]);

/** What the public is told in place of words that name approvers. */
const WITHOUT_NAMES = new Map([
  ["not_approver", "You may not give this answer."],
  ["already_answered", "This question has already been answered."],
  ["question_changed", "The arguments of this question have been edited. Read it again."],
]);

/** An error as a client may hear of it. A cause that is kept from the client, such as a store's host, goes to the log. */
export function refusalOf(thrown: unknown, audience: Audience, log: Log): HoldfastError {
  const known = thrown instanceof HoldfastError && thrown.code !== "internal" ? thrown : undefined;
  if (known?.code === "unknown_run") return noSuch("run");
  if (known?.code === "unknown_question") return noSuch("question");
  const nameless = known && audience === "public" && WITHOUT_NAMES.get(known.code);
  if (nameless) return new HoldfastError(known.code, nameless);
  const storeFault = known && STORE_FAULT.test(known.code);
  if (known && !storeFault && (audience === "operator" || ABOUT_THE_REQUEST.has(known.code))) return known;
  log(`A request failed: ${known && !storeFault ? known.message : inspect(thrown)}`);
  const withheld = storeFault ? "The store failed." : "The server could not take this.";
  const fault = known ? withheld : "Something went wrong in the server.";
  const details = thrown instanceof HoldfastError && thrown.run !== undefined ? { run: thrown.run } : {};
  return new HoldfastError(known?.code ?? "internal", `${fault} The server's log has the cause.`, details);
}

export function refusalResponse(thrown: unknown, audience: Audience, log: Log): Response {
  const { code, message, problems, issues, run } = refusalOf(thrown, audience, log);
  const status = STATUSES.get(code) ?? (run === undefined ? 400 : 503);
  const headers = status === 401 ? { "www-authenticate": "Bearer" } : {};
  return jsonResponse(
    { error: { code, message, issues, run }, ...(audience === "operator" && { problems }) },
    status,
    headers,
  );
}
