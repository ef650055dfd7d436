// Sends what GitHub sends when a pull request is opened, signed as GitHub signs it.
import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { parseEnv } from "node:util";

const env = { ...parseEnv(readFileSync(".env", "utf8")), ...process.env };
const { WEBHOOK_SECRET, HOLDFAST_URL = "http://127.0.0.1:4700" } = env;

const body = JSON.stringify({
  action: "opened",
  repository: { full_name: "sample/shop" },
  pull_request: { number: 7, draft: false, title: "Find an order by its id", head: { sha: "4f2a9c1" } },
});
const response = await fetch(`${HOLDFAST_URL}/signed/hooks/review/github`, {
  method: "POST",
  headers: {
    "content-type": "application/json",
    "x-github-event": "pull_request",
    "x-hub-signature-256": `sha256=${createHmac("sha256", WEBHOOK_SECRET).update(body).digest("hex")}`,
  },
  body,
});
console.log(response.status, await response.text());
