// Your own web application, with Holdfast mounted in it.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { createEngine } from "holdfast";
import { createHandler } from "holdfast/server";

// Your table of accounts. The role `chat` may talk to the router, and do nothing else.
const ACCOUNTS = new Map([
  ["customer-1", { roles: ["chat"], shopToken: "sample-token-one" }],
  ["customer-2", { roles: ["chat"], shopToken: "sample-token-two" }],
  ["finance", { roles: ["finance"] }],
]);
const signedIn = new Map();

const engine = await createEngine({
  project: import.meta.dirname,
  secrets: (name, { user }) => (name === "SHOP_TOKEN" ? ACCOUNTS.get(user)?.shopToken : undefined),
});
// A file that has not changed is not stored twice, and one that has is replaced.
await engine.memory.ingest("handbook", { collection: "handbook" });
const holdfast = await createHandler(engine, {
  basePath: "/holdfast",
  authenticate(request) {
    const name = signedIn.get(/(?:^|; )sign_in=([\w-]+)/.exec(request.headers.get("cookie"))?.[1]);
    return name && { name, roles: ACCOUNTS.get(name).roles };
  },
});

// Stands in for your own sign-in: it asks for no password, so the application listens on loopback only.
async function signIn(request, response) {
  const name = await text(request);
  if (!ACCOUNTS.has(name)) return response.writeHead(401).end();
  const cookie = randomUUID();
  signedIn.set(cookie, name);
  response.writeHead(204, { "set-cookie": `sign_in=${cookie}; HttpOnly; SameSite=Strict` }).end();
}

const page = readFileSync(new URL("index.html", import.meta.url));
const server = createServer((request, response) => {
  if (request.url.startsWith("/holdfast")) holdfast.listener(request, response);
  else if (request.url === "/sign-in") signIn(request, response).catch(() => response.destroy());
  else response.writeHead(200, { "content-type": "text/html; charset=utf-8" }).end(page);
});
server.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", () =>
  console.log(`The shop is at http://127.0.0.1:${server.address().port}`),
);
