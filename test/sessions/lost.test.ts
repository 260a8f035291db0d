// Sessions that lose their workflow, their starter, their worker or their client.
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { heldModel, wire } from "../server/wire.js";
import { acceptanceCopy } from "../support/duet.js";
import { repoRoot } from "../support/files.js";
import { agent, flow, human } from "../support/flows.js";
import { run } from "../support/processes.js";
import { startServer, type TestServer } from "../support/server.js";
import { temporalCli } from "../support/temporal.js";

let server: TestServer;
beforeAll(async () => {
  server = await startServer({ dir: acceptanceCopy() });
});
afterAll(() => server.stop());

test("a second workflow cannot take over a session, and leaves it as it was", async () => {
  const { sessions } = server.client;
  const { id, workflowId } = await server.run(flow([agent("writer"), human("sign_off", "writer")]), {
    writer: ["Draft."],
  });
  const { stdout } = await temporalCli(
    server.env,
    ...["workflow", "execute", "--type", "duoSession", "--task-queue", "duet", "-o", "json"],
    ...["--input", JSON.stringify({ session: id })],
  );
  expect(stdout).toMatch(/"type":\s*"wrong_workflow"/);
  expect(stdout).toContain(`Session ${id} runs as the workflow ${workflowId}.`);
  await sessions.approval(id, { approved: true });
  expect(await sessions.wait(id, { until: "end" })).toMatchObject({ status: "finished", answer: "Draft." });
});

test("a session whose starter died before it reached Temporal fails after a minute, and can be retried", async () => {
  const { sessions } = server.client;
  const starter = `
    import { WorkflowClient } from "@temporalio/client";
    import { connect } from "duet/client";
    WorkflowClient.prototype.start = () => process.kill(process.pid, "SIGKILL");
    const client = await connect(${JSON.stringify({ config: join(server.dir, "duet.yml"), dataDir: join(server.dir, ".duet") })});
    await client.sessions.start({ project: "acme/app", run: { agent: "chat" }, goal: "Hello" });`;
  const died = await run(process.execPath, ["--input-type=module", "-e", starter], { cwd: repoRoot, env: server.env });
  expect(died).toMatchObject({ signal: "SIGKILL" });
  const [{ id }] = await sessions.list({ limit: 1 });
  expect((await sessions.get(id)).status).toBe("created");

  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 61_000 });
  onTestFinished(() => void vi.useRealTimers());
  expect(await sessions.get(id)).toMatchObject({ status: "failed", error: { code: "never_started" } });

  server.play({ "*": ["Hello to you."] });
  await sessions.retry(id);
  vi.useRealTimers();
  expect(await sessions.wait(id)).toMatchObject({ answer: "Hello to you." });
});

test("a tool that must run in a client that has dropped fails, and the agent goes on", async () => {
  const api = wire(server);
  const { model, called, release } = heldModel();
  const calls = [{ id: "1", name: "read_file", args: { file_path: "notes.txt" } }];
  server.play({
    ...model,
    complete: async (request) => ({ ...(await model.complete(request)), calls: request.caller.replies ? [] : calls }),
  });
  const id = await api.create();
  const { socket, closed } = await api.connect(id, { goal: "Read my notes" });
  await called;
  socket.terminate();
  await closed;
  // A call that is sent before the server has seen the client go has an unknown outcome instead.
  const database = new Sqlite(join(server.dir, ".duet/duet.db"), { readonly: true });
  onTestFinished(() => void database.close());
  await expect.poll(() => database.prepare("select key from leases where key = ?").all(`driver:${id}`)).toEqual([]);
  release();
  expect(await server.client.sessions.wait(id)).toMatchObject({ status: "input_required", answer: "Released." });
  expect((await server.client.sessions.transcript(id)).calls).toMatchObject([{ result: { code: "client_absent" } }]);
});
