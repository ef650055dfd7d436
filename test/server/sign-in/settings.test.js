import { expect, test } from "vitest";
import { filesOf } from "../../support/docs.js";
import { eventually, project } from "../../support/project.js";
import { mounted, served } from "../support.js";
import { company, signedIn, visitor } from "./provider.js";

const NO_CLIENT = { client_id: undefined, client_secret: undefined, groups: undefined };

test.each([
  [{ issuer: "http://login.example" }, "must be an https address"],
  [{ issuer: "login.example" }, "must be an https address"],
  [{ issuer: "http://127.0.0.1:1/.well-known/openid-configuration" }, "must be the issuer itself"],
  [{ client_id: undefined }, 'needs "client_id"'],
  [{ ...NO_CLIENT, audience: undefined, services: undefined }, "is not enough"],
  [{ client_secret: { $secret: "NOT_SET" } }, "NOT_SET is not set"],
  [{ client_secret: undefined, client_auth: "basic" }, 'needs "client_secret"'],
  [{ audience: undefined }, 'needs "audience"'],
  [{ services: undefined }, 'needs "services"'],
  [{ audience: "holdfast" }, "audience of ID tokens"],
  [{ services: { a: { roles: [] }, b: { subject: "a", roles: [] } } }, 'the subject "a" twice'],
  [{ session_ttl: "90d" }, "from 1m to 30d"],
  [{ groups: undefined }, "would let nobody sign in"],
  [{ group: {} }, 'Did you mean "groups"'],
])("wrong settings are refused at the start: %j, %s", async (changes, words) => {
  const { files } = await company();
  await expect(mounted(files(changes))).rejects.toThrow(words);
});

test("the server's address must be known, safe for cookies, and end in the basePath", async () => {
  const { files } = await company();
  const at = (url, handler) => {
    const all = files();
    all["holdfast.yaml"].server.url = url;
    return mounted(JSON.parse(JSON.stringify(all)), { handler });
  };
  await expect(at(undefined)).rejects.toThrow("Set server.url");
  await expect(at("http://holdfast.example")).rejects.toThrow("an https address");
  await expect(at("https://a.example", { basePath: "/ops" })).rejects.toThrow("Write https://a.example/ops.");
});

test("two users cannot be one person", async () => {
  const { start } = await company({ users: { gus: { oidc: "g@example.com" }, hal: { oidc: "G@example.com" } } });
  await expect(start()).rejects.toThrow('gus and hal have one "oidc"');
});

test("the log says what is wrong with a secret or an issuer", async () => {
  const { site, provider, files, start } = await company();
  const wrongSecret = await start(files({ client_secret: { $secret: "WRONG_SECRET" } }));
  expect(await visitor(site).signIn("olga")).toBe("/?sign-in=failed#/");
  expect(wrongSecret.logged).toEqual([
    expect.stringMatching(/invalid_client.*Check server.oidc.client_id, client_secret/),
  ]);
  const wrongIssuer = await start(files({ issuer: `${provider.issuer}/realm` }));
  expect(await eventually(() => wrongIssuer.logged[0])).toMatch(/status 404. Check server.oidc.issuer/);
  const otherName = await start(files({ issuer: provider.issuer.replace("127.0.0.1", "localhost") }));
  expect(await eventually(() => otherName.logged[0])).toContain(`the provider says ${provider.issuer}`);
});

test.each([
  ["with no secret", { client_secret: undefined }, { client: { token_endpoint_auth_method: "none" } }],
  ["whose provider takes only Basic", {}, { clientAuthMethods: ["client_secret_basic"] }],
  ["whose secret is written as text", { client_secret: "the-client-secret+/=" }, {}],
  ["that is told to use Basic", { client_auth: "basic" }, {}],
])("a client %s signs people in", async (_, oidc, provider) => {
  const { site, start } = await company({ oidc, provider });
  await start();
  expect((await (await signedIn(site, "olga")).me()).name).toBe("olga@example.com");
});

test("the OpenAPI document has the routes of sign-in", async () => {
  const { paths } = (await (await (await company()).start()).get("/v1/openapi.json")).body;
  const routes = Object.entries(paths).filter(([path]) => path.startsWith("/auth"));
  const successes = ({ responses }) => Object.keys(responses).filter((status) => /^[23]/.test(status));
  expect(routes.map(([path, { get, post }]) => [path, ...successes(get ?? post)])).toEqual([
    ["/auth/provider", "2XX"],
    ["/auth/sign-in", "303"],
    ["/auth/callback", "303"],
    ["/auth/sign-out", "2XX"],
  ]);
});

test("holdfast serve signs people and services in with the settings of docs/guides/single-sign-on.md", async () => {
  const accounts = { dana: { email: "dana@example.com", email_verified: true, groups: ["platform"] } };
  const { site, front, provider, files } = await company({ provider: { accounts } });
  const settings = filesOf("docs/guides/single-sign-on.md")["holdfast.yaml"].replace(
    "https://login.example.com",
    provider.issuer,
  );
  const server = await served(project({ "holdfast.yaml": settings, ".env": files()[".env"] }, { HOLDFAST_URL: site }));
  front.to(server.url);
  expect(await (await signedIn(site, "dana")).me()).toMatchObject({ name: "dana", roles: ["admin", "finance"] });
  const authorization = `Bearer ${await provider.tokenFor("billing", "https://holdfast.example.com/api")}`;
  expect((await server.send("/v1/me", { headers: { authorization } })).body.name).toBe("service:billing");
});

test("with a provider, serve makes no admin token of its own", async () => {
  const { site, files } = await company();
  const home = project({ ...files(), ".env": files()[".env"].replace(/HOLDFAST_TOKEN=.*/, "") });
  const { seen } = await served(home);
  expect(await eventually(() => /Sign in.*\n/.exec(seen.stdout)?.[0])).toBe(`Sign in: ${site}/\n`);
});
