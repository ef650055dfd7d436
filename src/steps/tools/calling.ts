// What step kinds need to call user code. They get it from load.ts.
export { PLAIN_CODE } from "../../tools/call/binding.js";
export { callTool } from "../../tools/call/call.js";
export { runUserCode } from "../../tools/call/run-user-code.js";
export { calledTool, withStub } from "./tools.js";
export { findInputSchema, loadCode } from "./user-tools.js";
