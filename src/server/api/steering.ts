import * as z from "zod";
import { demandRun } from "../../client/access/rules.js";
import { route } from "../http/route.js";

const messageShape = z.object({
  id: z.string(),
  run: z.string(),
  text: z.string(),
  path: z.string().nullable(),
  by: z.string().nullable(),
  sentAt: z.string(),
  status: z.enum(["pending", "delivered", "undelivered"]),
  deliveredTo: z.array(z.string()).describe("The path of the turn at which each agent was given it."),
});

export const STEERING_ROUTES = [
  route({
    method: "POST",
    path: "/v1/runs/:id/steer",
    id: "steerRun",
    summary: "Give a run's agents a message before their next turn. It approves nothing",
    // It reaches agents that a chat's user never speaks to, such as a reviewer.
    needs: "start",
    body: z.strictObject({
      text: z.string().describe("The message."),
      path: z
        .string()
        .optional()
        .describe("Gives it to every agent at or beneath this path. Default: the agents that are active now."),
      id: z.string().optional().describe("The message's id. Sending it again does nothing."),
    }),
    gives: messageShape,
    async handle({ engine, caller, param, body: { text, ...options } }) {
      await demandRun(engine, caller, param("id"), "manage");
      return engine.steer(param("id"), text, { ...options, by: caller.name });
    },
  }),
  route({
    method: "GET",
    path: "/v1/runs/:id/steering",
    id: "listSteering",
    summary: "List a run's steering messages, and what became of each",
    needs: "browse",
    gives: z.array(messageShape),
    async handle({ engine, caller, param }) {
      await demandRun(engine, caller, param("id"), "read");
      return engine.steering(param("id"));
    },
  }),
];
