import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import Sqlite from "better-sqlite3";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { adoptTemporal, connect } from "../../src/client.js";
import { SCHEMA_VERSION } from "../../src/store/migrations.js";
import { startDuet } from "../support/duet.js";
import { repoRoot, tempDir } from "../support/files.js";
import { needs } from "../support/needs.js";
import { startPostgres } from "../support/postgres.js";
import { temporalEnv } from "../support/temporal.js";
import { FILES, RELEASES, SCRIPT, SITUATIONS } from "./situations.js";

Runtime.install({ logger: new DefaultLogger("ERROR") });

const releases = readdirSync(RELEASES);
const read = (...path: string[]) => readFileSync(join(RELEASES, ...path), "utf8");

function restoreSqlite(sql: string) {
  const dir = tempDir();
  mkdirSync(join(dir, ".duet"));
  new Sqlite(join(dir, ".duet/duet.db")).exec(sql).close();
  return dir;
}

function replay(text: string) {
  const history = JSON.parse(text);
  const { workflowId } = history.events[0].workflowExecutionStartedEventAttributes;
  const workflowBundle = { codePath: join(repoRoot, "dist/workflow-bundle.js") };
  return Worker.runReplayHistory({ workflowBundle }, history, workflowId);
}

/**
 * The Temporal here is new, as after restoring a backup, so the sessions are retried from the store alone. A store that
 * has recorded its Temporal must adopt the new one first.
 */
async function expectSessionsToGoOn(release: string, { dir = tempDir(), database = {} }) {
  const env = { ...database, ...(await temporalEnv()) };
  if (read(release, "sqlite.sql").includes("values ('temporal'"))
    await adoptTemporal({ dataDir: join(dir, ".duet"), env });
  const duet = await startDuet({ dir, env, files: FILES });
  onTestFinished(duet.stop);
  duet.play(SCRIPT);
  const { sessions } = duet.client;
  const stored = await sessions.list();
  expect(stored.map(({ goal }) => goal).sort()).toEqual([...Object.keys(SITUATIONS), "child"].sort());
  expect(await sessions.list({ search: "CHAINED" })).toMatchObject([{ goal: "chained" }]);
  const journaled = (await Promise.all(stored.map(({ id }) => sessions.show(id)))).map(
    ({ usage }) => usage.inputTokens,
  );
  expect((await duet.client.usage.report({ since: "2020-01-01" })).total.inputTokens).toBe(
    journaled.reduce((sum, tokens) => sum + tokens),
  );
  for (const { id, goal } of stored) {
    await sessions.retry(id);
    if (goal !== "chained") await sessions.wait(id).then(() => sessions.approval(id, { approved: true }));
    expect(await sessions.wait(id), goal).toMatchObject({ status: "finished", answer: "Done." });
  }
  // Only what came after each wait was asked of the model.
  expect(duet.requests.map(({ caller }) => caller.agent).sort()).toEqual(["lead", "parent", "planner"]);
}

describe.each(releases)("what %s stored", (release) => {
  test.each(readdirSync(join(RELEASES, release, "histories")))("replays: %s", async (file) => {
    await expect(replay(read(release, "histories", file))).resolves.toBeUndefined();
  });

  test("goes on from SQLite", () => expectSessionsToGoOn(release, { dir: restoreSqlite(read(release, "sqlite.sql")) }));

  test.runIf(needs("postgres"))("goes on from PostgreSQL", async () => {
    const postgres = await startPostgres();
    onTestFinished(postgres.stop);
    const client = new pg.Client(postgres.url);
    await client.connect();
    await client.query(read(release, "postgres.sql")).finally(() => client.end());
    await expectSessionsToGoOn(release, { database: { DUET_DATABASE_URL: postgres.url } });
  });
});

test("a history that the workflow would not have made fails to replay", async () => {
  const changed = read(releases[0], "histories/waiting.json").replace('"name":"runTurn"', '"name":"other"');
  await expect(replay(changed)).rejects.toThrow(/nondeterminism/i);
});

test("every schema version has a recorded database", () => {
  const recorded = releases.map((release) => Number(read(release, "sqlite.sql").match(/'schema_version', '(\d+)'/)[1]));
  expect(new Set(recorded)).toEqual(new Set(Array.from({ length: SCHEMA_VERSION }, (_, index) => index + 1)));
});

test("a database of a later version is refused", async () => {
  const later = `${read(releases[0], "sqlite.sql")} update settings set value = '999' where key = 'schema_version'`;
  await expect(connect({ dataDir: join(restoreSqlite(later), ".duet"), env: {} })).rejects.toMatchObject({
    code: "store_too_new",
  });
});
