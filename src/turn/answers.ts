import { type NewEntry, SHARED } from "../core/entries.js";
import { type Accepted, parseRequestId } from "../core/protocol.js";
import { fingerprint } from "./approval.js";
import type { SessionAccess } from "./session-access.js";

/**
 * Journals the stored answers to the thread's open requests. `carried` has those that a workflow accepted under release
 * 0.2 or earlier, which are not in the store.
 */
export async function recordAnswers(
  { journal, services: { store }, session, control }: SessionAccess,
  carried: readonly Accepted[],
): Promise<void> {
  const open = journal.thread.unanswered.map(({ seq }) => seq);
  for (const { requestId, ...decision } of [...carried, ...(await store.answers.to(session.id, open))]) {
    const request = journal.thread.unanswered.find(({ seq }) => seq === parseRequestId(requestId).seq);
    if (!request) continue;
    const { tool } = request;
    const remembered: NewEntry[] =
      tool && decision.remember && decision.event === "approve"
        ? [{ thread: SHARED, kind: "remembered", fingerprint: fingerprint(tool.name, tool.args) }]
        : [];
    await journal.append([{ kind: "answer", request: request.seq, ...decision }, ...remembered]);
    control.did(`${decision.event} for request ${requestId}`);
    // A person's own conversation is not audited.
    if (request.type === "input" && decision.event === "response" && (decision.by ?? session.user) === session.user)
      continue;
    await store.audit.record({
      action: "request_answered",
      user: decision.by ?? "(Temporal operator)",
      sessionId: session.id,
      details: { request_id: requestId, decision: decision.event, agent: request.agent, tool: tool?.name },
    });
  }
}
