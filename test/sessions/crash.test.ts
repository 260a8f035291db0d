import { expect, onTestFinished, test } from "vitest";
import { startDuet } from "../support/duet.js";
import { agent, definition, delegate, flow, flowItem, startFlow } from "../support/flows.js";
import { installation } from "../support/installation.js";
import { startMockModel } from "../support/mock-model.js";
import { temporalCli } from "../support/temporal.js";

const never = new Promise<never>(() => {});
const asCall = (step: Record<string, unknown>) => Object.entries(step).map(([name, args]) => ({ name, args }))[0];

test("a worker killed under two subagents is replaced, and nothing journaled runs again", async () => {
  const team = definition([
    agent("lead", { subagents: [{ name: "left" }, { name: "right" }] }),
    ...["left", "right"].map((name) => agent(name, { description: name, toolset: ["todo_write"] })),
  ]);
  let stalling = true;
  const { model, client, worker } = await installation(
    ({ system, results }) => {
      if (system.includes("lead"))
        return results.length > 0 ? "Both done." : { calls: ["left", "right"].map((name) => asCall(delegate(name))) };
      if (results.length === 0)
        return { calls: [{ name: "todo_write", args: { todos: [{ description: "Look", status: "pending" }] } }] };
      return stalling ? never : "Done.";
    },
    { "catalog/team.yml": flowItem(7, team) },
  );
  const first = worker();
  const { id } = await client.sessions.start({ project: "acme/app", run: { flow: 7 }, goal: "Work" });
  await expect.poll(() => model.requests.length).toBe(5);
  await first.kill("SIGKILL");
  stalling = false;
  worker();

  expect(await client.sessions.wait(id)).toMatchObject({ status: "finished", answer: "Both done." });
  // Only the two calls that were in flight are made again, each with its tool's result, and then the lead's last.
  expect(model.requests.slice(5).map(({ results }) => results.length)).toEqual([1, 1, 2]);
  // A transcript keeps one result for each call, so only the journal can show a second one.
  const entries = await client.sessions.entries(id);
  expect(entries.filter((entry) => entry.kind === "result" && entry.ok)).toHaveLength(4);
  expect(entries.filter(({ kind }) => kind === "reply")).toHaveLength(6);
});

test("flow 101 gives exactly 31 sessions, as a tree of child workflows, though its worker is killed partway", async () => {
  const { model, client, env, worker } = await installation(({ results }) =>
    results.length > 0 ? "Handed out." : { calls: Array.from({ length: 6 }, () => asCall(startFlow(101))) },
  );
  const first = worker();
  const root = await client.sessions.start({ project: "acme/app", run: { flow: 101 }, goal: "Split" });
  await expect.poll(() => model.requests.length, { interval: 5 }).toBeGreaterThan(4);
  await first.kill("SIGKILL");
  worker();
  await client.sessions.wait(root.id, { until: "chain" });

  const all = await client.sessions.list({ limit: 100 });
  expect(all.map(({ status }) => status)).toEqual(Array(31).fill("finished"));
  const tree = await client.sessions.show(root.id);
  expect(tree.children.map(({ children }) => children.length)).toEqual([5, 5, 5, 5, 5]);
  const refusals = async (id: number) =>
    (await client.sessions.transcript(id)).calls.flatMap(({ result }) => (result.ok ? [] : [result.text]));
  expect(await refusals(root.id)).toEqual([expect.stringContaining("MAX_CHILD_WORKFLOWS_PER_PARENT is 5")]);
  const leaf = tree.children[0].children[0];
  expect(await refusals(leaf.id)).toEqual(Array(6).fill(expect.stringContaining("MAX_TRIGGER_DEPTH is 3")));

  const { stdout } = await temporalCli(env, "workflow", "describe", "--workflow-id", leaf.workflowId, "-o", "json");
  expect(JSON.parse(stdout).workflowExecutionInfo).toMatchObject({
    parentExecution: { workflowId: tree.children[0].workflowId },
    rootExecution: { workflowId: root.workflowId },
  });
  expect((await temporalCli(env, "workflow", "count", "-q", "WorkflowType='duoSession'")).stdout).toContain("31");
});

test("a session that was stopped before any worker was up never calls the model", async () => {
  const { model, client, env, worker } = await installation(() => "Too late.");
  const input = JSON.stringify({ user: "@local", project: "acme/app", flow: 100, goal: "x" });
  await temporalCli(
    env,
    "workflow",
    "start",
    "--type",
    "duoSession",
    "--task-queue",
    "duet",
    "-w",
    "early",
    "--input",
    input,
  );
  await temporalCli(env, "workflow", "signal", "-w", "early", "--name", "stop");
  const { id } = await client.sessions.start({ project: "acme/app", run: { flow: 100 }, goal: "x" });
  expect((await client.sessions.stop(id)).status).toBe("stopped");
  worker();
  expect((await temporalCli(env, "workflow", "result", "-w", "early")).stdout).toContain('"status":"stopped"');
  await expect
    .poll(
      async () =>
        (await temporalCli(env, "workflow", "count", "-q", "WorkflowType='duoSession' AND ExecutionStatus='Running'"))
          .stdout,
    )
    .toContain("Total: 0");
  expect(model.requests).toEqual([]);
});

test("stop and cancel hang up on a stalled model call without waiting for a heartbeat", async () => {
  const model = await startMockModel(() => ({ text: "Thinking", end: "stall" }));
  onTestFinished(model.close);
  // The model's own timeout is two minutes and the first heartbeat is due after 24, which this test would not outlast.
  const duet = await startDuet({ env: model.env, files: { "duet.yml": "limits: { heartbeat_timeout: 1h }" } });
  onTestFinished(duet.stop);
  const ways = [
    ({ id }) => duet.client.sessions.stop(id),
    ({ workflowId }) => temporalCli(duet.env, "workflow", "cancel", "-w", workflowId),
  ];
  for (const [index, end] of ways.entries()) {
    const running = duet.run(flow([agent("slow")]), {});
    await expect.poll(() => model.requests.length).toBe(index + 1);
    const session = await duet.client.sessions.get(index + 1);
    await end(session);
    await model.requests[index].closed;
    expect((await running).status).toBe("stopped");
    expect((await duet.transcript(session.id)).replies).toEqual([]);
    const trace = () => temporalCli(duet.env, "workflow", "show", "-w", session.workflowId);
    await expect.poll(async () => (await trace()).stdout).toContain("ActivityTaskCanceled");
  }
});
