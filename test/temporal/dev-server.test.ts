import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client, Connection } from "@temporalio/client";
import { expect, onTestFinished, test } from "vitest";
import { openTemporal, type TemporalOptions } from "../../src/temporal/index.js";
import { repoRoot, tempDir } from "../support/files.js";
import { cleanEnv, descendants, freePort, isAlive, occupyPort, start } from "../support/processes.js";
import { temporalCli } from "../support/temporal.js";

async function open(options: Partial<TemporalOptions>) {
  const target = await openTemporal({ env: cleanEnv(), dataDir: tempDir(), ...options });
  onTestFinished(target.release);
  return target;
}

/** Another command: a process that opens Temporal and then waits to be ended. */
async function otherCommand(dataDir: string, env = {}) {
  const program = `
    const { openTemporal } = await import(${JSON.stringify(join(repoRoot, "dist/temporal/index.js"))});
    console.log((await openTemporal({ env: process.env, dataDir: process.argv[1] })).address);
    process.stdin.resume();`;
  const command = start(process.execPath, ["--input-type=module", "--eval", program, dataDir], { env });
  const [address] = await command.waitFor(/127\.0\.0\.1:\d+/);
  return { command, address, started: descendants(command.pid).map(({ pid }) => pid) };
}

async function withClient<T>(address: string, use: (client: Client) => Promise<T>) {
  const connection = await Connection.connect({ address, connectTimeout: "1 minute" });
  return use(new Client({ connection })).finally(() => connection.close());
}

const startWorkflow = (address: string, workflowId: string) =>
  withClient(address, (client) => client.workflow.start("idle", { workflowId, taskQueue: "nobody" }));

const statusOf = (address: string, workflowId: string) =>
  withClient(address, async (client) => (await client.workflow.getHandle(workflowId).describe()).status.name);

const ownProcesses = () => descendants(process.pid).filter(({ command }) => /keeper\.js|start-dev/.test(command));

test("commands on one data directory share a server, which outlives Ctrl-C and ends with its last user", async () => {
  // Longer than a socket's path may be.
  const dataDir = join(tempDir(), "deep ".repeat(30), ".duet");
  const first = await otherCommand(dataDir, { GITLAB_TOKEN: "glpat-secret" });
  const second = await open({ dataDir });
  expect(second).toMatchObject({ address: first.address, namespace: "default", embedded: true });
  expect(first.started).not.toEqual([]);
  for (const file of first.started.map((pid) => `/proc/${pid}/environ`).filter(existsSync)) {
    expect(readFileSync(file, "utf8")).not.toContain("glpat-secret");
  }

  // A terminal signals the whole foreground process group.
  process.kill(-first.command.pid, "SIGINT");
  await first.command.exited;
  await startWorkflow(second.address, "kept");
  expect(first.started.filter(isAlive)).toEqual(first.started);

  // The database of an earlier release lacks Duet's search attributes.
  const removal = ["operator", "search-attribute", "remove", "--name", "DuetUser", "--yes"];
  expect((await temporalCli({ TEMPORAL_ADDRESS: second.address }, ...removal)).code).toBe(0);
  await second.release();
  expect(first.started.filter(isAlive)).toEqual([]);

  const later = await open({ dataDir });
  expect(await statusOf(later.address, "kept")).toBe("RUNNING");
  const query = ["DuetUser", "DuetProject", "DuetFlow", "DuetStatus"].map((name) => `${name} = "x"`).join(" AND ");
  await expect
    .poll(() => withClient(later.address, (client) => client.workflow.count(query)))
    .toMatchObject({ count: 0 });
  const { config } = await (await fetch(`${later.uiUrl}/api/v1/namespaces/default`)).json();
  expect(Number.parseInt(config.workflowExecutionRetentionTtl, 10)).toBeGreaterThan(30 * 86_400);
});

test("commands that start at once get one server, and SIGKILL leaves no process behind", async () => {
  const dataDir = tempDir();
  const commands = await Promise.all([1, 2, 3].map(() => otherCommand(dataDir)));
  expect(new Set(commands.map(({ address }) => address)).size).toBe(1);
  const started = commands.flatMap((command) => command.started);
  expect(started).not.toEqual([]);

  await Promise.all(commands.map(({ command }) => command.kill("SIGKILL")));
  await expect.poll(() => started.filter(isAlive)).toEqual([]);
});

test("a server or keeper that dies in use is started again on the same ports, with its workflows", async () => {
  const notices: string[] = [];
  const target = await open({ notify: (message) => notices.push(message) });
  await startWorkflow(target.address, "kept");

  for (const victim of [/^[^$]* server start-dev/, /keeper\.js/]) {
    const before = ownProcesses();
    process.kill(before.find(({ command }) => victim.test(command))?.pid as number, "SIGKILL");
    await expect.poll(() => before.filter(({ pid }) => isAlive(pid))).toEqual([]);
    await expect.poll(async () => (await fetch(`${target.uiUrl}/api/v1/namespaces/default`)).status).toBe(200);
    expect(await statusOf(target.address, "kept")).toBe("RUNNING");
  }
  expect(notices).toContain("Temporal's dev server stopped. Starting it again.");

  await target.release();
  expect(ownProcesses()).toEqual([]);
});

test("a newcomer that is first to restart a dead server puts it where its users expect it", async () => {
  const dataDir = tempDir();
  const user = await otherCommand(dataDir);
  process.kill(user.command.pid, "SIGSTOP");
  const [keeper] = user.started;
  process.kill(keeper as number, "SIGKILL");
  await expect.poll(() => user.started.filter(isAlive)).toEqual([]);

  const newcomer = await open({ dataDir });
  expect(newcomer.address).toBe(user.address);
});

test("a server that runs on another port answers on the one asked for too, until that caller releases it", async () => {
  const dataDir = tempDir();
  const [firstPort, port] = [await freePort(), await freePort()];
  const first = await open({ dataDir, port: firstPort });
  expect(first.address).toBe(`127.0.0.1:${firstPort}`);

  const second = await open({ dataDir, port });
  expect(second.address).toBe(`127.0.0.1:${port}`);
  await startWorkflow(second.address, "shared");
  expect((await fetch(`${second.uiUrl}/api/v1/namespaces/default/workflows/shared`)).status).toBe(200);

  await second.release();
  const taken = await occupyPort(port);
  onTestFinished(taken.close);
  await expect(open({ dataDir, port })).rejects.toMatchObject({ code: "port_in_use" });
  expect(await statusOf(first.address, "shared")).toBe("RUNNING");

  await first.release();
  expect(ownProcesses()).toEqual([]);
});

test("a busy port gives one clear message and starts nothing", async () => {
  const { port, close } = await occupyPort();
  onTestFinished(close);
  await expect(open({ port })).rejects.toMatchObject({
    code: "port_in_use",
    message: expect.stringMatching(new RegExp(`^Port ${port} is in use.*--temporal-port`)),
  });
  expect(ownProcesses()).toEqual([]);
});

test("a server that cannot start says why and leaves nothing running", async () => {
  const dataDir = tempDir({ "temporal.db": "This is no database. ".repeat(100) });
  await expect(open({ dataDir })).rejects.toMatchObject({
    code: "temporal_failed",
    message: expect.stringContaining("not a database"),
  });
  expect(ownProcesses()).toEqual([]);
});

test("an ephemeral server has no Web UI and writes nothing", async () => {
  const dataDir = join(tempDir(), ".duet");
  const target = await open({ dataDir, ephemeral: true });
  await startWorkflow(target.address, "passing");
  expect([target.uiUrl, existsSync(dataDir)]).toEqual([undefined, false]);
});
