import * as z from "zod";
import { asText } from "../../plumbing/json.js";
import { fromToolError, ToolError, userCode } from "../../plumbing/tool-error.js";
import { textSchema } from "../../schema/basics.js";
import { defineKind } from "../kind.js";

export const fail = defineKind({
  key: "fail",
  summary: "Fails, with a message. `retry` makes no other attempt.",
  keys: {
    fail: textSchema.describe("The message."),
    code: z
      .string()
      .regex(/^\w+$/, "must be one word, such as out_of_stock")
      .default("failed")
      .describe("The error's code."),
  },
  compile({ fail, code }, check) {
    const message = check.prose(fail, ["fail"]);
    if (userCode(code) !== code)
      check.error("bad_value", ["code"], `The engine itself uses the code "${code}".`, "Choose another.");
    return {
      run: (frame) => {
        throw fromToolError(new ToolError(asText(message.evaluate(frame)), { code, permanent: true }));
      },
      idle: true,
    };
  },
});
