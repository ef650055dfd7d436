import { readFileSync } from "node:fs";
import { escape as queryEscape } from "node:querystring";
import { inspect } from "node:util";
import { encodeHTML, encodeXML } from "entities";
import fc from "fast-check";
import { tool } from "holdfast";
import { expect, test } from "vitest";
import { project } from "../support/project.js";
import { bench, serve } from "./support.js";

const KEY = "madeUp/forThis+testAndNothingElse0123456789=";
const MASK = "[secret K]";

/** Each is someone else's encoder, but for the last two, which do as .NET, Go, PHP and Python do with JSON. */
const ENCODERS = {
  component: encodeURIComponent,
  uri: encodeURI,
  query: queryEscape,
  lowerCase: (text) => encodeURIComponent(text).replace(/%../g, (code) => code.toLowerCase()),
  password: (password) => Object.assign(new URL("https://db.example/"), { password }).password,
  json: (text) => JSON.stringify(text).slice(1, -1),
  inspect: (text) => inspect(text, { breakLength: Infinity, maxStringLength: null }).slice(1, -1),
  xml: encodeXML,
  // Its names for letters outside ASCII, such as &eacute;, are not known.
  html: (text) => text.replace(/[ -~]/g, (character) => encodeHTML(character)),
  slashes: (text) => ENCODERS.json(text).replaceAll("/", "\\/"),
  unicode: (text) => text.replace(/[^\w ]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
};

const pieces = [..."abcXYZ0189+/=%\\&#;\"'<> @:?\n\té€😀", "%41", "%2B", "\\n", "\\u0041", "&amp;", "&#65;"];
const secrets = fc.array(fc.constantFrom(...pieces), { minLength: 6, maxLength: 30 }).map((all) => all.join(""));
const layers = fc.array(fc.constantFrom(...Object.keys(ENCODERS)), { maxLength: 3 });

/** An engine whose tool gives back `make(secret)`. A user's name is their secret. */
async function echoing() {
  let make;
  const echo = tool({ run: async (_, ctx) => make(await ctx.secret("K")) });
  const options = { store: ":memory:", tools: { echo }, secrets: (_, { user }) => Buffer.from(user, "hex").toString() };
  const { engine } = await bench({}, options);
  return async (secret, given) => {
    make = given;
    return (await engine.run({ steps: { a: { call: "echo" } } }, {}, { user: Buffer.from(secret).toString("hex") }))
      .output;
  };
}

test("a secret is masked whatever encoders it has been through, and the text around it is kept", async () => {
  const echo = await echoing();
  const property = fc.asyncProperty(
    secrets,
    fc.array(layers, { minLength: 20, maxLength: 20 }),
    async (secret, all) => {
      const encoded = (names) => names.reduce((text, name) => ENCODERS[name](text), secret);
      const output = await echo(secret, () => all.map((names) => `key (${encoded(names)}) at 100%`));
      expect(output).toEqual(all.map(() => `key (${MASK}) at 100%`));
    },
  );
  await fc.assert(property, { seed: 17, numRuns: 150 });
});

test("a secret is masked in a form, in escaped base64, and in base64 that is broken into lines", async () => {
  const echo = await echoing();
  const base64 = (text) => Buffer.from(text).toString("base64");
  const forms = (secret) => [
    new URLSearchParams({ "": secret }).toString().slice(1),
    encodeURIComponent(base64(secret)),
    ENCODERS.unicode(base64(secret)),
    base64(secret).replace(/.{76}(?=.)/g, "$&\r\n"),
  ];
  expect(await echo(`pass phrase é ???>>> ${KEY}`, forms)).toEqual([MASK, MASK, MASK, MASK]);
});

test("text that is like a secret, or is all escapes, comes back as it was", async () => {
  const echo = await echoing();
  const texts = [KEY.slice(0, -2), `${KEY.slice(0, 12)}…`, "\\".repeat(50_000), "%25".repeat(20_000), "&amp;amp;#"];
  expect(await echo(KEY, () => texts)).toEqual(texts);
  // A pattern with a choice for each backslash would never finish this.
  expect(await echo(`${"\\".repeat(40)}x`, () => "\\".repeat(100))).toBe("\\".repeat(100));
});

test("a short secret is masked after an escape", async () => {
  expect(await (await echoing())("4821", (pin) => `pin%3D${pin} a\\n${pin} 94821`)).toBe(
    `pin%3D${MASK} a\\n${MASK} 94821`,
  );
});

test("no part of a secret reaches the store through a message that was clipped", async () => {
  const { url } = await serve((_, response) => response.writeHead(401).end("y".repeat(1980) + KEY));
  const using = (run, more) => tool({ secrets: ["K"], ...more, run: (_, ctx) => run(ctx.secret("K")) });
  const closed = { type: "object", additionalProperties: false };
  const tools = {
    keyed: using((key) => ({ ["y".repeat(260) + key]: 1 }), { output: closed }),
    parsed: using((key) => JSON.parse(key)),
    inspected: using((key) => Promise.reject(new Error(inspect(key, { maxStringLength: 20 })))),
  };
  const files = {
    "a.csv": `n\n1\n${"y".repeat(20)}${KEY}\n`,
    "b.csv": `a,b\n1,2\n3,4,${"y".repeat(30)}${KEY}\n5,6\n`,
    "a.json": [`${"y".repeat(30)}${KEY}`],
  };
  const store = project().path("runs.db");
  const { call, engine } = await bench(files, { tools, store, secrets: { K: KEY } });
  for (const [name, args] of [
    ["keyed"],
    ["parsed"],
    ["inspected"],
    ["http", { url }],
    ["http", { url: { $secret: "K", prefix: "y".repeat(1980) } }],
    ["read_table", { path: "a.csv", columns: { n: "number" } }],
    ["read_table", { path: "b.csv" }],
    ["read_table", { path: "a.json" }],
    ["grep", { pattern: { $secret: "K", prefix: `(${"y".repeat(60)}` } }],
  ]) {
    const { message } = (await call(name, args)).error;
    expect(message, name).toContain(MASK);
    expect(message, name).not.toContain(KEY.slice(0, 4));
  }
  await engine.close();
  expect(readFileSync(store, "latin1")).not.toContain(KEY.slice(0, 6));
});

test("a built-in tool masks what it quotes before it clips it, so not even two characters are left", async () => {
  const after = (length) => `${"y".repeat(length)}${KEY}`;
  const files = {
    "a.csv": `n\n1\n${after(37)}\n`,
    "b.csv": `a,b\n1,2\n3,4,${after(53)}\n5,6\n`,
    "a.json": [after(56)],
  };
  const { call } = await bench(files, { secrets: { K: KEY } });
  for (const [name, args] of [
    ["http", { url: { $secret: "K", prefix: "y".repeat(1997) } }],
    ["read_table", { path: "a.csv", columns: { n: "number" } }],
    ["read_table", { path: "b.csv" }],
    ["read_table", { path: "a.json" }],
    ["grep", { pattern: { $secret: "K", prefix: `(${"y".repeat(76)}` } }],
  ])
    expect.soft((await call(name, args)).error.message, name).not.toContain(`y${KEY.slice(0, 2)}`);
});

test("output that is nothing but secrets leaves no half of one where it is cut", async () => {
  const { result } = await bench({}, { secrets: { K: KEY } });
  const args = { shell: 'yes "$K" | head -n 9000', env: { K: { $secret: "K" } }, max_output: 20_000 };
  expect(
    (await result("run_command", args)).stdout.replace(/\[secret K\]|\[\d+ characters left out\]/g, "").trim(),
  ).toBe("");
});
