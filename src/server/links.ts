import * as z from "zod";
import { type Grant, readGrant } from "../engine/links.js";
import type { Engine } from "../project/engine.js";
import { HoldfastError, hasCode } from "../workflow/errors.js";
import { sameJson, toJson } from "../workflow/json.js";
import { type Answer, answerSchema } from "../workflow/policy.js";
import { parseJson, validated } from "./body.js";
import { CALLBACK_USER, fingerprintOf } from "./callers.js";
import { parsePayload } from "./payload.js";
import { questionView, receiptOf } from "./questions.js";
import type { Exchange, Route } from "./route.js";
import { questionShape, receiptShape, signalledShape } from "./shapes.js";

function grantOf<To extends Grant["to"]>({ engine, param }: Exchange, to: To): Extract<Grant, { to: To }> {
  const grant = readGrant(engine.project, param("token"));
  const fits = (found: Grant): found is Extract<Grant, { to: To }> => found.to === to;
  if (!grant || !fits(grant))
    throw new HoldfastError("bad_signature", "This link is not one of this server's. Was all of it copied?");
  if (grant.until > engine.clock.now()) return grant;
  throw new HoldfastError("link_expired", `This link expired at ${new Date(grant.until).toISOString()}.`);
}

/** A sender repeats a call whose reply it missed, and must not be told that it was refused. */
async function answerOnce(engine: Engine, question: string, answer: Answer): Promise<"used" | "duplicate"> {
  try {
    await engine.answer(question, answer, { by: CALLBACK_USER, wait: false });
    return "used";
  } catch (error) {
    if (!hasCode(error, "already_answered")) throw error;
    const own = (await engine.question(question)).decisions.findLast(({ by }) => by === CALLBACK_USER);
    if (own && own.action === answer.action && sameJson(own.value, answer.value)) return "duplicate";
    throw new HoldfastError("already_answered", `${question} was already answered.`);
  }
}

export const LINK_ROUTES: readonly Route[] = [
  {
    method: "GET",
    path: "/signed/approvals/:token",
    id: "getLinkedQuestion",
    summary: "Get the question of an approval link",
    needs: "signature",
    audience: "approver",
    gives: questionShape.extend({ approver: z.string() }),
    async handle(exchange) {
      const { question, by } = grantOf(exchange, "answer");
      return { ...(await questionView(exchange.engine, question, true)), approver: by };
    },
  },
  {
    method: "POST",
    path: "/signed/approvals/:token",
    id: "answerLinkedQuestion",
    summary: "Answer the question of an approval link, as the approver that it names",
    needs: "signature",
    audience: "approver",
    body: answerSchema,
    gives: receiptShape,
    async handle(exchange) {
      const { question, by } = grantOf(exchange, "answer");
      const answer = validated(answerSchema, parseJson(exchange.bytes), "body");
      return receiptOf(await exchange.engine.answer(question, answer, { by, wait: false }));
    },
  },
  {
    method: "POST",
    path: "/signed/callbacks/:token",
    id: "callBack",
    summary: "Signal the correlation of a callback URL",
    needs: "signature",
    body: z.unknown(),
    gives: signalledShape.pick({ status: true }),
    async handle(exchange) {
      const { engine, request, bytes, param } = exchange;
      const { correlation, question, action } = grantOf(exchange, "signal");
      const answer =
        action === undefined ? { value: toJson(await parsePayload(bytes, request.headers), "body") } : { action };
      if (question !== undefined) return { status: await answerOnce(engine, question, answer) };
      // The same news at the same URL is a redelivery.
      const id = fingerprintOf(param("token") + JSON.stringify(answer));
      const { status } = await engine.signal(correlation, answer, { id, by: CALLBACK_USER, wait: false });
      return { status };
    },
  },
];
