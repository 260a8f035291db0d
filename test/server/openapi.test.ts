import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { afterAll, beforeAll, expect, test } from "vitest";
import { acceptanceCopy } from "../support/duet.js";
import { acceptanceDir } from "../support/files.js";
import { agent, agentItem, definition, flowItem, human, startFlow } from "../support/flows.js";
import { startServer, type TestServer } from "../support/server.js";
import { type Json, lines, outcome, RELEASE_SCRIPT } from "./wire.js";

let server: TestServer;
let document: Json;
let ajv: Ajv2020;
const operations = new Map<string, Json>();
/** The operations that have given a response which fits. */
const proven = new Set<string>();

beforeAll(async () => {
  const config = readFileSync(join(acceptanceDir, "duet.yml"), "utf8").replace("id: 1,", "id: 1, admin: true,");
  const quotas = "quotas: [{ per: user, period: day, tokens: 5000000 }]\n";
  server = await startServer({ dir: acceptanceCopy({ "duet.yml": config + quotas }) });
  document = (await outcome(server.fetchAs("maintainer")("/api/openapi.json"))).body;
  for (const [path, methods] of Object.entries<Json>(document.paths)) {
    for (const [method, one] of Object.entries<Json>(methods))
      operations.set(one.operationId, { path, method, ...one });
  }
  ajv = new Ajv2020({ strict: false, validateFormats: false, code: { optimize: false } });
  ajv.addSchema({ components: closed(document.components) }, "api");
});
afterAll(() => server.stop());

/** The document lets a response gain fields. Here a field that it does not list is an error. */
function closed(schema: Json): Json {
  return JSON.parse(JSON.stringify(schema), (key, value) => {
    if (key === "$ref") return `api${value}`;
    return value?.type === "object" && value.properties ? { additionalProperties: false, ...value } : value;
  });
}

/** Calls an operation as the document says to, and checks the response against the document. */
async function call(name: string, params: Record<string, unknown> = {}, headers = {}): Promise<Json> {
  const { path, method, parameters, requestBody, responses } = operations.get(name);
  const placeOf = (key: string) => parameters.find((parameter: Json) => parameter.name === key)?.in ?? "body";
  const placed = (place: string) => Object.entries<Json>(params).filter(([key]) => placeOf(key) === place);
  const url = `${path.replace(/\{(\w+)\}/g, (_: string, key: string) => params[key])}?${new URLSearchParams(placed("query"))}`;
  const json = requestBody && Object.fromEntries(placed("body"));
  const response = await server.fetchAs("maintainer")(url, { method: method.toUpperCase(), json, headers });
  const text = await response.text();
  expect(Object.keys(responses), `${name}: ${text}`).toContain(String(response.status));

  const type = response.headers.get("content-type")?.split(";")[0] ?? "";
  const values = type.endsWith("json") ? lines(text) : text ? [text] : [];
  const { content } = responses[response.status];
  expect(values.length > 0 ? [type] : [], name).toEqual(Object.keys(content ?? {}));
  for (const value of values) {
    ajv.validate(closed(content[type].schema), value);
    expect(ajv.errors, name).toBeNull();
  }
  // An empty list would fit any schema.
  if (text !== "[]") proven.add(name);
  return values.at(-1);
}

test("every reference in the document leads to a schema, and every response with content has one", () => {
  const references = JSON.stringify(document).match(/(?<="\$ref":"#\/)[^"]+/g) ?? [];
  expect(references.length).toBeGreaterThan(0);
  for (const target of new Set(references)) expect(document).toHaveProperty(target.split("/"));
  for (const { responses } of operations.values()) {
    for (const { content = {} } of Object.values<Json>(responses)) {
      for (const { schema } of Object.values<Json>(content)) expect(Object.keys(schema)).not.toEqual([]);
    }
  }
});

test("every operation gives a response that fits the document", async () => {
  for (const name of ["getOpenApi", "getUser", "listProjects", "listAgentPrivileges", "getDirectAccess"])
    await call(name);
  await call("getProject", { id: 11 });
  await useSessions();
  await useGitLabsRoutes();
  await useCatalog();
  for (const name of ["getUsage", "getUsageCsv", "listQuotas", "listAuditEvents"]) await call(name);
  await call("pruneSessions", { olderThanMs: 0, dryRun: true });
  await call("signInBrowser");
  await call("signOutBrowser");
  // A WebSocket's handshake has no content.
  expect([...operations.keys()].filter((name) => !proven.has(name))).toEqual(["connectWorkflow"]);
});

async function useSessions() {
  const lead = agent("lead", { toolset: ["start_flow", "create_plan"], require_tool_approval: true });
  const inputs = [{ category: "release", input_schema: { tag: { type: "string", description: "Its tag" } } }];
  const content = definition([lead, human("gate", "lead")], { flow: { entry_point: "lead", inputs } });
  await call("publishItem", { file: "flow.yml", source: flowItem(200, content) });
  await call("enableItem", { id: 200, place: "acme/app" });
  server.play({
    ...RELEASE_SCRIPT,
    lead: [
      { call: { create_plan: { tasks: ["Relay it"] } } },
      { call: startFlow(101, "A part", true) },
      { say: "Done.", repeat: "forever" },
    ],
  });
  const start = {
    run: { flow: 200 },
    project: 11,
    goal: "Go",
    budget: { tokens: 1e6 },
    inputs: { release: { tag: "v1" } },
  };
  const { id, workflowId } = await call("startSession", start);
  await call("findSession", { workflowId });
  const untilPause = async () => (await call("followSession", { id, until: "pause" })).session;
  while ((await untilPause()).status === "tool_call_approval_required")
    await call("sendApproval", { id, approved: true });
  for (const name of ["getSession", "outlineSession", "listEntries", "stopSession", "retrySession"])
    await call(name, { id });
  await untilPause();
  await call("sendInput", { id, text: "Once more" });
  expect((await call("showSession", { id })).children).toHaveLength(1);
  await untilPause();
  const evaluation = { id: (await call("startEvaluation", { sessions: [id] })).id };
  await expect.poll(async () => (await call("getEvaluation", evaluation)).status).toBe("finished");
  for (const name of ["getEvaluationReport", "stopEvaluation"]) await call(name, evaluation);
  await call("listEvaluations");
  await call("forkSession", { id, at: 1 });
  await call("listSessions");
}

async function useGitLabsRoutes() {
  server.play(RELEASE_SCRIPT);
  const [{ id: consumer }] = (await call("showItem", { id: 100 })).enabledIn;
  const creation = { project_id: 11, ai_catalog_item_consumer_id: consumer, goal: "Go" };
  const { id } = await call("createWorkflow", { ...creation, agent_privileges: [1, 2, 7] });
  await call(
    "createAgentWorkflow",
    { project_id: 11, workflow_definition: "chat", goal: "Hi" },
    { "x-gitlab-duo-workflow-id": String(id) },
  );
  for (const name of ["executeWorkflow", "getWorkflow", "getCatalogItems"]) await call(name, { id });
  await call("getTrace", { id, full: true });
  await call("resumeWorkflow", { id, human_approval: false, human_message: "Again" });
  await call("updateWorkflow", { id, status_event: "stop" });
  await call("restartWorkflow", { id });
  await call("listWorkflows");
  await call("listEntries", { id });
}

async function useCatalog() {
  await call("publishItem", { file: "agent.yml", source: agentItem(42, "Note writer", { version: "2.0.0" }) });
  for (const name of ["listItems", "listFoundational", "listOutdated"]) await call(name);
  await call("showItem", { id: 41 });
  await call("outlineItem", { item: 100 });
  await call("disableItem", { id: 200, place: "acme/app" });
  await call("deleteItem", { id: 200 });
}
