import type { Usage } from "../core/model.js";
import { amountText, QUOTA_WARNING, quotaText } from "../core/quotas.js";
import type { Budget } from "../core/session.js";
import { DuetError } from "../errors.js";
import { requireEvaluationBudget } from "../sessions/evaluation-budget.js";
import { requireQuota } from "../sessions/quotas.js";
import type { Effects } from "../store/journal.js";
import { log } from "../telemetry/log.js";
import type { SessionAccess } from "./session-access.js";
import type { Turn } from "./turn.js";

export function budgetExceeded(budget: Budget, part: keyof Budget): DuetError {
  const what = { tokens: "tokens", modelCalls: "model calls", seconds: "seconds of wall time" }[part];
  return new DuetError("budget_exceeded", `The chain has used its budget of ${budget[part]} ${what}.`);
}

/**
 * Checks the quotas and the budget, and counts a model call before it is made. The count is kept in the root session's
 * row, so that subagents, children and restarts share one budget.
 */
export async function spendCall(access: SessionAccess): Promise<void> {
  await checkQuotas(access);
  const evaluation = await access.services.store.evaluations.of(access.session);
  if (evaluation) await requireEvaluationBudget(access.services.store, evaluation);
  const { budget, rootId } = access.session;
  if (!budget?.tokens && !budget?.modelCalls) return;
  const exhausted = await access.services.store.sessions.spendCall(rootId, budget);
  if (exhausted) throw budgetExceeded(budget, exhausted);
}

/** What to count in the transaction that journals a call. With no budget and no quota, that is nothing. */
export function charged({ session, config }: Turn, usage: Usage): Pick<Effects, "tokens" | "tally"> {
  return {
    tokens: session.budget?.tokens && usage.inputTokens + usage.outputTokens,
    tally: Boolean(config.quotas?.length || session.evaluation),
  };
}

async function checkQuotas({ services, session, journal }: SessionAccess): Promise<void> {
  async function warn(code: string, message: string): Promise<void> {
    if (!journal.shared.warned.has(message)) log("warn", "Quota warning", { session: session.id, reason: message });
    await journal.warn(code, message);
  }
  for (const standing of await requireQuota(services, session)) {
    const { state, uncountedCalls, measure, limit, period } = standing;
    if (state === "warning") await warn(QUOTA_WARNING, quotaText(standing));
    if (uncountedCalls > 0) {
      const quota = `The quota of ${amountText(measure, limit)} a ${period}`;
      await warn("quota_unpriced", `${quota} leaves out calls to models with no known price.`);
    }
  }
}
