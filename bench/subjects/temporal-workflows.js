import { proxyLocalActivities } from "@temporalio/workflow";
import { pool } from "../lists.js";

const { add, double } = proxyLocalActivities({ startToCloseTimeout: "1m" });

export async function chain(length, first) {
  let n = first;
  for (let index = 0; index < length; index++) n = await add(n);
  return n;
}

export async function fanout(width, items) {
  return (await pool(items, width, (n) => double(n))).reduce((sum, n) => sum + n, 0);
}
