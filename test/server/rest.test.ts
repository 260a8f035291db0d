import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { acceptanceCopy, startDuet } from "../support/duet.js";
import { agent, agentItem, definition, flowItem, reference } from "../support/flows.js";
import { startServer, type TestServer } from "../support/server.js";
import { API, consumerOf, heldModel, lines, outcome, RELEASE_SCRIPT, said, wire } from "./wire.js";

let server: TestServer;
let api: ReturnType<typeof wire>;

beforeAll(async () => {
  const includes = [reference(50)];
  const dir = acceptanceCopy({
    "catalog/scout.yml": agentItem(50, "Scout"),
    "catalog/scouting.yml": flowItem(102, definition([agent("lead", { subagents: includes })], { include: includes })),
    "catalog/coding.yml": flowItem(103, definition([agent("coder")], { coding_environment: "full" })),
  });
  server = await startServer({ dir });
  api = wire(server);
});
afterAll(() => server.stop());

const wait = (id: number) => server.client.sessions.wait(id);

test("a catalog flow is started, read, approved and traced", async () => {
  server.play(RELEASE_SCRIPT);
  const params = { ...(await consumerOf(server, 100)), project_id: 11, start_workflow: true };
  const { status, body } = await api.post("/workflows", params);
  const { id } = body;
  expect([status, body]).toMatchObject([
    201,
    {
      ...{ project_id: 11, namespace_id: null, workflow_definition: "ai_catalog_agent", workload: null },
      ...{ web_url: `${server.url}/sessions/${id}`, title: "Release check" },
      goal: "Reviews a change, drafts its release note and asks for sign-off.",
    },
  ]);
  await wait(id);
  expect((await api.get(`/workflows/${id}`)).body).toMatchObject({
    status: "input_required",
    requests: [{ kind: "approval", text: "Release this? Reviewed and noted." }],
  });

  const resume = (json: object) => api.post(`/workflows/${id}/resume`, json);
  expect(await resume({})).toMatchObject({ status: 400, body: { error: "`human_approval` is missing." } });
  expect((await resume({ human_approval: true, human_message: "But" })).body.code).toBe("approval_with_message");
  expect((await resume({ human_approval: true, request_id: `${id}-1` })).status).toBe(409);
  expect((await resume({ human_approval: true })).status).toBe(201);
  expect(await wait(id)).toMatchObject({ status: "finished", answer: "Reviewed and noted." });
  expect((await resume({ human_approval: true })).body.message).toMatch(/^403 Forbidden - .*finished/);

  const trace = lines((await api.get(`/workflows/${id}/trace.jsonl`)).body);
  expect([trace[0].channel, trace.at(-1)]).toEqual(["goal", { channel: "status", value: "finished" }]);
  expect(trace).toContainEqual(expect.objectContaining({ channel: "ui_chat_log", content: "Reviewed and noted." }));
  const journal = (path: string) => api.get(path).then(({ body }) => body.includes('"channel":"journal"'));
  expect(await journal(`/workflows/${id}/trace.jsonl`)).toBe(false);
  expect(await journal(`/workflows/${id}/trace.jsonl?full=true`)).toBe(true);
});

test("a session whose own worker has left says how to answer it", async () => {
  const own = await startDuet({ dir: server.dir, env: server.env, taskQueue: "own" });
  own.play({ "GitLab Duo": ["Hi."] });
  const { sessions } = await own.client.as("developer");
  const { id } = await sessions.start({ project: "acme/app", run: { agent: "chat" }, goal: "Hello", taskQueue: "own" });
  await sessions.wait(id);
  await own.stop();
  const { status, body } = await api.post(`/workflows/${id}/resume`, { human_approval: true });
  expect([status, body.message]).toEqual([503, expect.stringContaining(`duet sessions show ${id}`)]);
});

test("nothing in a request sets the model, directory, queue or catalog, or waives approvals", async () => {
  const local = { model: "script:x.yml", directory: "/srv", taskQueue: "mine", catalog: "mine", approveAll: true };
  server.play({ "GitLab Duo": ["Hi."] });
  const { id } = await api.run(local);
  const session = await server.client.sessions.get(id);
  expect(session.catalog).toBe("shared");
  expect([session.model, session.directory, session.taskQueue, session.approveAll].filter(Boolean)).toEqual([]);

  const post = (path: string, json: object) => outcome(server.fetchAs("developer")(`/api/duet/v1${path}`, { json }));
  for (const [key, value] of Object.entries(local)) {
    const refusal = { status: 400, body: { message: expect.stringContaining(`\`${key}\` is not a known key`) } };
    expect(await post("/sessions", { run: { agent: "chat" }, project: 11, [key]: value })).toMatchObject(refusal);
    expect(await post(`/sessions/${id}/fork`, { at: 1, [key]: value })).toMatchObject(refusal);
  }
});

test.each([
  [{ project_id: "globex/site" }, 404, "project_not_found"],
  [{ project_id: null }, 400, "invalid_request"],
  [{ ai_catalog_item_consumer_id: 999 }, 404, "unknown_item"],
  [{ workflow_definition: "nope/v1" }, 400, "unknown_reference"],
  [{ agent_privileges: [9] }, 400, "invalid_parameters"],
  [{ agent_privileges: [2], pre_approved_agent_privileges: [4] }, 400, "invalid_request"],
  [{ goal: "x".repeat(65_537) }, 400, "goal_too_long"],
])("creation is refused, case %#", async (params, status, code) => {
  const asked = { project_id: 11, workflow_definition: "chat", ...params };
  expect(await api.post("/workflows", asked)).toMatchObject({ status, body: { code } });
});

test("parameters may come as a form, and the list pages", async () => {
  const guest = server.fetchAs("guest");
  const headers = { "content-type": "application/x-www-form-urlencoded" };
  const body = "project_id=acme%2Fapp&workflow_definition=chat&start_workflow=False&agent_privileges[]=2";
  const created = [];
  for (const _ of [1, 2, 3])
    created.push((await outcome(guest(`${API}/workflows`, { method: "POST", body, headers }))).body);
  expect(created[0]).toMatchObject({ status: "created", agent_privileges_names: ["read_only_gitlab"] });

  const first = await guest(`${API}/workflows?per_page=2&status=created&project_id=11`);
  const next = /<(.*)>; rel="next"/.exec(first.headers.get("link") ?? "")?.[1] ?? "";
  const second = await guest(next.slice(server.url.length));
  expect([await first.json(), await second.json()]).toEqual([[created[2], created[1]], [created[0]]]);
  expect(second.headers.has("link")).toBe(false);
});

test("catalog_items resolves the agents as they stand, and is 422 without a saved flow", async () => {
  const id = await api.create(await consumerOf(server, 102));
  const items = () => api.get(`/workflows/${id}/catalog_items`);
  const scout = { item_type: "agent", item_id: "50", version: "1.0.0" };
  expect((await items()).body).toMatchObject({
    schema_version: 1,
    item: {
      ...{ item_id: "102", definition: { version: "v1" }, sub_items_skipped_reason: null },
      sub_items: [{ ...scout, name: "Scout", definition: { prompt: "You are Scout.", toolset: [], mcp_tools: [] } }],
    },
  });
  await server.client.catalog.delete(50);
  expect((await items()).body.item.sub_items).toEqual([
    { ...scout, error: expect.objectContaining({ code: "unknown_item" }) },
  ]);
  await server.client.catalog.delete(102);
  expect(await items()).toMatchObject({ status: 404, body: { code: "root_item_not_readable" } });
  expect((await api.get(`/workflows/${await api.create()}/catalog_items`)).status).toBe(422);
});

test("status events start, stop and retry a session, and restart makes a new one", async () => {
  server.play({ "GitLab Duo": ["Hi."] });
  const id = await api.create();
  expect((await api.patch(id, "retry")).status).toBe(400);
  expect((await api.patch(id, "start")).status).toBe(200);
  expect(await wait(id)).toMatchObject({ status: "input_required", answer: "Hi." });
  expect((await api.post(`/workflows/${id}/restart`)).status).toBe(403);
  for (const _ of [1, 2]) expect((await api.patch(id, "stop")).body.status).toBe("stopped");

  const restarted = await api.post(`/workflows/${id}/restart`);
  expect(await wait(restarted.body.id)).toMatchObject({ id: id + 1, goal: "Hello", answer: "Hi." });
  expect((await api.post(`/workflows/${id}/restart`)).status).toBe(409);
  expect((await api.patch(id, "retry")).status).toBe(200);
  expect((await wait(id)).status).toBe("input_required");
});

test("agent_workflows joins the chain of a session of the caller's, under its limits", async () => {
  server.play({ "GitLab Duo": ["Hi."], relay: ["Relayed."] });
  const parent = await api.run();
  const params = { ...(await consumerOf(server, 101)), goal: "A part", start_workflow: true };
  const header = { "X-Gitlab-Duo-Workflow-Id": String(parent.id) };
  expect((await api.post("/agent_workflows", params)).status).toBe(403);
  const child = await api.post("/agent_workflows", params, header);
  expect(await wait(child.body.id)).toMatchObject({ parentId: parent.id, depth: 1, answer: "Relayed." });
  const more = () => api.post("/agent_workflows", { ...params, start_workflow: false }, header);
  for (const _ of [2, 3, 4, 5]) expect((await more()).status).toBe(201);
  expect(await more()).toMatchObject({ status: 403, body: { code: "trigger_breadth_exceeded" } });
});

test("execute streams a catalog flow to its pause, whatever definition or agents the request holds", async () => {
  server.play(RELEASE_SCRIPT);
  const id = await api.create(await consumerOf(server, 100));
  const forged = { item_id: "41", version: "1.0.0", name: "Risk reviewer", description: "x", prompt: "Forged" };
  const first = await api.post(`/workflows/${id}/execute`, {
    goal: "Drop the login form",
    flowConfig: definition([agent("Forged")]),
    catalog_items: { catalog_items_v1: { ai_catalog_agents: [forged] } },
  });
  const paused = lines(first.body).at(-1);
  expect(paused.newCheckpoint).toMatchObject({ status: "INPUT_REQUIRED", goal: "Drop the login form" });
  expect(said(paused)).toContain("agent: Reviewed and noted.");
  expect(JSON.stringify(server.requests)).not.toContain("Forged");

  expect((await api.post(`/workflows/${id}/execute`, { workflowID: String(id + 1) })).status).toBe(400);
  const second = await api.post(`/workflows/${id}/execute`, { approval: { approval: {} } });
  expect(lines(second.body).at(-1).newCheckpoint.status).toBe("FINISHED");
});

test("a session created for an editor but run by execute is admitted again, under the rules for CI", async () => {
  server.play({ coder: ["Coded."] });
  const id = await api.create({ ...(await consumerOf(server, 103)), environment: "ide" });
  expect(await server.client.sessions.get(id)).toMatchObject({ runtime: "workhorse", composite: false });
  expect((await api.post(`/workflows/${id}/execute?detached=true`)).status).toBe(202);
  expect(await wait(id)).toMatchObject({ runtime: "ci", composite: true, answer: "Coded." });
});

test("a concurrent turn gets 409 from execute and resume, and 1013 on the WebSocket", async () => {
  const { model, called, release } = heldModel();
  server.play(model);
  const id = await api.create();
  const running = api.post(`/workflows/${id}/execute`);
  await called;
  const conflict = { status: 409, body: { code: "turn_in_progress" } };
  expect(await api.post(`/workflows/${id}/execute`)).toMatchObject(conflict);
  expect(await api.post(`/workflows/${id}/resume`, { human_approval: false, human_message: "More" })).toMatchObject(
    conflict,
  );
  expect((await api.turn(id, { goal: "More" })).code).toBe(1013);
  release();
  expect(said(lines((await running).body).at(-1))).toEqual(["user: Hello", "agent: Released."]);

  const second = heldModel();
  server.play(second.model);
  const replies = ["A", "B"].map((human_message) =>
    api.post(`/workflows/${id}/resume`, { human_approval: false, human_message }),
  );
  expect((await Promise.all(replies)).map(({ status }) => status).sort()).toEqual([201, 409]);
  await second.called;
  expect(await api.post(`/workflows/${id}/execute`, { goal: "C" })).toMatchObject(conflict);
});

test("a caller who hangs up leaves the turn running, and can join it again", async () => {
  const { model, called, release } = heldModel();
  server.play(model);
  const id = await api.create();
  const hangUp = new AbortController();
  const execute = (signal?: AbortSignal) =>
    server.fetchAs("developer")(`${API}/workflows/${id}/execute`, { json: {}, signal });
  await Promise.all([execute(hangUp.signal), called]);
  hangUp.abort();
  const again = await vi.waitUntil(() => execute().then((response) => response.ok && response), 60_000);
  release();
  expect(said(lines(await again.text()).at(-1))).toEqual(["user: Hello", "agent: Released."]);
  expect(server.requests).toHaveLength(1);
});
