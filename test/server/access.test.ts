import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createApp, ROUTES } from "../../src/server/app.js";
import { listen } from "../../src/server/index.js";
import { acceptanceCopy } from "../support/duet.js";
import { agentItem } from "../support/flows.js";
import { startServer, type TestServer, tokenOf } from "../support/server.js";
import { API, consumerOf, outcome, RELEASE_SCRIPT, wire } from "./wire.js";

let server: TestServer;
/** The developer's: one that waits, and one that was stopped. */
let waiting: { id: number; workflowId: string };
let stopped: number;

beforeAll(async () => {
  server = await startServer({ dir: acceptanceCopy(), env: { DUET_PUBLIC_URL: "https://duet.example.com" } });
  server.play(RELEASE_SCRIPT);
  const params = { ...(await consumerOf(server, 100)), goal: "Confidential goal" };
  waiting = await wire(server).run(params);
  stopped = (await server.client.sessions.stop(await wire(server).create(params))).id;
});
afterAll(() => server.stop());

const HANDSHAKE = {
  ...{ connection: "Upgrade", upgrade: "websocket" },
  ...{ "sec-websocket-version": "13", "sec-websocket-key": "dGhlIHNhbXBsZSBub25jZQ==" },
};

/** Unlike fetch, this sends any header. */
async function send(method: string, path: string, headers: Record<string, string>, body?: string) {
  const sent = request(server.url + path, { method, headers, agent: false }).end(body);
  const [response, socket] = await Promise.race([once(sent, "response"), once(sent, "upgrade")]);
  socket?.destroy();
  return { status: response.statusCode as number, text: socket ? "" : await text(response) };
}

const bearer = (user: string) => ({ authorization: `Bearer ${tokenOf(user)}` });

/** By route: what another user gets, and a well-formed request that is aimed at the developer's things. */
const ATTEMPTS: Record<string, [status: number, params?: () => object]> = {
  listAgentPrivileges: [200],
  getDirectAccess: [404, () => ({ project_id: 11 })],
  getProject: [404, () => ({ id: 11 })],
  createWorkflow: [404, () => ({ project_id: 11, workflow_definition: "chat", goal: "x", start_workflow: true })],
  createAgentWorkflow: [403, () => ({ project_id: 21, workflow_definition: "chat", goal: "x" })],
  listWorkflows: [200],
  getWorkflow: [404],
  updateWorkflow: [404, () => ({ status_event: "stop" })],
  resumeWorkflow: [404, () => ({ human_approval: true })],
  restartWorkflow: [404, () => ({ id: stopped })],
  getTrace: [404],
  getCatalogItems: [404],
  executeWorkflow: [404, () => ({ approval: { approval: {} } })],
  connectWorkflow: [404, () => ({ workflow_id: waiting.id })],
  getUser: [200],
  startSession: [404, () => ({ run: { flow: 100 }, project: 21, goal: "x" })],
  listSessions: [200, () => ({ user: "developer" })],
  findSession: [404, () => ({ workflowId: waiting.workflowId })],
  pruneSessions: [403, () => ({ olderThanMs: 0 })],
  getSession: [404],
  showSession: [404],
  outlineSession: [404],
  listEntries: [404],
  followSession: [404],
  sendInput: [404, () => ({ text: "x" })],
  sendApproval: [404, () => ({ approved: true })],
  stopSession: [404],
  retrySession: [404, () => ({ id: stopped })],
  forkSession: [404, () => ({ at: 1 })],
  listItems: [200],
  listFoundational: [200],
  publishItem: [
    409,
    () => ({ file: "a.yml", source: agentItem(42, "Mine", { version: "2.0.0", project: "globex/site" }) }),
  ],
  showItem: [404, () => ({ id: 100 })],
  outlineItem: [404, () => ({ item: 100 })],
  enableItem: [404, () => ({ id: 100, place: "globex/site" })],
  disableItem: [404, () => ({ id: 100, place: "acme/app" })],
  deleteItem: [404, () => ({ id: 100 })],
  listAuditEvents: [403],
  signInBrowser: [200],
  signOutBrowser: [204],
  getOpenApi: [200],
};

function attempt({ name, method, path }: (typeof ROUTES)[number], credentials: Record<string, string>) {
  const { id = waiting.id, ...params }: Record<string, unknown> = { ...ATTEMPTS[name]?.[1]?.() };
  const headers = {
    ...credentials,
    "x-gitlab-duo-workflow-id": String(waiting.id),
    ...(path.endsWith("/ws") && HANDSHAKE),
  };
  const url = path.replace(":id", String(id));
  return method === "GET" || method === "DELETE"
    ? send(method, `${url}?${new URLSearchParams(params as Record<string, string>)}`, headers)
    : send(method, url, headers, JSON.stringify(params));
}

async function everything() {
  const { sessions, catalog } = server.client;
  return [await sessions.list(), await sessions.entries(waiting.id), await catalog.list(), server.requests.length];
}

describe.each(ROUTES)("$name", (route) => {
  test("leaks nothing and changes nothing without a token, with a wrong one or with another user's", async () => {
    const before = await everything();
    const refusals: Record<string, string>[] = [{}, { authorization: "Bearer wrong" }, { "private-token": "wrong" }];
    const answers = await Promise.all([...refusals, bearer("outsider")].map((headers) => attempt(route, headers)));
    expect(answers.map(({ status }) => status)).toEqual([401, 401, 401, ATTEMPTS[route.name]?.[0]]);
    for (const { text } of answers) expect(text).not.toMatch(/Confidential|Release|Reviewed and|Note writer/);
    expect(await everything()).toEqual(before);
  });
});

test("whatever else is mounted under /api needs a token too", async () => {
  const mounted = createApp(server.client, "127.0.0.1").routes.filter(({ path }) => path.startsWith("/api/"));
  for (const { method, path } of [...mounted, { method: "GET", path: "/api/v4/unknown" }]) {
    const { status } = await send(method === "ALL" ? "POST" : method, path.replace(/:\w+|\*/g, "1"), {});
    expect([path, status]).toEqual([path, 401]);
  }
});

test("a maintainer of the same project cannot reach the session either, on a WebSocket as elsewhere", async () => {
  const before = await everything();
  const turn = await wire(server, "maintainer").turn(waiting.id, { approval: { approval: {} } });
  expect(turn).toMatchObject({ code: 4403, reason: `There is no session ${waiting.id}.`, checkpoints: [] });
  for (const route of ROUTES.filter(({ path }) => /(workflows|sessions)\/:id/.test(path))) {
    expect([route.name, (await attempt(route, bearer("maintainer"))).status]).toEqual([route.name, 404]);
  }
  expect(await everything()).toEqual(before);
});

test.each([
  [{ host: "duet.example.com", origin: "https://duet.example.com" }, 200],
  [{ origin: "https://duet.example.com" }, 200],
  [{ host: "localhost:8080", origin: "http://localhost:8080" }, 200],
  [{ host: "[::1]:8080" }, 200],
  [{ host: "other.example.com" }, 403],
  [{ host: "other.example.com", origin: "http://other.example.com" }, 403],
  [{ origin: "https://other.example.com" }, 403],
  [{ host: "localhost:8080", origin: "http://localhost:9090" }, 403],
  [{ origin: "null" }, 403],
])("the headers %j give %i", async (given, status) => {
  const headers = { ...bearer("developer"), ...(given as Record<string, string>) };
  expect((await send("GET", "/api/duet/v1/user", headers)).status).toBe(status);
  expect((await send("GET", `${API}/ws`, { ...headers, ...HANDSHAKE })).status).toBe(status === 200 ? 101 : status);
});

test("an offer of HTTP/2 is declined, and the request is served with its body", async () => {
  const headers = {
    ...bearer("developer"),
    connection: "Upgrade, HTTP2-Settings",
    upgrade: "h2c",
    "http2-settings": "",
  };
  const answer = await send("POST", `${API}/direct_access`, headers, '{"project_id": "acme/gone"}');
  expect(answer).toMatchObject({ status: 404, text: expect.stringContaining("acme/gone") });
});

test.each([
  ["{", 400, "The body is not JSON"],
  ["[]", 400, "must be a JSON object"],
  [`{"a":${"[".repeat(200_000)}${"]".repeat(200_000)}}`, 400, "nested too deeply"],
  ['\uFEFF{"project_id": 11}', 201, "gitlab_rails"],
])("body %# is answered with its cause", async (body, status, cause) => {
  const answer = await send("POST", `${API}/direct_access`, bearer("developer"), body);
  expect(answer).toMatchObject({ status, text: expect.stringContaining(cause) });
});

test("a body over the limit is refused before it is sent", async () => {
  const headers = { ...bearer("developer"), "content-length": String(4 * 1024 * 1024 + 1) };
  expect((await send("POST", `${API}/workflows`, headers, "{")).status).toBe(413);
});

test("a user's starts are limited across doors, and nobody else's", async () => {
  const guest = server.fetchAs("guest");
  const start = () => guest("/api/duet/v1/sessions", { json: { run: { flow: 100 }, project: 11 } });
  const create = () => guest(`${API}/workflows`, { json: { project_id: 21 } });
  const statuses = await Promise.all(
    Array.from({ length: 50 }, async (_, index) => (await outcome(index % 2 ? start() : create())).status),
  );
  expect(new Set(statuses)).toEqual(new Set([403, 404]));
  for (const refused of [await start(), await create()]) {
    expect([refused.status, refused.headers.get("retry-after")]).toEqual([429, expect.stringMatching(/^\d+$/)]);
  }
  await wire(server).create();
});

test("readiness needs no token, and is 503 until sessions can run", async () => {
  expect((await server.fetchAs()("/-/readiness")).status).toBe(200);
  const starting = await listen({ host: "127.0.0.1", port: 0 });
  for (const path of ["/-/readiness", `${API}/workflows`]) expect((await fetch(starting.url + path)).status).toBe(503);
  await starting.close();
});

test("the OpenAPI document has every route, with the parameters that it checks", async () => {
  const { body } = await outcome(server.fetchAs("guest")("/api/openapi.json"));
  const operations = Object.values<object>(body.paths).flatMap(Object.values);
  expect(operations.map(({ operationId }) => operationId).sort()).toEqual(Object.keys(ATTEMPTS).sort());
  expect(body.paths[`${API}/workflows/{id}/resume`].post).toMatchObject({
    parameters: [{ name: "id", in: "path", required: true, schema: { type: "integer" } }],
    requestBody: {
      content: {
        "application/json": {
          schema: { required: ["human_approval"], properties: { human_message: { maxLength: 2000 } } },
        },
      },
    },
    responses: { 201: { content: { "application/json": { schema: { properties: { id: { type: "integer" } } } } } } },
  });
});
