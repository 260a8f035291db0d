import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { Wire } from "../../chaos/wire.js";
import { connect } from "../../src/client.js";
import { marked } from "../../src/gitlab/notes.js";
import { scriptedModel } from "../../src/models/scripted-model.js";
import { listen } from "../../src/server/index.js";
import { startFakeGitLab } from "../../src/testing/index.js";
import { spawnCli } from "../support/cli.js";
import { tempDir, writeFiles } from "../support/files.js";
import { agent, definition, flowItem, yaml } from "../support/flows.js";
import { needs } from "../support/needs.js";
import { startPostgres } from "../support/postgres.js";
import { freePort } from "../support/processes.js";
import { startServer } from "../support/server.js";
import { temporalCli, temporalEnv } from "../support/temporal.js";
import { FILES, RELEASES, SCRIPT } from "../upgrade/situations.js";
import { APP, envFor, git, install, people, SEED, startTeam, steps } from "./support.js";

const edit = (old_str: string, new_str: string) => ({ edit_file: { file_path: "sum.js", old_str, new_str } });
const commit = (message: string) => ({ run_command: { command: `git commit -qam '${message}'` } });
const PUSH = git("push", "-u origin HEAD");

test.runIf(needs("bwrap"))(
  "a mention, a red pipeline and a reviewer's follow-up end in one branch, though the server is killed three times",
  async () => {
    const gitlab = await startFakeGitLab(SEED);
    onTestFinished(() => gitlab.close());
    const pipeline_fixer = steps([edit("a * b", "a + b"), git("commit", "-am 'Add, do not multiply'"), PUSH], "Added.");
    const script = (developer: unknown) => ({ "script.yml": yaml({ agents: { developer, pipeline_fixer } }) });
    const cwd = tempDir({
      ...script(
        steps([
          { get_issue: { ...APP, issue_iid: 1 } },
          edit("a - b", "a * b"),
          { run_command: { command: "git checkout -qb fix-sum && git commit -qam 'Do not subtract'" } },
          PUSH,
          { create_merge_request: { ...APP, source_branch: "fix-sum", target_branch: "main", title: "Fix the sum" } },
          { create_issue_note: { ...APP, issue_iid: 1, body: "Fixed in !2." } },
        ]),
      ),
      "duet.yml": yaml({
        directory: "gitlab",
        model: "script:script.yml",
        triggers: [
          { flow: "developer/v1", events: ["mention"], groups: ["acme"] },
          { flow: "fix_pipeline/v1", events: ["pipeline"], groups: ["acme"] },
        ],
        tool_rules: { run_git_command: "ask" },
        limits: { heartbeat_timeout: "3s" },
      }),
    });
    const port = await freePort();
    const env = { ...(await temporalEnv()), ...envFor(gitlab), DUET_PUBLIC_URL: `http://127.0.0.1:${port}` };
    const serve = async () => {
      for (const directory of ["mirrors", "checkouts"])
        rmSync(join(cwd, ".duet", directory), { recursive: true, force: true });
      const server = spawnCli(["serve", "--port", String(port)], { cwd, env });
      await server.waitFor(/Duet is ready/);
      return server;
    };
    await install(cwd, env);
    const { comment, notes, threadOf } = people(gitlab);
    const runPipeline = (status: "failed" | "success") =>
      gitlab.runPipeline("acme/app", { ref: "fix-sum", user: "bot", jobs: [{ name: "unit", status }] });

    // It dies having acknowledged the delivery, before it has done anything about it.
    let server = await serve();
    const stalled = gitlab.hang(/GET .*\/user$/);
    const request = await comment("dev", "@bot please fix this");
    await stalled;
    await server.kill();
    expect(gitlab.deliveries.map(({ status }) => status)).toEqual([202]);

    // It dies when GitLab has accepted the session's comment and Duet does not know.
    server = await serve();
    expect(await request.hears(2)).toContain("origin HEAD");
    const accepted = gitlab.hang(/POST .*issues\/1\/notes/);
    await request.reply("dev", "approve");
    await accepted;
    await server.kill();

    // It dies while the fix waits for approval with its edit in no commit, and a reviewer's request is queued.
    server = await serve();
    await runPipeline("failed");
    const fix = await threadOf(2, "merge_requests/2");
    expect(await fix.hears(2)).toMatch(/^@dev .*do not multiply/s);
    const review = await comment("peer", "@bot name them x and y", "merge_requests/2");
    await review.shows("Queued for `peer`");
    await server.kill();

    writeFiles(cwd, script(steps([edit("(a, b) => a + b", "(x, y) => x + y"), commit("Rename"), PUSH], "Renamed.")));
    await serve();
    await fix.reply("dev", "approve");
    await fix.hears(3);
    await fix.reply("dev", "approve");
    expect(await review.hears(2)).toMatch(/^@peer .*origin HEAD/s);
    await review.reply("peer", "approve");
    expect(await review.hears(3)).toContain("Renamed.");
    await runPipeline("success");

    const app = gitlab.project("acme/app");
    expect(app.branches()).toEqual(["fix-sum", "main", "topic"]);
    expect(app.commits("fix-sum").map(({ message }) => message.split("\n")[0])).toEqual(
      expect.arrayContaining(["Rename", "Add, do not multiply", "Do not subtract"]),
    );
    expect(app.files("fix-sum")["sum.js"]).toBe("export const sum = (x, y) => x + y;\n");
    expect(app.mergeRequests().slice(1)).toMatchObject([{ source_branch: "fix-sum", author: "bot" }]);
    expect(notes().filter(({ body }) => body.startsWith("Fixed in !2."))).toHaveLength(1);
    expect(request.said()).toEqual([expect.stringContaining("has finished. It opened !2."), expect.anything()]);
    // The bot's own thread no longer blocks the merge. The reviewer's thread is for the reviewer to resolve.
    expect([fix.isResolved(), review.isResolved()]).toEqual([true, false]);

    const { sessions, close } = await connect({ config: join(cwd, "duet.yml"), dataDir: join(cwd, ".duet"), env });
    onTestFinished(close);
    const all = (await sessions.list()).reverse();
    expect(all).toMatchObject([
      { status: "finished", user: "dev" },
      { status: "finished", user: "dev", parentId: 1, goal: expect.stringContaining("Push the fix to fix-sum itself") },
      { status: "finished", user: "peer", goal: expect.stringMatching(/please fix this.*opened !2.*answer: Added/s) },
    ]);
    const calls = (await Promise.all(all.map(({ id }) => sessions.transcript(id)))).flatMap(({ calls }) => calls);
    expect(calls.filter(({ result }) => result?.ok === false)).toEqual([]);

    // One workflow shows the whole of it, and no history of a trigger holds what people wrote.
    const listed = await temporalCli(env, "workflow", "list", "-o", "json", "-q", "WorkflowType STARTS_WITH 'gitlab'");
    const histories = new Map<string, string>();
    for (const { type, execution } of JSON.parse(listed.stdout)) {
      if (histories.has(type.name) && type.name === "gitlabEvents") continue;
      expect(histories.has(type.name)).toBe(false);
      const shown = await temporalCli(env, "workflow", "show", "-w", execution.workflowId, "--detailed");
      histories.set(type.name, shown.stdout);
    }
    expect(histories.get("gitlabConversation")).toMatch(
      /dev's comment on #1.*failed pipeline 41 of !2.*peer's comment/s,
    );
    expect(histories.get("gitlabEvents")).toContain("peer's comment on !2");
    expect([...histories.values()].join()).not.toMatch(/please fix|name them/);
  },
  240_000,
);

test.runIf(needs("postgres"))("servers that share a database start each session and post each note once", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  const team = await startTeam(
    { triggers: [{ flow: 1, events: ["mention"], groups: ["acme"] }] },
    { "catalog/1.yml": flowItem(1, definition([agent("helper")])) },
    { env: { DUET_DATABASE_URL: await postgres.createDatabase() } },
  );
  onTestFinished(team.stop);
  const second = await connect({ config: join(team.dir, "duet.yml"), dataDir: tempDir(), env: team.env });
  onTestFinished(second.close);
  const problems: string[] = [];
  const stops = [1, 2, 3].map(() => second.triggers.dispatch((problem) => problems.push(problem)));
  onTestFinished(() => Promise.all(stops.map((stop) => stop())));

  team.play({ helper: ["Hello."] });
  const threads = await Promise.all([1, 2, 3, 4, 5, 6].map((n) => team.comment("dev", `@bot task ${n}`)));
  for (const { payload, headers } of team.gitlab.deliveries)
    await second.triggers.receive(payload, headers["webhook-id"]);
  for (const thread of threads) await thread.hears(2);
  await Promise.all(stops.map((stop) => stop()));
  expect(threads.map(({ said }) => said().length)).toEqual([2, 2, 2, 2, 2, 2]);
  expect([(await second.sessions.list()).length, problems]).toEqual([6, []]);
});

test("what Duet 0.1.0 left pending is carried over, and what it had done is not done again", async () => {
  const gitlab = await startFakeGitLab(SEED);
  onTestFinished(() => gitlab.close());
  const { comment } = people(gitlab);
  const dir = tempDir({
    ...FILES,
    "duet.yml": yaml({
      ...parse(FILES["duet.yml"]),
      directory: "gitlab",
      triggers: [{ flow: 9, events: ["mention"], groups: ["acme"] }],
    }),
    "catalog/9.yml": flowItem(9, definition([agent("helper")])),
  });
  mkdirSync(join(dir, ".duet"));
  const released = new Sqlite(join(dir, ".duet/duet.db")).exec(
    readFileSync(join(RELEASES, "0.1.0/sqlite.sql"), "utf8"),
  );
  const storeId = released.prepare("select value from settings where key = 'id'").pluck().get();
  const add = (key: string, data: object | null, follows = {}) =>
    released.prepare("insert into backlog values (:key, :data, :due, 0, 0, :session, :session, :topic, :now)").run({
      key,
      data: JSON.stringify(data),
      due: data && 0,
      session: null,
      topic: null,
      now: Date.now(),
      ...follows,
    });
  const on = "/projects/11/issues/1";
  const venue = ({ id }: { id: string }) => ({ on, discussionId: id, confidential: false });
  const eventIn = ({ id }: { id: string }) => ({
    kind: "note",
    actor: "dev",
    project: { id: 11, path: "acme/app" },
    resource: { type: "issue", iid: 1, url: `${gitlab.url}/acme/app/-/issues/1`, confidential: false },
    note: { id: 1, text: "@bot left over", discussionId: id, internal: false },
  });

  const [following, pending, refused] = [
    await comment("dev", "One"),
    await comment("dev", "Two"),
    await comment("guest", "Three"),
  ];
  await following.reply("bot", marked("Session 1 has started.", `thread/${storeId}/1/started`));
  released.exec("update sessions set spec = json_set(spec, '$.door', 'trigger') where id = 1");
  add(
    "thread:1",
    { kind: "thread", sessionId: 1, venue: venue(following), told: ["started"] },
    { session: 1, topic: on },
  );
  add("delivery:pending", { kind: "delivery", event: eventIn(pending) });
  add("delivery:refused", { kind: "remark", venue: venue(refused), body: "No session was started." });
  add(`delivery:${createHash("sha256").update("seen-before").digest("hex").slice(0, 32)}`, null);
  released.close();

  const server = await startServer({
    dir,
    env: envFor(gitlab),
    model: scriptedModel({ agents: { ...SCRIPT, helper: ["Hello."] } }),
  });
  onTestFinished(server.stop);
  const { sessions, triggers } = server.client;
  const seen = { object_kind: "note", user: { username: "dev" }, issue: { iid: 1 } };
  const project = { id: 11, path_with_namespace: "acme/app", web_url: gitlab.url };
  await triggers.receive(
    { ...seen, project, object_attributes: { id: 2, note: "@bot again", discussion_id: refused.id } },
    "seen-before",
  );
  expect(await pending.hears(2)).toContain("Hello.");
  expect(await refused.hears(1)).toBe("No session was started.");

  // This Temporal does not have the session's workflow. The old comment says so, and the thread follows a retry.
  await following.shows("was stopped");
  await sessions.retry(1);
  expect(await following.hears(2)).toContain("needs your approval");
  await sessions.approval(1, { approved: true });
  expect(await following.hears(3)).toContain("has finished.\n\nDone.");
  expect((await sessions.list({ user: "dev" })).map(({ goal }) => goal.split("\n")[0])).toEqual([
    "Input: @bot left over",
  ]);
  expect(refused.said()).toHaveLength(1);
});

test("webhooks that arrive while Temporal is away are accepted, and handled in order when it is back", async () => {
  const team = await startTeam(
    { triggers: [{ flow: 1, events: ["mention"], groups: ["acme"] }] },
    { "catalog/1.yml": flowItem(1, definition([agent("helper")])) },
  );
  onTestFinished(team.stop);
  team.play({ helper: ["Hello."] });
  // The worker stays connected. The server is replaced by one that reaches Temporal through a wire that can be cut.
  await team.http.close();
  const wire = await Wire.to(`tcp://${team.env.TEMPORAL_ADDRESS}`);
  onTestFinished(() => wire.close());
  const env = { ...team.env, TEMPORAL_ADDRESS: new URL(wire.url).host };
  const duet = await connect({ config: join(team.dir, "duet.yml"), dataDir: join(team.dir, ".duet"), env });
  onTestFinished(duet.close);
  const http = await listen({ host: "127.0.0.1", port: Number(new URL(team.url).port) });
  onTestFinished(http.close);
  http.attach(duet);

  const outage = wire.cut(2000);
  const threads = [await team.comment("dev", "@bot first"), await team.comment("dev", "@bot second")];
  expect(team.gitlab.deliveries.map(({ status }) => status)).toEqual([202, 202]);
  await outage;
  for (const thread of threads) await thread.hears(2);
  const goals = (await duet.sessions.list()).map(({ goal }) => goal.split("\n")[0]);
  expect(goals).toEqual(["Input: @bot second", "Input: @bot first"]);
});
