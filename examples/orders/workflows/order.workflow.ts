import { ToolError, workflow } from "holdfast";
import { z } from "zod";
import { charge, reserve, ship } from "../tools.js";

export default workflow({
  description: "Reserve, charge and ship an order. If it fails or is cancelled, take all of that back.",
  input: z.object({
    order: z.string(),
    items: z.array(z.string()).min(1),
    card: z.string(),
    address: z.string(),
    note: z.string().default(""),
  }),

  async run({ order, items, card, address, note }, flow) {
    const holds = await flow.each(
      "stock",
      items,
      (item, flow) => flow.call("reserve", reserve, { order, item }, { retry: 3, undo: true }),
      { concurrency: 1 },
    );
    const cents = holds.reduce((sum, hold) => sum + hold.cents, 0);

    if (note !== "") {
      const { risky, reason } = await flow.prompt("screen", {
        prompt: `Does this note on an order suggest fraud?\n\n${note}`,
        schema: z.object({ risky: z.boolean(), reason: z.string() }),
      });
      const show = { note, items, address };
      const review =
        risky && (await flow.ask("review", { ask: `Accept ${order}?`, show, reason, approvers: ["risk"] }));
      if (review && review.action !== "approve") throw new ToolError("The order was refused.", { code: "refused" });
    }

    await flow.call("pay", charge, { order, card, cents }, { undo: true });

    const correlation = `delivery:${flow.run.id}`;
    const callback = String(await flow.call("callback", "callback_url", { correlation, expires: "7d" }));
    await flow.call("ship", ship, { order, address, callback }, { retry: 3, undo: true });
    const { value } = await flow.ask("delivery", {
      ask: `Has the courier delivered ${order}?`,
      correlation,
      actions: [],
      schema: z.object({ delivered: z.boolean() }),
      timeout: "7d",
    });
    if (!value?.delivered) throw new ToolError(`The courier cannot find ${address}.`, { code: "undeliverable" });
    return `${order} was delivered, for ${cents} cents`;
  },
});
