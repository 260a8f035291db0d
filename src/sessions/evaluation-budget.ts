import type { Evaluation } from "../core/evaluation.js";
import { amountText } from "../core/quotas.js";
import { tokensIn } from "../core/spending.js";
import { DuetError } from "../errors.js";
import type { Store } from "../store/index.js";

/** Rejects once an evaluation has used its budget. It is asked before each run and before each model call. */
export async function requireEvaluationBudget(store: Store, { id, budget }: Evaluation): Promise<void> {
  if (!budget?.tokens && !budget?.cost) return;
  const spent = await store.evaluations.spent(id);
  const refuse = (message: string): never => {
    throw new DuetError("evaluation_budget_spent", message);
  };
  const used = { tokens: tokensIn(spent), cost: spent.cost ?? 0 };
  for (const measure of ["tokens", "cost"] as const) {
    const limit = budget[measure];
    if (limit && used[measure] >= limit) refuse(`The evaluation has used its budget of ${amountText(measure, limit)}.`);
  }
  if (budget.cost && spent.pricedCalls < spent.modelCalls)
    refuse("The evaluation has a budget in dollars, but its model has no known price. Set `price`, or limit tokens.");
}
