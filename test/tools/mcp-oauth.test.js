import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { engineOn, folderFor, guardedServer, login, NEEDED } from "./mcp-oauth.js";

test("a sign-in serves every process until the sign-out, and its tokens are neither shown nor stored in the clear", async () => {
  const server = await guardedServer();
  const folder = folderFor({ url: server.url });
  const { json, write, path } = folder;
  expect((await json("run", "file")).json.error).toMatchObject(NEEDED);
  expect(await login(folder)).toMatchObject({ code: 0, stray: 404, json: { issuer: server.issuer, refreshes: true } });
  expect((await json("check")).json.problems).toEqual([]);

  write({ ".env": `HOLDFAST_ENCRYPTION_KEY=${randomBytes(32).toString("base64")}` });
  expect((await json("rekey")).code).toBe(0);
  const engine = await engineOn(folder);
  expect((await engine.run("file")).output).toBe("Filed with [secret tracker token]");
  const files = readdirSync(path(".holdfast")).filter((name) => name.startsWith("holdfast.db"));
  const bytes = Buffer.concat(files.map((name) => readFileSync(path(`.holdfast/${name}`))));
  expect([...server.calls, ...server.refreshTokens].map((token) => bytes.includes(token))).toEqual([false, false]);

  await server.end();
  expect([(await engine.run("file")).status, server.refreshes]).toEqual(["completed", 1]);
  expect((await json("mcp", "logout", "tracker")).json).toMatchObject({ removed: true, revoked: true });
  expect(await server.isValid(server.calls[1])).toBe(false);
  expect((await engine.run("file")).error).toMatchObject(NEEDED);
});
