import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client.js";
import { startDuet, type TestDuet } from "../support/duet.js";
import { repoRoot, tempDir } from "../support/files.js";
import { agent, flow, human } from "../support/flows.js";
import { payloadsOf, temporalCli, temporalClient } from "../support/temporal.js";

const manual = readFileSync(join(repoRoot, "docs/temporal.md"), "utf8");
const codec = manual.match(/```js\n(\/\/ codec\.mjs\n.*?)```/s)[1];
const asking = flow([agent("writer"), human("ask", "writer", { interaction_type: "input" }), agent("closer")]);
const script = { writer: ["Draft."], closer: ["A private answer."] };

describe("with the manual's payload codec", () => {
  let duet: TestDuet;
  let temporal: ReturnType<typeof temporalClient>;
  beforeAll(async () => {
    process.env.PAYLOAD_KEY = randomBytes(32).toString("hex");
    duet = await startDuet({ files: { "duet.yml": "payload_codec: codec.mjs", "codec.mjs": codec } });
    temporal = temporalClient(duet.env);
  });
  afterAll(async () => {
    delete process.env.PAYLOAD_KEY;
    await temporal.connection.close();
    await duet.stop();
  });

  const payload = (encoding: string, data: string) => ({
    payloads: [{ metadata: { encoding: Buffer.from(encoding) }, data: Buffer.from(data) }],
  });

  test("nothing that a worker or a client sends can be read in the history", async () => {
    const { id, workflowId } = await duet.run(asking, script);
    const client = await connect({
      env: duet.env,
      config: join(duet.dir, "duet.yml"),
      dataDir: join(duet.dir, ".duet"),
    });
    onTestFinished(client.close);
    await client.sessions.input(id, { text: "Yes" });
    expect(await client.sessions.wait(id)).toMatchObject({ status: "finished", answer: "A private answer." });
    await expect
      .poll(async () => (await temporal.workflow.getHandle(workflowId).describe()).status.name)
      .toBe("COMPLETED");
    const payloads = await payloadsOf(temporal, workflowId);
    expect(payloads.length).toBeGreaterThan(10);
    expect(payloads.filter((text) => /private|Go on|writer|requestIds|"session"/.test(text))).toEqual([]);
  });

  test("no payload that cannot be read holds a session up, and plain text from the temporal CLI still counts", async () => {
    const { id, workflowId } = await duet.run(asking, script);
    const unreadable = [payload("binary/unknown", "?"), payload("json/plain", "{"), payload("binary/encrypted", "?")];
    for (const signalName of ["input", "approval", "answered", "childReport", "ancestors", "unknown"]) {
      for (const input of unreadable) {
        const to = { namespace: duet.env.TEMPORAL_NAMESPACE, workflowExecution: { workflowId } };
        await temporal.workflowService.signalWorkflowExecution({ ...to, signalName, input });
      }
    }
    await expect
      .poll(async () => (await duet.transcript(id)).notices.map(({ message }) => message))
      .toEqual(Array(9).fill(expect.stringContaining("an encoding that the worker cannot read")));
    await temporalCli(duet.env, "workflow", "signal", "-w", workflowId, "--name", "input", "--input", '{"text":"Yes"}');
    expect((await duet.client.sessions.wait(id, { until: "end" })).status).toBe("finished");
  });

  test("a stop that cannot be read still stops", async () => {
    const { id, workflowId } = await duet.run(asking, script);
    const to = { namespace: duet.env.TEMPORAL_NAMESPACE, workflowExecution: { workflowId } };
    await temporal.workflowService.signalWorkflowExecution({ ...to, signalName: "stop", input: payload("other", "?") });
    expect((await duet.client.sessions.wait(id, { until: "end" })).status).toBe("stopped");
  });

  test.each(["duoSession", "gitlabEvents", "gitlabConversation", "duoNotification"])(
    "%s fails at once on an input that cannot be read",
    async (name) => {
      await temporal.workflowService.startWorkflowExecution({
        ...{ namespace: duet.env.TEMPORAL_NAMESPACE, workflowId: name, requestId: name },
        ...{ workflowType: { name }, taskQueue: { name: "duet" }, input: payload("binary/unknown", "?") },
      });
      await expect(temporal.workflow.getHandle(name).result()).rejects.toMatchObject({
        cause: { type: "invalid_input" },
      });
    },
  );
});

test.each([
  [undefined, "is not a file"],
  ["export const = 1", "failed to load"],
  ["export const codec = {}", "must export `payloadCodec`"],
  ["export const payloadCodec = { encode: async (all) => all, decode: async () => [] }", "did not give back"],
])("the codec %j is refused before anything connects", async (source, problem) => {
  const dir = tempDir({ "duet.yml": "payload_codec: codec.mjs", ...(source && { "codec.mjs": source }) });
  await expect(connect({ config: join(dir, "duet.yml"), dataDir: join(dir, ".duet"), env: {} })).rejects.toMatchObject({
    code: "invalid_setting",
    message: expect.stringContaining(problem),
  });
});
