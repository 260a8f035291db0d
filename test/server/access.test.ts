import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createApp, ROUTES } from "../../src/server/app.js";
import { listen } from "../../src/server/index.js";
import { acceptanceCopy } from "../support/duet.js";
import { startServer, type TestServer, tokenOf } from "../support/server.js";
import { API, consumerOf, outcome, RELEASE_SCRIPT, wire } from "./wire.js";

let server: TestServer;
/** A session of the developer's that waits. */
let waiting: { id: number; workflowId: string };

beforeAll(async () => {
  server = await startServer({ dir: acceptanceCopy(), env: { DUET_PUBLIC_URL: "https://duet.example.com" } });
  server.play(RELEASE_SCRIPT);
  const params = { ...(await consumerOf(server, 100)), goal: "Confidential goal" };
  waiting = await wire(server).run(params);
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

/** What signed-in users get from each route is in rights.test.ts. */
function attempt({ method, path }: (typeof ROUTES)[number], credentials: Record<string, string>) {
  const headers = { ...credentials, ...(path.endsWith("/ws") && HANDSHAKE) };
  return send(
    method,
    path.replace(":id", String(waiting.id)),
    headers,
    method === "GET" || method === "DELETE" ? undefined : "{}",
  );
}

async function everything() {
  const { sessions, catalog } = server.client;
  return [await sessions.list(), await sessions.entries(waiting.id), await catalog.list(), server.requests.length];
}

test("no route leaks or changes anything without a token, or with a wrong one", async () => {
  const before = await everything();
  const refusals: Record<string, string>[] = [{}, { authorization: "Bearer wrong" }, { "private-token": "wrong" }];
  for (const route of ROUTES) {
    for (const { status, text } of await Promise.all(refusals.map((headers) => attempt(route, headers)))) {
      expect([route.name, status]).toEqual([route.name, 401]);
      expect(text).not.toMatch(/Confidential|Release|Reviewed and|Note writer/);
    }
  }
  expect(await everything()).toEqual(before);
});

test("whatever else is mounted under /api needs a token too", async () => {
  const mounted = createApp(server.client, "127.0.0.1").routes.filter(({ path }) => path.startsWith("/api/"));
  for (const { method, path } of [...mounted, { method: "GET", path: "/api/v4/unknown" }]) {
    const { status } = await send(method === "ALL" ? "POST" : method, path.replace(/:\w+|\*/g, "1"), {});
    expect([path, status]).toEqual([path, 401]);
  }
});

test("with sharing off, a maintainer of the same project cannot reach the session on a WebSocket", async () => {
  const before = await everything();
  const turn = await wire(server, "maintainer").turn(waiting.id, { approval: { approval: {} } });
  expect(turn).toMatchObject({ code: 4403, reason: `There is no session ${waiting.id}.`, checkpoints: [] });
  expect(
    (await send("GET", `${API}/ws?workflow_id=${waiting.id}`, { ...bearer("maintainer"), ...HANDSHAKE })).status,
  ).toBe(404);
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
  expect(operations.map(({ operationId }) => operationId).sort()).toEqual(ROUTES.map(({ name }) => name).sort());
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
