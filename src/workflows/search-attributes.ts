import { upsertSearchAttributes, workflowInfo } from "@temporalio/workflow";
import { keywordsOf } from "../core/protocol.js";
import type { SessionState } from "./state.js";

/**
 * Writes those of the session's search attributes that have changed. The command leaves with the workflow task's others,
 * so it costs no round trip.
 */
export function updateSearchAttributes({ session, status }: SessionState): void {
  if (!session?.searchValues) return;
  const current = workflowInfo().typedSearchAttributes;
  const values = { ...session.searchValues };
  // The process that started the workflow may have learned of a new attribute before this worker did.
  if (values.DuetStatus || current.get({ name: "DuetStatus", type: "KEYWORD" })) values.DuetStatus = status;
  const changed = keywordsOf(values).filter(({ key, value }) => current.get(key) !== value);
  if (changed.length > 0) upsertSearchAttributes(changed);
}
