import { type Entry, type NewEntry, SHARED } from "../core/entries.js";
import { type Accepted, type Decision, parseRequestId } from "../core/protocol.js";
import { fingerprint } from "./approval.js";
import type { SessionAccess } from "./session-access.js";

/** The answer, and the note that its call needs no further approval if the person said so. */
export function answerEntries({ seq, thread, tool }: Entry<"request">, decision: Decision): NewEntry[] {
  const answer: NewEntry = { thread, kind: "answer", request: seq, ...decision };
  if (!tool || !decision.remember || decision.event !== "approve") return [answer];
  return [answer, { thread: SHARED, kind: "remembered", fingerprint: fingerprint(tool.name, tool.args) }];
}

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
    await journal.append(answerEntries(request, decision));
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
