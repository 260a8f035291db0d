import type { Config } from "../config/index.js";
import type { Status } from "../core/protocol.js";
import { OPEN, type Session } from "../core/session.js";
import { DuetError } from "../errors.js";
import type { Store } from "../store/index.js";
import type { TemporalPlace } from "../store/temporal-record.js";
import type { TemporalTarget } from "../temporal/index.js";

// What can be said about a store's Temporal without reaching it.

/** How many open sessions are looked for in a namespace that the store does not know. */
const SAMPLE = 50;

export function placeOf(config: Config, { embedded, address, namespace }: TemporalTarget): TemporalPlace {
  return embedded ? embeddedPlace(config) : { kind: "cluster", address, namespace };
}

function embeddedPlace({ env, dataDir }: Config): TemporalPlace {
  return env.DUET_DATABASE_URL ? { kind: "embedded", dataDir } : { kind: "embedded" };
}

export function describePlace(place: TemporalPlace): string {
  if (place.kind === "cluster") return `the Temporal namespace ${place.namespace} at ${place.address}`;
  if (place.kind === "ephemeral") return "a Temporal server in memory";
  return `the embedded Temporal server${place.dataDir ? ` of ${place.dataDir}` : ""}`;
}

/** The newest open sessions that should have a workflow. */
export async function begunSessions(store: Store): Promise<Session[]> {
  const newest = (statuses: readonly Status[]): Promise<Session[]> =>
    store.sessions.list({ statuses, withEvaluations: true, limit: SAMPLE });
  // Sessions that wait for their first turn pile up, and must not crowd the others out of the sample.
  const [begun, created] = await Promise.all([newest(OPEN.filter((one) => one !== "created")), newest(["created"])]);
  return [...begun, ...created.filter(({ deferred }) => !deferred)];
}

/** For a reader that would use the embedded server, which is not running. Throws if the sessions run in a cluster. */
export async function refuseIfInCluster(store: Store, config: Config): Promise<void> {
  const { place } = (await store.temporal.read()) ?? {};
  if (place?.kind === "cluster" && (await begunSessions(store)).length > 0)
    throw mismatch(place, embeddedPlace(config));
}

export function mismatch(recorded: TemporalPlace, here: TemporalPlace): DuetError {
  const [was, is] = [describePlace(recorded), describePlace(here)];
  const problem =
    was === is
      ? `A worker of this store uses ${was}, and this process reaches a different server there.`
      : `The store's sessions run in ${was}, not in ${is}.`;
  const move = "To move the store for good, stop its workers and run `duet temporal adopt`.";
  return new DuetError("temporal_mismatch", `${problem} ${was === is ? "" : remedy(recorded)}${move}`);
}

function remedy(place: TemporalPlace): string {
  if (place.kind === "cluster") return `Set TEMPORAL_ADDRESS=${place.address} TEMPORAL_NAMESPACE=${place.namespace}. `;
  if (place.kind === "ephemeral") return "";
  return `Unset TEMPORAL_ADDRESS${place.dataDir ? `, and use --data-dir ${place.dataDir}` : ""}. `;
}
