import { join } from "node:path";
import { defaultPayloadConverter } from "@temporalio/common";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../src/client.js";
import type { Session } from "../../src/core/session.js";
import { searchValuesOf } from "../../src/sessions/labels.js";
import { heldModel } from "../server/wire.js";
import { acceptanceCopy, startDuet, type TestDuet } from "../support/duet.js";
import { agent, definition, flow, flowItem, human, startFlow } from "../support/flows.js";
import { temporalCli, temporalClient, temporalEnv } from "../support/temporal.js";
import { OK, PLAN } from "../turn/support.js";

const asking = definition([agent("writer"), human("ask", "writer", { interaction_type: "input" })]);

let duet: TestDuet;
let temporal: ReturnType<typeof temporalClient>;
beforeAll(async () => {
  const env = await temporalEnv();
  // DuetFlow is left out, as on a cluster that has no room for a fourth attribute.
  const names = ["DuetUser", "DuetProject", "DuetStatus"].flatMap((name) => ["--name", name, "--type", "Keyword"]);
  await temporalCli(env, "operator", "search-attribute", "create", ...names);
  temporal = temporalClient(env);
  await vi.waitFor(() => temporal.workflow.count('DuetStatus = "running"'), { timeout: 60_000 });
  const files = {
    "catalog/asking.yml": flowItem(71, asking),
    "catalog/parent.yml": flowItem(72, definition([agent("parent", { toolset: ["start_flow"] })])),
  };
  duet = await startDuet({ env, dir: acceptanceCopy(files) });
});
afterAll(async () => {
  await temporal.connection.close();
  await duet.stop();
});

const eventsOf = async (workflowId: string) => (await temporal.workflow.getHandle(workflowId).fetchHistory()).events;
const startOf = async (workflowId: string) => (await eventsOf(workflowId))[0].workflowExecutionStartedEventAttributes;
const firstOf = (given) => defaultPayloadConverter.fromPayload(given.payloads[0]);

async function start(user: string, flowId: number) {
  const { sessions } = await duet.client.as(user);
  return sessions.wait((await sessions.start({ project: "acme/app", run: { flow: flowId }, goal: "Go" })).id);
}

describe("the start of a workflow", () => {
  test("is eager from a worker's own client, and a short session takes two workflow tasks", async () => {
    const { status, workflowId } = await duet.run(flow([agent("helper")]), OK);
    expect(status).toBe("finished");
    await temporal.workflow.getHandle(workflowId).result();
    expect((await startOf(workflowId)).eagerExecutionAccepted).toBe(true);
    const events = await eventsOf(workflowId);
    const tasks = events.filter((event) => event.workflowTaskScheduledEventAttributes);
    expect(tasks).toHaveLength(2);
    expect(events.filter((event) => event.upsertWorkflowSearchAttributesEventAttributes)).toHaveLength(1);
  });

  test("goes through the task queue from a client that has no worker", async () => {
    duet.play(OK);
    const { env, dir } = duet;
    const client = await connect({ env, config: join(dir, "duet.yml"), dataDir: join(dir, ".duet") });
    onTestFinished(client.close);
    const { id, workflowId } = await client.sessions.start({ project: "acme/app", run: { flow: 71 }, goal: "Go" });
    expect((await client.sessions.wait(id)).status).toBe("input_required");
    expect((await startOf(workflowId)).eagerExecutionAccepted).toBe(false);
    await client.sessions.stop(id);
  });

  test("says what runs and for whom, also for a child", async () => {
    duet.play({ parent: [{ call: startFlow(71, "A part", true) }], ...OK });
    const parent = await start("developer", 72);
    const child = await duet.client.sessions.get(parent.requests[0].sessionId);
    const place = { user: "developer", project: "acme/app" };
    expect(firstOf((await startOf(parent.workflowId)).input)).toEqual({
      session: parent.id,
      ...place,
      flow: "Flow 72",
    });
    expect(firstOf((await startOf(child.workflowId)).input)).toEqual({ session: child.id, ...place, flow: "Flow 71" });
    await duet.client.sessions.stop(parent.id);
  });
});

test("`temporal workflow list` finds the waiting sessions of a user or project, by the attributes that exist", async () => {
  duet.play(OK);
  const [mine, answered] = [await start("developer", 71), await start("developer", 71)];
  await duet.client.sessions.input(answered.id, { text: "Yes" });
  const request = { user: "maintainer", project: "acme/app", flow: 71, goal: "Go" };
  await temporal.workflow.start("duoSession", { workflowId: "direct", taskQueue: "duet", args: [request] });

  const list = async (query: string) => {
    const { stdout } = await temporalCli(duet.env, "workflow", "list", "--query", query, "-o", "json");
    return JSON.parse(stdout)
      .map(({ execution }) => execution.workflowId)
      .sort();
  };
  const waiting = 'DuetStatus = "input_required"';
  await expect.poll(() => list(`DuetProject = "acme/app" AND ${waiting}`)).toEqual([mine.workflowId, "direct"].sort());
  expect(await list(`DuetUser = "developer" AND ${waiting}`)).toEqual([mine.workflowId]);
  await expect.poll(() => list('DuetUser = "developer" AND DuetStatus = "finished"')).toEqual([answered.workflowId]);
});

test("a look for the attributes that gets no answer does not leave later sessions without them", async () => {
  const client = temporalClient(duet.env);
  onTestFinished(() => client.connection.close());
  const session = { user: "developer", container: { path: "acme/app" }, subject: { name: "Asking" } } as Session;
  const line = new AbortController();
  const unanswered = client.withAbortSignal(line.signal, () => searchValuesOf(client, session));
  line.abort();
  expect(await unanswered).toEqual({});
  expect(Object.keys(await searchValuesOf(client, session))).toEqual(["DuetUser", "DuetProject", "DuetStatus"]);
});

describe("the steps of a turn", () => {
  const planner = flow([agent("planner", { toolset: ["get_plan"] })]);

  test("are in its failure", async () => {
    const { status, workflowId } = await duet.run(planner, { planner: [PLAN, { fail: { message: "Gone." } }] });
    expect(status).toBe("failed");
    const failed = (await eventsOf(workflowId)).find((event) => event.activityTaskFailedEventAttributes);
    expect(firstOf(failed.activityTaskFailedEventAttributes.failure.applicationFailureInfo.details)).toEqual({
      steps: [expect.stringMatching(/^model/), expect.stringMatching(/^get_plan: /), expect.stringMatching(/^model: /)],
    });
  });

  test("are in its cancellation", async () => {
    duet.play(OK);
    const { sessions } = duet.client;
    const chat = await sessions.start({ project: "acme/app", run: { agent: "chat" }, goal: "Hi" });
    const { id, workflowId, requests } = await sessions.wait(chat.id);
    const { model, called } = heldModel();
    duet.play(model);
    await duet.client.sessions.input(id, { text: "Go on" });
    await called;
    await duet.client.sessions.stop(id);
    await temporal.workflow.getHandle(workflowId).result();
    const events = await eventsOf(workflowId);
    const cancelled = events.findLast(
      (event) => event.activityTaskCanceledEventAttributes,
    )?.activityTaskCanceledEventAttributes;
    // If Temporal is slow to pass the cancellation on, the turn fails as fenced off instead.
    const failure = events.findLast((event) => event.activityTaskFailedEventAttributes)
      ?.activityTaskFailedEventAttributes.failure;
    const details = cancelled?.details ?? failure?.applicationFailureInfo.details;
    expect(firstOf(details)).toEqual({ steps: [`response for request ${requests[0].requestId}`] });
  });
});
