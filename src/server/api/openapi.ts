import * as z from "zod";
import manifest from "../../../package.json" with { type: "json" };
import { rolesWith } from "../../client/access/roles.js";
import type { Route } from "../http/route.js";
import { refusalShape, sentEventShape } from "./shapes.js";

type Schema = z.core.JSONSchema.JSONSchema;

const REDIRECT = { description: "Go on to this address.", headers: { Location: { schema: { type: "string" } } } };
/** Node refuses such a request before any route sees it. */
const TOO_LONG = { description: "The URL and the headers are too long. It has no body." };

export function openApi(routes: readonly Route[], basePath: string): unknown {
  const schemas: Record<string, unknown> = {};
  const convert = (schema: z.ZodType): Schema => {
    // As an item, a named schema becomes a reference like any other.
    const text = JSON.stringify(z.toJSONSchema(z.array(schema), { io: "input", unrepresentable: "any" }));
    const { $defs, items } = JSON.parse(text.replaceAll("#/$defs/", "#/components/schemas/"));
    Object.assign(schemas, $defs);
    return items;
  };
  const json = (schema: z.ZodType) => ({ "application/json": { schema: convert(schema) } });

  const paths: Record<string, Record<string, unknown>> = {};
  for (const route of routes) {
    const { method, path, id, summary, needs, query, body, gives, givesText, refuses, streams, redirects } = route;
    const inPath = [...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
      name,
      in: "path",
      required: true,
      schema: { type: "string" },
    }));
    const { properties = {}, required = [] } = query ? convert(query) : {};
    const inQuery = Object.entries(properties).map(([name, schema]) => ({
      name,
      in: "query",
      required: required.includes(name),
      schema,
    }));
    const open = needs === "signature" || needs === "nothing";
    const content = {
      ...(gives && json(gives)),
      ...(givesText && { "text/plain": { schema: { type: "string" } } }),
      ...(route.givesFile && { "image/*": {}, "application/pdf": {} }),
      ...(streams && { "text/event-stream": { schema: convert(sentEventShape) } }),
    };
    const empty = Object.entries(route.empty ?? {}).map(([status, description]) => [status, { description }]);
    const template = path.replace(/:(\w+)/g, "{$1}");
    paths[template] = {
      ...paths[template],
      [method.toLowerCase()]: {
        operationId: id,
        summary,
        ...(!open && needs !== "token" && { description: `Needs the role ${rolesWith(needs).join(" or ")}.` }),
        ...(open && { security: [] }),
        parameters: [...inPath, ...inQuery],
        ...(body && { requestBody: { content: json(body) } }),
        responses: {
          ...Object.fromEntries(empty),
          ...(redirects ? { 303: REDIRECT } : { "2XX": { description: "Done.", content } }),
          431: TOO_LONG,
          default: {
            description: "Refused.",
            content: json(refuses ? z.union([refusalShape, refuses]) : refusalShape),
          },
        },
      },
    };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Holdfast", version: manifest.version },
    servers: [{ url: basePath || "/" }],
    security: [{ token: [] }],
    paths,
    components: { securitySchemes: { token: { type: "http", scheme: "bearer" } }, schemas },
  };
}
