import { condition, defineSignal, proxyLocalActivities, setHandler } from "@temporalio/workflow";
import { pool } from "../lists.js";

const { add, double, parked } = proxyLocalActivities({ startToCloseTimeout: "1m" });

export async function chain(length, first) {
  let n = first;
  for (let index = 0; index < length; index++) n = await add(n);
  return n;
}

export async function fanout(width, items) {
  return (await pool(items, width, (n) => double(n))).reduce((sum, n) => sum + n, 0);
}

export async function park(first) {
  let action;
  setHandler(defineSignal("gate"), (given) => void (action = given));
  const n = await parked(first);
  await condition(() => action !== undefined);
  return action === "approve" ? add(n) : -1;
}
