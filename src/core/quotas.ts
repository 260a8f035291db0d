import { DAY_MS, utcTime } from "./spending.js";
import { counted } from "./text.js";

export const QUOTA_HOLDERS = ["user", "project", "group"] as const;
export const PERIODS = ["day", "week", "month"] as const;
export type Period = (typeof PERIODS)[number];

/** The code of the notice that says that a quota is nearly used up. */
export const QUOTA_WARNING = "quota_warning";

/** How much of one quota a user, a project or a group has used in the current period. */
export interface QuotaStanding {
  per: (typeof QUOTA_HOLDERS)[number];
  /** The username, or the full path. */
  name: string;
  period: Period;
  /** The unit of `limit` and `used`. A cost is in US dollars. */
  measure: "tokens" | "cost";
  limit: number;
  used: number;
  /** The percentage of the limit from which the state is `warning`. */
  warnAt: number;
  state: "ok" | "warning" | "exceeded";
  /** How many of the period's calls a quota on cost could not count, because their model has no known price. */
  uncountedCalls: number;
  /** When the next period begins, in milliseconds since the epoch. */
  resetsAt: number;
}

/** The calendar day, week or month around a time, in UTC. A week begins on Monday. */
export function periodAround(period: Period, at: number): { since: number; until: number } {
  const date = new Date(at);
  const [year, month] = [date.getUTCFullYear(), date.getUTCMonth()];
  if (period === "month") return { since: Date.UTC(year, month), until: Date.UTC(year, month + 1) };
  const today = Date.UTC(year, month, date.getUTCDate());
  if (period === "day") return { since: today, until: today + DAY_MS };
  const monday = today - ((date.getUTCDay() + 6) % 7) * DAY_MS;
  return { since: monday, until: monday + 7 * DAY_MS };
}

/** Such as `5,000 tokens` or `$20.00`. */
export function amountText(measure: QuotaStanding["measure"], amount: number): string {
  if (measure === "tokens") return counted(amount, "token");
  const maximumFractionDigits = amount < 0.01 ? 6 : 2;
  return amount.toLocaleString("en-US", { style: "currency", currency: "USD", maximumFractionDigits });
}

/** Says that a quota is nearly or wholly used. The text stays the same as usage grows, so a session shows it once. */
export function quotaText({ per, name, period, measure, limit, warnAt, state, resetsAt }: QuotaStanding): string {
  const share = state === "exceeded" ? "all" : `${warnAt}% or more`;
  const quota = `the quota of ${amountText(measure, limit)} a ${period}`;
  return `The ${per} ${name} has used ${share} of ${quota}. It resets at ${utcTime(resetsAt)}.`;
}
