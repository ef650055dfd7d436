// Every path is relative to the page, so the console works wherever the handler is mounted.
import type { Issue } from "../src/schema/schema.js";

const TOKEN = "holdfast.token";

export class Refusal extends Error {
  constructor(
    readonly code: string,
    message: string,
    /** The server itself said no, so nothing was changed. After any other fault, it may have been. */
    readonly refused = false,
    /** What is wrong with each part of an answer. */
    readonly issues: readonly Issue[] = [],
  ) {
    super(message);
  }
}

export function asRefusal(thrown: unknown): Refusal {
  return thrown instanceof Refusal ? thrown : new Refusal("unreachable", "The server cannot be reached.");
}

export function setToken(token: string | undefined): void {
  if (token === undefined) localStorage.removeItem(TOKEN);
  else localStorage.setItem(TOKEN, token);
}

export function hasToken(): boolean {
  return localStorage.getItem(TOKEN) !== null;
}

/** Tells the app that the server no longer knows the token. */
export const signedOut = new EventTarget();

/** A GET, or with a body a POST. `trial` is a token to try in place of the browser's own. */
export async function request(
  path: string,
  body?: unknown,
  signal: AbortSignal | null = null,
  trial?: string,
): Promise<Response> {
  const token = trial ?? localStorage.getItem(TOKEN);
  const headers = new Headers(token === null ? {} : { authorization: `Bearer ${token}` });
  if (body !== undefined) headers.set("content-type", "application/json");
  const sent = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, { headers, signal, ...sent });
  if (response.ok) return response;
  const fallback = { code: "unreachable", message: `The server answered with status ${response.status}.` };
  const { error = fallback } = await response.json().catch(() => ({}));
  if (error.code === "unauthenticated" && trial === undefined) signedOut.dispatchEvent(new Event("change"));
  throw new Refusal(error.code, error.message, error !== fallback && response.status < 500, error.issues);
}

export async function api<T>(path: string, body?: unknown, signal?: AbortSignal): Promise<T> {
  return (await request(path, body, signal)).json();
}

/** A path with each inserted value escaped. */
export function url(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** The data of the server's events, in the lots in which they arrive. An EventSource could not send the token. */
export async function* readStream<T>({ body }: Response): AsyncGenerator<T[]> {
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const lines = read.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    yield lines.filter((line) => line.startsWith("data: {")).map((line) => JSON.parse(line.slice("data: ".length)));
  }
}

/** `crypto.randomUUID` is missing from a page that is served without TLS. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
