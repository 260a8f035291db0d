import { z } from "zod";
import { STATUSES } from "../../client.js";
import { RIGHTS } from "../../core/rights.js";
import { MAX_SEARCH_LENGTH } from "../../core/text.js";
import { contextList } from "../../flow/additional-context.js";
import { NDJSON, streamLines } from "../ndjson.js";
import { flag, givenInputs, id, integer, list, name, placeRef } from "../params.js";
import { entry } from "../responses/entries.js";
import { failure } from "../responses/fields.js";
import { sessionDetail, sessionView, update } from "../responses/sessions.js";
import { route } from "../route.js";
import { BASE, itemRef, OUTLINE, one, page } from "./common.js";

const after = integer(0).optional().describe("The `seq` of the last entry that the caller has.");
const words = z.string().max(MAX_SEARCH_LENGTH).optional();
const requestId = name.optional().describe("Default: the one open batch.");
const dryRun = z.boolean().optional().describe("Changes nothing outside the session, and records what it would write.");

const SESSION = { description: "The session.", schema: sessionView };
const SETTLED = { description: "The ids of the requests that it settled.", schema: z.array(z.string()) };

/**
 * The routes for sessions. Their schemas are strict, and have no option that reaches a worker's machine or waives
 * approvals.
 */
export const SESSION_ROUTES = [
  route({
    name: "startSession",
    method: "POST",
    path: `${BASE}/sessions`,
    summary: "Start a flow or an agent",
    params: z.strictObject({
      run: z.union(
        [z.strictObject({ flow: itemRef }), z.strictObject({ agent: itemRef }), z.strictObject({ item: itemRef })],
        "must have exactly one of `flow`, `agent` and `item`",
      ),
      version: name.optional().describe("A catalog item's version. Default: the pinned one, or else the newest."),
      goal: z.string().optional().describe("Default: the item's description."),
      project: placeRef.optional(),
      namespace: placeRef.optional(),
      branch: name.optional(),
      runtime: z.enum(["workhorse", "ci"]).optional(),
      context: contextList.optional(),
      inputs: givenInputs.optional(),
      dryRun,
      idempotencyKey: z.string().min(1).max(200).optional().describe("Repeating it gives the same session back."),
      budget: z
        .strictObject({ tokens: integer().optional(), modelCalls: integer().optional(), seconds: integer().optional() })
        .optional(),
    }),
    returns: { ...SESSION, status: 201 },
    starts: true,
    handle: (options, { sessions }) => sessions.start(options),
  }),
  route({
    name: "listSessions",
    method: "GET",
    path: `${BASE}/sessions`,
    summary: "List sessions, newest first",
    params: z.strictObject({
      user: name.optional(),
      shared: flag.optional().describe("Only other people's sessions."),
      may: z.enum(RIGHTS).optional().describe("Only the sessions with which the caller may do this."),
      container: name.optional().describe("A project's or a group's full path."),
      search: words.describe("Words that each occur in the goal, the name, the path or the user's name, in any case."),
      containerHas: words.describe("Parts of a project's or a group's path, in any case."),
      userHas: words.describe("Parts of a user's name, in any case."),
      statuses: list(z.enum(STATUSES)).optional(),
      waiting: flag.optional(),
      idleChats: flag.optional().describe("False leaves out chats that only wait for their next message."),
      rootsOnly: flag.optional(),
      except: list(name).optional().describe("Foundational references to leave out."),
      updatedBefore: id.optional(),
      ...page,
    }),
    returns: { description: "One page. For the next, pass the last id as `before`.", schema: z.array(sessionView) },
    handle: (filter, { sessions }) => sessions.list(filter),
  }),
  route({
    name: "findSession",
    method: "GET",
    path: `${BASE}/sessions/find`,
    summary: "Find a session by its Temporal workflow id",
    params: z.strictObject({ workflowId: name }),
    returns: SESSION,
    handle: ({ workflowId }, { sessions }) => sessions.byWorkflowId(workflowId),
  }),
  route({
    name: "pruneSessions",
    method: "POST",
    path: `${BASE}/sessions/prune`,
    summary: "Remove sessions that ended long ago (admins)",
    params: z.strictObject({ olderThanMs: id, dryRun: flag.optional() }),
    returns: { description: "The ids of the sessions removed.", schema: z.array(z.int()) },
    handle: (options, { sessions }) => sessions.prune(options),
  }),
  route({
    name: "getSession",
    method: "GET",
    path: `${BASE}/sessions/:id`,
    summary: "Get a session",
    params: one,
    returns: SESSION,
    handle: ({ id }, { sessions }) => sessions.get(id),
  }),
  route({
    name: "showSession",
    method: "GET",
    path: `${BASE}/sessions/:id/detail`,
    summary: "Get a session with its usage and the sessions that it started",
    params: one,
    returns: { description: "The session and its descendants.", schema: sessionDetail },
    handle: ({ id }, { sessions }) => sessions.show(id),
  }),
  route({
    name: "outlineSession",
    method: "GET",
    path: `${BASE}/sessions/:id/outline`,
    summary: "Get the graph of the flow that a session runs",
    params: one,
    returns: OUTLINE,
    handle: ({ id }, { sessions }) => sessions.outline(id),
  }),
  route({
    name: "listEntries",
    method: "GET",
    path: `${BASE}/sessions/:id/entries`,
    summary: "Read a session's journal",
    params: one.extend({ after }),
    returns: { description: "The entries, oldest first.", schema: z.array(entry) },
    handle: ({ id, after }, { sessions }) => sessions.entries(id, after),
  }),
  route({
    name: "followSession",
    method: "GET",
    path: `${BASE}/sessions/:id/follow`,
    summary: "Follow a session as it runs",
    params: one.extend({ after, until: z.enum(["pause", "end", "chain"]).optional() }),
    returns: {
      description: "One update a line. A failure is the last line.",
      mediaType: NDJSON,
      schema: z.union([update, z.object({ error: failure })]),
    },
    handle: ({ id, ...options }, { sessions }, context) =>
      streamLines(
        context,
        (signal) => sessions.follow(id, { ...options, signal }),
        (error) => ({ error }),
      ),
  }),
  route({
    name: "sendInput",
    method: "POST",
    path: `${BASE}/sessions/:id/input`,
    summary: "Reply to a waiting session",
    params: one.extend({ text: z.string(), requestId }),
    returns: SETTLED,
    handle: ({ id, ...answer }, { sessions }) => sessions.input(id, answer),
  }),
  route({
    name: "sendApproval",
    method: "POST",
    path: `${BASE}/sessions/:id/approval`,
    summary: "Approve or reject what a session asks",
    params: one.extend({ approved: flag, message: z.string().optional(), remember: flag.optional(), requestId }),
    returns: SETTLED,
    handle: ({ id, ...answer }, { sessions }) => sessions.approval(id, answer),
  }),
  route({
    name: "stopSession",
    method: "POST",
    path: `${BASE}/sessions/:id/stop`,
    summary: "Stop a session and its descendants",
    params: one.extend({ reason: z.string().max(1000).optional() }),
    returns: SESSION,
    handle: ({ id, reason }, { sessions }) => sessions.stop(id, reason || undefined),
  }),
  route({
    name: "retrySession",
    method: "POST",
    path: `${BASE}/sessions/:id/retry`,
    summary: "Continue a failed or stopped session",
    params: one,
    returns: SESSION,
    starts: true,
    handle: ({ id }, { sessions }) => sessions.retry(id),
  }),
  route({
    name: "forkSession",
    method: "POST",
    path: `${BASE}/sessions/:id/fork`,
    summary: "Continue a copy of a session from one of its steps",
    params: one.extend({ at: integer(), version: name.optional(), dryRun }),
    returns: { ...SESSION, status: 201 },
    starts: true,
    handle: ({ id, ...options }, { sessions }) => sessions.fork(id, options),
  }),
];
