import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesOf, runTranscripts } from "../support/docs.js";
import { project, REPOSITORY } from "../support/project.js";
import { serve } from "./support.js";

test("the examples in tools.md run", async () => {
  const shop = await serve(() => ({ total: 12 }));
  const files = filesOf("docs/guides/tools.md");
  const calls = [
    { tool: "get_order", args: { id: "A-1" } },
    { tool: "read_file", args: { path: "a.md" } },
    { tool: "issue_refund", args: { cents: 5 } },
  ];
  const here = project({
    ...files,
    "holdfast.yaml": files["holdfast.yaml"].replace("https://shop.example.com", shop.url),
    ".env": "SHOP_TOKEN=planted-token",
    "policies/a.md": "Be kind",
    "replies.yaml": [
      { turn: 0, calls },
      { match: "Be kind", text: "Done." },
    ],
  });
  const { json } = here;
  expect(await runTranscripts("docs/guides/tools.md", here)).toBe(1);
  expect((await json("run", "refund", "-i", "order=A-1", "-i", "amount=41000")).json.questions).toMatchObject([
    { approvers: ["finance"] },
  ]);
  expect(
    (await json("run", "support", "-i", "order=A-1", "-i", "message=Hi", "--model", "script/replies.yaml")).json.output,
  ).toBe("Done.");
  expect(shop.requests).toMatchObject([{ url: "/orders/A-1", headers: { authorization: "Bearer planted-token" } }]);
});

test("the example in builtin-tools.md runs", async () => {
  const page = "docs/guides/builtin-tools.md";
  expect(await runTranscripts(page, project(filesOf(page)))).toBe(1);
});

test("the example in mcp.md runs", async () => {
  const files = filesOf("docs/guides/mcp.md");
  const server = join(REPOSITORY, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
  const { json, read } = project({
    ...files,
    // The installed copy stands in for the one that npx would download.
    "holdfast.yaml": files["holdfast.yaml"].replace("npx", process.execPath).replace(/-y, ".*"/, server),
    "data/notes.txt": "messy",
    "replies.yaml": [
      { turn: 0, match: "messy", calls: [{ tool: "files.write_file", args: { path: "notes.txt", content: "tidy" } }] },
      { text: "Saved." },
    ],
  });
  const { questions } = (await json("run", "notes", "--model", "script/replies.yaml")).json;
  expect((await json("answer", questions[0].id, "approve")).json.output).toBe("Saved.");
  expect(read("data/notes.txt")).toBe("tidy");
});

test("the examples in secrets.md run", async () => {
  const payments = await serve(({ headers }) => headers.authorization);
  const { json, spawn, path } = project({ ...filesOf("docs/guides/secrets.md"), ".env": "PAYMENTS_KEY=planted-key" });
  const { questions } = (await json("run", "charge", "-i", `api=${payments.url}`)).json;
  expect((await json("answer", questions[0].id, "approve")).json.output).toBe("Bearer [secret PAYMENTS_KEY]");
  mkdirSync(path("node_modules"));
  symlinkSync(REPOSITORY, path("node_modules/holdfast"));
  expect((await spawn(process.execPath, ["app.mjs"]).done).stdout).toBe("Signed in with [secret CRM_TOKEN]\n");
});
