import * as z from "zod";
import { positiveDurationSchema } from "../../plumbing/duration.js";
import { isObject, type JsonObject } from "../../plumbing/json.js";
import { Worded } from "../call/reply.js";
import { isRead } from "../outcome/delivery.js";
import { refused } from "../refused.js";
import { secretSpots } from "../secrets/marker.js";
import { METHODS } from "../tool-settings.js";
import { namesService } from "../web/address.js";
import { credentialAt } from "../web/credential.js";
import { parseUrl, type Request, type Response, send, withQuery } from "../web/request.js";
import { checkStatus, contentOf, isInDoubt, mediaTypeOf, textOf } from "../web/response.js";
import { DATA, hasData, outlineOfArgument } from "./authorship.js";
import { builtin, type Running, writtenArgument } from "./builtin.js";

export const USUAL_TIMEOUT = 30_000;
const LARGEST_PAGE = 5_000_000;

type Caller = Running<"http" | "fetch_page">;

const urlArgument = z.string().min(1).describe("An http:// or https:// URL.");
const timeoutArgument = positiveDurationSchema.optional().describe("The most time that it may take.");

/** Whether a URL's host is written in the workflow, or is an input that the run was given locally. */
function hostIsAuthors({ use, frame }: Caller): boolean {
  const outline = outlineOfArgument(use, "url", frame);
  if (typeof outline !== "string") return true;
  return !outline.includes(DATA) || /^[^\0/?#]+[/?#]/.test(outline.replace(/^[^\0/]*:\/*(?=\/)\/+/, ""));
}

/** A secret goes only to a host that the author wrote, in the URL or under `secret_hosts`. */
function checkSecretHost(url: URL, headers: object, hosts: readonly string[], call: Caller): void {
  const [secret] = secretSpots(call.use.written);
  if (!secret) return;
  // A front that many tenants share picks the receiver by this header.
  const host = Object.keys(headers).find((name) => name.toLowerCase() === "host");
  const written = outlineOfArgument(call.use, "headers", call.frame);
  if (host !== undefined && hasData(isObject(written) ? written[host] : written))
    throw refused("secret_host", `The secret ${secret.name} is not sent with a Host header from a model or from data.`);
  if (hostIsAuthors(call) || namesService(hosts, url)) return;
  const cause = `The secret ${secret.name} is not sent to ${url.origin}, since that host comes from a model or from data.`;
  throw refused(
    "secret_host",
    `${cause} Write the host in "url", or list the hosts that may have it under "secret_hosts".`,
  );
}

function reach(call: Caller, timeout: number | undefined): Omit<Request, "url" | "method"> {
  const { settings, toolbox, frame, context } = call;
  return {
    trusted: hostIsAuthors(call),
    allowed: [...(toolbox.project.settings.web?.allow ?? []), ...(settings.allow ?? [])],
    timeout: timeout ?? settings.timeout ?? USUAL_TIMEOUT,
    masker: call.secrets.masker,
    most: frame.limits.value,
    signal: context.signal,
  };
}

export const http = builtin({
  name: "http",
  description: "Makes an HTTP request, and gives the status, the headers and the body.",
  input: z.strictObject({
    url: urlArgument,
    method: z
      .enum([...METHODS, ...METHODS.map((method) => method.toLowerCase())])
      .default("GET")
      .transform((method) => method.toUpperCase())
      .describe("The method."),
    query: z.record(z.string(), z.unknown()).optional().describe("Parameters to add to the URL."),
    headers: z.record(z.string(), z.string()).optional().describe("Headers to send."),
    body: z.unknown().optional().describe("Text is sent as it is, and anything else as JSON."),
    allow_failure: z.boolean().optional().describe("A status of 400 or more is a result, not an error."),
    timeout: timeoutArgument,
    secret_hosts: z
      .array(z.string().min(1))
      .optional()
      .describe("The hosts that the call's secrets may go to, where its URL comes from a model or from data."),
  }),
  reserved: ["timeout", "secret_hosts"],
  output: z.object({
    status: z.number(),
    url: z.string(),
    headers: z.record(z.string(), z.string()),
    body: z.unknown(),
  }),
  idempotent: ({ method = "GET" }) => isRead(String(method).toUpperCase()),
  credential: ({ url, headers }) => credentialAt(url, headers),
  fault({ use }) {
    const hasHosts = ["url", "secret_hosts"].some((key) => writtenArgument(use, key) !== undefined);
    if (use.by === "step" || hasHosts || secretSpots(use.written).length === 0) return;
    return [
      "The model chooses the URL, so it could send this secret to any host.",
      'Fix "url" or "secret_hosts" under "with", or declare the endpoint as a tool in holdfast.yaml.',
    ];
  },
  async run({ url, method, query = {}, headers, body, allow_failure, timeout, secret_hosts = [] }, call) {
    const json = body !== undefined && typeof body !== "string";
    if (body !== undefined && isRead(method))
      throw refused("bad_arguments", `${method} sends no body. Give a "method".`);
    const secretHosts = hasData(outlineOfArgument(call.use, "secret_hosts", call.frame)) ? [] : secret_hosts;
    checkSecretHost(parseUrl(url), headers ?? {}, secretHosts, call);
    const response = await send({
      ...reach(call, timeout),
      secretHosts,
      url: withQuery(url, query as JsonObject),
      method,
      headers: { ...(json && { "content-type": "application/json" }), ...headers },
      body: json ? JSON.stringify(body) : body,
    });
    // A model that was merely told of a 502 would send the write again.
    const inDoubt =
      isInDoubt(response) && !call.idempotent && hasData(outlineOfArgument(call.use, "allow_failure", call.frame));
    if (!allow_failure || inDoubt) checkStatus(response, call.secrets.masker);
    // A cookie is a credential that nobody named, so it could not be masked.
    const { "set-cookie": _cookies, ...received } = response.headers;
    return { status: response.status, url: response.url.href, headers: received, body: contentOf(response) };
  },
});

export const fetchPage = builtin({
  name: "fetch_page",
  description: "Fetches a web page or a PDF, and gives its readable text.",
  input: z.strictObject({ url: urlArgument, timeout: timeoutArgument }),
  reserved: ["timeout"],
  output: z.object({ url: z.string(), title: z.string(), text: z.string() }),
  idempotent: true,
  credential: ({ url }) => credentialAt(url, {}),
  async run({ url, timeout }, call) {
    const headers = { accept: "text/html, text/*;q=0.9, */*;q=0.5" };
    const response = await send({ ...reach(call, timeout), url, method: "GET", headers, most: LARGEST_PAGE });
    checkStatus(response, call.secrets.masker);
    const { title = "", text } = await pageOf(response, url);
    const page = { url: response.url.href, title, text };
    return call.use.by === "step" ? page : new Worded(page, `${title}\n${page.url}\n\n${text}`.trim());
  },
});

async function pageOf(response: Response, url: string): Promise<{ title?: string | undefined; text: string }> {
  const type = mediaTypeOf(response);
  const format = type === "application/pdf" ? "pdf" : type.endsWith(".wordprocessingml.document") ? "word" : undefined;
  if (format) return (await import("../documents/document.js")).readDocument(response.body, { path: url, format });
  if (!/^$|^text\/|[/+](json|xml)$/.test(type)) throw refused("not_text", `${url} is ${type}, not a page of text.`);
  const text = textOf(response);
  return type.includes("html") ? (await import("../documents/html.js")).readHtml(text, response.url) : { text };
}
