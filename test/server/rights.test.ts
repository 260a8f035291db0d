import { afterAll, beforeAll, expect, test } from "vitest";
import { createApp, ROUTES } from "../../src/server/app.js";
import { TOOL_NAMES } from "../../src/server/mcp/calls.js";
import { pages } from "../../src/server/pages.js";
import { agent, agentItem, definition, flowItem, human, yaml } from "../support/flows.js";
import { startServer, type TestServer, tokenOf } from "../support/server.js";
import { CALLERS, ROWS, type Target, WITHOUT_ROW } from "./rights-rows.js";
import { wire } from "./wire.js";

const SHARING = ["on", "off"] as const;
const goalIn = (project: string) => `Private goal in ${project}`;

let server: TestServer;
const sessionIn: Record<string, number> = {};
const evaluationIn: Record<string, number> = {};
let lastItem = 1;

beforeAll(async () => {
  // Every answer leads back to the sign-off, so one session in each project serves all the rows.
  const routers = [
    { from: "drafter", to: "sign_off" },
    {
      from: "sign_off",
      condition: { input: "context:sign_off.approval", routes: { reject: "end", default_route: "drafter" } },
    },
  ];
  const looping = definition([agent("drafter"), human("sign_off", "drafter")], { routers });
  const config = {
    catalog: "catalog",
    users: Object.fromEntries(CALLERS.map((name) => [name, { token_env: name, admin: name === "admin" }])),
    groups: { acme: { members: { owner: "developer", reader: "developer", approver: "maintainer" } } },
    projects: { "acme/on": { session_readers: "developer", session_approvers: "maintainer" }, "acme/off": {} },
    quotas: ["user", "project"].map((per) => ({ per, period: "month", tokens: 1e9 })),
    limits: { starts_per_minute: 1000 },
  };
  const placement = { project: "acme/on", visibility: "restricted", enabled_in: ["acme"] };
  server = await startServer({
    files: { "duet.yml": yaml(config), "catalog/1.yml": flowItem(1, looping, placement) },
    env: {
      ...Object.fromEntries(CALLERS.map((name) => [name, tokenOf(name)])),
      DUET_TEMPORAL_UI_URL: "https://ui.example",
    },
  });
  server.play({ "*": [{ say: "Private words.", repeat: "forever" }] });
  const { sessions } = await server.client.as("owner");
  for (const project of ["acme/on", "acme/off"])
    sessionIn[project] = (await sessions.start({ project, run: { flow: 1 }, goal: goalIn(project) })).id;
});
afterAll(() => server.stop());

/** Brings the project's session into the state that a row needs. */
async function targetIn(project: string, state?: string): Promise<Target> {
  const { sessions } = await server.client.as("owner");
  const spare = () => sessions.create({ project, run: { flow: 1 }, goal: goalIn(project) });
  const isNew = state?.startsWith("new");
  let session = await (isNew ? spare() : sessions.get(sessionIn[project]));
  if (!state && session.status === "stopped") await sessions.retry(session.id);
  if (!isNew) session = await sessions.wait(session.id);
  if (state?.endsWith("stopped")) session = await sessions.stop(session.id);
  async function spareItem() {
    const id = ++lastItem;
    await server.client.catalog.publish({ file: "a.yml", source: agentItem(id, `Spare ${id}`, { project }) });
    await server.client.catalog.enable({ itemId: id, place: project });
    return id;
  }
  async function evaluation() {
    const { evaluations } = await server.client.as("owner");
    evaluationIn[project] ??= (await evaluations.start({ sessions: [session.id] })).id;
    return evaluationIn[project];
  }
  return { project, id: session.id, workflowId: session.workflowId, spareItem, evaluation };
}

async function send(name: string, user: string, target: Target, given: object): Promise<[number, string]> {
  const route = ROUTES.find((one) => one.name === name);
  if (!route) {
    const json = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: given } };
    const headers = { accept: "application/json, text/event-stream" };
    const text = await (await server.fetchAs(user)("/api/v4/mcp", { json, headers })).text();
    const { result } = JSON.parse(/\{.*/.exec(text)[0]);
    return [result.isError ? result.structuredContent.error.status : 200, text];
  }
  if (route.path.endsWith("/ws")) {
    const turn = await wire(server, user).turn(target.id, given);
    return [turn.code === 1000 ? 200 : turn.code - 4000, JSON.stringify(turn)];
  }
  const { method, path } = route;
  const { id = target.id, ...params }: Record<string, string> = { ...given };
  const url = path.replace(":id", encodeURIComponent(id));
  const headers = { "x-gitlab-duo-workflow-id": String(target.id) };
  const response = await (method === "GET" || method === "DELETE"
    ? server.fetchAs(user)(`${url}?${new URLSearchParams(params)}`, { method, headers })
    : server.fetchAs(user)(url, { method, headers, json: params }));
  return [response.status, await response.text()];
}

async function stateOf({ id }: Target) {
  const { sessions, catalog } = server.client;
  const { status, requests, liveDescendants } = await sessions.get(id);
  const [newest] = await sessions.list({ limit: 1 });
  return [status, requests, liveDescendants, newest.id, await catalog.list()];
}

test("every route and MCP tool has a row in rights-rows.ts", () => {
  const named = new Set(Object.keys(ROWS).map((key) => key.split(":")[0]));
  expect([...named].sort()).toEqual([...ROUTES.map(({ name }) => name), ...TOOL_NAMES].sort());
  const declared = [...ROUTES, ...pages().routes].map(({ method, path }) => `${method} ${path}`);
  const mounted = createApp(server.client, "127.0.0.1").routes.map(({ method, path }) => `${method} ${path}`);
  expect([...new Set(mounted)].filter((one) => !declared.includes(one))).toEqual(WITHOUT_ROW);
});

test.each(Object.entries(ROWS))("%s", async (key, row) => {
  const found = { on: [], off: [] };
  for (const sharing of SHARING) {
    const project = `acme/${sharing}`;
    for (const [index, user] of CALLERS.entries()) {
      const expected = row.outcomes[sharing].split(" ")[index];
      const target = await targetIn(project, row.session);
      const params = (await row.params?.(target)) ?? {};
      const before = await stateOf(target);
      const [status, text] = await send(key.split(":")[0], user, target, params);
      const isList = row.outcomes.off.includes("empty");
      const sought = row.has?.(target) ?? goalIn(project);
      found[sharing].push(status >= 400 ? status : isList && !text.includes(sought) ? "empty" : "ok");

      if (expected !== "ok") expect(await stateOf(target), `what ${user} changed`).toEqual(before);
      if (user === "outsider") expect(text).not.toMatch(/Private (goal|words)|Flow 1/);
      if (user === "reader" || user === "approver") expect(text).not.toContain(goalIn("acme/off"));
      if (user !== "admin") expect(text).not.toContain("ui.example");
    }
  }
  expect({ on: found.on.join(" "), off: found.off.join(" ") }).toEqual(row.outcomes);
});

test("a view says what its caller may do, and gives only an admin the trace", async () => {
  const { id } = await targetIn("acme/on");
  const offered = {};
  for (const user of CALLERS.filter((name) => name !== "outsider")) {
    const { may, traceUrl } = await (await server.remote(user)).sessions.get(id);
    offered[user] = [...Object.keys(may).filter((right) => may[right]), ...(traceUrl ? ["trace"] : [])].join(" ");
  }
  expect(offered).toEqual({
    owner: "read answer approve remember stop retry fork drive",
    reader: "read",
    approver: "read answer approve remember stop retry",
    admin: "read answer approve remember stop retry fork trace",
  });
});

test("the audit names whoever stopped or retried another person's session", async () => {
  const { id } = await targetIn("acme/on");
  const { sessions } = await server.remote("approver");
  await sessions.stop(id);
  await sessions.retry(id);
  expect(await server.client.catalog.audit({ sessionId: id, limit: 2 })).toMatchObject([
    { action: "session_retried", user: "approver", details: { owner: "owner" } },
    { action: "session_stopped", user: "approver" },
  ]);
});

test.each([
  ["a list", "enabled_in:\n  - acme/on # the pilot of acme/on\n  - acme\n"],
  ["one line", "enabled_in: [acme/on, ACME/off] # acme\r\n"],
  ["one path", '"enabled_in": acme\n'],
])("a public item names no hidden place to an outsider, with enabled_in as %s", async (_, enabledIn) => {
  const id = ++lastItem;
  const item = agentItem(id, `Public ${id}`, { project: "acme/on", visibility: "public" });
  const source = `# Kept as written\n${enabledIn}${item}`;
  await server.client.catalog.publish({ file: "a.yml", source });
  await server.client.catalog.enable({ itemId: id, place: "acme/off" });

  const { catalog } = await server.remote("outsider");
  const shown = await catalog.show(id);
  expect(shown.source).toMatch(/^# Kept as written\nenabled_in: \[\]\r?\nid: \d+\n.*\nproject: null\nname: /);
  const again = (fields) => catalog.publish({ file: "a.yml", source: agentItem(id, "Mine", fields) });
  const refusals = [catalog.delete(id), again({ project: undefined }), again({ project: "other/app" })];
  const messages = await Promise.all(refusals.map((refusal) => refusal.catch(({ message }) => message)));
  expect(messages).toEqual([/Only a Maintainer/, /belongs to/, /belongs to/].map((one) => expect.stringMatching(one)));
  expect(JSON.stringify([shown, await catalog.list(), messages])).not.toMatch(/acme/i);
  expect(await (await server.remote("reader")).catalog.show(id)).toMatchObject({ source, project: "acme/on" });
});
