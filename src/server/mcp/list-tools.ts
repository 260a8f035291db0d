import { z } from "zod";
import type { Place } from "../../access/index.js";
import { PLAIN_CHAT } from "../../catalog/foundational.js";
import { type Account, type ItemView, type SessionView, STATUSES } from "../../client.js";
import { definitionOf } from "../duo-api/session.js";
import { integer, invalid } from "../params.js";
import { atMostOne, inPlace, placeFields, placeOf } from "./place.js";
import { cut, mcpTool, success } from "./tool.js";

const MAX_GOAL_LENGTH = 160;
const MAX_DESCRIPTION_LENGTH = 200;

/** GitLab's groups of statuses. A session in Duet is never `paused`, `idle` or `plan_approval_required`. */
const STATUS_GROUPS = {
  active: ["created", "running"],
  paused: ["paused"],
  awaiting_input: ["input_required", "plan_approval_required", "tool_call_approval_required"],
  completed: ["finished", "idle"],
  failed: ["failed"],
  canceled: ["stopped"],
};

const paging = {
  first: integer(1, 100).default(20).describe("How many to list."),
  after: z.coerce
    .string<string>()
    .regex(/^\d{1,9}$/, "must be an earlier page's pageInfo.endCursor")
    .transform(Number)
    .optional()
    .describe("The last page's pageInfo.endCursor."),
};

interface Page<Row> {
  rows: Row[];
  pageInfo: { hasNextPage: boolean; endCursor: string | null };
}

function paged<Row extends { id: number }>(found: readonly Row[], first: number): Page<Row> {
  const rows = found.slice(0, first);
  return { rows, pageInfo: { hasNextPage: found.length > first, endCursor: rows.at(-1)?.id.toString() ?? null } };
}

export const listSessions = mcpTool({
  name: "list_duo_sessions",
  title: "List sessions",
  description:
    "List the caller's own sessions, or those that are shared with them, newest first. Plain chats are left out.",
  input: z.strictObject({
    ...placeFields,
    shared: z
      .boolean()
      .optional()
      .describe("List other people's sessions that the caller may read, in place of their own."),
    status_group: z.keyof(z.object(STATUS_GROUPS)).optional(),
    statuses: z
      .array(z.enum(Object.values(STATUS_GROUPS).flat()))
      .max(10)
      .optional(),
    ...paging,
  }),
  async read({ status_group, statuses, shared, first, after, ...where }, call) {
    const { account } = call;
    const named = statuses?.length ? statuses : undefined;
    atMostOne({ status_group, statuses: named });
    const wanted = status_group ? STATUS_GROUPS[status_group] : named;
    const place = await placeOf(where, call);
    const filter = {
      ...(shared ? { shared } : { user: account.user.username }),
      container: place && (await account.place(place)).path,
      statuses: wanted && STATUSES.filter((status) => wanted.includes(status)),
      except: [PLAIN_CHAT],
      before: after,
      limit: first + 1,
    };
    const { rows, pageInfo } = paged(filter.statuses?.length === 0 ? [] : await account.sessions.list(filter), first);
    return success({
      sessions: rows.map((row) => ({ ...sessionRow(row), ...(shared && { user: row.user }) })),
      pageInfo,
    });
  },
});

function sessionRow({ id, status, goal, subject, webUrl, createdAt }: SessionView): object {
  return {
    id,
    status,
    goal: cut(goal, MAX_GOAL_LENGTH),
    flow: definitionOf(subject),
    name: subject.name,
    web_url: webUrl ?? null,
    created_at: new Date(createdAt).toISOString(),
  };
}

export const listAgentsAndFlows = mcpTool({
  name: "list_duo_agents_and_flows",
  title: "List agents and flows",
  description:
    "List the agents and flows of a project or a group, and whether the caller can start each. To start one, pass " +
    "its ai_catalog_item_consumer_id to start_duo_session, or its workflow_definition as `agent` or `flow`.",
  input: z.strictObject({
    ...placeFields,
    item_type: z.enum(["agent", "flow", "third_party_flow"]).optional(),
    ...paging,
  }),
  async read({ item_type, first, after, ...where }, call) {
    const { account } = call;
    const place = await placeOf(where, call);
    if (!place) throw invalid("Give `project_id`, `namespace_id` or `url`.");
    const isWanted = ({ type }: { type: string }): boolean => type === (item_type ?? type);
    const enabled = (await account.catalog.list({ place })).filter((item) => isWanted(item) && item.id > (after ?? 0));
    const { rows, pageInfo } = paged(
      enabled.toSorted((a, b) => a.id - b.id),
      first,
    );
    // As on GitLab, the foundational items are added to the first page, and do not count towards its size.
    const shipped = after === undefined ? (await account.catalog.foundational()).filter(isWanted) : [];
    const items = await Promise.all([...rows, ...shipped].map((item) => itemRow(item, place, account)));
    return success({ items, pageInfo });
  },
});

type ListedEntry = Pick<ItemView, "name" | "description" | "type"> &
  Partial<Pick<ItemView, "id" | "enabledIn">> & { reference?: string };

async function itemRow(item: ListedEntry, place: Place, { sessions, catalog }: Account): Promise<object> {
  const consumerId = item.enabledIn?.[0]?.id;
  const run = consumerId === undefined ? { item: item.reference ?? "" } : { consumerId };
  // The start is tried as a provisional one, which does not need the flow's inputs yet.
  const startable = await sessions.canStart({ ...inPlace(place), run, provisional: true });
  const { inputs = [] } =
    startable && item.type === "flow"
      ? await catalog.outline(item.id ?? item.reference ?? "", item.enabledIn?.[0]?.pinnedVersion)
      : {};
  return {
    name: item.name,
    description: cut(item.description, MAX_DESCRIPTION_LENGTH),
    type: item.type,
    foundational: item.reference !== undefined,
    workflow_definition: item.reference ?? null,
    can_start_session: startable,
    ai_catalog_item_consumer_id: startable ? (consumerId ?? null) : null,
    item_id: item.id ?? null,
    ...(inputs.length > 0 && { inputs }),
  };
}
