import { z } from "zod";
import { EVENT_TYPES } from "../core/triggers.js";
import { cronExpression, timeZone } from "./cron.js";
import { count, fullPath, table, username, word } from "./values.js";

const MAX_FILTER_DEPTH = 5;
const ACTIONS = ["created", "approved", "merged", "ready"] as const;
const STATUSES = ["running", "success", "failed", "canceled"] as const;
const OPERATORS = ["eq", "ne", "gt", "lt", "contains", "not_contains", "in", "not_in"] as const;
const KEYS_OF_EVENTS = ["events", "handle", "actions", "statuses"] as const;
const KEYS_OF_SCHEDULES = ["time_zone", "user"] as const;

/** GitLab's name for the event `pipeline`, and the everyday name for `work_item`. */
const EVENT_ALIASES = new Map([
  ["pipeline_hooks", "pipeline"],
  ["issue", "work_item"],
]);

const eventType = z.preprocess((name) => EVENT_ALIASES.get(String(name).toLowerCase()) ?? name, word(...EVENT_TYPES));

const handle = z.preprocess((value) => (typeof value === "string" ? value.replace(/^@/, "") : value), username);

const scalar = z.union([z.string(), z.number(), z.boolean(), z.null()]);

const condition = z.strictObject({
  type: z.literal("rule").optional(),
  field: z.string().min(1),
  operator: word(...OPERATORS),
  value: z.union([scalar, z.array(scalar)], "must be a value or a list of values"),
});

export type Condition = z.output<typeof condition>;

/** GitLab's format for narrowing a trigger by the fields of a webhook's payload. */
export interface Filter {
  match: "all" | "any";
  rules: (Condition | (Filter & { type: "group" }))[];
}

function filterShape(depth: number): { match: z.ZodType<Filter["match"]>; rules: z.ZodType<Filter["rules"]> } {
  const group = depth < MAX_FILTER_DEPTH && z.strictObject({ type: z.literal("group"), ...filterShape(depth + 1) });
  const rule = group
    ? z.discriminatedUnion("type", [condition, group])
    : z.discriminatedUnion("type", [condition], `a filter may be at most ${MAX_FILTER_DEPTH} levels deep`);
  return { match: word("all", "any").default("all"), rules: z.array(rule) };
}

export function conditionsOf({ rules }: Filter): Condition[] {
  return rules.flatMap((rule) => (rule.type === "group" ? conditionsOf(rule) : [rule]));
}

export const triggerSetting = z
  .strictObject({
    flow: z.union([count, z.string()]),
    handle: handle.optional(),
    events: z.array(eventType).min(1).optional(),
    schedule: cronExpression.optional(),
    time_zone: timeZone.optional(),
    user: handle.optional(),
    projects: z.array(fullPath).default([]),
    groups: z.array(fullPath).default([]),
    actions: z.array(word(...ACTIONS)).optional(),
    statuses: z.array(word(...STATUSES)).optional(),
    filter: table(eventType, z.strictObject(filterShape(1))),
    goal: z.string().optional(),
    dry_run: z.boolean().optional().describe("Runs the flow without writing anything, not even the bot's comments"),
  })
  .refine((given) => given.events || given.schedule, "needs `events` or `schedule`")
  .refine((given) => given.projects.length + given.groups.length > 0, "needs `projects` or `groups`")
  .transform((given, context) => {
    const { events = [], schedule } = given;
    const report = (path: string[], message: string): void => context.addIssue({ code: "custom", path, message });
    for (const key of schedule ? KEYS_OF_EVENTS : KEYS_OF_SCHEDULES) {
      if (given[key] !== undefined) report([key], schedule ? "does not go with `schedule`" : "needs `schedule`");
    }
    if (schedule && given.groups.length > 0) report(["groups"], "does not go with `schedule`: list the `projects`");
    for (const type of given.filter.keys()) {
      if (!events.some((event) => event === type)) report(["filter", type], "is not one of the trigger's `events`");
    }
    // A filter that chooses the statuses or the actions itself must not be narrowed by the default ones.
    const tests = (type: string, name: string): boolean =>
      conditionsOf(given.filter.get(type) ?? { match: "all", rules: [] }).some(
        ({ field }) => field.replace("object_attributes.", "") === name,
      );
    const actions = given.actions ?? (tests("merge_request", "action") ? ACTIONS : (["created"] as const));
    const statuses = given.statuses ?? (tests("pipeline", "status") ? STATUSES : (["failed"] as const));
    return { ...given, events, actions: [...actions], statuses: [...statuses] };
  });
