import { tool } from "holdfast";
import { z } from "zod";
import * as shop from "./shop.js";

// No tool takes a customer's name. Each acts with the token of the run's own user, which no model ever sees.

export const list_orders = tool({
  description: "List the customer's orders",
  input: z.object({}),
  secrets: ["SHOP_TOKEN"],
  idempotent: true,
  run: async (_args, ctx) => shop.orders(await ctx.secret("SHOP_TOKEN")),
});

const Euros = z
  .number()
  .positive()
  .meta({ "x-money": { currency: "EUR", unit: "major" } });

export const refund_order = tool({
  description: "Refund one of the customer's orders in full",
  input: z.object({ order: z.string(), total: Euros }),
  secrets: ["SHOP_TOKEN"],
  wait: { approvers: ["finance"], reason: "Finance approves every refund.", timeout: "2d" },
  // The shop refunds an order only once, so after a crash the call is simply made again.
  idempotent: true,
  run: async ({ order, total }, ctx) => shop.refund(await ctx.secret("SHOP_TOKEN"), order, total),
});
