import { createHmac } from "node:crypto";
import { sameSecret } from "../plumbing/same-secret.js";
import { HoldfastError } from "../workflow/errors.js";
import type { Envelope } from "./envelope.js";

type Body = string | Uint8Array;
type HeaderSource = Headers | Readonly<Record<string, string | readonly string[] | undefined>>;

/** The value of `X-Agent-Wait-Signature`. */
export function bodySignature(secret: string, body: Body): string {
  return `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
}

/** The value of Standard Webhooks' `webhook-signature`, which also covers the id and the time. */
export function standardSignature(secret: string, id: string, timestamp: string, body: Body): string {
  const key = secret.startsWith("whsec_") ? Buffer.from(secret.slice("whsec_".length), "base64") : secret;
  return `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest("base64")}`;
}

/** Anyone can sign with an empty secret, which is what an unset variable becomes. */
function checkArguments(secret: string, body: Body): void {
  if (!secret) throw new HoldfastError("missing_secret", "The webhook's secret is empty. Give the one that signs it.");
  if (typeof body !== "string" && !(body instanceof Uint8Array))
    throw new HoldfastError(
      "bad_usage",
      "A signature covers the raw body. Give its text or bytes, before any parsing.",
    );
}

/** Checks agent-wait's header. That has no time in it, so a copied request passes: prefer `verifyWebhook`. */
export function verifySignature(secret: string, body: Body, header: string | null | undefined): boolean {
  checkArguments(secret, body);
  return sameSecret(header ?? "", bodySignature(secret, body));
}

export interface VerifyOptions {
  /** The most seconds between the request's time and now. Default: 300. */
  readonly tolerance?: number;
  /** Milliseconds since 1970. */
  readonly now?: number;
}

/** Gives the envelope of a request that was lately signed with `secret`. Otherwise it throws `bad_signature`. */
export function verifyWebhook(
  secret: string,
  body: Body,
  headers: HeaderSource,
  { tolerance = 300, now = Date.now() }: VerifyOptions = {},
): Envelope {
  checkArguments(secret, body);
  const all = headers instanceof Headers ? [...headers] : Object.entries(headers);
  const header = (name: string): string => {
    const value = all.find(([key]) => key.toLowerCase() === name)?.[1];
    if (!value) throw new HoldfastError("bad_signature", `The request has no ${name} header.`);
    return [value].flat().join(" ");
  };
  const timestamp = header("webhook-timestamp");
  const expected = standardSignature(secret, header("webhook-id"), timestamp, body);
  const signatures = header("webhook-signature").split(" ");
  if (!signatures.some((signature) => sameSecret(signature, expected)))
    throw new HoldfastError("bad_signature", "The signature does not match the body and the secret.");
  if (!(Math.abs(now / 1000 - Number(timestamp)) <= tolerance))
    throw new HoldfastError("bad_signature", `The request was not signed within ${tolerance}s of now.`);
  return JSON.parse(Buffer.from(body).toString());
}
