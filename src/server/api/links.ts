import * as z from "zod";
import { linkHolder } from "../../announce/link-holder.js";
import { receiptOf, viewFor } from "../../client/access/audience.js";
import type { Engine } from "../../client/engine.js";
import type { Identity } from "../../kernel/run.js";
import { HoldfastError, hasCode } from "../../plumbing/errors.js";
import { sameJson, toJson } from "../../plumbing/json.js";
import { OWNER } from "../../questions/approvers.js";
import { type Grant, readGrant } from "../../questions/links.js";
import { type Answer, answerSchema } from "../../schema/policy.js";
import { CALLBACK_USER, fingerprintOf } from "../auth/callers.js";
import { parseJson, validated } from "../http/body.js";
import { parsePayload } from "../http/payload.js";
import type { Exchange, Route } from "../http/route.js";
import { questionView } from "./questions.js";
import { questionShape, receiptShape, signalledShape } from "./shapes.js";

function grantOf<To extends Grant["to"]>({ engine, param }: Exchange, to: To): Extract<Grant, { to: To }> {
  const grant = readGrant(engine.project, param("token"));
  const fits = (found: Grant): found is Extract<Grant, { to: To }> => found.to === to;
  if (!grant || !fits(grant))
    throw new HoldfastError("bad_signature", "This link is not one of this server's. Was all of it copied?");
  if (grant.until > engine.clock.now()) return grant;
  throw new HoldfastError("link_expired", `This link expired at ${new Date(grant.until).toISOString()}.`);
}

/** A link is held to the rules of today, whenever it was made. */
async function holderOf(exchange: Exchange): Promise<{ id: string; identity: Identity }> {
  const { engine } = exchange;
  const { question: id, by } = grantOf(exchange, "answer");
  const question = await engine.question(id);
  const identity = await linkHolder(
    by,
    question,
    () => engine.internal.starters(question.run),
    engine.project.settings,
  );
  if (identity) return { id, identity };
  throw new HoldfastError("not_approver", `This link is for ${by}, who may not answer ${id}.`);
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
      const { id, identity } = await holderOf(exchange);
      const { by: approver = OWNER, roles = [] } = identity;
      // Whoever started a run may be a customer.
      const reader = { name: approver, roles: roles.includes(OWNER) ? ["chat"] : [] };
      return { ...viewFor(reader, await questionView(exchange.engine, id, identity)), approver };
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
      const { id, identity } = await holderOf(exchange);
      const answer = validated(answerSchema, parseJson(exchange.bytes), "body");
      return receiptOf(await exchange.engine.answer(id, answer, { ...identity, wait: false }));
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
      const { correlation, user, question, revision = 0, action } = grantOf(exchange, "signal");
      const answer =
        action === undefined ? { value: toJson(await parsePayload(bytes, request.headers), "body") } : { action };
      if (question !== undefined) return { status: await answerOnce(engine, question, { ...answer, revision }) };
      // The same answer at the same URL is a redelivery.
      const id = fingerprintOf(param("token") + JSON.stringify(answer));
      const { status } = await engine.signal(correlation, answer, { id, user, by: CALLBACK_USER, wait: false });
      return { status };
    },
  },
];
