import { z } from "zod";
import { ROLES } from "../core/directory.js";
import type { Budget } from "../core/session.js";
import { mcpServerSetting } from "./mcp-server.js";
import { modelSetting } from "./model.js";
import { notificationSetting } from "./notification.js";
import { quotaSetting } from "./quota.js";
import { sandboxSetting } from "./sandbox.js";
import { triggerSetting } from "./trigger.js";
import { count, duration, fullPath, section, table, username, variableName, word } from "./values.js";

const ROLE_NAMES = ["guest", "planner", "reporter", "developer", "maintainer", "owner"] as const;
const role = word(...ROLE_NAMES).transform((name) => ROLES[name]);
const members = table(username, role);
const on = z.boolean().default(true);
const off = z.boolean().default(false);

const user = section({ id: count.optional(), token_env: variableName.optional(), admin: off, bot: off });

const lowestRole = word("nobody", ...ROLE_NAMES).transform((name) => (name === "nobody" ? Infinity : ROLES[name]));

/** A key that a project or group leaves out is taken from the nearest group above it that has the key. */
const sharing = {
  session_readers: lowestRole.optional(),
  session_approvers: lowestRole.optional(),
  session_self_approval: z.boolean().optional(),
};

/** Apart from `members` and the keys of `sharing`, a group's keys have an effect only if it is a top-level group. */
const group = section({
  id: count.optional(),
  members,
  ...sharing,
  feature_preview: on,
  custom_agents_enabled: on,
  custom_flows_enabled: on,
  restricted_to_hierarchy: off,
  agentic_chat: on,
  foundational_flows: z.array(z.string()).optional(),
});

const project = section({
  id: count.optional(),
  members,
  ...sharing,
  public: off,
  repository: z.string().optional(),
  default_branch: z.coerce.string().optional(),
  remote_flows_enabled: on,
});

export const budgetSetting = section({
  tokens: count.optional(),
  model_calls: count.optional(),
  time: duration.optional(),
});

export function toBudget({ tokens, model_calls, time }: z.output<typeof budgetSetting>): Budget {
  return { tokens, modelCalls: model_calls, seconds: time && time / 1000 };
}

export const configSchema = section({
  catalog: z.string().optional(),
  prompts: z.string().optional(),
  plugins: z
    .preprocess((value) => (typeof value === "string" ? [value] : (value ?? undefined)), z.array(z.string()).optional())
    .optional(),
  payload_codec: z.string().optional(),
  model: modelSetting.optional(),
  model_tags: table(z.string(), modelSetting),
  directory: word("file", "gitlab").default("file"),
  users: table(username, user),
  groups: table(fullPath, group),
  projects: table(fullPath, project),
  /**
   * Maps a flow's id or foundational reference to the user whose roles limit the flow, in place of its default service
   * account.
   */
  service_accounts: table(z.string(), username),
  flags: section({
    ai_catalog_flow_agent_references: on,
    dap_workspace_agents: on,
    ai_flow_trigger_chaining: on,
    mcp_duo_agent_sessions_on_workhorse: on,
    enforce_composite_identity_for_api_started_workflows: off,
    ai_flow_trigger_typed_resource_goal: off,
    mcp_client: off,
  }),
  tool_rules: table(z.string(), word("allow", "ask", "deny")),
  mcp_servers: table(z.string().regex(/^[\w-]+$/, "must be letters, digits, _ and -"), mcpServerSetting),
  sandbox: z.preprocess((value) => value ?? {}, sandboxSetting),
  triggers: z.preprocess((value) => value ?? [], z.array(triggerSetting)),
  notifications: z.array(notificationSetting).nullish(),
  budget: budgetSetting,
  quotas: z.array(quotaSetting).nullish(),
  limits: section({
    steps: count.default(600),
    cycles: count.default(280),
    wait: duration.prefault("30 days"),
    model_timeout: duration.prefault("2m"),
    model_retries: z.array(duration).prefault(["1s", "3s", "9s", "27s"]),
    turn_slots: count.optional(),
    heartbeat_timeout: duration.prefault("10s"),
    shutdown_grace: duration.prefault("20s"),
    history_events: count.default(2000),
    starts_per_minute: count.default(50),
  }),
});

export type Settings = z.output<typeof configSchema>;
export type GroupSettings = z.output<typeof group>;
export type ProjectSettings = z.output<typeof project>;
export type Trigger = z.output<typeof triggerSetting>;

export const DEFAULT_GROUP: GroupSettings = group.parse({});
export const DEFAULT_PROJECT: ProjectSettings = project.parse({});
