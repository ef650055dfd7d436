import { hkdfSync, randomBytes } from "node:crypto";
import type * as Jose from "jose";
import * as z from "zod";
import type { Engine } from "../../../client/engine.js";
import type { OidcSettings } from "../../../loader/project/oidc-settings.js";
import type { Cookies } from "./cookies.js";

const COOKIE = "session";
const DEFAULT_TTL = 8 * 3_600_000;

const sessionSchema = z.object({
  account: z.object({ name: z.string(), email: z.string().optional(), groups: z.array(z.string()).readonly() }),
  /** For the provider's end-session endpoint. */
  idToken: z.string().optional(),
  expiresAt: z.number(),
});

export type Session = z.output<typeof sessionSchema>;

/**
 * A cookie is a random secret, and its session is a row of the store. So every server knows it, and a sign-out ends it
 * everywhere. The row's id and the key of its body are derived from the secret: the store gives away neither cookies nor names.
 */
export class Sessions {
  constructor(
    private readonly jose: typeof Jose,
    private readonly engine: Engine,
    private readonly settings: OidcSettings,
    private readonly cookies: Cookies,
  ) {}

  /** Gives the value of `Set-Cookie`. */
  async start(user: string, content: Omit<Session, "expiresAt">): Promise<string> {
    const { session_ttl = DEFAULT_TTL } = this.settings;
    const secret = randomBytes(32).toString("base64url");
    const { id, key } = this.#derive(secret);
    const now = this.engine.clock.now();
    const session: Session = { ...content, expiresAt: now + session_ttl };
    const body = await new this.jose.CompactEncrypt(Buffer.from(JSON.stringify(session)))
      .setProtectedHeader({ alg: "dir", enc: "A256GCM" })
      .encrypt(key);
    await this.engine.internal.signIns.add(id, user, body, session.expiresAt, now);
    return this.cookies.set(COOKIE, secret, session_ttl);
  }

  async find(request: Request): Promise<Session | undefined> {
    const secret = this.cookies.read(request).get(COOKIE);
    if (!secret) return undefined;
    const { id, key } = this.#derive(secret);
    const now = this.engine.clock.now();
    const body = await this.engine.internal.signIns.get(id, now);
    if (body === undefined) return undefined;
    const { plaintext } = await this.jose.compactDecrypt(body, key);
    return sessionSchema.parse(JSON.parse(Buffer.from(plaintext).toString()));
  }

  /** Gives the value of `Set-Cookie`. */
  async end(request: Request): Promise<string> {
    const secret = this.cookies.read(request).get(COOKIE);
    if (secret) await this.engine.internal.signIns.remove(this.#derive(secret).id);
    return this.cookies.clear(COOKIE);
  }

  /** A name means something else under another provider, client or claim, so to change one signs everyone out. */
  #derive(secret: string): { id: string; key: Uint8Array } {
    const { issuer, client_id, name_claim = "email" } = this.settings;
    const salt = JSON.stringify([issuer, client_id, name_claim]);
    const bytes = Buffer.from(hkdfSync("sha256", secret, salt, "holdfast sign-in", 64));
    return { id: bytes.subarray(0, 32).toString("hex"), key: bytes.subarray(32) };
  }
}
