import * as z from "zod";
import { textSchema } from "../../schema/basics.js";
import { markerSchema } from "../../tools/secrets/marker.js";
import { oidcSchema } from "./oidc-settings.js";

const urlSchema = z.url({ protocol: /^https?$/, error: "must be an address\nWrite it as https://example.com." });

/** What the server adds to a user's entry. */
export const userKeys = {
  token: markerSchema.optional().describe("The bearer token that signs them in to the server, as `{$secret: NAME}`."),
  email: z.email({ pattern: z.regexes.html5Email }).optional().describe("Their address, for the `email` announcer."),
  slack: textSchema.optional().describe("Their Slack member id, so that the buttons they press count as theirs."),
  oidc: textSchema
    .optional()
    .describe("Their name at the provider of `server.oidc`, so that they sign in as this user."),
};

const limit = (standard: number, meaning: string) => z.int().positive().default(standard).describe(meaning);

export const chatLimitsSchema = z.strictObject({
  message: limit(32_000, "The most bytes in one message or answer."),
  files: z
    .int()
    .nonnegative()
    .default(3_000_000)
    .describe("The most bytes of images and PDFs with one message. 0 allows none."),
  history: limit(256_000, "The most bytes of earlier messages that an OpenAI client may send with one."),
  open: limit(
    20,
    "The most unfinished messages and open questions, from the last 24 hours, with one agent or workflow.",
  ),
  per_minute: limit(60, "The most messages in a minute, in one server."),
});

export type ChatLimits = z.output<typeof chatLimitsSchema>;

export const serverSchema = z.strictObject({
  url: urlSchema.optional().describe("Where people reach the server. Links start with it. HOLDFAST_URL overrides it."),
  oidc: oidcSchema.optional().describe("Sign-in with OpenID Connect, for people and for services."),
  hosts: z.array(textSchema).optional().describe("Host names to answer to, besides localhost and that of `url`."),
  origins: z.array(urlSchema).optional().describe("Other sites whose pages may call the API."),
  chat: z
    .array(textSchema)
    .optional()
    .describe("The agents and workflows that the role `chat` may talk to. Default: none."),
  chat_limits: chatLimitsSchema.optional().describe("The limits of each user whose role is `chat`."),
  runs_per_user: z
    .int()
    .positive()
    .optional()
    .describe("The most running or queued runs for each user in one server. Admins have no limit. Default: 100."),
  body_limit: z.int().positive().optional().describe("The most bytes in a request's body. Default: 4 MiB."),
});
