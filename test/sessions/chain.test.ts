import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Agents, acceptanceCopy, startDuet, type TestDuet } from "../support/duet.js";
import { agent, agentItem, definition, delegate, flowItem, human, reference, startFlow } from "../support/flows.js";
import { temporalCli } from "../support/temporal.js";

const parent = agent("parent", { toolset: ["start_flow"] });
const including = (id: number) =>
  definition([agent("child", { subagents: [reference(id)] })], { include: [reference(id)] });
const busy = definition([
  agent("parent", { toolset: ["start_flow"], subagents: [{ name: "helper" }] }),
  agent("helper", { description: "Helps.", toolset: ["todo_write"] }),
]);

let duet: TestDuet;
beforeAll(async () => {
  const dir = acceptanceCopy({
    "catalog/parent.yml": flowItem(1, definition([parent])),
    "catalog/quick.yml": flowItem(2, definition([agent("child")])),
    "catalog/asking.yml": flowItem(3, definition([agent("child"), human("check", "child")])),
    "catalog/not-enabled.yml": flowItem(4, definition([agent("child")]), { enabled_in: [] }),
    "catalog/secret.yml": flowItem(5, definition([agent("child")]), {
      name: "Payroll",
      project: "acme/platform",
      enabled_in: ["acme/platform"],
    }),
    "catalog/including.yml": flowItem(6, including(42)),
    "catalog/doomed.yml": agentItem(50, "Doomed"),
    "catalog/including-doomed.yml": flowItem(7, including(50)),
    "catalog/busy.yml": flowItem(8, busy),
  });
  duet = await startDuet({ dir });
});
afterAll(() => duet.stop());

async function start(script: Agents, flow = 1, options = {}) {
  duet.play(script);
  const { sessions } = await duet.client.as("developer");
  const { id } = await sessions.start({ project: "acme/app", run: { flow }, goal: "Go", ...options });
  const results = async () => (await duet.transcript(id)).calls.flatMap(({ result }) => result?.text ?? []);
  return { id, sessions, results };
}

describe("task handles", () => {
  test("a parent that waits gets its child's answer, and the child resolves its own include", async () => {
    const { id, sessions, results } = await start({
      parent: [{ call: startFlow(6, "Write it", true) }, "Done."],
      child: [{ call: delegate("ai-catalog/agents/Note writer (42)") }, "Child's answer."],
      "Note writer": ["A note."],
    });
    expect((await sessions.wait(id)).status).toBe("finished");
    expect(JSON.parse((await results())[0])).toMatchObject({
      workflow_id: id + 1,
      status: "finished",
      answer: "Child's answer.",
    });
    expect(await sessions.get(id + 1)).toMatchObject({ parentId: id, user: "developer", goal: "Write it", depth: 1 });
  });

  test("a parent can check and cancel a child, and no other session", async () => {
    const next = (await duet.client.sessions.list({ limit: 1 }))[0].id + 2;
    const on = (tool: string, workflow_id = next) => ({ call: { [tool]: { workflow_id } } });
    const { id, sessions, results } = await start({
      parent: [
        { call: startFlow(3) },
        on("check_flow"),
        on("cancel_flow"),
        on("wait_for_flow"),
        on("cancel_flow", 1),
        "Done.",
      ],
      child: [{ say: "Never.", delay: "1h" }],
    });
    await sessions.wait(id, { until: "chain" });
    const texts = await results();
    expect(texts.slice(0, 4).map((text) => JSON.parse(text).status)).toEqual([
      "started",
      expect.stringMatching(/created|running/),
      "stopped",
      "stopped",
    ]);
    expect(texts[4]).toContain("did not start a session 1");
  });

  test("a child's request shows on the root, and a signal to the root answers it", async () => {
    const { id, sessions } = await start({ parent: [{ call: startFlow(3, "Ask", true) }, "Done."], child: ["Draft."] });
    const { requests, workflowId } = await sessions.wait(id);
    expect(requests).toMatchObject([{ sessionId: id + 1, agent: "check" }]);
    const status = () => temporalCli(duet.env, "workflow", "query", "-w", workflowId, "--name", "status");
    await expect.poll(async () => (await status()).stdout).toContain(`"requestId":"${requests[0].requestId}"`);
    await temporalCli(
      duet.env,
      "workflow",
      "signal",
      "-w",
      workflowId,
      "--name",
      "approval",
      "--input",
      '{"approved":true}',
    );
    expect((await sessions.wait(id, { until: "end" })).status).toBe("finished");
  });

  test("a child outlives a parent that finishes, and can still be answered", async () => {
    const { id, sessions } = await start({ parent: [{ call: startFlow(3) }, "Done."], child: ["Draft."] });
    await sessions.wait(id, { until: "end" });
    expect((await sessions.wait(id + 1)).status).toBe("input_required");
    await sessions.approval(id, { approved: true });
    expect((await sessions.wait(id + 1, { until: "end" })).status).toBe("finished");
  });

  test("a stop signal to the root stops its descendants", async () => {
    const { id, sessions } = await start({
      "parent@0": [{ call: startFlow(1, "Deeper", true) }],
      "parent@1": [{ call: startFlow(3, "Ask", true) }],
      child: ["Draft."],
    });
    const { workflowId } = await sessions.wait(id);
    await temporalCli(duet.env, "workflow", "signal", "-w", workflowId, "--name", "stop");
    await sessions.wait(id, { until: "chain" });
    expect(await sessions.show(id)).toMatchObject({
      status: "stopped",
      children: [{ status: "stopped", children: [{ status: "stopped" }] }],
    });
  });
});

describe("a child's own authorization", () => {
  test("a flow that is not enabled, or that the root human cannot read, is refused as a result", async () => {
    const { id, sessions, results } = await start({ parent: [{ calls: [startFlow(4), startFlow(5)] }, "Done."] });
    expect((await sessions.wait(id)).status).toBe("finished");
    const texts = (await results()).join("\n");
    expect(texts).toContain("is not enabled in acme/app");
    expect(texts).toContain("item 5 does not exist, or developer may not read it");
    expect(texts).not.toContain("Payroll");
    expect((await sessions.show(id)).children).toEqual([]);
  });

  test("a child whose agent is refused fails before any model call, and the parent hears why", async () => {
    await duet.client.catalog.delete(50);
    const { id, sessions, results } = await start({ parent: [{ call: startFlow(7, "Go", true) }, "Done."] });
    await sessions.wait(id);
    expect(JSON.parse((await results())[0])).toMatchObject({ status: "failed", error: { code: "unknown_item" } });
    expect(duet.requests.map(({ caller }) => caller.agent)).toEqual(["parent", "parent"]);
  });
});

describe("one budget per chain", () => {
  const endless: Agents = {
    parent: [{ call: startFlow(8) }, { call: delegate("helper"), repeat: "forever" }],
    helper: [{ call: { todo_write: { todos: [] } }, repeat: "forever" }],
  };

  test.each([
    [{ modelCalls: 25 }, "25 model calls"],
    [{ tokens: 5000 }, "5000 tokens"],
  ])(
    "a model that never stops, with subagents and children, ends at %o, and a retry gets no more",
    async (budget, named) => {
      const { id, sessions } = await start(endless, 8, { budget });
      const ended = { status: "failed", error: { code: "budget_exceeded", message: expect.stringContaining(named) } };
      expect(await sessions.wait(id, { until: "chain" })).toMatchObject(ended);
      expect((await sessions.show(id)).children).toMatchObject([ended]);
      const calls = duet.requests.length;
      expect(calls).toBeLessThanOrEqual(budget.modelCalls ?? 100);

      await sessions.retry(id);
      expect(await sessions.wait(id)).toMatchObject(ended);
      expect(duet.requests).toHaveLength(calls);
    },
  );

  test.each([
    ["model calls were raised", { model_calls: 1 }, { model_calls: 20 }],
    ["time was raised", { time: 1 }, { time: 3_600_000 }],
    ["budget was removed", { model_calls: 1 }, {}],
  ])("a retry goes on, with its children, after the configured %s", async (_, before, after) => {
    const under = (budget) => duet.client.under({ ...duet.client.config, budget }).sessions;
    const { sessions } = duet.client;
    const script = { parent: [{ call: startFlow(2) }, "Done."], child: ["Done."] };
    duet.play(before.time ? { parent: [{ say: "Never.", delay: "1h" }] } : script);
    const { id } = await under(before).start({ project: "acme/app", run: { flow: 1 }, goal: "Go" });
    expect((await sessions.wait(id, { until: "chain" })).error?.code).toBe("budget_exceeded");
    const failed = [...(await sessions.show(id)).children.map((child) => child.id), id];
    duet.play(script);
    for (const one of failed) await under(after).retry(one);
    for (const one of failed) expect((await sessions.wait(one, { until: "chain" })).status).toBe("finished");
  });

  test("wall time ends a chain that is stalled in a model call", async () => {
    const { id, sessions } = await start({ parent: [{ say: "Never.", delay: "1h" }] }, 1, { budget: { seconds: 1 } });
    expect((await sessions.wait(id)).error).toEqual({
      code: "budget_exceeded",
      message: expect.stringContaining("wall time"),
    });
  });
});
