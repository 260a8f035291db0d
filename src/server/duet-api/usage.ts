import { z } from "zod";
import { PERIODS, QUOTA_HOLDERS } from "../../core/quotas.js";
import { DIMENSIONS, usageCsv } from "../../core/spending.js";
import { flag, name } from "../params.js";
import { route } from "../route.js";
import { BASE } from "./common.js";

const container = name.optional().describe("The full path of a project, or of a group with all that is in it.");

const query = z.strictObject({
  since: name.optional().describe("A duration such as `12h`, or a first day such as `2026-03-01`. Default: `7d`."),
  until: name.optional().describe("The last day to include. Days are in UTC."),
  by: z.enum(DIMENSIONS).optional().describe("Default: `user`."),
  container,
});

const figures = z.object({
  modelCalls: z.int(),
  pricedCalls: z.int().describe("How many of the calls `cost` covers."),
  inputTokens: z.int(),
  cachedInputTokens: z.int(),
  cacheWriteTokens: z.int(),
  outputTokens: z.int(),
  reasoningTokens: z.int(),
  cost: z.number().optional().describe("In US dollars. Absent when no call had a known price."),
});

const report = z
  .object({
    by: z.enum(DIMENSIONS),
    since: z.int(),
    until: z.int(),
    onlyUser: z.string().optional().describe("Set when the report has only this user's sessions."),
    total: figures,
    rows: z.array(figures.extend({ name: z.string() })),
    days: z.array(figures.extend({ day: z.iso.date(), name: z.string() })),
  })
  .meta({ id: "UsageReport" });

const standing = z
  .object({
    per: z.enum(QUOTA_HOLDERS),
    name: z.string(),
    period: z.enum(PERIODS),
    measure: z.enum(["tokens", "cost"]),
    limit: z.number(),
    used: z.number(),
    warnAt: z.number().describe("The percentage of the limit from which the state is `warning`."),
    state: z.enum(["ok", "warning", "exceeded"]),
    uncountedCalls: z.int().describe("The calls that a quota on cost could not count, for want of a price."),
    resetsAt: z.int(),
  })
  .meta({ id: "QuotaStanding" });

export const USAGE_ROUTES = [
  route({
    name: "getUsage",
    method: "GET",
    path: `${BASE}/usage`,
    summary: "Get tokens and cost by user, project, flow or model",
    params: query,
    returns: { description: "The figures that the caller may see, in all and by day.", schema: report },
    handle: (asked, { usage }) => usage.report(asked),
  }),
  route({
    name: "getUsageCsv",
    method: "GET",
    path: `${BASE}/usage.csv`,
    summary: "Get tokens and cost as CSV",
    params: query,
    returns: { description: "One line for each day and name.", mediaType: "text/csv", schema: z.string() },
    handle: async (asked, { usage }, context) =>
      context.body(usageCsv(await usage.report(asked)), 200, { "Content-Type": "text/csv; charset=utf-8" }),
  }),
  route({
    name: "listQuotas",
    method: "GET",
    path: `${BASE}/quotas`,
    summary: "List the quotas that can refuse the caller, fullest first",
    params: z.strictObject({ container, everyone: flag.optional().describe("For admins: those of other users too.") }),
    returns: { description: "How much of each is used.", schema: z.array(standing) },
    handle: (asked, { usage }) => usage.quotas(asked),
  }),
];
