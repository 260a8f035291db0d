import { expect, onTestFinished, test } from "vitest";
import { startFakeGitLab } from "../../src/testing/fake-gitlab/index.js";
import { yaml } from "../support/flows.js";
import { startServer } from "../support/server.js";
import { APP, httpTransport, mcpClient, PLANNER } from "./client.js";

/** Duet with its users from a fake GitLab, and a client that has signed in with dev's own GitLab token. */
async function setUp(flag: boolean) {
  const gitlab = await startFakeGitLab({
    users: { dev: {}, bot: { bot: true } },
    projects: {
      "acme/app": {
        id: 11,
        members: { dev: "developer", bot: "developer" },
        files: { "sum.js": "a - b\n" },
        branches: { fix: { files: { "sum.js": "a + b\n" } } },
        issues: [{ title: "The sum is wrong" }],
      },
    },
  });
  onTestFinished(() => gitlab.close());
  const server = await startServer({
    files: { "duet.yml": yaml({ directory: "gitlab", flags: { mcp_duo_agent_sessions_on_workhorse: flag } }) },
    env: { GITLAB_URL: gitlab.url, GITLAB_TOKEN: gitlab.token("bot") },
  });
  onTestFinished(() => server.stop());
  const mcp = await mcpClient(httpTransport(server, gitlab.token("dev")));
  return { server, mcp, project: gitlab.project("acme/app"), home: `${gitlab.url}/acme/app` };
}

const ISSUE = { project_id: 11, issue_iid: 1 };

test.each([
  [true, "workhorse"],
  [false, "ci"],
])(
  "with the flag %s, Planner reads an issue and posts one approved note as the caller, on %s",
  async (flag, runtime) => {
    const { server, mcp, project, home } = await setUp(flag);
    server.play({
      Planner: [
        { call: { get_issue: ISSUE } },
        { call: { create_issue_note: { ...ISSUE, body: "Two steps." } } },
        "Posted.",
      ],
    });

    const asking = await mcp.run(PLANNER);
    expect(asking).toMatchObject({ requests: [{ tool: { name: "create_issue_note" } }], created_notes: [] });
    expect(server.requests[1].messages.at(-1)?.text).toContain("The sum is wrong");
    expect(project.notes()).toEqual([]);

    const done = await mcp.answer(asking.workflow_id, true);
    expect(project.notes()).toMatchObject([{ on: "#1", author: "dev", body: expect.stringContaining("Two steps.") }]);
    expect(done).toMatchObject({
      answer: "Posted.",
      created_notes: [{ body: "Two steps.", url: expect.stringMatching(`^${home}/-/issues/1#note_\\d+$`) }],
    });
    expect((await server.client.sessions.get(asking.workflow_id)).runtime).toBe(runtime);
  },
);

test("a dry run says what it would have written", async () => {
  const { server, mcp, project } = await setUp(true);
  server.play({ Planner: [{ call: { create_issue_note: { ...ISSUE, body: "Two steps." } } }, "Posted."] });
  const { workflow_id } = await mcp.run({ ...PLANNER, dry_run: true });
  expect(await mcp.answer(workflow_id, true)).toMatchObject({
    dry_run: true,
    created_notes: [],
    withheld_writes: [{ workflow_id, tool: "create_issue_note" }],
    text: expect.stringMatching(/a dry run.*Not made: create_issue_note/s),
  });
  expect(project.notes()).toEqual([]);
});

test("get_duo_session lists what the session created, not what failed, and cuts long lists", async () => {
  const { server, mcp, home } = await setUp(true);
  const issues = Array.from({ length: 21 }, () => ({ create_issue: { ...APP, title: "A part" } }));
  const mergeRequest = { create_merge_request: { ...APP, title: "Fix", source_branch: "fix", target_branch: "main" } };
  server.play({
    "GitLab Duo": [
      { calls: [mergeRequest, { create_issue_note: { ...ISSUE, issue_iid: 99, body: "Lost" } }] },
      {
        calls: [
          { create_merge_request_note: { url: `${home}/-/merge_requests/1/diffs`, body: "x".repeat(200) } },
          ...issues,
        ],
      },
      "Done.",
    ],
    Planner: [
      {
        calls: [
          { create_work_item: { ...APP, title: "A task", type_name: "Task" } },
          { create_work_item_note: { ...APP, work_item_iid: 1, body: "See the task" } },
        ],
      },
      "Done.",
    ],
  });

  const { workflow_id } = await mcp.run({ ...APP, agent: "chat", goal: "Go" });
  await mcp.answer(workflow_id, true);
  const done = await mcp.answer(workflow_id, true);
  expect(done).toMatchObject({
    created_merge_requests: [{ title: "Fix", url: `${home}/-/merge_requests/1` }],
    created_notes: [{ body: `${"x".repeat(159)}…`, url: expect.stringContaining(`${home}/-/merge_requests/1#note_`) }],
    created_work_items: Array(20).fill({ title: "A part", url: expect.stringContaining(home) }),
    artifacts_truncated: ["created_work_items"],
    artifact_limit: 20,
    text: expect.stringContaining(`Created "Fix" ${home}/-/merge_requests/1`),
  });
  expect(await mcp.answer((await mcp.run(PLANNER)).workflow_id, true)).toMatchObject({
    created_work_items: [{ title: "A task", url: expect.stringContaining(home) }],
    created_notes: [{ body: "See the task", url: expect.stringMatching(`^${home}/-/issues/1#note_\\d+$`) }],
  });
});
