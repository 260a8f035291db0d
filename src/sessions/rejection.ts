import type { Session } from "../core/session.js";
import type { Store } from "../store/index.js";

/** A person's refusal of a sign-off, which the flow routed to `abort`. */
export interface Rejection {
  component: string;
  by?: string;
}

/** Finds the rejection that ended a session. Its status is `failed`, as on GitLab, but nothing has gone wrong. */
export async function rejectionOf(
  { journal }: Store,
  { id, error, position }: Session,
): Promise<Rejection | undefined> {
  if (error?.code !== "aborted" || !position) return undefined;
  const [visit, answer] = (await journal.read(id, { threads: [position.thread], kinds: ["entered", "answer"] })).slice(
    -2,
  );
  if (visit?.kind !== "entered" || visit.type !== "HumanInputComponent" || answer?.kind !== "answer") return undefined;
  return answer.event === "reject" || answer.event === "modify" ? { component: visit.agent, by: answer.by } : undefined;
}
