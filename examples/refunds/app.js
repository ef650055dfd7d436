// Stands in for your own long-lived service: it starts the run, and stays up.
import { readFileSync } from "node:fs";
import { createEngine } from "holdfast";

const engine = await createEngine({ project: import.meta.dirname });
const tickets = JSON.parse(readFileSync(new URL("tickets.json", import.meta.url), "utf8"));
try {
  process.send({ run: await engine.run("refunds", { tickets }, { id: "monday" }) });
} catch (error) {
  process.send({ refusal: error.message });
}
process.on("message", () => {});
