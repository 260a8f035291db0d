import type { Client } from "@temporalio/client";
import { ANCESTORS_SIGNAL, type Ancestors, ENDED } from "../core/protocol.js";
import type { Session } from "../core/session.js";
import type { Store } from "../store/index.js";
import { signalWorkflow } from "./workflow.js";

/** Finds the workflows that a session reports to, which are its parent's and its root's. */
export async function ancestorsOf(store: Store, { parentId, rootId }: Session): Promise<Ancestors> {
  const ids = [...new Set(parentId ? [parentId, rootId] : [])];
  const ancestors = await Promise.all(ids.map((id) => store.sessions.get(id)));
  return { reportTo: ancestors.map(({ workflowId }) => workflowId), ancestorIds: ids };
}

/** A retry gives a session a new workflow. This tells the descendants that are still open to report to that one. */
export async function regainDescendants(store: Store, temporal: Client, retried: Session): Promise<void> {
  for (const one of await store.sessions.descendants(retried)) {
    if (ENDED.includes(one.status) || ![one.parentId, one.rootId].includes(retried.id)) continue;
    await signalWorkflow(store, temporal, one, ANCESTORS_SIGNAL, await ancestorsOf(store, one));
  }
}
