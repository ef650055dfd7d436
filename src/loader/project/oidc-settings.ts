import * as z from "zod";
import { durationSchema } from "../../plumbing/duration.js";
import { textSchema } from "../../schema/basics.js";
import { secretTextSchema } from "../../tools/secrets/marker.js";

const MINUTE = 60_000;
const MONTH = 30 * 24 * 60 * MINUTE;

/** Whether nobody on the network can read or change what is sent to this address. */
export function isSafeUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, hostname } = new URL(text);
  return protocol === "https:" || (protocol === "http:" && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname));
}

const rolesSchema = z.array(textSchema);

const serviceSchema = z.strictObject({
  subject: textSchema.optional().describe("The `sub` of its tokens. Default: its name here."),
  roles: rolesSchema.describe("Its roles."),
});

const FOR_PEOPLE = [
  "client_secret",
  "client_auth",
  "scopes",
  "name_claim",
  "groups_claim",
  "groups",
  "everyone",
  "session_ttl",
] as const;

export const oidcSchema = z
  .strictObject({
    issuer: z
      .string()
      .refine(isSafeUrl, "must be an https address\nPlain http is only for localhost.")
      .refine(
        (text) => !/[?#]|\/\.well-known\//.test(text),
        "must be the issuer itself\nLeave out /.well-known/openid-configuration, and any query.",
      )
      .describe("The provider's issuer, as its discovery document gives it."),
    client_id: textSchema.optional().describe("The server's client at the provider. With it, people can sign in."),
    client_secret: secretTextSchema.optional().describe("Its secret, as `{$secret: NAME}`. A public client has none."),
    client_auth: z
      .enum(["post", "basic"])
      .optional()
      .describe("How the secret is sent. Default: `post` if the provider lists it, else `basic`."),
    scopes: z.array(textSchema).optional().describe("What to ask for besides `openid`. Default: `[email, profile]`."),
    name_claim: textSchema
      .optional()
      .describe("The claim that names a person. Default: `email`, which must be verified."),
    groups_claim: z
      .union([textSchema, z.array(textSchema).min(1)])
      .optional()
      .describe("The claim that lists their groups: a name, a path with dots, or a list of keys. Default: `groups`."),
    groups: z.record(z.string(), rolesSchema).optional().describe("The roles of each group. Other groups give none."),
    everyone: rolesSchema
      .optional()
      .describe("Lets every user of the provider sign in, with these roles. Default: only `groups` and `users`."),
    session_ttl: durationSchema
      .refine((time) => time >= MINUTE && time <= MONTH, "must be from 1m to 30d")
      .optional()
      .describe("How long a sign-in lasts. Default: 8h."),
    audience: textSchema.optional().describe("The `aud` of the access tokens that services send."),
    services: z.record(textSchema, serviceSchema).optional().describe("The services whose access tokens are accepted."),
  })
  .superRefine((oidc, context) => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    const { client_id, audience, services } = oidc;
    const stray = client_id === undefined ? FOR_PEOPLE.find((key) => oidc[key] !== undefined) : undefined;
    if (stray) refuse(stray, 'needs "client_id"\nAdd the id of the client that you registered at the provider.');
    else if (client_id === undefined && audience === undefined && !services)
      refuse("issuer", 'is not enough\nAdd "client_id" for people, or "audience" and "services" for services.');
    if (oidc.client_auth && !oidc.client_secret)
      refuse("client_auth", 'needs "client_secret"\nAdd it, or remove this.');
    if (services && audience === undefined)
      refuse("services", 'needs "audience"\nAdd the name that the provider has for this API.');
    if (audience !== undefined && !services)
      refuse("audience", 'needs "services"\nList the services that may call, each with its roles.');
    if (audience !== undefined && audience === client_id)
      refuse(
        "audience",
        "cannot be the client_id, which is the audience of ID tokens\nGive the API a name of its own.",
      );
    const subjects = Object.entries(services ?? {}).map(([name, { subject = name }]) => subject);
    const twice = subjects.find((subject, index) => subjects.indexOf(subject) !== index);
    if (twice !== undefined) refuse("services", `has the subject "${twice}" twice\nGive each service its own.`);
  });

export type OidcSettings = z.output<typeof oidcSchema>;
