import { HoldfastError } from "../workflow/errors.js";
import { jsonResponse } from "./response.js";

const CODES_BY_STATUS = {
  401: ["unauthenticated", "bad_signature"],
  403: ["forbidden", "not_approver", "cross_site", "bad_host"],
  404: ["not_found", "unknown_run", "unknown_question", "unknown_workflow", "unknown_trigger"],
  405: ["bad_method"],
  409: ["already_answered", "question_withdrawn", "question_expired", "id_conflict", "session_busy", "not_waiting"],
  410: ["link_expired"],
  413: ["limit_body", "limit_value", "limit_question"],
  422: ["bad_definition", "run_failed"],
  429: ["limit_runs"],
  500: ["internal"],
  503: [
    "closed",
    "store_failed",
    "store_busy",
    "bad_store",
    "newer_store",
    "code_missing",
    "missing_secret",
    "bad_settings",
    "run_interrupted",
  ],
};

const STATUSES = new Map(
  Object.entries(CODES_BY_STATUS).flatMap(([status, codes]) => codes.map((code) => [code, Number(status)] as const)),
);

/** Whether the cause is kept from clients. A store's failure names its host, its user or its path. */
export function isForLog(thrown: unknown): boolean {
  return !(thrown instanceof HoldfastError) || /^(store_failed|store_busy|bad_store|newer_store)$/.test(thrown.code);
}

/** An error as a client may hear of it. Only Holdfast's own messages are written for clients. */
export function refusalOf(thrown: unknown): HoldfastError {
  // Where the store is, is no client's business.
  if (thrown instanceof HoldfastError && /^unknown_(run|question)$/.test(thrown.code))
    return new HoldfastError(thrown.code, thrown.message.replace(/" in .*$/, '".'));
  if (thrown instanceof HoldfastError && isForLog(thrown))
    return new HoldfastError(
      thrown.code,
      "The store failed. The server's log has the cause.",
      thrown.run === undefined ? {} : { run: thrown.run },
    );
  if (thrown instanceof HoldfastError) return thrown;
  return new HoldfastError("internal", "Something went wrong in the server. Its log has the cause.");
}

export function refusalResponse(thrown: unknown): Response {
  const { code, message, problems, run } = refusalOf(thrown);
  const status = STATUSES.get(code) ?? (run === undefined ? 400 : 503);
  const headers = status === 401 ? { "www-authenticate": "Bearer" } : {};
  return jsonResponse({ error: { code, message, run }, problems }, status, headers);
}
