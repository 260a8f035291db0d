import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { connect } from "../../src/client.js";
import { startDuet, type TestDuet } from "../support/duet.js";
import { agent, flow } from "../support/flows.js";
import { historyOf, OK } from "../turn/support.js";

let duet: TestDuet;
beforeAll(async () => {
  duet = await startDuet();
});
afterAll(() => duet.stop());

describe("the start of a workflow", () => {
  const startOf = async (workflowId: string) =>
    (await historyOf(duet, workflowId)).events?.[0]?.workflowExecutionStartedEventAttributes;

  test("is eager from a worker's own client", async () => {
    const session = await duet.run(flow([agent("helper")]), OK);
    expect(session.status).toBe("finished");
    expect((await startOf(session.workflowId))?.eagerExecutionAccepted).toBe(true);
  });

  test("goes through the task queue from a client that has no worker", async () => {
    duet.play(OK);
    const client = await connect({
      env: duet.env,
      config: join(duet.dir, "duet.yml"),
      dataDir: join(duet.dir, ".duet"),
    });
    try {
      const { catalog, item, project } = await client.catalog.stage({
        file: "flow.yml",
        source: flow([agent("helper")]),
        others: [],
      });
      const { id, workflowId } = await client.sessions.start({ catalog, project, run: { item }, goal: "The goal" });
      expect((await client.sessions.wait(id)).status).toBe("finished");
      expect((await startOf(workflowId))?.eagerExecutionAccepted).toBe(false);
    } finally {
      await client.close();
    }
  });
});
