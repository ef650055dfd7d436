// Stands in for your shop's API, where a token opens one customer's orders.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";

const ORDERS = new Map([
  ["sample-token-one", [{ id: "A-1", item: "Teapot", total: 41 }]],
  ["sample-token-two", [{ id: "B-2", item: "Green tea", total: 12 }]],
]);
const REFUNDS = new URL("refunds/", import.meta.url);

export function orders(token) {
  if (!ORDERS.has(token)) throw new Error("The shop does not know this token.");
  return ORDERS.get(token).map((order) => ({ ...order, refunded: existsSync(new URL(order.id, REFUNDS)) }));
}

export function refund(token, id, total) {
  const order = orders(token).find((each) => each.id === id);
  if (order?.total !== total) throw new Error(`This customer has no order ${id} with a total of ${total}.`);
  mkdirSync(REFUNDS, { recursive: true });
  writeFileSync(new URL(id, REFUNDS), `${total}\n`);
  return `Refunded ${id}`;
}
