import * as z from "zod";
import type { Frame } from "../engine/frame.js";
import { builtin } from "../tools/builtin/builtin.js";
import { isObject, put, toJson } from "../workflow/json.js";
import type { ArtifactScope } from "./artifacts.js";

const placeKeys = {
  name: z.string().min(1).describe("What the state is saved as."),
  session: z.string().min(1).optional().describe("Whose it is. Default: the run's session, or else the run's id."),
};

/** One user's state never reaches another's run, whatever session is named. */
function scopeOf({ execution }: Frame, session: string | undefined): ArtifactScope {
  const { started } = execution.journal;
  return { user: started.user, session: session ?? started.session ?? execution.id };
}

export const saveState = builtin({
  name: "save_state",
  description: "Saves the workflow's state, for a later run to load.",
  input: z.strictObject(placeKeys),
  reserved: ["session"],
  output: z.null(),
  idempotent: true,
  async run({ name, session }, { frame, toolbox, context }) {
    await (await toolbox.keeper.artifacts()).put(scopeOf(frame, session), name, context.state, "states");
    return null;
  },
});

export const loadState = builtin({
  name: "load_state",
  description: "Puts a saved state over the workflow's, and tells whether there was one.",
  input: z.strictObject({
    ...placeKeys,
    except: z.array(z.string()).default([]).describe("The keys to leave as they are."),
  }),
  reserved: ["session"],
  output: z.boolean(),
  idempotent: true,
  async run({ name, session, except }, { frame, toolbox, context }) {
    const found = await (await toolbox.keeper.artifacts()).get(scopeOf(frame, session), name, "states");
    const saved = toJson(found?.content, "The saved state");
    for (const [key, value] of Object.entries(isObject(saved) ? saved : {}))
      if (!except.includes(key)) put(context.state, key, value);
    return found !== undefined;
  },
});
