import { expect, test } from "vitest";
import { company, visitor } from "./provider.js";

/** `fresh` gives an empty store. */
export function fleetContract(fresh) {
  test("a sign-in begins on one server and ends on another, and a sign-out ends it on all", async () => {
    const store = await fresh();
    const { site, files, start } = await company();
    const servers = [await start(files(), { store }), await start(files(), { store })];
    let at = 0;
    const browser = visitor(site, () => servers[at].url);
    const callback = await browser.authorize("olga");
    at = 1;
    await browser.send(callback);
    const copy = { as: null, headers: { cookie: browser.cookie() } };
    const statuses = (some) => Promise.all(some.map(async (server) => (await server.send("/v1/me", copy)).status));
    const renamed = await start(files({ name_claim: "sub" }), { store });
    expect(await statuses([...servers, renamed])).toEqual([200, 200, 401]);
    at = 0;
    await browser.post("/auth/sign-out");
    expect(await statuses(servers)).toEqual([401, 401]);
  });

  test("erasing a user signs them out of every browser, and nobody else", async () => {
    const { site, files, start } = await company();
    const { engine } = await start(files(), { store: await fresh() });
    const browsers = [];
    for (const login of ["olga", "olga", "fay"]) {
      browsers.push(visitor(site));
      await browsers.at(-1).signIn(login);
    }
    const statuses = () => Promise.all(browsers.map(async ({ send }) => (await send("/v1/me")).status));
    await engine.erase({ user: "olga@example.com" }, { dryRun: true });
    expect(await statuses()).toEqual([200, 200, 200]);
    await engine.erase({ user: "olga@example.com" });
    expect(await statuses()).toEqual([401, 401, 200]);
  });
}
