import type { Execution } from "../../kernel/execution.js";
import { hasEnded } from "../../kernel/store.js";
import { type Json, own } from "../../plumbing/json.js";
import type { Frame } from "../../workflow/run/frame.js";
import { refused } from "../refused.js";
import { fillSpots, type Marker, secretSpots } from "./marker.js";
import { Masker, SHORTEST_KEY, SHORTEST_SECRET } from "./mask.js";

export type Values = Readonly<Record<string, string | undefined>>;
export type Found = string | undefined | null;

export interface Asker {
  readonly user: string | undefined;
  /** The environment's value. A user is given it only if the function returns it. */
  readonly shared: string | undefined;
}

/** Secrets by name, over those of the environment, or a function that finds one for a run's user. */
export type SecretSource = Values | ((name: string, asker: Asker) => Found | Promise<Found>);

/** `T`, with text in place of each `{$secret: NAME}`. */
export type Filled<T> = T extends Marker ? string : T extends object ? { [Key in keyof T]: Filled<T[Key]> } : T;

function isCredential(key: string, value: string): boolean {
  if (value.includes("${")) return false;
  const named =
    /^[\w-]*(key|token|secret|password|authorization)$/i.test(key) && /^(\w+ )?\S*\d\S*$/.test(value.slice(0, 500));
  return named || /^\w+:\/\/[^:/@]*:[^@/]+@/.test(value);
}

/** A bare `_TOKEN` or `_KEY` is left out: `PAYMENT_TOKEN` may be a coin's address, which results must keep. */
const CREDENTIAL_VARIABLE =
  /^(HOLDFAST_TOKEN|PGPASSWORD)$|_(SECRET|PASSWORD|(API|ACCESS|AUTH|BOT|SESSION)_TOKEN|(SECRET|SECRET_ACCESS|PRIVATE|SIGNING)_KEY)$/;

/** Code reads these from `process.env` without naming them, and its errors may quote them. */
function isCredentialVariable(name: string, env: Values): boolean {
  if (!/(KEY|TOKEN|SECRET|PASSWORD|_URL)$/.test(name)) return false;
  const value = env[name] ?? "";
  if (value.length < SHORTEST_KEY) return false;
  if (name.endsWith("_URL"))
    return name === "HOLDFAST_DATABASE_URL" ? value.includes("://") : isCredential(name, value);
  return name.endsWith("_API_KEY") || (CREDENTIAL_VARIABLE.test(name) && /\d/.test(value));
}

/** Throws for a value that would leak wherever a tool echoed it. */
function maskable(name: string, value: string): string {
  if (value.length >= SHORTEST_SECRET) return value;
  const fix = "If it is no secret, write it as plain text.";
  const message = `The secret ${name} has under ${SHORTEST_SECRET} characters, too few to be masked. ${fix}`;
  throw refused("short_secret", message);
}

/** An engine's secrets. */
export class Secrets {
  /** Knows the secrets that are not one user's. */
  readonly masker = new Masker();
  readonly #env: Values;
  readonly #values: Values;
  readonly #find: Exclude<SecretSource, Values> | undefined;

  constructor(env: Values, source: SecretSource = {}, settings: unknown = {}) {
    this.#env = env;
    this.#find = typeof source === "function" ? source : undefined;
    this.#values = typeof source === "function" ? {} : source;
    for (const name of Object.keys(env)) if (isCredentialVariable(name, env)) this.shared(name);
    for (const name of [...Object.keys(this.#values), ...secretSpots(settings).map(({ name }) => name)])
      this.shared(name);
    this.maskWritten(settings);
  }

  /** Masks the credentials that someone has written into settings as plain text. */
  maskWritten(settings: unknown): void {
    for (const [key, value] of Object.entries(typeof settings === "object" ? (settings ?? {}) : {})) {
      if (typeof value !== "string") this.maskWritten(value);
      else if (value.length >= SHORTEST_KEY && isCredential(key, value)) this.masker.add(value, key);
    }
  }

  /** Whether a secret may differ from user to user. */
  get personal(): boolean {
    return this.#find !== undefined;
  }

  /** The value that is the same for everyone, if there is one. It is masked from now on. */
  shared(name: string): string | undefined {
    const value = own(this.#values, name) || own(this.#env, name) || undefined;
    if (value !== undefined) this.masker.add(value, name);
    return value;
  }

  /** Throws `missing_secret`. It gives a promise only if the engine's `secrets` function does. */
  get(name: string, user?: string, masker = this.masker): string | Promise<string> {
    const shared = this.shared(name);
    // A user who has no credential of their own must not come to act with the operator's.
    const personal = this.personal && user !== undefined;
    const settle = (found: Found): string => {
      if (found) masker.add(found, name);
      const value = found || (personal ? undefined : shared);
      if (value !== undefined) return value;
      const fix = personal
        ? `The secrets function gave none for the user ${user}. For one that all users share, return the "shared" that it is given.`
        : "Set it in .env or the environment, or give it through createEngine({ secrets }).";
      throw refused("missing_secret", `The secret ${name} is not set. ${fix}`);
    };
    const found = this.#find?.(name, { user, shared });
    return typeof found === "object" && found !== null ? Promise.resolve(found).then(settle) : settle(found);
  }

  /** Settings, with their secrets filled in. Never give it data. */
  fill<T>(settings: T): Promise<Filled<T>> {
    return fill(settings, (name) => this.get(name));
  }
}

async function fill<T>(settings: T, get: (name: string) => string | Promise<string>): Promise<Filled<T>> {
  const spots = secretSpots(settings);
  const values = new Map<string, string>();
  for (const { name } of spots) values.set(name, await get(name));
  return fillSpots(settings as Json, spots, ({ name, prefix }) => prefix + values.get(name)) as Filled<T>;
}

/** The secrets that one workflow names. */
export class NeededSecrets {
  readonly names = new Set<string>();
  readonly #ofRun = (execution: Execution): RunSecrets => new RunSecrets(this.secrets, execution, this.names);

  constructor(private readonly secrets: Secrets) {}

  /** Each user may have values of their own. */
  get personal(): boolean {
    return this.secrets.personal;
  }

  add(name: string): void {
    this.names.add(name);
    this.secrets.shared(name);
  }

  /** Throws if a run is sure to lack this one. */
  require(name: string): void {
    if (!this.secrets.personal) this.secrets.get(name);
  }

  of({ execution }: Frame): RunSecrets {
    return execution.local(this.#ofRun);
  }
}

/** The secrets of one run in this process. They go with it, so one user's are never held or matched for another. */
export class RunSecrets {
  readonly masker: Masker;
  /** Pending until the masker knows all that the run names or has read, in this process or an earlier one. */
  loading: Promise<unknown> | undefined;

  constructor(
    private readonly secrets: Secrets,
    private readonly execution: Execution,
    named: ReadonlySet<string>,
  ) {
    this.masker = new Masker(secrets.masker);
    const read = execution.journal.secrets;
    if (read.size === 0 && (named.size === 0 || !secrets.personal)) return;
    // One that cannot be had fails the call that asks for it, and no other.
    const loads = [...new Set([...named, ...read])].map(async (name) => {
      const value = await this.#get(name);
      if (read.has(name)) this.masker.addShort(maskable(name, value), name);
    });
    this.loading = Promise.allSettled(loads).then(() => (this.loading = undefined));
  }

  /** The journal keeps the name, so that the next process masks the value too. */
  read(name: string, frame: Frame): string | Promise<string> {
    const note = (value: string): string => {
      const { journal } = this.execution;
      this.masker.addShort(maskable(name, value), name);
      if (journal.secrets.has(name) || hasEnded(journal.status)) return value;
      this.execution.record({ type: "secret.read", path: frame.path, name });
      return value;
    };
    const value = this.#get(name);
    return typeof value === "string" ? note(value) : value.then(note);
  }

  /** What an author wrote, with its secrets filled in for the run's user. Never give it data. */
  fill<T>(written: T, frame: Frame): Promise<Filled<T>> {
    return fill(written, (name) => this.read(name, frame));
  }

  #get(name: string): string | Promise<string> {
    return this.secrets.get(name, this.execution.journal.started.user, this.masker);
  }
}
