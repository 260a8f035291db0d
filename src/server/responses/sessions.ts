import { z } from "zod";
import type { ShownRequest } from "../../api/background.js";
import type { Update } from "../../api/follow.js";
import type { SessionDetail, SessionView, Spend } from "../../api/views.js";
import type { Draft } from "../../client.js";
import type { Container } from "../../core/directory.js";
import { ALL_PRIVILEGES } from "../../core/privileges.js";
import { STATUSES } from "../../core/protocol.js";
import { entry, position, requestKind, toolDetails, usageFields } from "./entries.js";
import { anyObject, type Fields, failure, texts, time } from "./fields.js";

const text = z.string();
const privileges = z.array(z.enum(ALL_PRIVILEGES));

/** The shape of one of a session's optional objects. */
type Part<Key extends keyof SessionView> = Fields<SessionView[Key]>;

const container = z.object({
  kind: z.enum(["project", "group"]),
  id: z.int(),
  path: text,
  public: z.boolean(),
  webUrl: text.optional(),
  namespaceId: z.int().optional(),
  defaultBranch: text.optional(),
  repository: text.optional(),
} satisfies Fields<Container>);

const subject = z.object({
  from: z.enum(["catalog", "foundational", "inline"]),
  type: z.enum(["flow", "agent"]),
  name: text,
  itemId: z.int().optional(),
  version: text.optional(),
  versionId: z.int().optional(),
  reference: text.optional(),
} satisfies Part<"subject">);

const openRequest = z
  .object({
    requestId: text,
    sessionId: z.int(),
    thread: text.describe("The requests of one session and thread are a batch, which one decision can cover."),
    agent: text,
    kind: requestKind,
    text,
    tool: z.object({ name: text, args: anyObject }).optional(),
    preview: toolDetails.optional(),
    askedAt: time,
    background: z
      .object({ goal: text, latest: z.object({ agent: text, answer: text }).optional() })
      .optional()
      .describe("On a descendant's request: its goal, and the last answer before the question."),
  } satisfies Fields<ShownRequest>)
  .meta({ id: "OpenRequest" });

const budgetLimits = {
  tokens: z.number().optional(),
  modelCalls: z.number().optional(),
  seconds: z.number().optional(),
};

const budget = z.object({
  ...budgetLimits,
  startedAt: time,
  asked: z.object(budgetLimits).optional().describe("What the chain's start asked for. A retry does not raise that."),
} satisfies Part<"budget">);

const right = z.boolean();

const may = z.object({
  read: right,
  answer: right.describe("Reply to it, or reject what it asks."),
  approve: right,
  remember: right.describe("Approve a call and every later one with the same arguments."),
  stop: right,
  retry: right,
  fork: right.describe("Fork or restart it."),
  drive: right.describe("Run its turns through `execute` or a WebSocket, and start children of it."),
} satisfies Part<"may">);

const viewFields = {
  id: z.int(),
  status: z.enum(STATUSES),
  user: text.describe("The person that it runs for."),
  goal: text,
  goalIsDefault: z.boolean().optional(),
  subject: subject.describe("What it runs."),
  container: container.describe("Where it runs."),
  answer: text.optional().describe("The last final answer of a top-level agent."),
  error: failure.optional().describe("Why it failed or was stopped."),
  rejection: z
    .object({ component: text, by: text.optional() } satisfies Part<"rejection">)
    .optional()
    .describe("Set if it failed only because a person rejected a sign-off, which the flow routed to `abort`."),
  requests: z.array(openRequest).describe("Its open requests, and those of its descendants."),
  may: may.describe("What the caller may do with it. `approve` holds for all of `requests`."),
  position: position.optional(),
  createdAt: time,
  updatedAt: time,
  webUrl: text.optional(),
  traceUrl: text.optional().describe("Its workflow in Temporal's Web UI. Only admins get it."),
  workflowId: text,
  firstRunId: text.optional(),
  rootId: z.int(),
  parentId: z.int().optional(),
  depth: z.int(),
  liveDescendants: z.int().describe("How many of its descendants have not ended."),
  catalog: text,
  door: z.enum(["temporal", "cli", "library", "rest", "mcp", "websocket", "trigger"]),
  environment: text,
  chatStyle: z.boolean().optional(),
  runtime: z.enum(["workhorse", "ci"]),
  taskQueue: text.optional(),
  directory: text.optional(),
  branch: text.optional(),
  checkedOut: z.object({ commit: text, defaultCommit: text.optional() } satisfies Part<"checkedOut">).optional(),
  projectSetup: z
    .object({ config: anyObject, commit: text.optional(), notices: texts } satisfies Part<"projectSetup">)
    .optional(),
  model: text.optional(),
  privileges,
  preApproved: privileges,
  approveAll: z.boolean().optional(),
  composite: z.boolean().describe("It may do only what both its flow's service account and its user may."),
  budget: budget.optional().describe("For the whole chain."),
  deferred: z.literal(true).optional(),
  resource: z
    .object({
      type: z.enum(["issue", "merge_request"]),
      iid: z.int(),
      discussionId: text.optional(),
    } satisfies Part<"resource">)
    .optional(),
  allowAgentToRequestUser: z.boolean().optional(),
  forkedFrom: z.object({ sessionId: z.int(), step: z.int() } satisfies Part<"forkedFrom">).optional(),
  restartedFrom: z.int().optional(),
  dryRun: z.boolean().optional(),
  evaluation: z.object({ id: z.int(), original: z.int().optional() } satisfies Part<"evaluation">).optional(),
} satisfies Fields<SessionView>;

export const sessionView = z.object(viewFields).meta({ id: "SessionView" });

export const spend = z.object({
  ...usageFields,
  modelCalls: z.int(),
  pricedCalls: z.int().optional().describe("How many of the calls `cost` covers."),
} satisfies Fields<Spend>);

const detailFields = {
  ...viewFields,
  usage: spend.extend({ agents: z.array(spend.extend({ agent: text })) }),
} satisfies Fields<Omit<SessionDetail, "children">>;

export const sessionDetail: z.ZodType<object> = z
  .object({
    ...detailFields,
    get children() {
      return z.array(sessionDetail);
    },
  })
  .meta({ id: "SessionDetail" });

export const update = z
  .object({
    session: sessionView,
    entries: z.array(entry).describe("Those since the last update."),
    drafts: z
      .array(z.object({ id: text, thread: text, text } satisfies Fields<Draft>))
      .describe("The replies that are still arriving. Each replaces the earlier text with its id."),
  } satisfies Fields<Update>)
  .meta({ id: "Update" });
