import * as z from "zod";
import type { Engine } from "../project/engine.js";
import { parseJson, validated } from "./body.js";
import type { Caller, Right } from "./roles.js";

export type Log = (message: string) => void;

/** One request, as a route sees it. */
export interface Exchange {
  readonly engine: Engine;
  readonly request: Request;
  /** A part of the path, decoded. */
  param(name: string): string;
  readonly search: Readonly<Record<string, string>>;
  readonly bytes: Uint8Array;
  /** Aborts when the server closes. */
  readonly closing: AbortSignal;
  readonly log: Log;
}

interface Described {
  readonly method: "GET" | "POST";
  /** With `:name` for each parameter. */
  readonly path: string;
  readonly id: string;
  readonly summary: string;
  readonly query?: z.ZodObject;
  readonly body?: z.ZodType;
  /** The schema of its JSON. */
  readonly gives?: z.ZodType;
  /** It gives server-sent events, as well or instead. */
  readonly streams?: true;
}

/** A route gives a `Response`, or a value to send as JSON. The same list makes the router and the OpenAPI document. */
export type Route = Described &
  (
    | { readonly needs: Right | "token"; handle(exchange: Exchange, caller: Caller): Promise<unknown> }
    /** It checks a signature itself, or is for anyone. */
    | { readonly needs: "signature" | "nothing"; handle(exchange: Exchange): Promise<unknown> }
  );

interface Typed<Query, Body> extends Omit<Described, "query" | "body"> {
  readonly needs: Right | "token";
  readonly query?: z.ZodObject & z.ZodType<Query>;
  readonly body?: z.ZodType<Body>;
  handle(call: Exchange & { readonly caller: Caller; readonly query: Query; readonly body: Body }): Promise<unknown>;
}

const NOTHING = z.strictObject({});

/** A route for a caller who has signed in. Its query and body are validated before it sees them. */
export function route<Query, Body>(typed: Typed<Query, Body>): Route {
  return {
    ...typed,
    handle(exchange: Exchange, caller: Caller) {
      const query = validated<unknown>(typed.query ?? NOTHING, exchange.search, "query") as Query;
      const body = validated<unknown>(typed.body ?? NOTHING, parseJson(exchange.bytes), "body") as Body;
      return typed.handle({ ...exchange, caller, query, body });
    },
  };
}

export const pageKeys = {
  limit: z.coerce.number().int().min(1).max(1000).default(100).describe("The most items to give."),
  after: z.string().optional().describe("The id of the last item of the page before."),
};

export const waitQuery = z.strictObject({
  wait: z.stringbool().default(false).describe("Replies when the run ends or waits, not as soon as this is durable."),
});
