import { counted } from "./text.js";
import { costText, type Spend } from "./usage.js";

export const DAY_MS = 86_400_000;

/** What a report of spending can be broken down by. */
export const DIMENSIONS = ["user", "project", "flow", "model"] as const;
export type Dimension = (typeof DIMENSIONS)[number];

/** The usage of any number of model calls. `cost` is absent when none of them had a known price. */
export type Figures = Required<Omit<Spend, "cost">> & Pick<Spend, "cost">;

export interface UsageQuery {
  /** A duration such as `7d`, which counts back from now to a whole hour, or a first day such as `2026-03-01`. */
  since?: string;
  /** The last day to include. Days are in UTC. */
  until?: string;
  by?: Dimension;
  /** The full path of a project, or of a group with all that is in it. */
  container?: string;
}

export interface UsageReport {
  by: Dimension;
  /** The report covers the time from `since` up to `until`, both in milliseconds since the epoch. */
  since: number;
  until: number;
  /** Set when the report has only this user's sessions, because the user may not see those of others. */
  onlyUser?: string;
  total: Figures;
  /** One row for each name, with the most tokens first. */
  rows: (Figures & { name: string })[];
  /** One row for each day and name that had any usage, oldest first. */
  days: (Figures & { day: string; name: string })[];
}

/** The day in UTC, such as `2026-03-01`. */
export function dayOf(at: number): string {
  return new Date(at).toISOString().slice(0, 10);
}

/** Such as `2026-03-01 14:00 UTC`. */
export function utcTime(at: number): string {
  return `${new Date(at).toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

export function tokensIn({ inputTokens, outputTokens }: Spend): number {
  return inputTokens + outputTokens;
}

/** The cost as people read it. Calls to a model with no known price never look free. */
export function priceText(spend: Spend): string {
  return costText(spend) ?? (spend.modelCalls > 0 ? "unpriced" : "$0.00");
}

/** Says what the cost leaves out, if anything. */
export function unpricedText({ modelCalls, pricedCalls }: Figures): string | undefined {
  if (pricedCalls === modelCalls) return undefined;
  return `The cost leaves out ${counted(modelCalls - pricedCalls, "call")} to models with no known price.`;
}

/** The report's days as CSV. An unknown cost is an empty cell, and `unpriced_calls` says how much a cost leaves out. */
export function usageCsv({ by, days }: UsageReport): string {
  const tokens = "input_tokens,cached_input_tokens,cache_write_tokens,output_tokens,reasoning_tokens";
  const lines = days.map((row) => [
    row.day,
    textCell(row.name),
    row.modelCalls,
    row.inputTokens,
    row.cachedInputTokens,
    row.cacheWriteTokens,
    row.outputTokens,
    row.reasoningTokens,
    row.cost?.toFixed(6) ?? "",
    row.modelCalls - row.pricedCalls,
  ]);
  return [`day,${by},model_calls,${tokens},cost_usd,unpriced_calls`, ...lines.map(String), ""].join("\n");
}

const MONTHS = "january february march april may june july august september october november december"
  .split(" ")
  .flatMap((month) => [month, month.slice(0, 3)])
  .join("|");

/** The names that a spreadsheet would take for a formula, a number, a date or a truth value, even in quotes. */
const NOT_TEXT = new RegExp(`^\\P{L}|^(?:true|false)$|^(?:${MONTHS})[-/. ]?\\d`, "iu");

/** Where the comma is the decimal mark, a spreadsheet splits lines at semicolons, and so also inside these quotes. */
const FORMULA_AFTER_SEMICOLON = /;(?=[\s"]*[-=+@])/g;

function textCell(text: string): string {
  const escaped = text.replace(FORMULA_AFTER_SEMICOLON, ";'").replaceAll('"', '""');
  return `"${NOT_TEXT.test(text) ? "'" : ""}${escaped}"`;
}
