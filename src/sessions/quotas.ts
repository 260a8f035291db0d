import type { QuotaSetting } from "../config/quota.js";
import { type Container, isWithin, topLevelGroup } from "../core/directory.js";
import { periodAround, type QuotaStanding, quotaText } from "../core/quotas.js";
import { tokensIn } from "../core/spending.js";
import { DuetError } from "../errors.js";
import type { Services } from "./services.js";

/** Who spends, and where. Without one of the two, only the quotas of the other apply. */
export interface Spender {
  user?: string;
  container?: Pick<Container, "kind" | "path">;
}

type Books = Pick<Services, "config" | "store">;

/** Where each quota that applies to these spenders stands. With no quota set, the store is not asked. */
export async function standingsOf({ config, store }: Books, spenders: readonly Spender[]): Promise<QuotaStanding[]> {
  const standings: QuotaStanding[] = [];
  for (const quota of config.quotas ?? []) {
    const { per, period, warn_at: warnAt } = quota;
    const { since, until } = periodAround(period, Date.now());
    for (const name of new Set(spenders.flatMap((spender) => holdersOf(quota, spender)))) {
      const spent = await store.spending.total({ since, until, [per === "user" ? "user" : "within"]: name });
      for (const measure of ["tokens", "cost"] as const) {
        const limit = quota[measure];
        if (limit === undefined) continue;
        // The cost is rounded so that ten calls at $0.10 use up $1.00, although their floating-point sum is less.
        const used = measure === "tokens" ? tokensIn(spent) : Number((spent.cost ?? 0).toFixed(9));
        const state = used >= limit ? "exceeded" : used * 100 >= limit * warnAt ? "warning" : "ok";
        const uncountedCalls = measure === "cost" ? spent.modelCalls - spent.pricedCalls : 0;
        standings.push({ per, name, period, measure, limit, used, warnAt, state, uncountedCalls, resetsAt: until });
      }
    }
  }
  return standings;
}

/** Rejects with `quota_exceeded` if a quota of the spender is used up. Otherwise resolves to where they all stand. */
export async function requireQuota(books: Books, spender: Spender): Promise<QuotaStanding[]> {
  const standings = await standingsOf(books, [spender]);
  // Of several, the one that resets last is named, because that is when there is room again.
  const [exceeded] = standings.filter(({ state }) => state === "exceeded").sort((a, b) => b.resetsAt - a.resetsAt);
  if (exceeded) throw new DuetError("quota_exceeded", quotaText(exceeded));
  return standings;
}

/** The names of the users, projects or groups whose quota this spender draws on. */
function holdersOf({ per, only, except }: QuotaSetting, { user, container }: Spender): string[] {
  const isMeant = (name: string): boolean => only?.includes(name.toLowerCase()) ?? true;
  const isExempt = (name: string): boolean => except.includes(name.toLowerCase());
  if (per === "user") return user && isMeant(user) && !isExempt(user) ? [user] : [];
  if (!container) return [];
  const path = container.path.toLowerCase();
  if (per === "project") return container.kind === "project" && isMeant(path) && !isExempt(path) ? [path] : [];
  return (only ?? [topLevelGroup(path)]).filter((group) => isWithin(path, group) && !isExempt(group));
}
