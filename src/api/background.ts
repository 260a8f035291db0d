import type { Session } from "../core/session.js";
import { Transcript } from "../core/transcript.js";
import type { Store } from "../store/index.js";
import type { OpenRequest } from "../store/requests.js";

/** An open request as a session's view has it. */
export interface ShownRequest extends OpenRequest {
  /** Only a descendant's request has this, since its reader does not see the transcript that led to it. */
  background?: {
    goal: string;
    /** The last answer before a question, which is what a sign-off is about. It is left out if the question has it. */
    latest?: { agent: string; answer: string };
  };
}

export async function withBackground(store: Store, request: OpenRequest, asker: Session): Promise<ShownRequest> {
  const entries = request.tool ? [] : await store.journal.read(asker.id, { kinds: ["entered", "left"] });
  const visit = new Transcript(entries).visits.findLast(({ left }) => left?.answer?.trim());
  const answer = visit?.left?.answer?.trim();
  const latest = visit && answer && !request.text.includes(answer) ? { agent: visit.name, answer } : undefined;
  return { ...request, background: { goal: asker.goal, latest } };
}
