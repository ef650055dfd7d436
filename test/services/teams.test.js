import { CreateBucketCommand, S3Client } from "@aws-sdk/client-s3";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { open } from "../support/engine.js";
import { startMoto } from "../support/moto.js";
import { startPostgres } from "../support/postgres.js";
import { project } from "../support/project.js";
import { keepingContract } from "../teams/keeping-contract.js";
import { artifactContract, memoryContract, vectorContract } from "../teams/memory-contract.js";
import { sessionContract } from "../teams/session-contract.js";

describe("on PostgreSQL", () => {
  let server;
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server?.stop());

  sessionContract(() => server.database());
  keepingContract(() => server.database());
  memoryContract(async () => ({ store: await server.database() }));
  vectorContract(() => server.database());
  artifactContract(async () => ({ store: await server.database() }));
});

describe("on S3", () => {
  let moto;
  let prefixes = 0;
  beforeAll(async () => {
    moto = await startMoto();
    await new S3Client({ ...moto.config, forcePathStyle: true }).send(new CreateBucketCommand({ Bucket: "kept" }));
  });
  afterAll(() => moto?.stop());
  const at = (location) => {
    for (const [name, value] of Object.entries(moto.env)) vi.stubEnv(name, value);
    return { project: project({ "holdfast.yaml": `artifacts: ${location}` }).root };
  };

  artifactContract(async () => at(`s3://kept/app/${prefixes++}/`));

  test("a bucket that does not exist is an error, and not an empty store", async () => {
    const { artifacts } = await open(at("s3://missing"));
    await expect(artifacts.get("a", { run: "r" })).rejects.toMatchObject({ code: "storage_failed" });
  });
});
