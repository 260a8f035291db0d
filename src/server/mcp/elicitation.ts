import { isForCaller } from "../../api/reading.js";
import { ENDED, type OpenRequest, type SessionView } from "../../client.js";
import { DuetError } from "../../errors.js";
import { answerIn } from "./forms.js";
import type { McpCall } from "./tool.js";

/**
 * The next request to show to the person in a form. A chat's wait for its next message is skipped, because the model
 * that called the tool reads that answer.
 */
export function nextForPerson(session: SessionView): OpenRequest | undefined {
  const { id, subject, status } = session;
  const requests = session.requests.filter((request) => isForCaller(session, request));
  if (ENDED.includes(status)) return undefined;
  return requests.find(({ kind, sessionId }) => kind !== "input" || subject.type === "flow" || sessionId !== id);
}

/**
 * Waits until the session has ended or needs the caller, and meanwhile puts its requests to the person where the
 * client can. A form that is open when `limitMs` runs out stays open.
 */
export async function waitAndAsk(id: number, call: McpCall, limitMs?: number): Promise<SessionView> {
  const { account, ask, signal } = call;
  if ((await applyResponses(id, call)) === "dismissed") return account.sessions.get(id);
  const limit = limitMs === undefined ? signal : AbortSignal.timeout(limitMs);
  for (;;) {
    const session = await account.sessions.wait(id, { signal: AbortSignal.any([signal, limit]) });
    const request = nextForPerson(session);
    if (!request || !ask || limit.aborted) return session;
    if (!(await submit(id, request, await ask(request), call))) return account.sessions.get(id);
  }
}

/** Passes on the responses that came with the call. One whose request is no longer open is ignored. */
export async function applyResponses(id: number, call: McpCall): Promise<"dismissed" | undefined> {
  const { account, responses } = call;
  if (!responses) return undefined;
  for (const request of (await account.sessions.get(id)).requests) {
    const response = responses[request.requestId];
    if (response !== undefined && !(await submit(id, request, response, call))) return "dismissed";
  }
  return undefined;
}

/** Answers a request with the response to its form. Resolves to false if the response holds no answer. */
async function submit(id: number, request: OpenRequest, response: unknown, { account }: McpCall): Promise<boolean> {
  const answer = answerIn(response, request);
  if (!answer) return false;
  await account.driving.resume(id, { ...answer, requestId: request.requestId }).catch((error: unknown) => {
    const isSettledElsewhere =
      error instanceof DuetError && (error.code === "stale_request" || error.code === "not_waiting");
    if (!isSettledElsewhere) throw error;
  });
  return true;
}
