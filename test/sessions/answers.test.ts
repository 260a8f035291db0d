import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client.js";
import { heldModel, lines, said, wire } from "../server/wire.js";
import { acceptanceCopy } from "../support/duet.js";
import { acceptanceDir } from "../support/files.js";
import { agent, agentItem, definition, flowItem, human } from "../support/flows.js";
import { installation } from "../support/installation.js";
import { startServer, type TestServer } from "../support/server.js";
import { payloadsOf, type TemporalEnv, temporalClient, temporalLine } from "../support/temporal.js";

const ECHO = { "*": [{ say: "You said: {{ message }}", repeat: "forever" as const }] };
const asking = definition([agent("writer"), human("ask", "writer", { interaction_type: "input" })]);

describe("an accepted reply", () => {
  let server: TestServer;
  let temporal: ReturnType<typeof temporalClient>;
  beforeAll(async () => {
    const settings = "limits: { turn_slots: 1 }\ntool_rules: { todo_write: ask }\n";
    const dir = acceptanceCopy({
      "duet.yml": readFileSync(join(acceptanceDir, "duet.yml"), "utf8") + settings,
      "catalog/echo.yml": agentItem(70, "Echo", {
        tools: ["todo_write"],
        visibility: "public",
        project: "acme/platform",
      }),
    });
    server = await startServer({ dir });
    temporal = temporalClient(server.env);
    await server.client.catalog.enable({ itemId: 70, place: "acme/app" });
  });
  afterAll(async () => {
    await temporal.connection.close();
    await server.stop();
  });

  async function chat() {
    server.play(ECHO);
    const { sessions } = await server.client.as("developer");
    const { id } = await sessions.start({ project: "acme/app", run: { agent: 70 }, goal: "Hello" });
    return { ...(await sessions.wait(id)), sessions };
  }
  const answersOf = async (id: number) =>
    (await server.client.sessions.entries(id)).filter(({ kind }) => kind === "answer");
  const lastReply = async (id: number) => (await server.transcript(id)).replies.at(-1)?.text;

  test.each(["a door", "an update"])("that %s took while the slots were busy outlives stop and retry", async (way) => {
    const { id, workflowId, sessions } = await chat();
    const { model, called, release } = heldModel();
    server.play(model);
    const blocker = await sessions.start({ project: "acme/app", run: { agent: 70 }, goal: "Hold the slot" });
    await called;
    if (way === "a door") await sessions.input(id, { text: "Keep this" });
    else await temporal.workflow.getHandle(workflowId).executeUpdate("sendInput", { args: [{ text: "Keep this" }] });
    await sessions.stop(id);
    expect(await answersOf(id)).toEqual([]);
    release();
    await sessions.wait(blocker.id);

    server.play(ECHO);
    await sessions.retry(id);
    expect((await sessions.wait(id)).status).toBe("input_required");
    expect(await lastReply(id)).toBe("You said: Keep this");
    expect((await answersOf(id)).map(({ by }) => by)).toEqual([way === "a door" ? "developer" : undefined]);
  });

  test("outlives a turn that is refused because its flow was disabled", async () => {
    const { catalog } = server.client;
    await catalog.publish({ file: "asking.yml", source: flowItem(71, asking) });
    await catalog.enable({ itemId: 71, place: "acme/app" });
    server.play(ECHO);
    const { sessions } = await server.client.as("developer");
    const { id } = await sessions.start({ project: "acme/app", run: { flow: 71 }, goal: "Ask" });
    await sessions.wait(id);
    await catalog.disable(71, "acme/app");
    await sessions.input(id, { text: "Keep this" });
    expect((await sessions.wait(id)).status).toBe("failed");

    await catalog.enable({ itemId: 71, place: "acme/app" });
    await sessions.retry(id);
    expect((await sessions.wait(id)).status).toBe("finished");
    expect(await answersOf(id)).toMatchObject([{ text: "Keep this", by: "developer" }]);
  });

  test("reaches a stopped chat that asks for an approval first, once, however often its client repeats it", async () => {
    const api = wire(server);
    const { model, called } = heldModel();
    server.play(model);
    const { sessions } = await server.client.as("developer");
    const { id } = await sessions.start({ project: "acme/app", run: { agent: 70 }, goal: "Hello" });
    await called;
    await sessions.stop(id);
    const execute = async (request: object) => lines((await api.post(`/workflows/${id}/execute`, request)).body).at(-1);

    const plan = { call: { todo_write: { todos: [{ description: "Look", status: "pending" }] } } };
    server.play({ Echo: [plan, "Planned.", ...ECHO["*"]] });
    for (const _ of [1, 2]) {
      expect((await execute({ goal: "Never mind" })).newCheckpoint.status).toBe("TOOL_CALL_APPROVAL_REQUIRED");
      await sessions.stop(id);
    }
    await sessions.retry(id);
    await sessions.wait(id);
    expect(said(await execute({ approval: { approval: {} } })).slice(-3)).toEqual([
      "agent: Planned.",
      "user: Never mind",
      "agent: You said: Never mind",
    ]);
  });

  test("is not kept if the retry that it came with is refused", async () => {
    const { id, sessions } = await chat();
    await sessions.stop(id);
    const execute = (goal: string) => wire(server).post(`/workflows/${id}/execute`, { goal });
    await server.client.catalog.disable(70, "acme/app");
    expect((await execute("Refused")).status).toBe(403);
    await server.client.catalog.enable({ itemId: 70, place: "acme/app" });
    await execute("Taken");
    expect(await answersOf(id)).toMatchObject([{ text: "Taken" }]);
  });

  test("stays out of Temporal's history, which has only the id of its request", async () => {
    const { id, workflowId, sessions } = await chat();
    server.play({ Echo: ["Hi.", "Noted."] });
    const requestIds = await sessions.input(id, { text: "Between us" });
    await sessions.wait(id);
    const payloads = await payloadsOf(temporal, workflowId);
    expect(payloads).toContain(JSON.stringify({ requestIds }));
    expect(await answersOf(id)).toMatchObject([{ text: "Between us" }]);
    expect(payloads.filter((payload) => payload.includes("Between us"))).toEqual([]);
  });

  test("reaches its workflow though the process that took it could not reach Temporal", async () => {
    const { id } = await chat();
    const line = await temporalLine(server.env as TemporalEnv);
    const options = { config: join(server.dir, "duet.yml"), dataDir: join(server.dir, ".duet") };
    const other = await connect({ ...options, env: { ...server.env, ...line.env } });
    onTestFinished(other.close);
    line.cut();
    await (await other.as("developer")).sessions.input(id, { text: "In the dark" });
    await server.client.sessions.wait(id);
    expect(await lastReply(id)).toBe("You said: In the dark");
  });
});

test("the first answer counts after a worker died between showing a request and telling Temporal", async () => {
  // The result of the activity that shows a request passes through the codec, and the first worker gets no further.
  const codec = `export const payloadCodec = {
    async encode(payloads) {
      const showsRequest = payloads.some(({ data }) => Buffer.from(data ?? []).includes('"again"'));
      return showsRequest && process.env.STALL ? new Promise(() => {}) : payloads;
    },
    decode: async (payloads) => payloads,
  };`;
  const { client, env, worker } = await installation(() => "Done.", {
    "duet.yml": "catalog: catalog\npayload_codec: codec.mjs\n",
    "codec.mjs": codec,
    "catalog/asking.yml": flowItem(71, asking),
  });
  const temporal = temporalClient(env);
  onTestFinished(() => temporal.connection.close());
  const dying = worker([], { STALL: "1" });
  const start = () => client.sessions.start({ project: "acme/app", run: { flow: 71 }, goal: "Ask" });
  const started = [await start(), await start()];
  const [atDoor, direct] = await Promise.all(started.map(({ id }) => client.sessions.wait(id)));
  await dying.kill("SIGKILL");

  await client.sessions.input(atDoor.id, { text: "First" });
  const update = temporal.workflow
    .getHandle(direct.workflowId)
    .executeUpdate("sendInput", { args: [{ text: "First" }] });
  worker();
  expect(await update).toEqual([direct.requests[0].requestId]);
  for (const { id } of [atDoor, direct]) {
    expect((await client.sessions.wait(id, { until: "end" })).status).toBe("finished");
    expect((await client.sessions.entries(id)).filter(({ kind }) => kind === "answer")).toMatchObject([
      { text: "First" },
    ]);
  }
});
