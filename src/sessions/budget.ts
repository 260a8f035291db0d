import type { Config } from "../config/index.js";
import { toBudget } from "../config/schema.js";
import type { Budget, SessionSpec } from "../core/session.js";
import type { Services } from "./services.js";

/**
 * A chain's budget: each part is the lower of what is configured and what its start asked for. `given` may be the
 * budget of an earlier session, of which only what was asked for counts.
 */
export function budgetFor(
  config: Config,
  given: Budget & { asked?: Budget } = {},
  startedAt = Date.now(),
): SessionSpec["budget"] {
  const least = (a?: number, b?: number): number | undefined => (a && b ? Math.min(a, b) : (a ?? b));
  const configured = toBudget(config.budget);
  const { tokens, modelCalls, seconds } = given.asked ?? given;
  const budget: Budget = {
    tokens: least(configured.tokens, tokens),
    modelCalls: least(configured.modelCalls, modelCalls),
    seconds: least(configured.seconds, seconds),
  };
  if (!Object.values(budget).some(Boolean)) return undefined;
  return { ...budget, startedAt, asked: { tokens, modelCalls, seconds } };
}

/** Gives a chain the budget that is configured now, for a retry. What it has used still counts, and so does its time. */
export async function renewBudget({ config, store: { sessions } }: Services, rootId: number): Promise<void> {
  const root = await sessions.get(rootId);
  const budget = budgetFor(config, root.budget, root.budget?.startedAt ?? root.createdAt);
  if (!budget && !root.budget) return;
  // The root comes last, so that a second call finishes what a crash interrupted.
  for (const session of [...(await sessions.descendants(root)), root]) await sessions.amend(session, { budget });
}
