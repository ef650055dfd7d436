// Stands in for a data vendor: it accepts an order at once, and posts the data to the order's callback a little later.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";

const PRICES = [
  { item: "Sample green", yesterday: 4.1, today: 4.2 },
  { item: "Sample black", yesterday: 3, today: 3.6 },
];
const accepted = new Set();

async function accept(request, response) {
  const { callback } = await json(request);
  const key = request.headers["idempotency-key"];
  response.writeHead(202).end();
  if (accepted.has(key)) return;
  accepted.add(key);
  await delay(1000);
  const headers = { "content-type": "application/json" };
  const { status } = await fetch(callback, { method: "POST", headers, body: JSON.stringify({ prices: PRICES }) });
  console.log(`Delivered ${key}: ${status}`);
}

const server = createServer((request, response) =>
  accept(request, response).catch((error) => {
    console.error(error.message);
    if (!response.headersSent) response.writeHead(400).end();
  }),
);
server.listen(Number(process.env.PORT ?? 4701), "127.0.0.1", () =>
  console.log(`The vendor is at http://127.0.0.1:${server.address().port}`),
);
