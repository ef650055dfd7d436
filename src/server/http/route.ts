import * as z from "zod";
import type { Audience } from "../../client/access/audience.js";
import type { Caller, Right } from "../../client/access/roles.js";
import type { Engine } from "../../client/engine.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { own } from "../../plumbing/json.js";
import { parseJson, validated } from "./body.js";

export type Log = (message: string) => void;

/** One request, as a route sees it. */
export interface Exchange {
  readonly engine: Engine;
  readonly request: Request;
  /** A part of the path, decoded. */
  param(name: string): string;
  /** Every value of each key of the query. */
  readonly search: Readonly<Record<string, readonly string[]>>;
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
  /** It gives plain text instead. */
  readonly givesText?: true;
  /** It gives an image or a PDF instead. */
  readonly givesFile?: true;
  /** The schema of the refusals that its own protocol has, besides ours. */
  readonly refuses?: z.ZodType;
  /** The statuses that it gives with no body, and what each means. */
  readonly empty?: Readonly<Record<number, string>>;
  /** It gives server-sent events, as well or instead. */
  readonly streams?: true;
  /** It sends a browser elsewhere. */
  readonly redirects?: true;
}

/** A route gives a `Response`, or a value to send as JSON. The same list makes the router and the OpenAPI document. */
export type Route = Described &
  (
    | { readonly needs: Right | "token"; handle(exchange: Exchange, caller: Caller): Promise<unknown> }
    /** It checks a signature itself, or is for anyone. Its audience is the public unless it says otherwise. */
    | {
        readonly needs: "signature" | "nothing";
        readonly audience?: Audience;
        handle(exchange: Exchange): Promise<unknown>;
      }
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
    async handle(exchange: Exchange, caller: Caller) {
      const query = validated<unknown>(typed.query ?? NOTHING, queryOf(exchange, typed.query), "query") as Query;
      const body = validated<unknown>(typed.body ?? NOTHING, parseJson(exchange.bytes), "body") as Body;
      return typed.handle({ ...exchange, caller, query, body });
    },
  };
}

/** Only a key whose schema is a list may be repeated. */
function queryOf({ search }: Exchange, schema: z.ZodObject = NOTHING): Record<string, unknown> {
  const entries = Object.entries(search).map(([key, values]) => {
    const field = own(schema.shape, key);
    if (field instanceof z.ZodOptional && field.unwrap() instanceof z.ZodArray) return [key, values];
    if (values.length === 1) return [key, values[0]];
    throw new HoldfastError("bad_request", `The query has "${key}" more than once. Give it one value.`);
  });
  return Object.fromEntries(entries);
}

export const pageKeys = {
  limit: z.coerce.number().int().min(1).max(1000).default(100).describe("The most items to give."),
  after: z.string().optional().describe("The id of the last item of the page before."),
};

export const waitQuery = z.strictObject({
  wait: z.stringbool().default(false).describe("Replies when the run ends or waits, not as soon as this is durable."),
});
