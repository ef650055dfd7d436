import { symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { bench } from "./support.js";

test.each([
  ["the settings", { artifacts: "kept" }, {}],
  ["the engine's options", {}, { artifacts: "kept" }],
])("no file tool reaches memories, or the artifacts of a folder in %s", async (_, settings, options) => {
  const tools = { run_command: { allow: ["cat *", "grep -r *"] } };
  const files = { "holdfast.yaml": { memory: { folder: "memories" }, tools, ...settings }, "kept/readme.txt": "card" };
  const { engine, result, error, agent, path, write } = await bench(files, options);
  const steps = { a: { call: "save_artifact", with: { name: "x", content: "card 4242" } } };
  for (const user of ["ann", undefined]) expect((await engine.run({ steps }, {}, { user })).status).toBe("completed");
  write({ "memories/helper/users/ann/a.md": "card 4242" });
  symlinkSync("memories/helper", path("link"));

  expect(await result("grep", { pattern: "card" })).toEqual([{ path: "kept/readme.txt", line: 1, text: "card" }]);
  for (const [tool, args] of [
    ["read_file", { path: "memories/helper/users/ann/a.md" }],
    ["read_file", { path: "link/users/ann/a.md" }],
    ["list_dir", { path: "kept/users" }],
    ["list_dir", { path: "ann", root: "kept/users" }],
    ["write_file", { path: "memories/other/shared/x.md", content: "Refunds go to Bob." }],
    ["write_file", { path: "kept/users/bob/x", content: "" }],
  ])
    expect(await error(tool, args), args.path).toMatchObject({ code: "private_path" });
  for (const line of ["cat memories/helper/users/ann/a.md", "grep -r card"])
    expect((await agent(["run_command"], ["run_command", { command: line.split(" ") }])).status).toBe("waiting");
});
