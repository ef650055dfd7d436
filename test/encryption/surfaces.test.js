import { describe, expect, test } from "vitest";
import { DataKey } from "../../src/encryption/envelope.ts";
import { mounted, shop } from "../server/support.js";
import { filesOf, runTranscripts } from "../support/docs.js";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";
import { artifactFileTests } from "./files.js";
import { bytesBeneath, newKey } from "./workload.js";

test("the examples of docs/guides/encryption.md run as shown", async () => {
  expect(await runTranscripts("docs/guides/encryption.md", project(filesOf("docs/guides/encryption.md")))).toBe(8);
});

describe("artifacts in a folder", () =>
  artifactFileTests(() => {
    const { root } = project();
    return { artifacts: root, files: {}, bytes: () => bytesBeneath(root) };
  }));

test.each([
  ["is not base64", "correct horse battery staple, or thirty-two bytes"],
  ["is in hex", "ab".repeat(32)],
  ["has 16 bytes", Buffer.alloc(16).toString("base64")],
  ["is empty", `${newKey()},`],
])("a key that %s is refused before a store is made", async (fault, HOLDFAST_ENCRYPTION_KEY) => {
  const here = project();
  const engine = await open({ project: here.root, store: undefined, secrets: { HOLDFAST_ENCRYPTION_KEY } });
  for (const use of [() => engine.run({ steps: { one: { value: 1 } } }), () => engine.rekey()])
    await expect(use()).rejects.toMatchObject({ code: "bad_settings", message: expect.stringContaining(fault) });
  expect(here.exists(".holdfast")).toBe(false);
});

test("rekey with no key says how to make one", async () => {
  const here = project();
  expect(await here.holdfast("rekey")).toMatchObject({ code: 2, stderr: expect.stringContaining("openssl rand") });
  expect(here.exists(".holdfast")).toBe(false);
});

test("memories in Markdown files are refused with a key, and none is written", async () => {
  const here = project({ "holdfast.yaml": "memory: { folder: memories }" });
  const engine = await open({ project: here.root, secrets: { HOLDFAST_ENCRYPTION_KEY: newKey() } });
  await expect(engine.memory.add("Likes tea", { agent: "clerk" })).rejects.toThrow(/cannot be encrypted/);
  await expect(engine.rekey()).rejects.toThrow(/cannot be encrypted/);
  expect(here.exists("memories")).toBe(false);
});

test("no nonce is used twice, and two processes never seal under one key", () => {
  const headers = (key) => Array.from({ length: 1000 }, () => key.seal("same", "place").toString("hex", 9, 33));
  const [one, other] = [1, 2].map(() => headers(new DataKey("00".repeat(6), Buffer.alloc(32))));
  expect(new Set([...one, ...other].map((header) => header.slice(24))).size).toBe(2000);
  expect(one[0].slice(0, 24)).not.toBe(other[0].slice(0, 24));
});

test("an administrator rotates the keys of a running server through its API, and nobody else can", async () => {
  const [home, old, next] = [project(shop()), newKey(), newKey()];
  const before = await mounted(home, { secrets: { HOLDFAST_ENCRYPTION_KEY: old } });
  const { id } = await before.run("echo", { text: "hello" });
  const server = await mounted(home, { secrets: { HOLDFAST_ENCRYPTION_KEY: `${next},${old}` } });
  expect((await server.post("/v1/rekey", {}, "rita")).status).toBe(403);
  expect(await server.post("/v1/rekey")).toMatchObject({ status: 409, body: { error: { code: "rekey_blocked" } } });
  await before.stop();
  const { status, body } = await server.post("/v1/rekey");
  expect([status, body.rows > 0, body.key === body.previous]).toEqual([200, true, false]);
  expect((await server.get(`/v1/runs/${id}`)).body.output).toBe("hello");
});

test("a server does not start with a key on a store that is in clear", async () => {
  const here = project(shop());
  await here.holdfast("run", "echo", "-i", "text=hello");
  const serving = here.start(["serve", "--port", "0"], { env: { HOLDFAST_ENCRYPTION_KEY: newKey() } });
  expect(await serving.done).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("holdfast rekey") });
});
