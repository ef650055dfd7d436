import { inMemory } from "holdfast";
import { describe, expect, test } from "vitest";
import { mounted, shop } from "./support.js";

const APPROVE = { action: "approve" };
const SITE = { server: { url: "https://runs.example.com" } };
/** An application's own accounts. */
const ACCOUNTS = {
  ada: ["runner"],
  sam: ["runner", "legal"],
  lee: ["legal"],
  root: ["admin", "legal"],
  kim: ["user:ada"],
};
const authenticate = ({ headers }) => ({ name: headers.get("x-name"), roles: ACCOUNTS[headers.get("x-name")] });

/** A server whose workflow `w` is this one step. `as` posts in the name of one of the application's accounts. */
async function serving(step, { settings, handler, ...options } = {}) {
  const files = { ...shop({ ...SITE, ...settings }), "workflows/w.yaml": { steps: { a: step } } };
  const server = await mounted(files, { handler: { authenticate, ...handler }, ...options });
  const as = (name, path, body = {}) =>
    server.send(`${path}?wait=true`, { as: null, headers: { "x-name": name }, body });
  const start = async (name) => (await as(name, "/v1/workflows/w/runs")).body;
  const answer = (name, { questions }, body = APPROVE) => as(name, `/v1/questions/${questions[0].id}/answer`, body);
  return { ...server, as, start, answer };
}

test.each([
  ["legal", "legal", 403],
  ["legal", "lee", 200],
  ["role:legal", "legal", 403],
  ["role:legal", "role:legal", 403],
  ["role:legal", "lee", 200],
  ["user:legal", "legal", 200],
  ["user:legal", "lee", 403],
  ["user:ada", "kim", 403],
  ["dana", "dana", 200],
  ["owner", "owner", 403],
])("approvers: [%s] gives an account named %s the status %i", async (approver, name, status) => {
  const { start, answer } = await serving({ ask: "Sign?", approvers: [approver] });
  expect((await answer(name, await start("ada"))).status).toBe(status);
});

test("a name that the project gives to both a person and a role is the role", async () => {
  const users = { finance: { token: { $secret: "TOKEN_rolf" } }, dana: { roles: ["finance"] } };
  const { start, post } = await serving({ ask: "Sign?", approvers: ["finance"] }, { settings: { users } });
  expect((await post(`/v1/questions/${(await start("ada")).questions[0].id}/answer`, APPROVE, "rolf")).status).toBe(
    403,
  );
});

test("the name that the server was started under answers for itself, even in its own run", async () => {
  const { run, post } = await serving({ ask: "Sign?", approvers: ["legal"] }, { handler: { as: "legal" } });
  expect((await post(`/v1/questions/${(await run("w")).questions[0].id}/answer`, APPROVE)).status).toBe(200);
});

describe("whoever started a run", () => {
  test.each([
    [["legal"], 403],
    [["role:legal"], 403],
    [["legal", "owner"], 200],
    [["legal", "user:sam"], 200],
  ])("and has a role among %j gets the status %i", async (approvers, status) => {
    const { start, answer } = await serving({ ask: "Sign?", approvers });
    expect((await answer("sam", await start("sam"))).status).toBe(status);
  });

  test("is told why, is not asked, and cannot approve through a signal or by forking another's run", async () => {
    const step = { ask: "Sign?", approvers: ["legal"], correlation: "deal" };
    const { as, send, start, answer, engine } = await serving(step);
    expect((await as("root", "/v1/signals/deal", APPROVE)).body.status).toBe("kept");
    const own = await start("root");
    expect(own.status).toBe("waiting");
    expect((await answer("root", own)).body.error.message).toMatch(/root started this run/);
    expect((await as("root", "/v1/signals/deal", APPROVE)).status).toBe(403);
    expect((await send("/v1/questions?yours=true", { as: null, headers: { "x-name": "root" } })).body).toEqual([]);
    expect((await answer("lee", own)).body.status).toBe("completed");

    const { id } = await engine.run("w", {}, { user: "ada" });
    const fork = (await as("root", `/v1/runs/${id}/fork`, { from: "a" })).body;
    expect([(await answer("root", fork)).status, (await answer("lee", fork)).status]).toEqual([403, 200]);
  });

  test("confirms a call as `owner`, and cannot rewrite it, whatever their name", async () => {
    const step = { call: "pay", with: { order: "A-1", amount: 5 }, wait: { approvers: ["owner", "legal"] } };
    const { engine, answer, send, home } = await serving(step);
    const run = await engine.run("w", {}, { user: "legal" });
    const view = await send(`/v1/questions/${run.questions[0].id}`, { as: null, headers: { "x-name": "legal" } });
    expect(view.body).toMatchObject({ yours: true, editable: [] });
    expect((await answer("legal", run, { ...APPROVE, args: { amount: 999 } })).status).toBe(400);
    await answer("legal", run);
    expect(home.lines("ledger")).toEqual(['{"order":"A-1","amount":5}']);
  });

  test("cannot rewrite a call as a customer whom the gate names either", async () => {
    const step = { call: "pay", with: { order: "A-1", amount: 5 }, wait: { approvers: ["user:${run.user}"] } };
    const { engine, post } = await serving(step);
    const [{ id }] = (await engine.run("w", {}, { user: "cleo" })).questions;
    const answer = async (more) => (await post(`/v1/questions/${id}/answer`, { ...APPROVE, ...more }, "cleo")).status;
    expect([await answer({ args: { amount: 999 } }), await answer()]).toEqual([400, 200]);
  });

  test("cannot fork it to spend another's vote, though theirs came last", async () => {
    const { as, start, answer } = await serving({ ask: "Sign?", approvers: ["legal", "owner"], quorum: 2 });
    const run = await start("sam");
    for (const name of ["lee", "sam"]) expect((await answer(name, run)).status).toBe(200);
    expect((await as("sam", `/v1/runs/${run.id}/fork`)).status).toBe(403);
  });
});

describe("an approval link", () => {
  async function linked(approver, step, options) {
    const heard = inMemory();
    const server = await serving(step, { announce: { ...heard, approver }, ...options });
    const link = async () => {
      await server.engine.deliver();
      return heard.of("created").at(-1).approval_url?.replace("https://runs.example.com/#/link/", "/signed/approvals/");
    };
    return { ...server, link };
  }

  test("for `owner` confirms a call, cannot edit it, and is not made for its unknown outcome", async () => {
    // A result that is not JSON leaves the call's outcome in doubt.
    const step = { call: "send", with: { amount: 5 }, wait: { approvers: ["owner"] } };
    const { engine, start, link, post, until } = await linked("owner", step, { tools: { send: () => new Map() } });
    const { id } = await start("ada");
    expect((await post(await link(), { ...APPROVE, args: { amount: 6 } }, null)).status).toBe(400);
    expect((await post(await link(), APPROVE, null)).status).toBe(200);
    await until(id, "failed");
    expect((await engine.resume(id)).questions).toMatchObject([{ kind: "unknown-outcome" }]);
    expect(await link()).toBeUndefined();
  });

  test("for `owner` is not made for a gate that does not list them", async () => {
    const { start, link } = await linked("owner", { call: "pay", with: { order: "A", amount: 5 }, wait: true });
    await start("ada");
    expect(await link()).toBeUndefined();
  });

  test("for `owner` and that person's own sign-in are one vote", async () => {
    const { start, link, post, answer } = await linked("owner", {
      ask: "Sign?",
      approvers: ["owner", "legal"],
      quorum: 2,
    });
    const run = await start("ada");
    expect((await post(await link(), APPROVE, null)).status).toBe(200);
    expect((await answer("ada", run)).body.error.code).toBe("already_answered");
  });

  test("is not made for someone whose only right is a role, in a run that they started", async () => {
    const { start, link } = await linked("dana", { ask: "Sign?", approvers: ["finance"] });
    await start("ada");
    expect(await link()).toBeDefined();
    const own = await linked("dana", { ask: "Sign?", approvers: ["finance"] });
    await own.engine.run("w", {}, { user: "dana" });
    expect(await own.link()).toBeUndefined();
  });
});
