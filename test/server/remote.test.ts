import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { connectRemote, type Update } from "../../src/client.js";
import { listen } from "../../src/server/index.js";
import { runCli } from "../support/cli.js";
import { acceptanceCopy } from "../support/duet.js";
import { tempDir } from "../support/files.js";
import { agent, agentItem, flow, reference } from "../support/flows.js";
import { occupyPort } from "../support/processes.js";
import { startServer, type TestServer, tokenOf } from "../support/server.js";
import { RELEASE_SCRIPT } from "./wire.js";

let server: TestServer;

beforeAll(async () => {
  server = await startServer({ dir: acceptanceCopy() });
  server.play(RELEASE_SCRIPT);
});
afterAll(() => server.stop());

const RELEASE = { run: { flow: 100 }, project: "acme/app", goal: "Drop the login form" };

async function all(updates: AsyncIterable<Update>) {
  const seen = [];
  for await (const update of updates) seen.push(update);
  return seen;
}

test("a remote account gives what a local one does", async () => {
  const [remote, local] = [await server.remote("developer"), await server.client.as("developer")];
  const { sessions } = remote;
  const { id, workflowId } = await sessions.start(RELEASE);
  const entries = (await all(sessions.follow(id, { until: "pause" }))).flatMap((update) => update.entries);
  expect(entries).toEqual(await local.sessions.entries(id));

  const reads = (account: typeof remote) =>
    Promise.all([
      account.user,
      account.sessions.get(id),
      account.sessions.byWorkflowId(workflowId),
      account.sessions.show(id),
      account.sessions.list({ statuses: ["input_required", "running"], waiting: true, except: [] }),
      account.sessions.list({ waiting: false }),
      account.sessions.entries(id, 3),
      account.sessions.transcript(id),
      account.catalog.list({ type: "flow", place: { kind: "project", ref: 11 } }),
      account.catalog.foundational(),
      account.catalog.show(41, "1.0.0"),
    ]);
  expect(await reads(remote)).toEqual(await reads(local));

  await sessions.input(id, { text: "Once more" });
  await local.sessions.wait(id);
  expect((await sessions.stop(id, "Not now")).error?.message).toBe("Not now");
  await expect(sessions.approval(id, { approved: true })).rejects.toMatchObject({
    name: "DuetError",
    code: "not_waiting",
  });
  await sessions.retry(id);
  await local.sessions.wait(id);
  await sessions.approval(id, { approved: true });
  const rest = await all(sessions.follow(id, { after: entries.length }));
  expect([rest[0]?.entries[0]?.seq, rest.at(-1)?.session.status]).toEqual([entries.length + 1, "finished"]);
  expect((await sessions.fork(id, { at: 1 })).forkedFrom).toEqual({ sessionId: id, step: 1 });
});

test("a maintainer changes the catalog", async () => {
  const { catalog } = await server.remote("maintainer");
  const { item } = await catalog.publish({ file: "scout.yml", source: agentItem(60, "Scout") });
  await catalog.enable({ itemId: item.id, place: "acme/app" });
  expect((await catalog.show(item.id)).enabledIn).toMatchObject([{ container: "acme/app" }]);
  await catalog.disable(item.id, "acme/app");
  expect((await catalog.show(item.id)).enabledIn).toEqual([]);
  await catalog.delete(item.id);
  await expect(catalog.show(item.id)).rejects.toMatchObject({ code: "unknown_item" });
});

test("an author sees what is outdated, and checks a new pin against the server", async () => {
  const pinning = (...pin) =>
    flow([agent("lead", { subagents: [reference(...pin)] })], { include: [reference(...pin)] });
  const cwd = tempDir({ "new.yml": pinning(41, "1.1.0"), "ahead.yml": pinning(41, "1.2.0"), "none.yml": pinning(999) });
  const env = { DUET_TOKEN: tokenOf("developer") };
  const [outdated, validated] = await Promise.all([
    runCli(["catalog", "outdated", "--server", server.url], { env }),
    runCli(["validate", ".", "--json", "--server", server.url], { cwd, env }),
  ]);
  expect(outdated.stdout).toMatch(/^100 +Release check +1\.0\.0 +Risk reviewer \(agent 41\) +1\.0\.0 +1\.1\.0$/m);
  expect(JSON.parse(validated.stdout)).toMatchObject([
    { file: "ahead.yml", code: "unknown_version", message: expect.stringContaining("`1.1.0` and `1.0.0`") },
    { file: "none.yml", code: "unknown_item", message: expect.stringContaining(server.url) },
  ]);
});

test("following ends quietly when aborted, and with an error when the server goes away", async () => {
  const other = await listen({ host: "127.0.0.1", port: 0 });
  other.attach(server.client);
  const { sessions } = await connectRemote(`${other.url}/`, tokenOf("developer"));
  const { id } = await server.client.sessions.wait((await sessions.start(RELEASE)).id);
  const abort = new AbortController();
  const [aborted, cut] = [sessions.follow(id, { signal: abort.signal }), sessions.follow(id)];
  await Promise.all([aborted.next(), cut.next()]);
  abort.abort();
  expect((await aborted.next()).done).toBe(true);
  await other.close();
  await expect(cut.next()).rejects.toMatchObject({ code: "server_unavailable" });
});

test("the command line works on a server with a token", async () => {
  const { id } = await server.client.sessions.wait(
    (await (await server.remote("developer")).sessions.start(RELEASE)).id,
  );
  const env = { DUET_URL: server.url, DUET_TOKEN: tokenOf("developer") };
  const hangsUp = await occupyPort();
  onTestFinished(hangsUp.close);
  const [approved, listed, refused, unreachable] = await Promise.all([
    runCli(["sessions", "approve", String(id), "--follow", "--json"], { env }),
    runCli(["catalog", "list", "--server", server.url], { cwd: tempDir(), env: { ...env, DUET_URL: undefined } }),
    runCli(["sessions", "list"], { env: { ...env, DUET_TOKEN: "wrong" } }),
    runCli(["sessions", "list"], { env: { ...env, DUET_URL: `http://127.0.0.1:${hangsUp.port}` } }),
  ]);
  expect(JSON.parse(approved.stdout)).toMatchObject({ id, status: "finished", answer: "Reviewed and noted." });
  expect(listed).toMatchObject({ code: 0, stdout: expect.stringContaining("Release check") });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("The token is not valid.") });
  expect(unreachable).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Cannot reach .*(other side closed|ECONNRESET|EPIPE)/),
  });
});
