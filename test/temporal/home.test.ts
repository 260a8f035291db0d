// A store belongs with one Temporal namespace, and no other may end its sessions.
import { existsSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { diagnose } from "../../src/api/diagnose.js";
import { adoptTemporal, type ClientOptions, connect } from "../../src/client.js";
import { loadConfig } from "../../src/config/index.js";
import { openTemporal } from "../../src/temporal/index.js";
import { runCli } from "../support/cli.js";
import { type Setup, startDuet, type TestDuet } from "../support/duet.js";
import { tempDir } from "../support/files.js";
import { agent, flow, human } from "../support/flows.js";
import { temporalClient, temporalEnv, temporalLine } from "../support/temporal.js";

const ASKING = flow([agent("writer"), human("sign_off", "writer")]);

async function started(setup?: Setup) {
  const duet = await startDuet(setup);
  onTestFinished(() => duet.stop());
  return duet;
}

/** An installation with one session that waits for a person. */
async function waiting(setup?: Setup) {
  const duet = await started(setup);
  const { id, status } = await duet.run(ASKING, { writer: ["Draft."] });
  return { duet, id, status, files: { config: join(duet.dir, "duet.yml"), dataDir: join(duet.dir, ".duet") } };
}

async function connected(options: ClientOptions) {
  const client = await connect(options);
  onTestFinished(client.close);
  return client;
}

function inStore({ dir }: TestDuet, statement: string): unknown {
  const database = new Sqlite(join(dir, ".duet/duet.db"));
  const prepared = database.prepare(statement);
  const result = prepared.reader ? prepared.pluck().get() : prepared.run();
  database.close();
  return result;
}

async function expectToFinish({ client: { sessions } }: TestDuet, id: number) {
  await sessions.wait(id);
  await sessions.approval(id, { approved: true });
  expect(await sessions.wait(id, { until: "end" })).toMatchObject({ status: "finished", answer: "Draft." });
}

test("a reader or a worker with another Temporal is refused, and the session goes on", async () => {
  const { duet, id, files } = await waiting();
  const { TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE } = duet.env;
  const remedy = `Set TEMPORAL_ADDRESS=${TEMPORAL_ADDRESS} TEMPORAL_NAMESPACE=${TEMPORAL_NAMESPACE}.`;
  const refusal = { code: "temporal_mismatch", message: expect.stringContaining(remedy) };
  const env = await temporalEnv();
  await expect(connect({ ...files, env })).rejects.toMatchObject(refusal);
  await expect(startDuet({ dir: duet.dir, env })).rejects.toMatchObject(refusal);
  await expect(adoptTemporal({ ...files, env })).rejects.toThrow("Stop them all first.");

  const { value: finding } = await diagnose(await loadConfig({ ...files, env })).next();
  expect(finding).toMatchObject({ check: "Temporal", status: "failed", detail: refusal.message });

  const listed = await runCli(["sessions", "list"], { cwd: duet.dir });
  expect(listed).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(remedy) });
  expect(existsSync(join(files.dataDir, "temporal.db"))).toBe(false);
  await expectToFinish(duet, id);

  // With nothing open and no worker, nothing can be lost. The store then follows its user.
  await duet.stop();
  expect(await (await connected({ ...files, env })).sessions.list()).toMatchObject([{ status: "finished" }]);
});

test("a waiting session ties the store to its Temporal, however many newer ones have not begun", async () => {
  const { duet, files } = await waiting();
  for (let count = 0; count < 50; count++) await duet.client.sessions.create({ run: { agent: "chat" }, goal: "Hello" });
  await duet.stop();
  await expect(connect({ ...files, env: await temporalEnv() })).rejects.toMatchObject({ code: "temporal_mismatch" });
});

test("`duet sessions list` starts no Temporal, and reports a bad configuration with its place", async () => {
  const cwd = tempDir({ "bad.yml": "limits: [" });
  const [listed, refused] = await Promise.all([
    runCli(["sessions", "list"], { cwd }),
    runCli(["sessions", "list", "--config", "bad.yml"], { cwd }),
  ]);
  expect(listed).toMatchObject({ code: 0, stderr: "There are no sessions yet.\n" });
  expect(existsSync(join(cwd, ".duet/temporal.db"))).toBe(false);
  expect(refused.stderr).toMatch(/^error: .*bad\.yml:1:\d+/);
  expect(refused.stderr).not.toContain("DUET_DEBUG");
});

test("`duet temporal adopt` moves a store, and its open sessions can be retried there", async () => {
  const { duet, id, files } = await waiting();
  await duet.stop();
  const env = await temporalEnv();
  const { stdout } = await runCli(["temporal", "adopt"], { cwd: duet.dir, env });
  expect(stdout).toContain(`belongs with the Temporal namespace ${env.TEMPORAL_NAMESPACE}`);
  expect(stdout).toContain(`no workflow there: ${id}.`);

  const moved = await started({ dir: duet.dir, env });
  expect((await moved.client.sessions.get(id)).error?.code).toBe("workflow_missing");
  await moved.client.sessions.retry(id);
  await expect(connect({ ...files, env: duet.env })).rejects.toMatchObject({ code: "temporal_mismatch" });
  await expectToFinish(moved, id);
});

test("a store of an earlier release opens anywhere, and is tied only to the Temporal with its workflows", async () => {
  const { duet, id, status, files } = await waiting();
  await duet.stop();
  inStore(duet, "delete from settings where key = 'temporal'");
  inStore(duet, "update sessions set first_run_id = null");

  const notices: string[] = [];
  const wrong = await started({ dir: duet.dir, notify: (notice) => notices.push(notice) });
  expect(notices).toEqual([expect.stringContaining("duet temporal adopt")]);
  await wrong.client.sessions.list();
  const outside = temporalClient(wrong.env);
  onTestFinished(() => outside.connection.close());
  const hasSwept = async () =>
    (await outside.workflow.getHandle("duet-sweep").fetchHistory()).events.some(
      (one) => one.timerStartedEventAttributes,
    );
  await expect.poll(hasSwept).toBe(true);
  await wrong.stop();
  expect(inStore(duet, "select status from sessions")).toBe(status);

  const right = await started({ dir: duet.dir, env: duet.env });
  await expect(connect({ ...files, env: wrong.env })).rejects.toMatchObject({ code: "temporal_mismatch" });
  await expectToFinish(right, id);
});

test("a server that comes back without its data locks nobody out, also under a running worker", async () => {
  const [env, fresh] = await Promise.all([
    temporalEnv(),
    openTemporal({ env: { ...process.env, TEMPORAL_ADDRESS: "" }, dataDir: tempDir(), ephemeral: true }),
  ]);
  onTestFinished(fresh.release);
  const line = await temporalLine(env);
  const { duet, id, files } = await waiting({ env: line.env });
  const empty = await temporalEnv(env.TEMPORAL_NAMESPACE, fresh.address);
  line.cut();
  line.mend(empty);

  const { sessions } = await connected({ ...files, env: duet.env });
  expect(await sessions.wait(id, { until: "end" })).toMatchObject({ error: { code: "workflow_missing" } });
  await sessions.retry(id);
  await expectToFinish(duet, id);
});

test("one worker's exit leaves the others present", async () => {
  const first = await started({ env: { DUET_PUBLIC_URL: "http://duet.example.com" } });
  const second = await started({ dir: first.dir, env: first.env });
  const reader = await connected({ dataDir: join(first.dir, ".duet"), env: first.env });
  await first.stop();
  expect(await reader.hasWorker()).toBe(true);
  await second.stop();
  expect(await reader.hasWorker()).toBe(false);
});
