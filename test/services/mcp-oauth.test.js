import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { startPostgres } from "../support/postgres.js";
import { engineOn, folderFor, guardedServer, login, NEEDED } from "../tools/mcp-oauth.js";
import { serve } from "../tools/support.js";

test("on PostgreSQL a token is refreshed once, however many want it, and a call that had no token is simply made later", async () => {
  const server = await guardedServer();
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const env = [
    `HOLDFAST_DATABASE_URL=${await postgres.database()}`,
    `HOLDFAST_ENCRYPTION_KEY=${randomBytes(32).toString("base64")}`,
  ];
  const folder = folderFor({ url: server.url }, { ".env": env.join("\n") });
  server.life = 1;
  await login(folder, { paste: true });
  server.life = 600;
  const engines = await Promise.all([folder, folder, folder].map(engineOn));
  const [engine] = engines;
  const all = () => Promise.all([...engines, ...engines].map(async (each) => (await each.run("file")).status));
  await new Promise((resolve) => setTimeout(resolve, 900));
  expect([await all(), server.refreshes]).toEqual([Array(6).fill("completed"), 1]);
  await server.end();
  expect([await all(), server.refreshes]).toEqual([Array(6).fill("completed"), 2]);

  await server.end();
  server.down = true;
  const unlucky = await engine.run("file");
  expect(unlucky.error.code).toBe("mcp_unreachable");
  server.down = false;
  expect((await engine.resume(unlucky.id)).status).toBe("completed");

  await server.end({ whole: true });
  expect((await engine.run("file")).error).toMatchObject(NEEDED);
  await login(folder);
  server.needs = ["write"];
  const { id, error } = await engine.run("file");
  expect(error.message).toContain('holdfast mcp login tracker --scope "read write"');
  await login(folder, { flags: ["--scope", "read write"] });
  expect((await engine.resume(id)).status).toBe("completed");
  expect(server.calls).toHaveLength(14);
});

test("a registered client signs in with its secret, which goes to its issuer alone, as its tokens go to one address", async () => {
  const client = { client_id: "ours", client_secret: "the+client/secret" };
  const more = { grant_types: ["authorization_code", "refresh_token"], application_type: "native" };
  const clients = [{ ...client, ...more, redirect_uris: ["http://127.0.0.1/callback"] }];
  const server = await guardedServer({ clients, registers: false });
  const folder = folderFor({ url: server.url }, { ".env": `SECRET=${client.client_secret}` });
  const set = (tracker) => folder.write({ "holdfast.yaml": { mcp: { tracker } } });
  const refusal = async () => (await login(folder)).json.error.message;
  expect(await refusal()).toContain("set `oauth.client_id`");
  const oauth = { client_id: "ours", client_secret: { $secret: "SECRET" }, issuer: "https://id.example.com" };
  set({ url: server.url, oauth });
  expect(await refusal()).toContain("https://id.example.com");
  set({ url: server.url, oauth: { ...oauth, issuer: server.issuer } });
  server.refuses = true;
  expect(await refusal()).toContain("access_denied");
  server.refuses = false;
  expect((await login(folder)).json).toMatchObject({ refreshes: true });
  const engine = await engineOn(folder);
  await engine.run("file");
  await server.end();
  expect([(await engine.run("file")).status, server.refreshes]).toEqual(["completed", 1]);

  const other = await serve((_request, response) => response.writeHead(401, { "www-authenticate": "Bearer" }).end());
  set({ url: other.url, oauth: {} });
  expect((await folder.json("mcp", "tools", "tracker")).json.error).toMatchObject(NEEDED);
  expect(other.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
  set({ url: server.url, oauth: { ...oauth, issuer: server.issuer } });
  expect((await folder.json("mcp", "logout", "tracker")).json.revoked).toBe(true);
});
