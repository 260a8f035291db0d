import { randomUUID } from "node:crypto";
import type { Leases } from "../store/leases.js";

const RENEW_MS = 2000;
/** How long a worker that was killed still seems to be there. */
export const PRESENCE_MS = 3 * RENEW_MS;

/**
 * The name of the shared lease that shows that a task queue has a worker. Temporal's own list cannot show that, because
 * it keeps a dead worker for minutes.
 */
export function workerLease(taskQueue: string): string {
  return `worker:${taskQueue}`;
}

/** The holder of this shared lease is the address of Duet's pages, for the workers that were not told it. */
export const ADDRESS_LEASE = "address";

/**
 * Renews this process's shares in the leases of these task queues, and of the pages' address if it knows that, until
 * the returned function is called. That gives up only its own shares.
 */
export async function announceWorker(
  leases: Leases,
  taskQueues: readonly string[],
  address: string | undefined,
): Promise<() => Promise<void>> {
  const sharer = randomUUID();
  const held = taskQueues.map((queue) => ({ key: workerLease(queue), holder: "worker" }));
  if (address) held.push({ key: ADDRESS_LEASE, holder: address });
  const renew = (): Promise<unknown> => leases.share(sharer, held, PRESENCE_MS).catch(() => {});
  let renewing = renew();
  await renewing;
  const timer = setInterval(() => {
    renewing = renewing.then(renew);
  }, RENEW_MS).unref();
  return async () => {
    clearInterval(timer);
    // A renewal that came after the release would bring the shares back.
    await renewing;
    await leases.releaseShares(sharer).catch(() => {});
  };
}
