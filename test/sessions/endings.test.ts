// Stops, cancellations, terminations and retries, as they reach a session's workflow and its descendants.

import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { Client, WorkflowClient } from "@temporalio/client";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../src/client.js";
import { inTime } from "../../src/sessions/deadline.js";
import { openStore, type Store } from "../../src/store/index.js";
import { connectClient } from "../../src/temporal/connection.js";
import { runCli } from "../support/cli.js";
import { type Agents, acceptanceCopy, startDuet, type TestDuet } from "../support/duet.js";
import { agent, definition, flowItem, human, startFlow } from "../support/flows.js";
import { payloadsOf, temporalClient, temporalEnv, temporalLine } from "../support/temporal.js";

const [PARENT, ASKING, BUSY] = [1, 2, 3];
const CATALOG = {
  "catalog/parent.yml": flowItem(PARENT, definition([agent("parent", { toolset: ["start_flow"] })])),
  "catalog/asking.yml": flowItem(ASKING, definition([agent("child"), human("check", "child")])),
  "catalog/busy.yml": flowItem(BUSY, definition([agent("worker", { toolset: ["todo_write"] })])),
};
/** A root that waits for its child, which waits for a grandchild that asks a person. */
const FAMILY: Agents = {
  "parent@0": [{ call: startFlow(PARENT, "Go down", true) }, "Root done."],
  "parent@1": [{ call: startFlow(ASKING, "Ask", true) }, "Middle done."],
  child: ["Draft."],
};
const SOON = { timeout: 30_000 };

let duet: TestDuet;
let temporal: Client;
/** Tests read the store where a read through Duet would itself set the sweep off. */
let store: Store;
beforeAll(async () => {
  duet = await startDuet({ dir: acceptanceCopy(CATALOG) });
  temporal = temporalClient(duet.env);
  store = await openStore({ dataDir: join(duet.dir, ".duet") });
});
afterAll(() => Promise.all([duet.stop(), temporal.connection.close(), store.close()]));

async function start(flow: number, script: Agents, on = duet) {
  on.play(script);
  const { sessions } = await on.client.as("developer");
  return sessions.start({ project: "acme/app", run: { flow }, goal: "Go" });
}

const saved = async (...ids: number[]) => Promise.all(ids.map(async (id) => (await store.sessions.get(id)).status));
const isRunning = async (workflowId: string, client = temporal) =>
  (await client.workflow.getHandle(workflowId).describe()).status.name === "RUNNING";

describe("a reused workflow id", () => {
  async function startAs(workflowId: string, user: string) {
    duet.play({ child: ["Draft.", "Again."] });
    const args = [{ user, project: "acme/app", flow: ASKING, goal: "Check" }];
    const handle = await temporal.workflow.start("duoSession", { workflowId, taskQueue: "duet", args });
    await expect.poll(async () => (await store.sessions.findByWorkflow(workflowId))?.user).toBe(user);
    const { id } = await duet.client.sessions.byWorkflowId(workflowId);
    return { handle, ...(await duet.client.sessions.wait(id)) };
  }

  async function reuse(workflowId: string) {
    const old = await startAs(workflowId, "developer");
    await old.handle.terminate();
    return { old, next: await startAs(workflowId, "maintainer") };
  }

  test("the old session shows as terminated, and can be retried beside the new one", async () => {
    const { sessions } = duet.client;
    const { old, next } = await reuse("check-1");
    expect(await sessions.get(old.id)).toMatchObject({
      status: "stopped",
      error: { code: "terminated" },
      requests: [],
    });
    await sessions.retry(old.id);
    await sessions.wait(old.id);
    await sessions.approval(old.id, { approved: true });
    expect((await sessions.wait(old.id, { until: "end" })).status).toBe("finished");
    expect((await sessions.get(next.id)).requests).toHaveLength(1);
  });

  test("a stop or an answer for the old session does not reach the new one", async () => {
    const { sessions } = duet.client;
    const { old, next } = await reuse("check-2");
    await expect(sessions.approval(old.id, { approved: true })).rejects.toMatchObject({ code: "not_waiting" });
    expect((await sessions.stop(old.id)).status).toBe("stopped");
    const { events } = await next.handle.fetchHistory();
    expect(events.filter((event) => event.workflowExecutionSignaledEventAttributes)).toEqual([]);
    await sessions.approval(next.id, { approved: true });
    expect(await next.handle.result()).toMatchObject({ id: next.id, status: "finished" });
  });
});

describe("descendants", () => {
  test.each(["cancel", "terminate"] as const)("%s stops them, and closes their workflows", async (verb) => {
    const { id, workflowId } = await start(PARENT, FAMILY);
    await duet.client.sessions.wait(id);
    const { workflowId: grandchild } = await store.sessions.get(id + 2);
    await temporal.workflow.getHandle(workflowId)[verb]();
    await expect.poll(() => saved(id, id + 1, id + 2), SOON).toEqual(["stopped", "stopped", "stopped"]);
    await expect.poll(() => isRunning(grandchild), SOON).toBe(false);
  });

  test("a cancellation that arrives while a child is being started closes the workflow", async () => {
    // The worker encodes the child's input as it finishes the task that starts it, so a codec can act at that moment.
    const codec = `export const payloadCodec = {
      decode: async (payloads) => payloads,
      async encode(payloads) {
        if (payloads.some(({ data }) => Buffer.from(data ?? "").indexOf('{"session":2,') === 0)) await globalThis.beforeChild();
        return payloads;
      },
    };`;
    const dir = acceptanceCopy({ ...CATALOG, "codec.mjs": codec });
    appendFileSync(join(dir, "duet.yml"), "\npayload_codec: codec.mjs\n");
    const own = await startDuet({ dir });
    const outside = temporalClient(own.env);
    onTestFinished(async () => void (await Promise.all([own.stop(), outside.connection.close()])));
    const parent = start(PARENT, { parent: [{ call: startFlow(ASKING, "Ask", true) }], child: ["Draft."] }, own);
    const handle = parent.then(({ workflowId }) => outside.workflow.getHandle(workflowId));
    vi.stubGlobal("beforeChild", async () => (await handle).cancel());
    onTestFinished(() => void vi.unstubAllGlobals());

    await expect.poll(async () => (await (await handle).describe()).status.name, SOON).toBe("CANCELLED");
    expect((await own.client.sessions.list()).map(({ status }) => status)).toEqual(["stopped", "stopped"]);
  });

  test("a report that is overtaken by a later one does not hide a descendant's request", async () => {
    const { id, workflowId } = await start(PARENT, FAMILY);
    const root = temporal.workflow.getHandle(workflowId);
    const shown = { requests: [{ requestId: (await duet.client.sessions.wait(id)).requests[0].requestId }] };
    await expect.poll(() => root.query("status")).toMatchObject(shown);
    const reports = (await payloadsOf(temporal, workflowId)).filter((text) => text.includes('"order"'));
    const latest = JSON.parse(reports.at(-1));
    await root.signal("childReport", { ...latest, order: latest.order - 1, status: "running", requests: [] });
    expect(await root.query("status")).toMatchObject(shown);
  });

  test("a retried parent hears from the child that went on without it", async () => {
    const { sessions } = duet.client;
    const first = { call: startFlow(ASKING) };
    const { id } = await start(PARENT, { parent: [first, { fail: { message: "No." } }], child: ["Draft."] });
    expect((await sessions.wait(id, { until: "end" })).status).toBe("failed");
    const [{ requestId }] = (await sessions.wait(id + 1)).requests;

    duet.play({ parent: [first, { call: { wait_for_flow: { workflow_id: id + 1 } } }, "Done."] });
    const root = temporal.workflow.getHandle((await sessions.retry(id)).workflowId);
    await expect
      .poll(() => root.query("status"))
      .toMatchObject({ requests: [{ requestId }], children: [{ id: id + 1 }] });
    await root.signal("approval", { approved: true, requestId });
    expect(await root.result()).toMatchObject({ status: "finished", answer: "Done." });
    expect(await saved(id + 1)).toEqual(["finished"]);
  });

  describe("a child that is stored, and whose workflow has not been started", () => {
    async function strandChild() {
      const parent = await duet.client.sessions.wait((await start(ASKING, { child: ["Draft."] })).id);
      const { container, subject, ...spec } = await store.sessions.get(parent.id);
      const child = await store.sessions.create({
        ...{ parent, user: parent.user, workflowId: `${parent.workflowId}/never` },
        spec: { ...spec, container, subject, depth: 1 },
      });
      return { parent, child };
    }

    test("is stopped with its terminated parent", async () => {
      const { parent, child } = await strandChild();
      await temporal.workflow.getHandle(parent.workflowId).terminate();
      expect((await duet.client.sessions.wait(child.id)).status).toBe("stopped");
    });

    test("waits for a parent that is open, and fails a minute after one that has ended", async () => {
      const { sessions } = duet.client;
      const { parent, child } = await strandChild();
      vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 61_000, shouldAdvanceTime: true });
      onTestFinished(() => void vi.useRealTimers());
      expect((await sessions.get(child.id)).status).toBe("created");
      await sessions.approval(parent.id, { approved: true });
      await sessions.wait(parent.id, { until: "end" });
      expect(await sessions.wait(child.id)).toMatchObject({ status: "failed", error: { code: "never_started" } });
    });
  });
});

test("with no worker, a terminated session shows as stopped to a reader, which saves nothing", async () => {
  const own = await startDuet({ dir: acceptanceCopy(CATALOG) });
  const { id, workflowId } = await start(ASKING, { child: ["Draft."] }, own);
  await own.client.sessions.wait(id);
  await own.stop();
  const [dataDir, outside] = [join(own.dir, ".duet"), temporalClient(own.env)];
  const reader = await connect({ config: join(own.dir, "duet.yml"), dataDir, env: own.env });
  const ownStore = await openStore({ dataDir });
  onTestFinished(async () => void (await Promise.all([reader.close(), ownStore.close(), outside.connection.close()])));
  await outside.workflow.getHandle(workflowId).terminate();

  const stopped = { status: "stopped", error: { code: "terminated" }, requests: [] };
  expect(await reader.sessions.list()).toMatchObject([stopped]);
  expect(await reader.sessions.wait(id, { until: "end" })).toMatchObject(stopped);
  expect((await ownStore.sessions.get(id)).status).not.toBe("stopped");
  expect((await reader.sessions.retry(id)).status).toBe("created");
});

test("with Temporal away, a stop ends the turn, and closes the workflow when Temporal is back", async () => {
  const direct = await temporalEnv();
  const [line, outside] = [await temporalLine(direct), temporalClient(direct)];
  const own = await startDuet({ dir: acceptanceCopy(CATALOG), env: line.env });
  onTestFinished(async () => void (await Promise.all([own.stop(), outside.connection.close()])));
  const { sessions } = own.client;
  const waiting = await sessions.wait((await start(ASKING, { child: ["Draft."] }, own)).id);
  const step = { call: { todo_write: { todos: [] } }, delay: "100ms", repeat: "forever" } as const;
  const busy = await start(BUSY, { worker: [step] }, own);
  await expect.poll(() => own.requests.length).toBeGreaterThan(1);

  line.cut();
  const byCommand = runCli(["sessions", "stop", `${waiting.id}`], { cwd: own.dir, env: own.env });
  expect((await sessions.stop(busy.id)).status).toBe("stopped");
  const [entries, calls] = [await sessions.entries(busy.id), own.requests.length];
  expect(await byCommand).toMatchObject({ code: 0, stdout: `Stopped session ${waiting.id}.\n` });
  line.mend();

  for (const { workflowId } of [busy, waiting])
    await expect.poll(() => isRunning(workflowId, outside), SOON).toBe(false);
  expect(await sessions.entries(busy.id)).toEqual(entries);
  expect(own.requests).toHaveLength(calls);
});

test("a stop whose signal is acknowledged late does not end the retry that has followed it", async () => {
  const { sessions } = duet.client;
  const { id } = await sessions.wait((await start(ASKING, { child: ["Draft."] })).id);
  const send = WorkflowClient.prototype._signalWorkflowHandler;
  const acknowledged = new AbortController();
  const signalling = vi.spyOn(WorkflowClient.prototype, "_signalWorkflowHandler");
  onTestFinished(() => signalling.mockRestore());
  signalling.mockImplementation(async function (this: WorkflowClient, input) {
    await send.call(this, input);
    if (input.signalName === "stop" && !acknowledged.signal.aborted) await once(acknowledged.signal, "abort");
  });

  const stopping = sessions.stop(id);
  await expect.poll(async () => (await sessions.get(id)).status).toBe("stopped");
  await sessions.retry(id);
  await sessions.wait(id);
  acknowledged.abort();
  await stopping;
  expect(signalling).toHaveBeenCalledWith(expect.objectContaining({ signalName: "stop" }));
  expect((await sessions.get(id)).status).toBe("input_required");
});

test("a call that waits to be repeated fails when its connection is closed, and throws nothing else", async () => {
  const line = await temporalLine(await temporalEnv());
  const connection = await connectClient({ address: line.env.TEMPORAL_ADDRESS });
  const client = new Client({ connection });
  line.cut();
  const call = connection.workflowService.getSystemInfo({});
  await expect(inTime(client, 0, () => call)).rejects.toMatchObject({ code: "temporal_unavailable" });
  await connection.close();
  await expect(call).rejects.toThrow("The connection is closed.");
});

test("a call that outlasts its deadline, as one on a worker's connection does, is given up", async () => {
  const client = temporalClient(duet.env);
  onTestFinished(() => client.connection.close());
  await expect(inTime(client, 1, () => new Promise(() => {}))).rejects.toMatchObject({ code: "temporal_unavailable" });
});
