import { z } from "zod";
import { duration } from "../config/values.js";
import { type Container, ROLES } from "../core/directory.js";
import { periodAround, type QuotaStanding } from "../core/quotas.js";
import { DAY_MS, type Figures, tokensIn, type UsageQuery, type UsageReport } from "../core/spending.js";
import { totalSpend } from "../core/usage.js";
import { DuetError } from "../errors.js";
import { type Spender, standingsOf } from "../sessions/quotas.js";
import { HOUR_MS } from "../store/tally.js";
import type { Caller } from "./context.js";

const NOTHING: Figures = {
  modelCalls: 0,
  pricedCalls: 0,
  inputTokens: 0,
  cachedInputTokens: 0,
  cacheWriteTokens: 0,
  outputTokens: 0,
  reasoningTokens: 0,
};

/**
 * Tokens, cost and quotas. Everyone sees their own figures. An admin sees everyone's, and so does a Maintainer in a
 * project or group that they name.
 */
export class UsageReports {
  constructor(private readonly caller: Caller) {}

  async report({ by = "user", container: path, ...range }: UsageQuery = {}): Promise<UsageReport> {
    const { user, services } = this.caller;
    const { since, until } = timeRange(range);
    // An admin may name a place that has been renamed or deleted since it spent.
    const isOnRecord = path !== undefined && user.admin && (await this.#hasSpent(path));
    const container = path === undefined || isOnRecord ? undefined : await this.#place(path);
    const seesOthers = user.admin || (container && (await this.#hasRole(container, ROLES.maintainer)));
    const onlyUser = seesOthers ? undefined : user.username;
    const days = await services.store.spending.byDay(by, {
      since,
      until,
      user: onlyUser,
      within: container?.path ?? path,
    });
    const byName = new Map<string, Figures>();
    for (const day of days) byName.set(day.name, sum([byName.get(day.name) ?? NOTHING, day]));
    const rows = [...byName].map(([name, figures]) => ({ name, ...figures })).sort((a, b) => tokensIn(b) - tokensIn(a));
    return { by, since, until, onlyUser, total: sum(rows), rows, days };
  }

  /**
   * The quotas that can refuse the user: their own, and those of the places where they have lately spent or that they
   * name. With `everyone`, an admin gets those of all who have lately spent. The fullest comes first.
   */
  async quotas({
    container: path,
    everyone,
  }: {
    container?: string;
    everyone?: boolean;
  } = {}): Promise<QuotaStanding[]> {
    const { user, services } = this.caller;
    if (!services.config.quotas?.length) return [];
    const now = Date.now();
    const [week, month] = [periodAround("week", now), periodAround("month", now)];
    const recent = await services.store.spending.spenders({
      since: Math.min(week.since, month.since),
      until: month.until,
      user: everyone && user.admin ? undefined : user.username,
      within: path,
    });
    const spenders: Spender[] = [{ user: user.username }, ...recent.map((one) => ({ user: one.user }))];
    for (const one of new Set([...recent.map((spender) => spender.path), ...(path === undefined ? [] : [path])])) {
      const container = await this.#find(one);
      if (container && (await this.#hasRole(container, ROLES.guest))) spenders.push({ container });
    }
    return (await standingsOf(services, spenders)).sort((a, b) => b.used / b.limit - a.used / a.limit);
  }

  async #hasSpent(within: string): Promise<boolean> {
    const ever = { since: 0, until: Date.now() + HOUR_MS, within };
    return (await this.caller.services.store.spending.spenders(ever)).length > 0;
  }

  async #listed(path: string): Promise<Container | undefined> {
    const { directory } = this.caller.services.access;
    return (await directory.project(path)) ?? directory.group(path);
  }

  async #find(path: string): Promise<Container | undefined> {
    const listed = await this.#listed(path);
    if (listed || !this.caller.user.admin) return listed;
    // The local owner's sessions may run in a place that no directory lists.
    return { kind: path.includes("/") ? "project" : "group", id: 0, path, public: false };
  }

  async #place(path: string): Promise<Container> {
    const container = await this.#listed(path);
    if (container && (container.public || (await this.#hasRole(container, ROLES.guest)))) return container;
    const { username } = this.caller.user;
    throw new DuetError("project_not_found", `There is no project or group "${path}" that ${username} can see.`);
  }

  async #hasRole(container: Container, least: number): Promise<boolean> {
    const { user, services } = this.caller;
    return (await services.access.principal(user).role(container)) >= least;
  }
}

function sum(figures: readonly Figures[]): Figures {
  return { ...NOTHING, ...totalSpend(figures) };
}

/** Spending is kept by the hour, so both ends are whole hours. */
function timeRange({ since = "7d", until }: UsageQuery): { since: number; until: number } {
  const now = Date.now();
  const hourOf = (at: number): number => Math.max(0, Math.floor(at / HOUR_MS) * HOUR_MS);
  // A bare number would be read as seconds, though whoever types `7` means days.
  const ago = /[a-z]/i.test(since) ? duration.safeParse(since.trim()).data : undefined;
  const from = ago === undefined ? midnightOf(since) : hourOf(now - ago);
  if (from === undefined) {
    throw new DuetError(
      "usage",
      `\`since\` must be a duration such as 7d or a day such as 2026-03-01, not "${since}".`,
    );
  }
  if (until === undefined && from > now) throw new DuetError("usage", `\`since\` (${since}) is after today, in UTC.`);
  if (until === undefined) return { since: from, until: hourOf(now) + HOUR_MS };
  const last = midnightOf(until);
  if (last === undefined) throw new DuetError("usage", `\`until\` must be a day such as 2026-03-31, not "${until}".`);
  if (last + DAY_MS <= from) throw new DuetError("usage", `\`until\` (${until}) is before \`since\` (${since}).`);
  return { since: from, until: last + DAY_MS };
}

function midnightOf(day: string): number | undefined {
  return z.iso.date().safeParse(day.trim()).success ? Date.parse(day.trim()) : undefined;
}
