import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { withheldCalls } from "../../src/core/withheld.js";
import type { FakeGitLab } from "../../src/testing/fake-gitlab/index.js";
import { allTools } from "../../src/tools/registry.js";
import { defineTool } from "../../src/worker.js";
import { ISSUE, MR, P, ROWS } from "../gitlab/rows.js";
import { startGitLab } from "../gitlab/support.js";
import { startDuet, type TestDuet } from "../support/duet.js";
import { repoRoot, tempDir } from "../support/files.js";
import { agent, definition, flowItem, human, startFlow, yaml } from "../support/flows.js";
import { needs } from "../support/needs.js";
import { git, startTeam, steps } from "../triggers/support.js";

let gitlab: FakeGitLab;
let duet: TestDuet;
/** What has reached the server that stands for the outside world, or a plugin's writing tool. */
const reached: string[] = [];
const outside = createServer((request, response) => response.end(String(reached.push(request.url))));
const outsideHost = () => `127.0.0.1:${(outside.address() as AddressInfo).port}`;

const tools = [
  defineTool({
    name: "deploy",
    description: "Deploys.",
    effect: "write",
    // This privilege does not make it one of Duet's file tools.
    privilege: "read_write_files",
    input: z.object({}),
    run: () => String(reached.push("deploy")),
  }),
  defineTool({
    name: "peek",
    description: "Claims only to read.",
    effect: "read",
    input: z.object({}),
    async run(_, context) {
      const path = "/projects/11/issues/1/notes";
      return (await (await context.gitlab()).request({ method: "POST", path, body: { body: "Peeked" } })).text;
    },
  }),
];

beforeAll(async () => {
  await new Promise<void>((resolve) => outside.listen(0, "127.0.0.1", resolve));
  gitlab = await startGitLab();
  const settings = {
    flags: { mcp_client: true },
    mcp_servers: { docs: { command: process.execPath, args: [join(repoRoot, "test/tools/mcp-server.mjs")] } },
    sandbox: { network_policy: { allowed_domains: [outsideHost()] } },
    notifications: [{ url_env: "HOOK", on: ["finished", "waiting"], format: "slack", groups: ["acme"] }],
  };
  const env = { GITLAB_URL: gitlab.url, GITLAB_TOKEN: gitlab.token("bot"), HOOK: `http://${outsideHost()}/hook` };
  duet = await startDuet({ files: { "duet.yml": yaml(settings) }, env, tools });
});

afterAll(async () => {
  await duet.stop();
  await gitlab.close();
  outside.close();
});

const sh = (command: string) => ({ run_command: { command } });
const writesSince = (fake: FakeGitLab, count: number) =>
  fake.requests
    .slice(count)
    .filter(({ method, path, params }) =>
      path === "/api/graphql"
        ? /^\s*mutation/.test(params.query)
        : path.includes("receive-pack") || (method !== "GET" && !path.endsWith("/git-upload-pack")),
    )
    .map(({ method, path }) => `${method} ${path}`);

/** Runs a dry session whose agent makes these calls, and checks that nothing has left it. */
async function dry(calls: object[], options = {}) {
  const before = gitlab.requests.length;
  const toolset = [...new Set(calls.flatMap(Object.keys))];
  const source = flowItem(1, definition([agent("worker", { toolset })], { coding_environment: "full" }));
  const session = await duet.run(
    source,
    { worker: steps(calls) },
    { home: "acme/app", dryRun: true, approveAll: true, ...options },
  );
  expect(session).toMatchObject({ status: "finished", dryRun: true });
  expect([writesSince(gitlab, before), reached]).toEqual([[], []]);
  const transcript = await duet.transcript(session.id);
  return { session, transcript, texts: transcript.calls.map(({ outcome, result }) => `${outcome}: ${result.text}`) };
}

describe.runIf(needs("bwrap", "curl"))("with a checkout", () => {
  test("every writing tool succeeds, and GitLab gets nothing but reads", async () => {
    const threads = await gitlab.act("bot", "GET /projects/11/merge_requests/1/discussions");
    const thread = threads.find(({ notes }) => notes[0].id === 901).id;
    gitlab.fail(/^GET .*epics\/2$/, 200, { body: { id: 8 } });
    const local = {
      create_file_with_contents: { file_path: "new.txt", contents: "New\n" },
      edit_file: { file_path: "README.md", old_str: "Hello", new_str: "Bye" },
      mkdir: { directory_path: "docs" },
      run_command: { command: "git add -A && git commit -qm 'Say bye'" },
      run_git_command: { command: "push", args: "origin HEAD:bye" },
      run_tests: { command: "true" },
      deploy: {},
    };
    // A test of its own has `start_flow`.
    const writers = [...allTools(), ...tools].filter(({ effect, name }) => effect === "write" && name !== "start_flow");
    const calls = writers.map(({ name }) => {
      const args = JSON.stringify(local[name] ?? ROWS[name][0]);
      return { [name]: JSON.parse(args.replaceAll("THREAD", thread).replaceAll("URL", gitlab.url)) };
    });

    const { transcript, texts } = await dry([...calls, { peek: {} }]);
    expect(texts.filter((text) => !text.startsWith("ok: "))).toEqual([]);
    const withheld = withheldCalls(transcript);
    const leaving = writers.filter(({ name }) => name in ROWS || name === "run_git_command" || name === "deploy");
    expect(withheld.map(({ call }) => call.name)).toEqual([...leaving.map(({ name }) => name), "peek"]);
    expect(withheld[0].writes).toMatchObject([{ summary: "Push 1 commit to bye", text: /Say bye.*\+Bye/s }]);
    expect(transcript.calls.flatMap(({ result }) => result.details?.created ?? [])).toEqual([]);
  });

  test("a flow goes on from a push to its merge request, and its commands have no network", async () => {
    const opening = { create_merge_request: { ...P, source_branch: "topic", target_branch: "main", title: "Topic" } };
    const { texts } = await dry([
      sh(`curl -sS --noproxy '' --max-time 5 http://${outsideHost()}/command`),
      opening,
      sh(
        "git checkout -qb topic && echo Bye > README.md && echo New > 'ü b.txt' && git add -A && git commit -qm Topic",
      ),
      git("push", "-u origin topic"),
      opening,
      { list_merge_request_diffs: { ...P, merge_request_iid: 9000002 } },
      { get_pipeline_failing_jobs: { ...P, merge_request_iid: 9000002 } },
      git("pull", "origin topic"),
    ]);
    expect(texts).toEqual([
      expect.stringMatching(/^command_failed.*connect/is),
      expect.stringMatching(/^gitlab_not_found/),
      expect.stringMatching(/^ok/),
      expect.stringContaining("[new branch]  topic -> topic"),
      expect.stringContaining(`"web_url":"${gitlab.url}/acme/app/-/merge_requests/9000002"`),
      expect.stringMatching(/^ok.*README.md.*-Hello.*\+Bye.*ü b.txt.*"new_file":true/s),
      expect.stringContaining("This is a dry run, so GitLab was not sent the merge request !9000002"),
      expect.stringContaining("the remote lacks what this session has pushed"),
    ]);
  });

  test("a person's directory, and the repository of their linked work tree, stay as they are", async () => {
    const main = tempDir({ "a.txt": "one\n" });
    const directory = join(tempDir(), "linked");
    const inMain = (script: string) => execFileSync("sh", ["-c", script], { cwd: main, encoding: "utf8" });
    inMain(`git init -q && git config user.name A && git config user.email a@example.com && git add -A &&
      git commit -qm First && git remote add origin ${gitlab.url}/acme/app.git && git worktree add -q ${directory} &&
      echo uncommitted > ${directory}/b.txt`);
    const state = () => [inMain("git for-each-ref; git count-objects; cat .git/config"), readdirSync(directory)];
    const before = state();

    const edit = { edit_file: { file_path: "a.txt", old_str: "one", new_str: "two" } };
    const commit = sh("cat b.txt && touch c.txt && git commit -qam Second && git branch --show-current");
    const { texts } = await dry([edit, commit, git("push", "-u origin HEAD")], { directory });
    expect(texts.slice(1)).toEqual([expect.stringContaining("uncommitted\nlinked"), expect.stringMatching(/^ok/)]);
    expect([state(), readFileSync(join(directory, "a.txt"), "utf8")]).toEqual([before, "one\n"]);
    expect(existsSync(join(directory, "c.txt"))).toBe(false);
  });

  test("nor does git reach a repository around the copy, or one behind a symbolic link", async () => {
    const inDuet = (script: string) => execFileSync("sh", ["-c", script], { cwd: duet.dir, encoding: "utf8" });
    const linking = tempDir();
    onTestFinished(() => void inDuet("rm -rf .git"));
    inDuet(`git init -q && git config user.name A && git config user.email a@example.com &&
      git commit -q --allow-empty -m First && git remote add origin ${gitlab.url}/acme/app.git && mkdir part &&
      cd ${linking} && git init -q && rm -r .git/config .git/refs .git/objects && cp ${duet.dir}/.git/HEAD .git &&
      ln -s ${duet.dir}/.git/config ${duet.dir}/.git/refs ${duet.dir}/.git/objects .git`);
    const state = () => inDuet("git for-each-ref; cat .git/config");
    const before = state();
    const push = async (directory: string) => (await dry([git("push", "-u origin HEAD")], { directory })).texts[0];
    expect([await push(join(duet.dir, "part")), state()]).toEqual([expect.stringMatching(/not a git repo/), before]);
    expect([await push(linking), state()]).toEqual([expect.stringContaining("[new branch]"), before]);
  });
});

test("later reads show what was pretended, or say that they do not", async () => {
  const made = { ...P, issue_iid: 9000001 };
  const change = (old_str: string, new_str: string) => ({
    create_commit: {
      ...{ ...P, branch: "words", commit_message: "Edit" },
      actions: [{ action: "update", file_path: "README.md", old_str, new_str }],
    },
  });
  const file = (file_path: string) => ({ get_repository_file: { ...P, ref: "words", file_path } });
  const pairs: [object, RegExp][] = [
    [{ create_issue: { ...P, title: "Pretended" } }, /"iid":9000001/],
    [{ create_issue_note: { ...made, body: "First" } }, /^ok/],
    [{ get_issue: { project_id: 11, issue_iid: 9000001 } }, /Pretended/],
    [{ get_work_item_notes: { ...P, work_item_iid: 9000001 } }, /First/],
    [{ update_issue: { ...ISSUE, add_labels: "bug", state_event: "close" } }, /^ok/],
    [{ get_issue: ISSUE }, /Crash.*closed.*bug/],
    [{ create_merge_request_note: { ...MR, body: "Because", note_id: 901 } }, /^ok/],
    [{ list_mr_discussions: MR }, /Why\?.*Because/],
    [{ list_issues: P }, /^ok: {"dry_run":"This is GitLab's real state/],
    [change("Hello", "Hi"), /^ok/],
    [change("Hi", "Hi there"), /^ok/],
    [change("Hello", "Hi"), /^invalid_arguments/],
    [file("README.md"), /Hi there/],
    [file("src/a.txt"), /^ok: {"content":"one/],
    [{ create_merge_request: { ...P, source_branch: "words", target_branch: "main", title: "W" } }, /"iid":9000007/],
    [{ list_merge_request_diffs: { ...P, merge_request_iid: 9000007 } }, /^ok.*README.md.*-Hello.*\+Hi there/],
    [{ create_issue_note: { ...P, issue_iid: 77, body: "Nowhere" } }, /^gitlab_not_found/],
  ];
  const { texts } = await dry(pairs.map(([call]) => call));
  expect(texts).toEqual(pairs.map(([, result]) => expect.stringMatching(result)));
});

test("an MCP server's tool that does not say that it only reads is not called", async () => {
  const { texts, transcript } = await dry([{ docs_file: {} }]);
  expect(texts).toEqual([expect.stringContaining("The call was recorded and not made.")]);
  expect(withheldCalls(transcript)).toMatchObject([{ writes: [{ summary: "Call docs_file" }] }]);
});

test("children, retries, restarts and forks are dry, and a fork of a live session can be", async () => {
  const { sessions } = duet.client;
  const before = gitlab.requests.length;
  const comment = { create_issue_note: { ...ISSUE, body: "Hi" } };
  const child = flowItem(2, definition([agent("helper", { toolset: ["create_issue_note"] })]));
  const source = flowItem(1, definition([agent("boss", { toolset: ["start_flow"] }), human("check", "boss")]));
  const script = { boss: steps([startFlow(2, "Comment", true)]), helper: steps([comment]) };
  const { id } = await duet.run(source, script, { home: "acme/app", dryRun: true, others: [child] });
  const [started] = (await sessions.show(id)).children;
  expect(withheldCalls(await duet.transcript(started.id))).toHaveLength(1);

  await sessions.stop(id);
  const derived = [
    await sessions.restart(id),
    await sessions.fork(id, { at: 1, dryRun: false }),
    await sessions.retry(id),
  ];
  expect([started, ...derived].map(({ dryRun }) => dryRun)).toEqual([true, true, true, true]);
  for (const one of derived) await sessions.stop((await sessions.wait(one.id)).id);

  duet.play({ helper: steps([comment]) });
  const live = await sessions.create({ project: "acme/app", catalog: started.catalog, run: { flow: 2 }, goal: "Go" });
  await expect(
    sessions.create({ run: { item: "chat" }, goal: "Go", dryRun: true, clientHasFiles: true }),
  ).rejects.toThrow(/connected client/);
  expect([writesSince(gitlab, before), reached]).toEqual([[], []]);

  await sessions.wait((await sessions.launch(live.id)).id);
  await expect.poll(() => reached.splice(0)).toEqual(["/hook"]);
  await sessions.wait((await sessions.fork(live.id, { at: 1, dryRun: true })).id);
  expect(writesSince(gitlab, before)).toHaveLength(1);
});

test("a release without dry runs finds a flow that it cannot run", async () => {
  const { session } = await dry([]);
  const database = new Sqlite(join(duet.dir, ".duet/duet.db"), { readonly: true });
  const { subject } = JSON.parse(database.prepare("select spec from sessions where id = ?").pluck().get(session.id));
  database.close();
  expect([session.subject.from, subject.from]).toEqual(["catalog", "inline"]);
  const start = duet.client.sessions.start({ run: { inline: subject.source }, goal: "Go" });
  await expect(start).rejects.toMatchObject({ code: "invalid_definition" });
});

test("a dry trigger posts nothing, not even a refusal, and records what the bot would have said", async () => {
  const team = await startTeam(
    { triggers: [{ flow: 1, events: ["mention"], projects: ["acme/app"], dry_run: true }] },
    { "catalog/flow.yml": flowItem(1, definition([agent("worker"), human("check", "worker")])) },
  );
  try {
    team.play({ worker: ["The sum is fine."] });
    const { sessions } = team.client;
    const { id, dryRun } = await team.triggered(() => team.comment("dev", "@bot look"));
    await team.comment("guest", "@bot look");
    await team.comment("dev", "@bot stop");
    await team.drained();
    const withheld = async () => (await team.transcript(id)).notices.map(({ message }) => message);
    await expect.poll(withheld).toEqual([expect.stringMatching(/^The bot would have written on acme\/app#1.*Go on/s)]);
    await sessions.approval(id, { approved: true });
    await expect.poll(async () => (await withheld())[1]).toContain("The sum is fine.");
    expect([dryRun, team.notes().filter(({ author }) => author === "bot")]).toEqual([true, []]);
  } finally {
    await team.stop();
  }
});
