/** What every route and MCP tool does for each kind of caller. `rights.test.ts` fails for one that has no row here. */
import { agentItem } from "../support/flows.js";

export const CALLERS = ["owner", "reader", "approver", "outsider", "admin"];

/**
 * One outcome for each of `CALLERS`: a refusal's status, `ok`, or `empty` for a list that leaves out what is the
 * owner's. `on` is for a project that shares its sessions, and `off` for one that does not.
 */
type Outcomes = { on: string; off: string };

const always = (outcomes: string): Outcomes => ({ on: outcomes, off: outcomes });

const READS = { on: "ok ok ok 404 ok", off: "ok 404 404 404 ok" };
const LISTS = { on: "ok ok ok empty ok", off: "ok empty empty empty ok" };
const LISTS_OWN = always("ok empty empty empty empty");
const ACTS = { on: "ok 403 ok 404 ok", off: "ok 404 404 404 ok" };
const COPIES = { on: "ok 403 403 404 ok", off: "ok 404 404 404 ok" };
const DRIVES = { on: "ok 403 403 404 403", off: "ok 404 404 404 403" };
const OWN = always("ok 404 404 404 ok");
const ANYONE = always("ok ok ok ok ok");
const MEMBERS = always("ok ok ok 404 ok");
/** The approver is the only Maintainer. */
const MAINTAINERS = always("403 403 ok 404 ok");
const OWNERS_LIST = always("ok empty empty empty ok");
const MEMBERS_LIST = always("ok ok ok empty ok");
const MAINTAINERS_LIST = always("ok empty ok 404 ok");
const ADMINS = always("403 403 403 403 ok");

export interface Target {
  project: string;
  /** The owner's session there. It waits for a sign-off, unless the row says otherwise. */
  id: number;
  workflowId: string;
  /** Saves an agent of the project, enabled there, for a request that uses it up. */
  spareItem(): Promise<number>;
  /** The id of the owner's evaluation of the session. */
  evaluation(): Promise<number>;
}

interface Row {
  outcomes: Outcomes;
  /** The parameters. An `:id` in the path is the session's by default. */
  params?(target: Target): object | Promise<object>;
  /** For a list, what it has unless it is `empty`. Default: the session's goal. */
  has?(target: Target): string;
  /** `stopped` is the same session, stopped. The other two are new ones that have not been launched, and are used once. */
  session?: "stopped" | "new" | "new and stopped";
}

const start = ({ project }: Target) => ({ project_id: project, workflow_definition: "chat", goal: "Hello" });

const inProject = ({ project }: Target) => ({ container: project });

const ofEvaluation = async ({ evaluation }: Target) => ({ id: await evaluation() });

/** By the route's or the tool's name. A further case of one is named `name: case`. */
export const ROWS: Record<string, Row> = {
  listAgentPrivileges: { outcomes: ANYONE },
  getDirectAccess: { outcomes: MEMBERS, params: ({ project }) => ({ project_id: project }) },
  getProject: { outcomes: MEMBERS, params: ({ project }) => ({ id: project }) },
  createWorkflow: { outcomes: MEMBERS, params: start },
  createAgentWorkflow: { outcomes: always("ok 403 403 403 403"), params: start, session: "new" },
  listWorkflows: { outcomes: LISTS_OWN, params: () => ({ per_page: 100 }) },
  getWorkflow: { outcomes: READS },
  "updateWorkflow: stop": { outcomes: ACTS, params: () => ({ status_event: "stop" }) },
  "updateWorkflow: retry": { outcomes: ACTS, params: () => ({ status_event: "retry" }), session: "stopped" },
  resumeWorkflow: { outcomes: ACTS, params: () => ({ human_approval: true }) },
  restartWorkflow: { outcomes: COPIES, session: "new and stopped" },
  getTrace: { outcomes: READS, params: () => ({ full: true }) },
  getCatalogItems: { outcomes: COPIES },
  executeWorkflow: { outcomes: DRIVES, params: () => ({ approval: { approval: {} } }) },
  // The socket closes with the one code 4403 for both kinds of refusal.
  connectWorkflow: { outcomes: always("ok 403 403 403 403"), params: () => ({ approval: { approval: {} } }) },
  getOpenApi: { outcomes: ANYONE },

  getUser: { outcomes: ANYONE },
  signInBrowser: { outcomes: ANYONE },
  signOutBrowser: { outcomes: ANYONE },
  getUsage: { outcomes: OWNERS_LIST, has: () => '"name":"owner"' },
  "getUsage: of a project": { outcomes: MAINTAINERS_LIST, params: inProject, has: () => '"name":"owner"' },
  getUsageCsv: { outcomes: OWNERS_LIST, has: () => ',"owner",' },
  "getUsageCsv: of a project": { outcomes: MAINTAINERS_LIST, params: inProject, has: () => ',"owner",' },
  listQuotas: { outcomes: OWNERS_LIST, params: () => ({ everyone: true }), has: () => '"name":"owner"' },
  "listQuotas: of a project": { outcomes: MEMBERS_LIST, params: inProject, has: ({ project }) => project },
  listProjects: { outcomes: MEMBERS_LIST, has: ({ project }) => project },
  listAuditEvents: { outcomes: ADMINS },

  startSession: { outcomes: MEMBERS, params: ({ project }) => ({ project, run: { agent: "chat" }, goal: "Hello" }) },
  listSessions: { outcomes: LISTS, params: () => ({ limit: 1000 }) },
  "listSessions: of a user": { outcomes: LISTS, params: () => ({ user: "owner", limit: 1000 }) },
  "listSessions: to answer": {
    outcomes: { on: "ok empty ok empty ok", off: LISTS.off },
    params: () => ({ waiting: true, may: "answer", limit: 1000 }),
  },
  "listSessions: by search": { outcomes: LISTS, params: () => ({ search: "private GOAL", limit: 1000 }) },
  findSession: { outcomes: READS, params: ({ workflowId }) => ({ workflowId }) },
  pruneSessions: { outcomes: ADMINS, params: () => ({ olderThanMs: 1e9 }) },
  getSession: { outcomes: READS },
  showSession: { outcomes: READS },
  outlineSession: { outcomes: READS },
  listEntries: { outcomes: READS },
  followSession: { outcomes: READS, params: () => ({ until: "pause" }) },
  sendInput: { outcomes: ACTS, params: () => ({ text: "Shorter" }) },
  sendApproval: { outcomes: ACTS, params: () => ({ approved: true }) },
  stopSession: { outcomes: ACTS },
  retrySession: { outcomes: ACTS, session: "stopped" },
  forkSession: { outcomes: COPIES, params: () => ({ at: 1 }) },

  startEvaluation: { outcomes: READS, params: ({ id }) => ({ sessions: [id] }) },
  listEvaluations: {
    outcomes: OWNERS_LIST,
    params: ({ evaluation }) => evaluation().then(() => ({})),
    has: () => '"user":"owner"',
  },
  getEvaluation: { outcomes: OWN, params: ofEvaluation },
  getEvaluationReport: { outcomes: OWN, params: ofEvaluation },
  stopEvaluation: { outcomes: OWN, params: ofEvaluation },

  listItems: { outcomes: MEMBERS_LIST, has: () => "Flow 1" },
  listOutdated: { outcomes: ANYONE },
  listFoundational: { outcomes: ANYONE },
  publishItem: {
    outcomes: MAINTAINERS,
    params: ({ project }) => ({ file: "a.yml", source: agentItem(undefined, "Published", { project }) }),
  },
  showItem: { outcomes: MEMBERS, params: () => ({ id: 1 }) },
  outlineItem: { outcomes: MEMBERS, params: () => ({ item: 1 }) },
  enableItem: { outcomes: MAINTAINERS, params: ({ project }) => ({ id: 1, place: project }) },
  disableItem: {
    outcomes: MAINTAINERS,
    params: async ({ project, spareItem }) => ({ id: await spareItem(), place: project }),
  },
  deleteItem: { outcomes: MAINTAINERS, params: async ({ spareItem }) => ({ id: await spareItem() }) },

  start_duo_session: {
    outcomes: MEMBERS,
    params: ({ project }) => ({ project_id: project, agent: "chat", goal: "Hi" }),
  },
  get_duo_session: { outcomes: READS, params: ({ id }) => ({ workflow_id: id, wait_seconds: 1 }) },
  get_duo_workflow_status: { outcomes: READS, params: ({ id }) => ({ workflow_id: id }) },
  send_duo_session_input: { outcomes: ACTS, params: ({ id }) => ({ workflow_id: id, human_approval: true }) },
  list_duo_agents_and_flows: { outcomes: MEMBERS, params: ({ project }) => ({ project_id: project }) },
  list_duo_sessions: { outcomes: LISTS_OWN, params: () => ({ first: 100 }) },
  "list_duo_sessions: shared": {
    outcomes: { on: "empty ok ok empty ok", off: "empty empty empty empty ok" },
    params: () => ({ shared: true, first: 100 }),
  },
};

/**
 * All else that the server mounts, beside the pages. The MCP endpoint's tools are in `ROWS`, and the webhook's comments
 * in `test/sessions/sharing.test.ts`. The rest neither show nor change a session.
 */
export const WITHOUT_ROW = [
  "GET /-/readiness",
  "ALL /*",
  "POST /webhooks/gitlab",
  "POST /sign-in/ways",
  "POST /sign-in/begin",
  "POST /sign-in/finish",
  "ALL /api/v4/mcp",
];
