// The command, with the start of its process.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { COMMAND, node } from "../harness.js";
import { range } from "../lists.js";
import { fanout } from "./library.js";
import { PARKED, plant } from "./store.js";

const TOOLS = "export const echo = ({ n }: { n: number }) => n;";

/** Its work is done `elsewhere` than in the process whose memory is measured. `setUp` gives the command's arguments, and
 * `right` judges what it prints, whatever its exit code. */
const command = (size, setUp, right) => ({
  size,
  elsewhere: true,
  async prepare(size, open, folder) {
    const write = (file, text) => writeFileSync(join(folder, file), text);
    write("holdfast.yaml", "");
    const args = await setUp({ size, open, write });
    return async () => right(await node([COMMAND, ...args], { cwd: folder }).catch(({ stdout }) => stdout), size);
  },
});

const checking = (step, ok) =>
  command(
    1000,
    ({ size, write }) => {
      write("flow.yaml", ["steps:\n  s0: { value: 0 }\n", ...range(size - 1).map(step)].join(""));
      return ["check", "flow.yaml", "--json"];
    },
    (printed) => JSON.parse(printed).ok === ok,
  );

const ofRun =
  (name, ...flags) =>
  async ({ size, open, write }) => {
    write("tools.ts", TOOLS);
    const engine = await open();
    const { id } = await engine.run(fanout(size));
    await engine.close();
    return [name, id, ...flags];
  };

export const CASES = {
  "holdfast check": checking((n) => `  s${n + 1}:\n    if: steps.s${n} >= 0\n    value: \${steps.s${n} + 1}\n`, true),
  "holdfast check, with state": checking(
    (n) => `  s${n + 1}:\n    after: s${n}\n    value: 1\n    set: { n: "\${state.n + result}" }\n`,
    true,
  ),
  "holdfast check, every step reads the whole state": checking(
    (n) => `  s${n + 1}:\n    after: s${n}\n    value: \${size(state)}\n    set: { k${n}: 1 }\n`,
    true,
  ),
  "holdfast check, every step races for the whole state": checking(
    (n) => `  s${n + 1}:\n    value: \${size(state)}\n    set: { k${n}: 1 }\n`,
    false,
  ),
  "holdfast check, every step wrong": checking((n) => `  s${n + 1}:\n    value: \${steps.t${n}}\n`, false),
  "holdfast run, items": command(
    1000,
    ({ size, write }) => {
      write("tools.ts", TOOLS);
      write("flow.yaml", JSON.stringify(fanout(size)));
      return ["run", "flow.yaml"];
    },
    (printed, size) => Number(printed) === size,
  ),
  "holdfast show, calls": command(1000, ofRun("show"), (printed) => printed.includes("completed")),
  "holdfast events, calls": command(1000, ofRun("events"), (printed) => printed.includes("run.completed")),
  "holdfast fork, calls": command(1000, ofRun("fork"), (printed, size) => Number(printed) === size),
  "holdfast runs, among parked runs": command(
    10_000,
    ({ size, open }) => plant(open, PARKED, size).then(() => ["runs"]),
    (printed) => printed.includes("waiting"),
  ),
  "holdfast questions, all of them": command(
    1000,
    ({ size, open }) => plant(open, PARKED, size).then(() => ["questions"]),
    (printed, size) => printed.split("Go on from").length === size + 1,
  ),
};
