export { type ManualClock, manualClock } from "./clock.js";
export { type TestEngine, type TestEngineOptions, testEngine } from "./engine.js";
export { type ModelRequest, type ScriptedModel, type ScriptedReply, scriptedModel } from "./model.js";
