import { describe } from "vitest";
import { project } from "../support/project.js";
import { fixture, releasedStoreTests } from "./released/suite.js";

describe("a SQLite file that the release wrote", () => {
  releasedStoreTests("sqlite", () => project({ "runs.db": fixture("db") }).path("runs.db"));
});
