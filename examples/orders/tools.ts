import { type ToolContext, ToolError, tool } from "holdfast";
import { z } from "zod";

const SERVICES = process.env.SERVICES_URL ?? "http://127.0.0.1:4702";

const Receipt = z.object({ id: z.int() });
const Hold = Receipt.extend({ cents: z.int() });
const Refusal = z.object({ code: z.string().optional(), message: z.string() });

/** `key` is the same on every attempt at one call, and differs for each call and each undo. */
async function post(path: string, body: object, { key, signal }: ToolContext): Promise<unknown> {
  const headers = { "content-type": "application/json", "idempotency-key": key };
  const response = await fetch(SERVICES + path, { method: "POST", headers, body: JSON.stringify(body), signal });
  if (response.ok) return response.json();
  const { code, message } = Refusal.parse(await response.json());
  throw new ToolError(message, { code, permanent: response.status < 500 });
}

/** An undo that posts a receipt's id. It is safe to repeat under its key. */
const undoAt = (path: string) => ({
  idempotent: true,
  retry: 3,
  run: ({ id }: { id: number }, _args: unknown, ctx: ToolContext) => post(path, { id }, ctx),
});

export const reserve = tool({
  input: z.object({ order: z.string(), item: z.string() }),
  output: Hold,
  idempotent: true,
  run: async (args, ctx) => Hold.parse(await post("/holds", args, ctx)),
  undo: undoAt("/releases"),
});

const Cents = z
  .int()
  .positive()
  .meta({ "x-money": { currency: "EUR", unit: "minor" } });

export const charge = tool({
  input: z.object({ order: z.string(), card: z.string(), cents: Cents }),
  output: Receipt,
  run: async (args, ctx) => Receipt.parse(await post("/charges", args, ctx)),
  // After a crash or a lost reply, the payment service says what became of the charge, so no person has to.
  async reconcile(_args, { key, signal }) {
    const response = await fetch(`${SERVICES}/charges?${new URLSearchParams({ key })}`, { signal });
    if (response.ok) return { done: Receipt.parse(await response.json()) };
    // "retry" is safe only because the service takes one request for each key.
    return response.status === 404 ? "retry" : undefined;
  },
  undo: undoAt("/refunds"),
});

export const ship = tool({
  input: z.object({ order: z.string(), address: z.string(), callback: z.string() }),
  output: Receipt,
  idempotent: true,
  run: async (args, ctx) => Receipt.parse(await post("/shipments", args, ctx)),
  undo: undoAt("/recalls"),
});
