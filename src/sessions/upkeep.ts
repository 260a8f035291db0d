import type { Client } from "@temporalio/client";
import { TASK_QUEUE } from "../core/protocol.js";
import type { Store } from "../store/index.js";
import type { TemporalHome } from "../store/temporal-record.js";
import { resendAnswers } from "./answer.js";
import { wakeSweep } from "./liveness.js";
import { sendStops } from "./stop.js";
import { homeOf } from "./temporal-home.js";

const ROUND_MS = 3000;

/**
 * Does what a worker owes Temporal when that has been away, until the returned function is called. It passes on the
 * stops and answers that were saved meanwhile. On the shared queue it also starts the sweep, and does so again if the
 * server has come back without its data. None of this can be a workflow, since a workflow would be away too.
 */
export function startUpkeep(
  store: Store,
  temporal: Client,
  home: TemporalHome,
  taskQueues: readonly string[],
): () => Promise<void> {
  const ended = new AbortController();
  let known = home;
  let isSweeping = false;

  async function round(): Promise<void> {
    await Promise.all([sendStops(store, temporal), resendAnswers(store, temporal)]);
    if (!taskQueues.includes(TASK_QUEUE)) return;
    const here = await homeOf(temporal, home.place);
    if (here.namespaceId !== known.namespaceId) {
      if ((await store.temporal.read())?.namespaceId === known.namespaceId) await store.temporal.write(here);
      [known, isSweeping] = [here, false];
    }
    if (!isSweeping) await wakeSweep(temporal, TASK_QUEUE, []);
    isSweeping = true;
  }

  let running: Promise<void> | undefined;
  function begin(): void {
    running ??= temporal
      .withAbortSignal(ended.signal, round)
      // The store or Temporal is away, so the next round tries again.
      .catch(() => {})
      .finally(() => {
        running = undefined;
      });
  }

  begin();
  const timer = setInterval(begin, ROUND_MS).unref();
  return async () => {
    clearInterval(timer);
    ended.abort();
    await running;
  };
}
