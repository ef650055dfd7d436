import { randomUUID } from "node:crypto";
import { DynamoDB } from "@aws-sdk/client-dynamodb";
import { EventBridge } from "@aws-sdk/client-eventbridge";
import { SNS } from "@aws-sdk/client-sns";
import { SQS } from "@aws-sdk/client-sqs";
import { inMemory } from "holdfast";
import { makePublishInterrupts } from "holdfast/wait";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { APPROVE, HOUR, paying } from "../questions/support.js";
import { startMoto } from "../support/moto.js";
import { eventually, project } from "../support/project.js";

const PAY = parse("steps: { pay: { call: pay, with: { order: A-1, amount: 9.5 } } }");
let moto;
let sqs;

beforeAll(async () => {
  moto = await startMoto();
  Object.assign(process.env, moto.env);
  sqs = new SQS(moto.config);
});
afterAll(() => moto?.stop());

async function newQueue(suffix = "") {
  const Attributes = { VisibilityTimeout: "300", ...(suffix && { FifoQueue: "true" }) };
  const { QueueUrl } = await sqs.createQueue({ QueueName: randomUUID() + suffix, Attributes });
  const attributes = async () => (await sqs.getQueueAttributes({ QueueUrl, AttributeNames: ["All"] })).Attributes;
  const all = {
    QueueUrl,
    MaxNumberOfMessages: 10,
    MessageSystemAttributeNames: ["All"],
    MessageAttributeNames: ["All"],
  };
  return {
    url: QueueUrl,
    arn: (await attributes()).QueueArn,
    attributes,
    receive: async () => (await sqs.receiveMessage(all)).Messages ?? [],
    send: (body) => sqs.sendMessage({ QueueUrl, MessageBody: typeof body === "string" ? body : JSON.stringify(body) }),
  };
}

async function newTable(dynamo, TableName) {
  await dynamo.createTable({
    TableName,
    BillingMode: "PAY_PER_REQUEST",
    AttributeDefinitions: ["pk", "sk"].map((AttributeName) => ({ AttributeName, AttributeType: "S" })),
    KeySchema: [
      { AttributeName: "pk", KeyType: "HASH" },
      { AttributeName: "sk", KeyType: "RANGE" },
    ],
  });
}

/** Raises one question, announced through `settings` and to memory. */
async function announced(settings, wait = {}, id = "acct-17") {
  const memory = inMemory();
  const { clock, restart } = paying({
    tags: { desk: "payables", empty: "", "no good": "x", transition: "mine" },
    ...wait,
  });
  const engine = await restart({ announce: [{ endpoint: moto.endpoint, ...settings }, memory] });
  const run = await engine.run(PAY, {}, { id });
  return { clock, engine, run, failures: await engine.deliver(), envelope: memory.last() };
}

test("SQS gets the envelope, and a FIFO queue drops a reminder by its dedupe key", async () => {
  const plain = await newQueue();
  const first = await announced({ sqs: plain.url });
  expect((await plain.receive()).map(({ Body }) => JSON.parse(Body))).toEqual([first.envelope]);

  const fifo = await newQueue(".fifo");
  const { clock, engine, run, envelope } = await announced({ sqs: fifo.url, client: sqs }, { remind: "1h" });
  clock.advance(HOUR);
  await engine.resume(run.id);
  await engine.answer(envelope.question_id, APPROVE);
  expect(await engine.deliver()).toEqual([]);
  expect((await fifo.receive()).map(({ Attributes }) => Attributes)).toMatchObject(
    ["created", "answered"].map((type) => ({
      MessageGroupId: "acct-17",
      MessageDeduplicationId: `wait.${type}:${envelope.question_id}`,
    })),
  );
});

test("a FIFO group can be chosen, and a run id that SQS would refuse is hashed", async () => {
  const fifo = await newQueue(".fifo");
  await announced({ sqs: fifo.url, group_id: ({ tags }) => tags.desk });
  await announced({ sqs: fifo.url }, {}, "Ålesund");
  const groups = (await fifo.receive()).map(({ Attributes }) => Attributes.MessageGroupId);
  expect(groups).toEqual(["payables", expect.stringMatching(/^[0-9a-f]{64}$/)]);
});

test("SNS gets agent-wait's subject and attributes, so that subscribers can filter", async () => {
  const sns = new SNS(moto.config);
  const [queue, { TopicArn }] = [await newQueue(), await sns.createTopic({ Name: randomUUID() })];
  const Attributes = { FilterPolicy: JSON.stringify({ transition: ["created"], desk: ["payables"] }) };
  await sns.subscribe({ TopicArn, Protocol: "sqs", Endpoint: queue.arn, Attributes });
  const { engine, envelope } = await announced({ sns: TopicArn });
  await engine.answer(envelope.question_id, APPROVE);
  expect(await engine.deliver()).toEqual([]);
  const [notification, ...others] = (await queue.receive()).map(({ Body }) => JSON.parse(Body));
  expect([notification.Subject, JSON.parse(notification.Message), others]).toEqual(["wait.created", envelope, []]);
  const text = (Value) => ({ Type: "String", Value });
  expect(notification.MessageAttributes).toEqual({
    transition: text("created"),
    thread_id: text("acct-17"),
    desk: text("payables"),
  });
});

test("EventBridge gets agent-wait's source and detail type, and an entry that fails is kept", async () => {
  const [bridge, queue, EventBusName] = [new EventBridge(moto.config), await newQueue(), randomUUID()];
  await bridge.createEventBus({ Name: EventBusName });
  await bridge.putRule({ Name: "all", EventBusName, EventPattern: JSON.stringify({ source: ["agent-wait"] }) });
  await bridge.putTargets({ Rule: "all", EventBusName, Targets: [{ Id: "queue", Arn: queue.arn }] });
  const { envelope } = await announced({ eventbridge: EventBusName });
  expect((await queue.receive()).map(({ Body }) => JSON.parse(Body))).toMatchObject([
    { "detail-type": "wait.created", detail: envelope },
  ]);

  const client = new EventBridge(moto.config);
  client.middlewareStack.add(
    (next) =>
      ({ input }) =>
        next({ input: input.Entries ? { Entries: [{ ...input.Entries[0], Detail: "{" }] } : input }),
    { step: "initialize" },
  );
  expect((await announced({ eventbridge: EventBusName, client })).failures).toMatchObject([
    { message: expect.stringContaining("MalformedDetail") },
  ]);
});

test("DynamoDB gets agent-wait's row, and announcing again never moves its deadline or reopens it", async () => {
  const [dynamo, TableName] = [new DynamoDB(moto.config), randomUUID()];
  const { clock, engine, envelope, failures } = await announced(
    { dynamodb: TableName, ttl: "30d" },
    { timeout: "2d", default: "reject" },
  );
  expect(failures).toMatchObject([{ announcer: "dynamodb", message: expect.stringMatching(/not found/i) }]);
  await newTable(dynamo, TableName);
  clock.advance(HOUR);
  await engine.deliver();
  const rows = async () => (await dynamo.scan({ TableName })).Items;
  const [row] = await rows();
  expect(Object.keys(row).sort().join(" ")).toBe(
    "allowed_actions default event_id expires_at pk question question_id reply_with sk source status tags thread_id ttl",
  );
  expect(row).toMatchObject({
    pk: { S: "THREAD#acct-17" },
    sk: { S: `WAIT#${envelope.question_id}` },
    status: { S: "open" },
    expires_at: { S: "2030-01-03T00:00:00Z" },
    question: { M: { args: { M: { amount: { N: "9.5" } } } } },
    reply_with: { M: { answer: { NULL: true } } },
  });

  await engine.answer(envelope.question_id, APPROVE, { by: "dana" });
  await engine.deliver();
  const closed = await rows();
  expect(closed).toMatchObject([{ ...row, status: { S: "answered" }, answered_by: { L: [{ S: "dana" }] } }]);
  const publish = makePublishInterrupts({ interruptsIn: (result) => result });
  const again = [{ id: envelope.question_id, value: { question: "Again", __wait__: { timeout: 60 } } }];
  await publish(again, "acct-17", { dynamodb: TableName, client: dynamo }, { onError: expect.unreachable });
  expect(await rows()).toEqual(closed);
});

test("a DynamoDB row and a FIFO queue both get a call that an approver has edited", async () => {
  const [dynamo, TableName, queue] = [new DynamoDB(moto.config), randomUUID(), await newQueue(".fifo")];
  await newTable(dynamo, TableName);
  const engine = await paying({ quorum: 2 }).restart({ announce: [{ dynamodb: TableName }, { sqs: queue.url }] });
  const [{ id }] = (await engine.run(PAY)).questions;
  await engine.answer(id, { ...APPROVE, args: { amount: 7 } }, { by: "dana" });
  expect(await engine.deliver()).toEqual([]);
  expect((await dynamo.scan({ TableName })).Items).toMatchObject([
    { question: { M: { args: { M: { amount: { N: "7" } } } } }, reply_with: { M: { revision: { N: "1" } } } },
  ]);
  expect((await queue.receive()).map(({ Body }) => JSON.parse(Body).question.args.amount)).toEqual([9.5, 7]);
});

test.each([true, false])(
  "a worker takes answers from SQS, and leaves faulty ones there (trust_by: %s)",
  async (trust_by) => {
    const [out, back] = [await newQueue(), await newQueue()];
    const home = project({
      "holdfast.yaml": { announce: [{ sqs: out.url }], answers: { sqs: back.url, trust_by } },
      "w.yaml": "steps: { open: { ask: Go? }, guarded: { ask: Sure?, approvers: [dana] } }",
    });
    const { id } = (await home.json("run", "w.yaml")).json;
    const envelopes = (await out.receive()).map(({ Body }) => JSON.parse(Body));
    expect(envelopes.map(({ reply_to }) => reply_to)).toEqual(Array(2).fill({ kind: "sqs", url: back.url }));
    await back.send("not JSON");
    for (const { reply_with } of [...envelopes, envelopes.find(({ question }) => question === "Go?")])
      await back.send({ ...reply_with, answer: APPROVE, by: "dana" });

    const worker = home.start(["worker"]);
    await eventually(async () => {
      const { ApproximateNumberOfMessages: unread, ApproximateNumberOfMessagesNotVisible: left } =
        await back.attributes();
      return unread === "0" && left === (trust_by ? "1" : "2");
    });
    const expected = trust_by ? ["dana", "dana"] : [undefined];
    const heard = [];
    await eventually(async () => heard.push(...(await out.receive())) === expected.length);
    expect(heard.map(({ Body }) => JSON.parse(Body).answered_by[0])).toEqual(expected);
    expect((await home.json("runs")).json).toMatchObject([{ id, status: trust_by ? "completed" : "waiting" }]);
    worker.child.kill("SIGTERM");
    expect(await worker.done).toMatchObject({ code: 0, stderr: expect.stringContaining("stays in the queue") });
  },
);

test("SNS gets at most the ten attributes that raw delivery to SQS allows", async () => {
  const sns = new SNS(moto.config);
  const [queue, { TopicArn }] = [await newQueue(), await sns.createTopic({ Name: randomUUID() })];
  await sns.subscribe({ TopicArn, Protocol: "sqs", Endpoint: queue.arn, Attributes: { RawMessageDelivery: "true" } });
  await announced({ sns: TopicArn }, { tags: Object.fromEntries([..."abcdefghijkl"].map((name) => [name, "x"])) });
  const [{ MessageAttributes, Body }] = await queue.receive();
  expect(Object.keys(MessageAttributes).sort()).toEqual([..."abcdefgh", "thread_id", "transition"]);
  expect(JSON.parse(Body).tags).toHaveProperty("l");
});

test("a bus that does not exist is a failure, though AWS would take the event and drop it", async () => {
  const client = new EventBridge(moto.config);
  const asAws =
    (next, { commandName }) =>
    (call) =>
      commandName === "PutEventsCommand"
        ? { output: { FailedEntryCount: 0, Entries: [{ EventId: "1" }], $metadata: {} } }
        : next(call);
  client.middlewareStack.add(asAws, { step: "initialize" });
  expect((await announced({ eventbridge: "misspelt", client })).failures).toMatchObject([
    { message: expect.stringContaining('no bus "misspelt"') },
  ]);
});

test("characters that SQS refuses travel escaped", async () => {
  const queue = await newQueue();
  await announced({ sqs: queue.url }, { tags: { note: "a\uffffb" } });
  const [{ Body }] = await queue.receive();
  expect([Body.includes("\uffff"), JSON.parse(Body).tags.note]).toEqual([false, "a\uffffb"]);
});

test("a question that is too large for a topic or a table is announced without its content", async () => {
  const [sns, dynamo, TableName] = [new SNS(moto.config), new DynamoDB(moto.config), randomUUID()];
  const [queue, { TopicArn }] = [await newQueue(), await sns.createTopic({ Name: randomUUID() })];
  await sns.subscribe({ TopicArn, Protocol: "sqs", Endpoint: queue.arn, Attributes: { RawMessageDelivery: "true" } });
  await newTable(dynamo, TableName);
  const { endpoint } = moto;
  const announce = [
    { sns: TopicArn, endpoint },
    { dynamodb: TableName, endpoint },
  ];
  const engine = await paying(false).restart({ announce });
  const workflow = parse(
    '{ limits: { question: 2000000 }, inputs: { text: string }, steps: { a: { ask: Go?, show: "${inputs.text}" } } }',
  );
  const [{ id }] = (await engine.run(workflow, { text: "x".repeat(1_100_000) })).questions;
  expect(await engine.deliver()).toEqual([]);
  expect((await queue.receive()).map(({ Body }) => JSON.parse(Body))).toMatchObject([
    { question_id: id, question: null, omitted: ["question"] },
  ]);
  expect((await dynamo.scan({ TableName })).Items).toMatchObject([
    { status: { S: "open" }, question: { NULL: true }, omitted: { L: [{ S: "question" }] } },
  ]);
});
