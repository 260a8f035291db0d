import { ENDED } from "../core/protocol.js";
import { SHARED_CATALOG } from "../store/catalog.js";
import type { Store } from "../store/index.js";

const PAGE = 200;

/**
 * Removes the chains that ended before `cutoff`. A chain is only ever removed whole, because its limits and its budget
 * are counted from all its sessions.
 */
export async function prune(store: Store, cutoff: number, dryRun: boolean): Promise<number[]> {
  const removed: number[] = [];
  for (let before: number | undefined; ; ) {
    const roots = await store.sessions.list({
      rootsOnly: true,
      withEvaluations: true,
      statuses: ENDED,
      updatedBefore: cutoff,
      before,
      limit: PAGE,
    });
    if (roots.length === 0) break;
    for (const root of roots) {
      const chain = [root, ...(await store.sessions.descendants(root))];
      if (chain.some(({ status, updatedAt }) => !ENDED.includes(status) || updatedAt >= cutoff)) continue;
      const ids = chain.map(({ id }) => id);
      if (!dryRun) {
        // What the sessions spent must be out of their journals before those go.
        await store.spending.tally(ids);
        await store.sessions.remove(ids, root.catalog === SHARED_CATALOG ? [] : [root.catalog]);
      }
      removed.push(...ids);
    }
    before = roots.at(-1)?.id;
  }
  if (!dryRun) await store.evaluations.prune(cutoff);
  if (!dryRun) await store.leases.removeLapsed();
  return removed.sort((a, b) => a - b);
}
