import { legacyHookDecode, normalizeEncoding } from "@exodus/bytes/encoding.js";
import { CutOff } from "../../kernel/program/attempt.js";
import { retryAfter } from "../../plumbing/backoff.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { parseJson } from "../../plumbing/exact-json.js";
import { clip, type Json } from "../../plumbing/json.js";
import { TooManyRequests } from "../../throttle/service.js";
import { declaredCharset } from "../documents/text.js";
import { isGatewayFailure, isRead } from "../outcome/delivery.js";
import type { Masker } from "../secrets/mask.js";
import type { Response } from "./request.js";

export function mediaTypeOf({ headers }: Response): string {
  return headers["content-type"]?.split(";")[0]?.trim().toLowerCase() ?? "";
}

/** The body, in the character set that the response declares. */
export function textOf(response: Response): string {
  const { headers, body } = response;
  const charset =
    /charset=["']?([\w-]+)/i.exec(headers["content-type"] ?? "")?.[1] ??
    (/html|xml/.test(mediaTypeOf(response)) ? declaredCharset(body) : undefined);
  // As a browser does it. Servers declare sets that do not exist, such as "binary".
  return legacyHookDecode(body, normalizeEncoding(charset ?? "") ?? "utf-8");
}

/** JSON as data, text as text, anything else as base64, and an empty body as null. */
export function contentOf(response: Response): Json {
  if (response.body.length === 0) return null;
  const type = mediaTypeOf(response);
  if (!/^$|^text\/|json|xml|javascript|yaml|csv|urlencoded/.test(type) || type.includes("openxml"))
    return { mediaType: type, data: response.body.toString("base64") };
  const text = textOf(response);
  const parsed = /[/+]json$/.test(type) ? parseJson(text) : undefined;
  return parsed === undefined ? text : parsed;
}

/** A gateway gives these when the service behind it has not answered, so nobody knows whether a write took effect. */
export function isInDoubt({ status, method }: Response): boolean {
  return isGatewayFailure(status) && !isRead(method);
}

/** Throws unless the status says that it succeeded. Only a fault that may pass is left for `retry`. */
export function checkStatus(response: Response, masker: Masker): void {
  const { status, url, headers } = response;
  if (status < 400) return;
  const said = clip(masker.text(textOf(response)).trim(), 2000);
  const message = `${url.origin}${url.pathname} answered ${status}${said ? `: ${said}` : "."}`;
  // The service's clock may differ from ours, so a date is measured from its own.
  const wait = retryAfter(headers["retry-after"], Date.parse(headers.date ?? "") || Date.now());
  if (isInDoubt(response)) throw new CutOff("http_status", message, { retryAfter: wait });
  // Some services refuse for a while with another status, such as 403, and say so with the header.
  const final = status < 500 && ![408, 425, 429].includes(status) && wait === undefined;
  const Kind = status === 429 && !response.afterWrite ? TooManyRequests : HoldfastError;
  throw new Kind("http_status", message, { final, retryAfter: wait });
}
