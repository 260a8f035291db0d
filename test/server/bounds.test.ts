import { once } from "node:events";
import { request } from "node:http";
import { Client, Connection } from "@temporalio/client";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ROUTES } from "../../src/server/app.js";
import { MCP_PATH } from "../../src/server/mcp/http.js";
import { WEBHOOK_PATH } from "../../src/triggers/webhooks.js";
import { acceptanceCopy } from "../support/duet.js";
import { agent, definition, flow } from "../support/flows.js";
import { startServer, type TestServer } from "../support/server.js";
import { API, heldModel, lines, logOf, outcome, wire } from "./wire.js";

const SECRET = "the-webhooks-secret";
const SESSIONS = "/api/duet/v1/sessions";
const CHAT = { run: { agent: "chat" }, project: 11, goal: "Hello" };

let server: TestServer;
let created: number;

beforeAll(async () => {
  server = await startServer({ dir: acceptanceCopy(), env: { DUET_WEBHOOK_SECRET: SECRET } });
  server.play({ "*": [{ say: "Hi.", repeat: "forever" }] });
  created = await wire(server).create();
});
afterAll(() => server.stop());

const list = (length: number, item = "0") => `[${Array(length).fill(item)}]`;
const post = (path: string, body: string, headers = {}) =>
  outcome(
    server.fetchAs("developer")(path, { method: "POST", body, headers: { "x-gitlab-token": SECRET, ...headers } }),
  );
const envelopes = (length: number) => Array.from({ length }, () => ({ category: "user_rule", content: "Be brief." }));

const WITH_BODY = [...ROUTES.filter(({ method }) => method !== "GET"), { method: "POST", path: MCP_PATH }];

test("every door refuses a caller who has not signed in, without waiting for the body", async () => {
  for (const { method, path } of [
    ...WITH_BODY,
    { method: "POST", path: WEBHOOK_PATH },
    { method: "POST", path: "/x" },
  ]) {
    const unfinished = request(server.url + path.replace(":id", "1"), {
      method,
      headers: { "transfer-encoding": "chunked" },
      agent: false,
    });
    unfinished.write('{"goal": "');
    const [response] = await once(unfinished, "response");
    unfinished.destroy();
    expect([path, response.statusCode]).toEqual([path, 401]);
  }
});

describe.each([
  ["a long list", list(10_001), "more than 10,000 entries"],
  ["a wide object", `{${Array.from({ length: 10_001 }, (_, key) => `"${key}":0`)}}`, "more than 10,000 entries"],
  ["many short lists", list(600, list(600)), "more than 250,000 values"],
  ["deep nesting", "[".repeat(201) + "]".repeat(201), "nested too deeply"],
])("%s", (_, json, cause) => {
  const body = `{"context":${json}}`;

  test("is refused by every route, by MCP and by the webhook", async () => {
    for (const { method, path } of [...WITH_BODY, { method: "POST", path: WEBHOOK_PATH }]) {
      const headers = { "x-gitlab-token": SECRET };
      const answer = await server.fetchAs("developer")(path.replace(":id", String(created)), { method, body, headers });
      expect([path, answer.status, await answer.text()]).toEqual([path, 400, expect.stringContaining(cause)]);
    }
  });

  test("is refused over a WebSocket, also as JSON inside a string", async () => {
    for (const start of [
      JSON.parse(body),
      { mcpTools: [{ name: "tool", inputSchema: body }] },
      { additional_context: [{ category: "user_rule", metadata: body }] },
    ]) {
      expect(await wire(server).turn(created, start)).toMatchObject({
        code: 4400,
        reason: expect.stringContaining(cause),
      });
    }
  });

  test("is refused as the content of a declared input", async () => {
    const inputs = [{ category: "data", input_schema: { context: { type: "array" } } }];
    const source = flow([agent("one")], { flow: { entry_point: "one", inputs } });
    const context = [{ category: "data", content: body }];
    await expect(server.run(source, { one: ["Hi."] }, { context })).rejects.toThrow(cause);
  });
});

test("a list of more than 1,000 entries is refused by its length, before any entry is checked", async () => {
  const many = Array(1001).fill(0);
  const answers = [
    await post(SESSIONS, JSON.stringify({ ...CHAT, context: many })),
    await post(`${API}/workflows`, JSON.stringify({ additional_context: many })),
    await post(`${API}/workflows`, JSON.stringify({ agent_privileges: many.join() })),
    await post(`${API}/workflows/${created}/execute`, JSON.stringify({ additional_context: many })),
  ].map(({ body }) => body.message);
  for (const key of ["clientCapabilities", "preapproved_tools"]) {
    answers.push((await wire(server).turn(created, { [key]: many })).reason);
  }
  for (const answer of answers) expect(answer).toMatch(/^[^`]*`\w+` can have at most 1000 entries\.$/);
});

test("a form of more than 10,000 fields is refused", async () => {
  const answer = await post(SESSIONS, "a=1&".repeat(10_001), { "content-type": "application/x-www-form-urlencoded" });
  expect(answer).toMatchObject({ status: 400, body: { message: "The form has more than 10,000 fields." } });
});

test("what is just within the limits is served, and brackets in text do not count", async () => {
  const goal = `${'[{,\\"'.repeat(10_001)}\\`;
  const started = await post(SESSIONS, JSON.stringify({ ...CHAT, goal, context: envelopes(1000) }));
  expect(started).toMatchObject({ status: 201, body: { goal } });
  await server.client.sessions.stop(started.body.id);

  const job = JSON.stringify(Object.fromEntries(Array.from({ length: 40 }, (_, key) => [`field${key}`, key])));
  expect((await post(WEBHOOK_PATH, `{"object_kind":"pipeline","builds":${list(5000, job)}}`)).status).toBe(200);
});

describe("through Temporal", () => {
  const DEEP = "[".repeat(100_000) + "]".repeat(100_000);
  const raw = (json: string) => ({
    payloads: [{ metadata: { encoding: Buffer.from("json/plain") }, data: Buffer.from(json) }],
  });

  function temporal() {
    const { address, namespace } = server.worker.temporal;
    const connection = Connection.lazy({ address });
    onTestFinished(() => connection.close());
    return { namespace, client: new Client({ connection, namespace }) };
  }

  test.each([
    ["deep", DEEP, "nested too deeply"],
    ["huge", list(300_000), "too many values"],
    ["long", list(1001), "context can have at most 1000 entries."],
  ])("a start with a %s context fails at once", async (workflowId, context, cause) => {
    const { client, namespace } = temporal();
    await client.workflowService.startWorkflowExecution({
      ...{ namespace, workflowId, requestId: workflowId },
      ...{ workflowType: { name: "duoSession" }, taskQueue: { name: "duet" } },
      input: raw(`{"user":"developer","project":11,"agent":"chat","goal":"Hi","context":${context}}`),
    });
    await expect(client.workflow.getHandle(workflowId).result()).rejects.toMatchObject({
      cause: { type: "invalid_input", message: expect.stringContaining(cause) },
    });
  });

  test("signals past the limits are ignored, and the session goes on", async () => {
    const { client, namespace } = temporal();
    server.play({ "*": ["Hi.", "Hi again."] });
    const { id, workflowId } = await wire(server).run();
    const signals = [
      ["answered", `{"requestIds":${list(200_000)}}`],
      ["approval", `{"approved":${list(300_000)}}`],
      ["input", `{"text":${DEEP}}`],
    ];
    for (const [signalName, json] of signals) {
      const to = { namespace, workflowExecution: { workflowId } };
      await client.workflowService.signalWorkflowExecution({ ...to, signalName, input: raw(json) });
    }
    await expect
      .poll(async () => (await server.transcript(id)).notices.map(({ message }) => message).sort())
      .toEqual(signals.map(([name]) => expect.stringContaining(`${name} signal`)));
    await server.client.sessions.input(id, { text: "Again" });
    await expect
      .poll(async () => (await server.client.sessions.entries(id)).filter(({ kind }) => kind === "reply"))
      .toHaveLength(2);
  });
});

test("a WebSocket that is sent many messages at once handles them all", async () => {
  const { model, called } = heldModel();
  server.play(model);
  const api = wire(server);
  const { socket, closed } = await api.connect(await api.create(), { goal: "Hello" });
  const unknown = { actionResponse: { requestID: "none", plainTextResponse: { response: "x".repeat(100_000) } } };
  for (let count = 0; count < 50; count++) socket.send(JSON.stringify(unknown));
  await called;
  socket.send(JSON.stringify({ stopWorkflow: {} }));
  expect((await closed).status).toBe("STOPPED");
});

describe("the checkpoints of `execute`", () => {
  const worker = agent("worker", {
    toolset: ["get_plan"],
    ui_log_events: ["on_agent_reasoning", "on_agent_final_answer"],
  });
  const START = { flowConfig: definition([worker]), flowConfigSchemaVersion: "v1" };
  const STEPS = 12;
  const PADDING = "x".repeat(20_000);

  async function execute(start: object) {
    const steps = Array.from({ length: STEPS }, (_, step) => ({
      say: `${step} ${PADDING}`,
      call: { get_plan: {} },
      delay: "60ms",
    }));
    server.play({ worker: [...steps, "Done."] });
    const api = wire(server);
    const id = await api.create({ workflow_definition: "ambient" });
    const began = Date.now();
    const { body } = await api.post(`/workflows/${id}/execute`, { ...START, ...start });
    return { actions: lines(body), seconds: (Date.now() - began) / 1000 };
  }
  const beginnings = (messages: { content: string }[]) => messages.map(({ content }) => content.split(" ")[0]);
  const ALL = ["Starting", ...Array.from({ length: STEPS }, (_, step) => String(step)), "Done."];

  test("repeat at most one message each to a client that takes increments", async () => {
    const { actions } = await execute({ clientCapabilities: ["incremental_streaming"], streaming: false });
    const sent = actions.flatMap(logOf);
    expect(beginnings([...new Map(sent.map((message) => [message.message_id, message])).values()])).toEqual(ALL);
    expect(sent.length).toBeLessThan(ALL.length + actions.length);
  });

  test("are whole for any other client, and keep to their rate", async () => {
    const { actions, seconds } = await execute({});
    for (const log of actions.map(logOf)) expect(beginnings(log)).toEqual(ALL.slice(0, log.length));
    expect(beginnings(logOf(actions.at(-1)))).toEqual(ALL);
    // Each is paid for by the wait after it, and the last one does not wait. A slower machine only makes this easier.
    const paidFor = actions.slice(0, -2).map(({ newCheckpoint }) => newCheckpoint.checkpoint);
    expect(paidFor.join("").length).toBeLessThanOrEqual(256 * 1024 * seconds);
  });

  test("that had to wait are sent although nothing more happens", async () => {
    const { model, release } = heldModel();
    const replies = [PADDING.repeat(5), "The latest."];
    server.play({
      ...model,
      async complete(request) {
        const text = replies[request.caller.replies];
        if (text === undefined) return model.complete(request);
        if (request.caller.replies === 1) await expect.poll(latestText).toBe(replies[0]);
        return {
          text,
          calls: [{ id: "call", name: "get_plan", args: {} }],
          cutOff: false,
          usage: { inputTokens: 1, outputTokens: 1 },
        };
      },
    });
    const api = wire(server);
    const id = await api.create({ workflow_definition: "ambient" });
    const connection = await api.connect(id, START);
    const latestText = () => connection.checkpoints.flatMap(logOf).at(-1)?.content;
    await expect.poll(latestText).toBe("The latest.");
    release();
    expect((await connection.closed).status).toBe("FINISHED");
  });
});
