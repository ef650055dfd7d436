import * as z from "zod";
import { positiveDurationSchema } from "../../plumbing/duration.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { own } from "../../plumbing/json.js";
import type { Env } from "../../plumbing/options.js";
import { nearest } from "../../plumbing/suggest.js";
import { textSchema } from "../../schema/basics.js";
import { providerThrottleSchema, THROTTLE_HELP } from "../../throttle/limits.js";
import { secretTextSchema } from "../../tools/secrets/marker.js";
import { SHORTEST_KEY } from "../../tools/secrets/mask.js";
import type { Secrets } from "../../tools/secrets/secrets.js";
import { DEFAULT_RETRIES } from "../services.js";
import { GENERIC, isPreset, PRESET_NAMES, PRESETS, type Preset, variablesOf } from "./presets.js";

export const providerNameSchema = z
  .string()
  .regex(/^(?!script$)[a-z][\w-]*$/i, 'Use letters, digits, _ and -, and any name but "script".');

const typeSchema = z
  .enum(PRESET_NAMES)
  .optional()
  .describe(`The preset that it starts from. Default: the preset of its name, else ${GENERIC}.`);

export const providersSchema = z
  .record(
    providerNameSchema,
    z.strictObject({
      type: typeSchema,
      base_url: secretTextSchema.optional().describe("The address of its API."),
      api_key: secretTextSchema.optional().describe("Its key, as {$secret: NAME}."),
      headers: z.record(z.string(), secretTextSchema).optional().describe("Headers for every request."),
      concurrency: z.int().positive().optional().describe("The most calls at once, in one process. Default: no cap."),
      throttle: z.lazy(providerThrottleSchema).optional().describe(THROTTLE_HELP),
      retries: z
        .int()
        .nonnegative()
        .optional()
        .describe("How many times to retry after a transient error. Default: 3."),
      timeout: positiveDurationSchema
        .optional()
        .describe("How long to wait while the provider sends no data. Default: 1h."),
    }),
  )
  .superRefine((providers, context) => {
    // Any name makes a provider, so a throttle under a misspelt one would limit nothing.
    for (const [name, { throttle, type, base_url }] of Object.entries(providers)) {
      const near = throttle && !type && !base_url && !isPreset(name) && nearest(name, PRESET_NAMES);
      if (!near) continue;
      const message = `is not a known provider, so its throttle would limit nothing\nDid you mean "${near}"? If it is a provider of your own, give its "type".`;
      context.addIssue({ code: "custom", path: [name], message });
    }
  })
  .describe("Providers of models, by name.");

export const profilesSchema = z.strictObject({
  active: z.string().optional().describe("The profile whose model is used when nothing else names one."),
  profiles: z
    .record(
      providerNameSchema,
      z.strictObject({
        type: typeSchema,
        model: textSchema.describe("Its model, without the provider's name."),
        base_url: textSchema.optional().describe("The address of its API."),
        api_key: textSchema.optional().describe("Its key."),
      }),
    )
    .describe("One person's providers, for all their projects."),
});

export type Profiles = z.output<typeof profilesSchema>;

/** An address and a key from code. They beat those of any other source. */
export interface Connection {
  readonly baseURL?: string | undefined;
  readonly apiKey?: string | undefined;
}

export interface ProviderSources {
  readonly env: Env;
  readonly providers: z.output<typeof providersSchema> | undefined;
  readonly secrets: Secrets;
  profiles(): Profiles;
}

/** All that it takes to call a provider. */
export interface Endpoint {
  readonly preset: Preset;
  readonly url: URL;
  readonly key: string | undefined;
  readonly headers: Readonly<Record<string, string>>;
  readonly concurrency: number | undefined;
  readonly retries: number;
  readonly timeout: number;
  /** A cloud finds its region and its credentials here. */
  readonly env: Env;
  /** Where the address and the key came from, for messages. */
  readonly urlSource: string;
  readonly keySource: string;
}

const HOUR = 3_600_000;
/** Call it as soon as a key is known: after a restart, a tool may run before any model is opened. */
export function maskKey({ masker }: Secrets, key: string | undefined, owner: string): void {
  if (key !== undefined && key.length >= SHORTEST_KEY) masker.add(key, `${owner} key`);
}

type Sourced = readonly [value: string | undefined, source: string];

/** Finds a provider's address and key: in code, then `holdfast.yaml`, the environment, a profile and its preset. */
export async function endpointOf(
  provider: string,
  model: string,
  { baseURL, apiKey }: Connection,
  { env, providers, secrets, profiles }: ProviderSources,
): Promise<Endpoint> {
  const settings = await secrets.fill(own(providers, provider) ?? {});
  // A profile's key was given for the profile's own address.
  const profile = (baseURL ?? settings.base_url) ? undefined : own(profiles().profiles, provider);
  const type = settings.type ?? profile?.type ?? (isPreset(provider) ? provider : GENERIC);
  const preset: Preset = PRESETS[type];
  // A vendor's key is not sent to another server just because that speaks the same format.
  const elsewhere = type === GENERIC || (settings.base_url ?? profile?.base_url) !== undefined;
  const named = variablesOf(provider);
  const variables = type === provider ? [preset] : elsewhere ? [named] : [named, preset];
  const fromEnv = (kind: "keys" | "addresses"): Sourced[] =>
    variables.flatMap((source) => source[kind]).map((variable) => [env[variable], variable]);
  const first = (...sources: Sourced[]): Sourced | undefined => sources.find(([value]) => value?.trim());
  const inSettings = (key: string): string => `providers.${provider}.${key} in holdfast.yaml`;
  const inProfile = `the profile "${provider}"`;

  const [found, keySource = preset.cloud?.credentials ?? `${variables.at(-1)?.keys[0]}`] =
    first([apiKey, "apiKey"], [settings.api_key, inSettings("api_key")], ...fromEnv("keys"), [
      profile?.api_key,
      inProfile,
    ]) ?? [];
  const key = found?.trim();
  const [address, urlSource = ""] =
    first(
      [baseURL, "baseURL"],
      [settings.base_url, inSettings("base_url")],
      ...fromEnv("addresses"),
      [profile?.base_url, inProfile],
      [preset.address, "the default"],
      [preset.cloud?.address(env, key !== undefined), preset.cloud?.needs ?? ""],
    ) ?? [];
  if (address === undefined) {
    const fix = `Set ${preset.cloud?.needs ?? fromEnv("addresses")[0]?.[1]}, or ${inSettings("base_url")}.`;
    throw new HoldfastError("missing_address", `${model} needs an address. ${fix}`);
  }
  if (key === undefined && !preset.open && !baseURL && !settings.headers)
    throw new HoldfastError("missing_key", `${model} needs a key. Set ${keySource} in the environment or in .env.`);
  if (key !== undefined && /[^ -~]/.test(key))
    throw new HoldfastError("bad_key", `The key in ${keySource} has a character that no key has. Copy it again.`);
  maskKey(secrets, key, provider);

  const { headers = {}, concurrency, retries = DEFAULT_RETRIES, timeout = HOUR } = settings;
  const url = parseAddress(address, urlSource, preset);
  return { preset, url, key, headers, concurrency, retries, timeout, env, urlSource, keySource };
}

/** An address as people copy it: perhaps with no scheme or path, or with the path of the call itself. */
export function parseAddress(address: string, source: string, { path = "" }: Preset): URL {
  const text = address.trim().replace(/^(?=localhost\b|127\.|\[::1\])/, "http://");
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    const fix = "Write it as https://host/path, with no user or password.";
    throw new HoldfastError("bad_address", `The address in ${source} is not valid. ${fix}`);
  }
  url.pathname = url.pathname.replace(/(?:\/chat\/completions|\/messages|\/responses)?\/*$/, "") || path;
  return url;
}
