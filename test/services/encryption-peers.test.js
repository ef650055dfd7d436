import { CreateBucketCommand, GetObjectCommand, ListObjectsV2Command, S3Client } from "@aws-sdk/client-s3";
import { afterAll, describe, expect, test } from "vitest";
import { artifactFileTests } from "../encryption/files.js";
import { newKey } from "../encryption/workload.js";
import { filesOf } from "../support/docs.js";
import { startMoto } from "../support/moto.js";
import { program } from "../support/postgres.js";
import { project } from "../support/project.js";

const moto = await startMoto();
afterAll(moto.stop);

describe("artifacts in S3", () => {
  const s3 = new S3Client({ ...moto.config, forcePathStyle: true });
  let buckets = 0;
  artifactFileTests(async () => {
    const Bucket = `artifacts-${++buckets}`;
    await s3.send(new CreateBucketCommand({ Bucket }));
    const read = async ({ Key }) =>
      Key + (await (await s3.send(new GetObjectCommand({ Bucket, Key }))).Body.transformToString());
    return {
      artifacts: `s3://${Bucket}/app`,
      files: {
        ".env": Object.entries(moto.env)
          .map((pair) => pair.join("="))
          .join("\n"),
      },
      bytes: async () =>
        (await Promise.all((await s3.send(new ListObjectsV2Command({ Bucket }))).Contents.map(read))).join(),
    };
  });
});

test("Python's cryptography decrypts a journal by the documented format", async () => {
  const files = { ...filesOf("docs/guides/encryption.md"), ...filesOf("docs/reference/encryption.md") };
  const here = project(files, { HOLDFAST_ENCRYPTION_KEY: newKey() });
  await here.holdfast("run", "refund", "-i", "card=4242 €", "--id", "first");
  // moto's Python has the package.
  const python = program("python", "moto");
  const { stdout, stderr } = await here.spawn(python, ["decrypt.py", ".holdfast/holdfast.db", "first"]).done;
  expect(stderr).toBe("");
  expect(JSON.parse(stdout)[0]).toMatchObject({ type: "run.started", inputs: { card: "4242 €" } });
});
