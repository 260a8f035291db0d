import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Client } from "@temporalio/client";
import { TASK_QUEUE } from "../core/protocol.js";
import { DuetError, messageOf } from "../errors.js";
import type { Store } from "../store/index.js";
import type { TemporalHome, TemporalPlace } from "../store/temporal-record.js";
import { PRESENCE_MS, workerLease } from "./presence.js";
import { begunSessions, describePlace, mismatch } from "./temporal-place.js";
import { latestRun } from "./workflow.js";

// A store belongs with one Temporal namespace. Any other would say of every open session that its workflow is missing.

const TIMEOUT_MS = 10_000;
const LOOK_AGAIN_MS = 250;

/** Identifies the namespace that `temporal` is connected to. */
export async function homeOf(temporal: Client, place: TemporalPlace): Promise<TemporalHome> {
  const namespaceId = await namespaceIdOf(temporal).catch((error: unknown) => {
    throw new DuetError("temporal_unavailable", `Cannot use ${describePlace(place)}: ${messageOf(error)}`);
  });
  return { namespaceId, place };
}

/**
 * Records `here` as the store's namespace if nothing can be lost by that, and throws if the store's work is elsewhere.
 * Resolves to a notice if the store's open sessions have no workflows here.
 */
export async function claimHome(store: Store, temporal: Client, here: TemporalHome): Promise<string | undefined> {
  for (const patience = performance.now() + PRESENCE_MS; ; await sleep(LOOK_AGAIN_MS)) {
    const recorded = await store.temporal.read();
    if (!recorded) return claimUnrecorded(store, temporal, here);
    if (recorded.namespaceId === here.namespaceId) {
      // The embedded server may have been reached by its address first.
      if (recorded.place.kind === "cluster" && here.place.kind === "embedded") await store.temporal.write(here);
      return undefined;
    }
    // A new namespace in the old one's place means that the server has lost its data, as one in memory does.
    const isGone = recorded.place.kind === "ephemeral" || isDeepStrictEqual(recorded.place, here.place);
    const hasOpen = (await begunSessions(store)).length > 0;
    if (hasOpen && !isGone) throw mismatch(recorded.place, here.place);
    if (!(await hasWorker(store))) {
      await store.temporal.write(here);
      return hasOpen ? "Temporal has lost its workflows. `duet sessions retry` continues those sessions." : undefined;
    }
    // A worker that was killed seems alive for some seconds, and a live one soon records the new namespace itself.
    if (!isGone || performance.now() > patience) throw mismatch(recorded.place, here.place);
  }
}

/** A store of an earlier release has no record, so its namespace is known by having most of its workflows. */
async function claimUnrecorded(store: Store, temporal: Client, here: TemporalHome): Promise<string | undefined> {
  const open = await begunSessions(store);
  const runs = await temporal.withDeadline(Date.now() + TIMEOUT_MS, () =>
    Promise.all(open.map((session) => latestRun(store, temporal, session))),
  );
  if (open.length === 0 || 2 * runs.filter(Boolean).length > open.length)
    return void (await store.temporal.write(here));
  return (
    `warning: The store has open sessions that are not in ${describePlace(here.place)}. ` +
    "Check TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE or, after a move or a restore, run `duet temporal adopt`."
  );
}

/**
 * Whether `temporal` is the store's namespace, or undefined if the store has no record. The answer can change while a
 * process runs, because a server that has lost its data comes back as another namespace.
 */
export async function isHome(store: Store, temporal: Client): Promise<boolean | undefined> {
  const recorded = await store.temporal.read();
  return recorded && recorded.namespaceId === (await namespaceIdOf(temporal));
}

export async function hasWorker(store: Store): Promise<boolean> {
  return (await store.leases.holder(workerLease(TASK_QUEUE))) !== undefined;
}

async function namespaceIdOf(temporal: Client): Promise<string> {
  const { namespaceInfo } = await temporal.withDeadline(Date.now() + TIMEOUT_MS, () =>
    temporal.workflowService.describeNamespace({ namespace: temporal.options.namespace }),
  );
  return namespaceInfo?.id ?? "";
}
