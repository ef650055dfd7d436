import * as z from "zod";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { asText, toJson } from "../../plumbing/json.js";
import { parsePayload } from "../http/payload.js";
import { refusalResponse } from "../http/refusals.js";
import { jsonResponse } from "../http/response.js";
import type { Route } from "../http/route.js";
import { SCHEMES } from "./senders.js";
import { fire, valuesOf } from "./triggers.js";

/** They would be stored with any input that was filled from them. */
const CREDENTIALS = /^(proxy-)?authorization$|^cookie$/;

export const WEBHOOK_ROUTE: Route = {
  method: "POST",
  path: "/signed/hooks/:workflow/:trigger",
  id: "deliverWebhook",
  summary: "Deliver an event to a webhook trigger",
  needs: "signature",
  body: z.unknown(),
  gives: z.object({
    run: z
      .string()
      .nullable()
      .describe("The event's run. Null when the trigger's `if` is false, or the run has been erased."),
    erased: z.literal(true).optional().describe("The event had a run, which has been erased. It starts no other."),
  }),
  async handle({ engine, request: { headers }, param, bytes, log }) {
    const version = (await engine.internal.catalog()).workflows.get(param("workflow"))?.version;
    const trigger = version?.program.plan.triggers.find(({ name }) => name === param("trigger"));
    if (!version || trigger?.kind !== "webhook")
      throw new HoldfastError("unknown_trigger", "There is no webhook trigger at this address.");
    const scheme = SCHEMES[trigger.scheme];
    const secret = await (async () => engine.project.secrets.get(trigger.secret))().catch(() => {
      // The log named it when the workflow was read. A stranger is not told.
      throw new HoldfastError("missing_secret", "This trigger has no secret to check a request with.");
    });
    scheme.verify({ headers, bytes }, secret, engine.clock.now());
    if (scheme.isPing?.({ headers, bytes })) return { run: null };
    const subject = `The trigger ${trigger.name} of ${param("workflow")}`;
    try {
      const body = toJson(await parsePayload(bytes, headers), "body");
      const visible = Object.fromEntries([...headers].filter(([name]) => !CREDENTIALS.test(name)));
      const values = valuesOf(engine, version, { body, headers: visible });
      if (trigger.if?.evaluate(values) === false) return { run: null };
      const sendersId = scheme.event({ headers, bytes }, body);
      const id = trigger.id ? trigger.id.evaluate(values) : sendersId;
      // Every event that lacks its id would be taken for a repeat of the first.
      if (id === "" || id === null)
        throw new HoldfastError("bad_request", "The trigger's id came out empty for this event.");
      const event = asText(id);
      const { run, differs } = await fire(engine, version, trigger, event, values);
      // Some senders take a 410 to mean that the whole address has gone.
      if (run === null) return { run, erased: true };
      if (differs) {
        const fact = `The run ${run} has this event's id, and began with other inputs.`;
        if (!(scheme.signsEvent && event === sendersId))
          throw new HoldfastError("id_conflict", `${fact} Give each event an id of its own.`);
        log(`${subject} started no run. ${fact} Its sender signed it as the same event, so it counts as a repeat.`);
      }
      return jsonResponse({ run }, 202);
    } catch (error) {
      // Nobody reads what a sender is told.
      log(`${subject} refused an event: ${messageOf(error)}`);
      if (!(error instanceof HoldfastError)) throw error;
      return refusalResponse(error, "public", () => {});
    }
  },
};
