import { z } from "zod";
import { type Account, ENDED, type SessionView, STATUSES, type StartOptions, type Status } from "../../client.js";
import { DuetError } from "../../errors.js";
import { contextList } from "../../flow/additional-context.js";
import type { HttpContext } from "../context.js";
import { NDJSON } from "../ndjson.js";
import { flag, id, integer, list, name, placeRef } from "../params.js";
import { resolvedItems, traceLine } from "../responses/gitlab.js";
import { type Route, route } from "../route.js";
import { BASE, privilegeIds, referenceOf, toWire, wireSession } from "./session.js";
import { traceOf } from "./trace.js";

const PARENT_HEADER = "X-Gitlab-Duo-Workflow-Id";
const MAX_MESSAGE_LENGTH = 2000;

/**
 * GitLab has further status events, with which its engine reports progress. Duet's engine writes to the store directly,
 * so those are not accepted.
 */
const statusEvent = z.enum(["start", "stop", "retry"]);
const ALLOWED_FROM: Record<z.infer<typeof statusEvent>, readonly Status[]> = {
  start: ["created"],
  stop: STATUSES.filter((status) => !ENDED.includes(status)),
  retry: ["failed", "stopped"],
};

const one = z.object({ id });
const SESSION = { description: "The session.", schema: wireSession };

/** The parameters for creating a session. Unknown keys are ignored, as GitLab ignores them. */
const creation = z.object({
  project_id: placeRef.optional().describe("It wins over `namespace_id`."),
  namespace_id: placeRef.optional(),
  goal: z.string().optional(),
  workflow_definition: name.default("software_development").describe("A foundational reference."),
  ai_catalog_item_consumer_id: id.optional().describe("It wins over the definition and the version."),
  ai_catalog_item_version_id: id.optional(),
  start_workflow: flag
    .default(false)
    .describe("Otherwise it stays `created` until `execute` or a WebSocket drives it."),
  environment: z.enum(["chat", "chat_partial", "ambient", "ide", "web"]).optional(),
  allow_agent_to_request_user: flag.optional(),
  additional_context: contextList.optional(),
  issue_id: integer().optional(),
  merge_request_id: integer().optional(),
  source_branch: name.optional(),
});

export const WORKFLOW_ROUTES: readonly Route[] = [
  route({
    name: "createWorkflow",
    method: "POST",
    path: `${BASE}/workflows`,
    summary: "Create a session, and start it if asked to",
    params: creation.extend({
      agent_privileges: privilegeIds.optional(),
      pre_approved_agent_privileges: privilegeIds.optional(),
    }),
    returns: { ...SESSION, status: 201 },
    starts: true,
    handle: (params, _, context) =>
      create(context, params, {
        privileges: params.agent_privileges,
        preApproved: params.pre_approved_agent_privileges,
      }),
  }),
  route({
    name: "createAgentWorkflow",
    method: "POST",
    path: `${BASE}/agent_workflows`,
    summary: `Create a child of the session that the header ${PARENT_HEADER} names`,
    params: creation,
    returns: { ...SESSION, status: 201 },
    starts: true,
    handle(params, _, context) {
      const parentId = id.safeParse(context.req.header(PARENT_HEADER)).data;
      if (!parentId) throw new DuetError("forbidden", `Name the parent session in the header ${PARENT_HEADER}.`);
      return create(context, params, { parentId });
    },
  }),
  route({
    name: "listWorkflows",
    method: "GET",
    path: `${BASE}/workflows`,
    summary: "List the caller's sessions, newest first",
    params: z.object({
      project_id: placeRef.optional(),
      namespace_id: placeRef.optional(),
      status: list(z.enum(STATUSES)).optional(),
      per_page: integer(1, 100).default(20),
      id_before: integer().optional(),
    }),
    returns: { description: "One page. The `Link` header leads to the next.", schema: z.array(wireSession) },
    async handle({ project_id, namespace_id, status, per_page, id_before }, account, context) {
      const ref = project_id ?? namespace_id;
      const place =
        ref === undefined ? undefined : await account.place({ kind: project_id ? "project" : "group", ref });
      const filter = { user: account.user.username, container: place?.path, statuses: status, before: id_before };
      const found = await account.sessions.list({ ...filter, limit: per_page + 1 });
      const page = found.slice(0, per_page);
      if (found.length > per_page) {
        const { searchParams } = new URL(context.req.url);
        searchParams.set("id_before", String(page.at(-1)?.id));
        context.header("Link", `<${context.var.serverUrl}${BASE}/workflows?${searchParams}>; rel="next"`);
      }
      return page.map((session) => toWire(session, context));
    },
  }),
  route({
    name: "getWorkflow",
    method: "GET",
    path: `${BASE}/workflows/:id`,
    summary: "Get a session",
    params: one,
    returns: SESSION,
    handle: async ({ id }, { sessions }, context) => toWire(await sessions.get(id), context),
  }),
  route({
    name: "updateWorkflow",
    method: "PATCH",
    path: `${BASE}/workflows/:id`,
    summary: "Start, stop or retry a session",
    params: one.extend({ status_event: statusEvent }),
    returns: SESSION,
    async handle({ id, status_event }, account, context) {
      const session = await account.sessions.get(id);
      return toWire(await applyStatusEvent(account, session, status_event, context.var.countStart), context);
    },
  }),
  route({
    name: "resumeWorkflow",
    method: "POST",
    path: `${BASE}/workflows/:id/resume`,
    summary: "Answer a waiting session",
    params: one.extend({
      human_approval: flag,
      human_message: z.string().max(MAX_MESSAGE_LENGTH).optional(),
      request_id: name.optional().describe("Default: the oldest open batch."),
    }),
    returns: { ...SESSION, status: 201 },
    async handle(
      { id, human_approval: approved, human_message: message, request_id: requestId },
      { driving },
      context,
    ) {
      return toWire(await driving.resume(id, { approved, message, requestId }), context);
    },
  }),
  route({
    name: "restartWorkflow",
    method: "POST",
    path: `${BASE}/workflows/:id/restart`,
    summary: "Start a new session with a failed or stopped one's goal",
    params: one,
    returns: { ...SESSION, status: 201, description: "The new session." },
    starts: true,
    handle: async ({ id }, { sessions }, context) => toWire(await sessions.restart(id), context),
  }),
  route({
    name: "getTrace",
    method: "GET",
    path: `${BASE}/workflows/:id/trace.jsonl`,
    summary: "Read a session's goal, chat log, plan and status",
    params: one.extend({
      full: flag.default(false).describe("Adds the journal."),
      thread: name.optional().describe("Only this thread of the journal, and its messages."),
    }),
    returns: { description: "One object a line, each with its `channel`.", mediaType: NDJSON, schema: traceLine },
    async handle({ id, ...options }, { sessions }, context) {
      const trace = traceOf(await sessions.get(id), await sessions.entries(id), options);
      return context.body(trace, 200, { "Content-Type": NDJSON });
    },
  }),
  route({
    name: "getCatalogItems",
    method: "GET",
    path: `${BASE}/workflows/:id/catalog_items`,
    summary: "Resolve the agents of a session's flow",
    params: one,
    returns: { description: "The flow, with each agent or the reason that it is refused.", schema: resolvedItems },
    handle: ({ id }, account) => account.catalogItems(id),
  }),
];

async function create(
  context: HttpContext,
  params: z.output<typeof creation>,
  own: Pick<StartOptions, "privileges" | "preApproved" | "parentId">,
): Promise<z.infer<typeof wireSession>> {
  const { ai_catalog_item_consumer_id: consumerId, ai_catalog_item_version_id: versionId, environment } = params;
  const bound = consumerId !== undefined ? { consumerId } : versionId !== undefined ? { versionId } : undefined;
  const iid = params.issue_id ?? params.merge_request_id;
  const options: StartOptions = {
    ...own,
    run: bound ?? { item: referenceOf(params.workflow_definition) },
    project: params.project_id,
    namespace: params.namespace_id,
    // Without a goal, a catalog flow uses its description. Any other session starts with an empty goal, which its first
    // turn may fill in.
    goal: params.goal ?? (consumerId === undefined ? "" : undefined),
    environment,
    allowAgentToRequestUser: params.allow_agent_to_request_user,
    context: params.additional_context,
    branch: params.source_branch,
    resource: iid ? { type: params.issue_id ? "issue" : "merge_request", iid } : undefined,
  };
  const { sessions } = context.var.account;
  if (params.start_workflow) return toWire(await sessions.start({ ...options, goal: params.goal }), context);
  // An editor is assumed to bring its own files, so that its session is not refused by the rules for CI. The session is
  // admitted again at its first turn, when that is known.
  const clientHasFiles = environment === "ide" || environment?.startsWith("chat");
  return toWire(await sessions.create({ ...options, provisional: true, clientHasFiles }), context);
}

/** Applies a status event. If the session already has the status that the event leads to, nothing changes. */
async function applyStatusEvent(
  { sessions, driving }: Account,
  session: SessionView,
  event: z.infer<typeof statusEvent>,
  countStart: () => Promise<void>,
): Promise<SessionView> {
  const { id, status } = session;
  if (status === (event === "stop" ? "stopped" : "running")) return session;
  if (!ALLOWED_FROM[event].includes(status)) {
    throw new DuetError("illegal_transition", `Session ${id} is ${status}, so it cannot ${event}.`);
  }
  if (event === "stop") return sessions.stop(id);
  if (event === "retry" && !session.may.drive) {
    await countStart();
    return sessions.retry(id);
  }
  await (await driving.begin(id, {}, countStart)).release();
  return sessions.get(id);
}
