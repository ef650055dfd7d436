import { spawnSync } from "node:child_process";
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import dockerignore from "@balena/dockerignore";
import { expect, onTestFinished, test } from "vitest";
import { commandsOf, filesOf, runCommand, runTranscripts } from "../support/docs.js";
import { freePort } from "../support/port.js";
import { program, startPostgres } from "../support/postgres.js";
import { eventually, project, REPOSITORY } from "../support/project.js";

// There is no Docker engine or systemd to run the files. So their commands are run directly, with a temporary folder for
// /app and /srv/holdfast, and loopback for every address.

const GUIDE = "docs/guides/production.md";
/** Who stands in for the user `node`. Only root can be someone else. */
const USER = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : { uid: process.getuid(), gid: process.getgid() };
const OWNER = `${USER.uid}:${USER.gid}`;

/** npm passes its own settings to scripts, and they would point these installs at this checkout. */
const NPM = {
  ...Object.fromEntries(
    Object.keys(process.env)
      .filter((name) => /^npm_(package|lifecycle|config_(local_)?prefix)/i.test(name))
      .map((name) => [name, undefined]),
  ),
  npm_config_audit: "false",
};

/** A call that goes on until the test lets it end. */
const SLOW = {
  "workflows/slow/slow.yaml": { steps: { a: { call: "slow" } } },
  "workflows/slow/tools.ts": `
    import { appendFileSync, existsSync } from "node:fs";
    import { setTimeout as delay } from "node:timers/promises";
    export async function slow() {
      appendFileSync("calls", "began\\n");
      while (!existsSync("release")) await delay(20);
      return "finished";
    }`,
};

async function succeed(here, command, env) {
  const { code, stdout, stderr } = await here.spawn("sh", ["-ec", command], { env: { ...NPM, ...env } }).done;
  expect(code, `${command}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

/** Packs what is built. To build it again would pull dist/ from under other tests. */
async function packInto(folder) {
  const manifest = JSON.parse(readFileSync(join(REPOSITORY, "package.json"), "utf8"));
  const source = project({ "package.json": { ...manifest, scripts: {} } });
  for (const path of manifest.files.filter((path) => !path.startsWith("!")))
    cpSync(join(REPOSITORY, path), source.path(path), { recursive: true });
  await succeed(source, `npm pack --pack-destination "${folder}"`);
}

/** A project on which the guide's first three steps have been taken. */
async function prepared() {
  const here = project({}, NPM);
  await packInto(here.root);
  for (const command of commandsOf(GUIDE)) await runCommand(command, here);
  const settings = here.read("holdfast.yaml") + filesOf(GUIDE)["holdfast.yaml"];
  return here.write({ ...SLOW, "holdfast.yaml": settings });
}

/** Follows the Dockerfile. `spawn` starts a program as a container would: as its user, with only its environment. */
async function build(context) {
  const app = project();
  chmodSync(app.root, 0o755);
  const ignored = dockerignore().add(context.read(".dockerignore"));
  const sent = readdirSync(context.root, { recursive: true }).filter(
    (file) => !ignored.ignores(file) && statSync(context.path(file)).isFile(),
  );
  const image = { app, sent, env: { PATH: `${dirname(process.execPath)}:/usr/bin:/bin` } };
  const lines = context.read("Dockerfile").replaceAll("\\\n", "").replaceAll("/app", app.root);
  for (const [, instruction, text] of lines.replaceAll("node:node", OWNER).matchAll(/^([A-Z]+) (.*)/gm)) {
    const words = text.split(" ");
    if (instruction === "RUN") await succeed(app, text, { NODE_ENV: image.env.NODE_ENV });
    else if (instruction === "ENV")
      Object.assign(
        image.env,
        Object.fromEntries(words.map((word) => word.replace("$PATH", image.env.PATH).split("="))),
      );
    else if (instruction === "COPY") {
      const files = words.slice(words[0].startsWith("--") ? 1 : 0, -1).flatMap((source) => {
        const found = sent.filter((file) => source === "." || new RegExp(`^${source.replace("*", ".*")}$`).test(file));
        expect(found, source).not.toEqual([]);
        return found;
      });
      for (const file of files) cpSync(context.path(file), app.path(file));
      if (words[0] === `--chown=${OWNER}`) await succeed(app, `chown ${OWNER} ${files.join(" ")}`);
    } else image[instruction] = text.endsWith("]") ? JSON.parse(text.slice(text.indexOf("["))) : text;
  }
  expect([image.WORKDIR, image.USER]).toEqual([app.root, "node"]);
  image.spawn = ([name, ...args], env) => {
    const nothing = Object.fromEntries(Object.keys(process.env).map((key) => [key, undefined]));
    const local = args.map((arg) => arg.replace("0.0.0.0", "127.0.0.1"));
    return app.spawn(name, local, { ...USER, env: { ...nothing, HOME: app.root, ...image.env, ...env } });
  };
  return image;
}

async function healthy(started, port) {
  const url = `http://127.0.0.1:${port}`;
  await eventually(async () => {
    if (started.child.exitCode !== null) throw new Error(started.seen.stderr);
    return (await fetch(`${url}/health`).catch(() => undefined))?.ok;
  });
  return url;
}

/** SIGTERM comes during a call. The call must end, and be recorded, before the process exits. */
async function expectCleanStop(here, started, holdfast) {
  expect((await holdfast("run", "slow", "--id", "slow", "--detach")).code).toBe(0);
  await eventually(() => here.exists("calls"));
  started.child.kill("SIGTERM");
  expect((await holdfast("show", "slow", "--json")).json.status).toBe("running");
  expect([started.child.exitCode, started.child.signalCode]).toEqual([null, null]);
  here.write({ release: "" });
  expect((await started.done).code, started.seen.stderr).toBe(0);
  expect((await holdfast("resume", "slow", "--json")).json.output).toBe("finished");
  expect(here.lines("calls")).toEqual(["began"]);
  for (const file of ["calls", "release"]) here.remove(file);
}

/** What the image of PostgreSQL makes of that environment: a user who needs the password, and their database. */
async function postgresFor({ POSTGRES_USER: user, POSTGRES_DB: database, POSTGRES_PASSWORD: password }) {
  const rules = project({ hba: "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n" });
  chmodSync(rules.root, 0o755);
  const postgres = await startPostgres({ settings: { hba_file: rules.path("hba") } });
  onTestFinished(() => postgres.stop());
  await postgres.sql(`CREATE USER ${user} PASSWORD '${password}'`);
  await postgres.sql(`CREATE DATABASE ${database} OWNER ${user}`);
  return postgres;
}

const composeConfig = (here) => here.spawn(program("docker-compose", "compose"), ["config", "--format", "json"]).done;

async function checkImage(image) {
  const env = { PORT: String(await freePort()) };
  const check = async () => (await image.spawn(image.HEALTHCHECK, env).done).code;
  expect(await check()).toBe(1);
  const server = image.spawn([...image.ENTRYPOINT, ...image.CMD], env);
  await healthy(server, env.PORT);
  expect([await check(), existsSync(join(image.VOLUME, "holdfast.db"))]).toEqual([0, true]);
  await expectCleanStop(image.app, server, (...args) => image.spawn(["holdfast", ...args]).done);
}

async function checkCompose(here, image) {
  // A password with characters that a URL could not hold.
  here.write({ ".env": here.read(".env").replace("POSTGRES_PASSWORD=", "$&a/b@c%d?") });
  const config = await composeConfig(here);
  expect([config.code, config.stderr]).toEqual([0, ""]);
  const { services } = JSON.parse(config.stdout);
  const postgres = await postgresFor(services.postgres.environment);
  const [, ready, ...flags] = services.postgres.healthcheck.test;
  await succeed(here, [program(ready), ...flags].join(" "), { PGPORT: postgres.port });

  const PORT = String(await freePort());
  const envOf = ({ environment }) => ({
    ...environment,
    PORT,
    HOLDFAST_DATABASE_URL: environment.HOLDFAST_DATABASE_URL.replace("postgres:5432", `127.0.0.1:${postgres.port}`),
  });
  const up = (service) => image.spawn([...image.ENTRYPOINT, ...(service.command ?? image.CMD)], envOf(service));
  expect(services.server.ports).toMatchObject([{ host_ip: "127.0.0.1", target: Number(image.EXPOSE) }]);
  const server = up(services.server);
  const worker = up(services.worker);
  const env = { ...envOf(services.server), URL: await healthy(server, PORT), no_proxy: "127.0.0.1" };
  const shell = { spawn: (name, args) => image.app.spawn(name, args, { env }) };
  expect(await runTranscripts(GUIDE, shell)).toBe(6);
  const holdfast = (...args) => image.spawn(["holdfast", ...args], env).done;
  expect((await holdfast("runs", "--json")).json).toEqual([]);

  server.child.kill("SIGTERM");
  expect((await server.done).code).toBe(0);
  await expectCleanStop(image.app, worker, holdfast);
  for (const line of worker.seen.stderr.trim().split("\n")) expect(JSON.parse(line)).toHaveProperty("level");
}

async function checkUnit(here) {
  const cache = project();
  const unit = here.read("holdfast.service").replaceAll("/srv/holdfast", here.root);
  const setting = (name) => new RegExp(`^${name}=(.*)`, "m").exec(unit)[1].replace("/var/cache", cache.root);
  const variables = Object.fromEntries(
    setting("Environment")
      .split(" ")
      .map((pair) => pair.split("=")),
  );
  const env = { ...variables, PORT: String(await freePort()) };
  const [name, ...args] = setting("ExecStart").split(" ");
  const server = here.spawn(name, args, { cwd: setting("WorkingDirectory"), env });
  await healthy(server, env.PORT);
  await expectCleanStop(here, server, (...args) => here.spawn(name, args, { env }).done);
  // The sandbox lets it write its cache only here.
  expect(readdirSync(cache.root)).toEqual([setting("CacheDirectory")]);
}

test("a project that follows the guide runs from its unit, its Dockerfile and its Compose file", async () => {
  const here = await prepared();
  await checkUnit(here);

  const local = [".env", ".holdfast/holdfast.db", ".env.production", "a/.env", "a/runs.db", "a/runs.db-wal"];
  here.write(Object.fromEntries(local.slice(2).map((file) => [file, "secret"])));
  const image = await build(here);
  expect(local.filter((file) => !here.exists(file) || image.app.exists(file))).toEqual([]);
  expect(image.sent.filter((file) => file.startsWith("node_modules"))).toEqual([]);
  await checkImage(image);
  await checkCompose(here, image);
}, 600_000);

test.each(["POSTGRES_PASSWORD", "HOLDFAST_TOKEN"])("Compose refuses to start while %s is empty", async (name) => {
  const here = project({ ".env": `POSTGRES_PASSWORD=one\nHOLDFAST_TOKEN=two\n${name}=\n` });
  await here.holdfast("init", "--deploy", "compose");
  const { code, stderr } = await composeConfig(here);
  expect([code === 0, stderr]).toEqual([false, expect.stringContaining(`Set ${name} in .env`)]);
});

test.skipIf(spawnSync("systemd-analyze", ["--version"]).error)("systemd finds no fault in the unit", async () => {
  const here = project({ "node_modules/.bin/holdfast": "" });
  chmodSync(here.path("node_modules/.bin/holdfast"), 0o755);
  await here.holdfast("init", "--deploy", "systemd");
  here.write({ "holdfast.service": here.read("holdfast.service").replaceAll("/srv/holdfast", here.root) });
  const { code, stderr } = await here.spawn("systemd-analyze", ["verify", here.path("holdfast.service")]).done;
  // A setting that it does not know is only a warning.
  expect([code, stderr.split("\n").filter((line) => line.includes("holdfast"))]).toEqual([0, []]);
});
