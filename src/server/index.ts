export type { Authenticate } from "./callers.js";
export { createHandler, type Handler, type HandlerOptions } from "./handler.js";
