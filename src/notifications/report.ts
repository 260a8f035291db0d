import { type Container, isWithin } from "../core/directory.js";
import type { Notification } from "../core/notification-protocol.js";
import type { RequestKind } from "../core/protocol.js";
import { redact } from "../core/redact.js";
import type { Session } from "../core/session.js";
import { classify } from "../error-codes.js";
import { relativesOf } from "../sessions/exposure.js";
import { stayedAt } from "../sessions/hearsay.js";
import { findSessionUrl } from "../sessions/links.js";
import type { Services } from "../sessions/services.js";
import { mayQuote } from "../triggers/quoting.js";

/** All that a notification may say. The formats see nothing else of a session, so they cannot give anything away. */
export interface Report extends Pick<Notification, "id" | "event" | "sessionId"> {
  url?: string;
  flow: string;
  user: string;
  place: Pick<Container, "kind" | "id" | "path" | "webUrl">;
  /** For a tool call there is only the tool's name, since its arguments can hold the repository's code. */
  requests: { id: string; kind: RequestKind; tool?: string; text?: string }[];
  answer?: string;
  error?: { code: string; message?: string };
  /** Questions and the answer are left out, and are only on the session's page. */
  isWithheld: boolean;
}

/** Resolves to nothing if the session was waiting and has had its answers since. */
export async function reportOf(
  services: Services,
  session: Session,
  { id, event, requestIds }: Notification,
  wantsContent: boolean,
): Promise<Report | undefined> {
  const { store, secrets } = services;
  const open = (await store.requests.list([session.id])).filter(({ requestId }) => requestIds.includes(requestId));
  if (event === "waiting" && open.length === 0) return undefined;
  const isWithheld = !wantsContent || !(await mayLeave(services, session));
  const shown = (text: string | undefined): string | undefined =>
    isWithheld || !text ? undefined : redact(text, secrets);
  const { error } = session;
  return {
    id,
    event,
    sessionId: session.id,
    url: await findSessionUrl(services, session.id),
    flow: session.subject.name,
    user: session.user,
    place: session.container,
    requests: open.map(({ requestId, kind, tool, text }) => ({
      id: requestId,
      kind,
      tool: tool?.name,
      text: tool ? undefined : shown(text),
    })),
    answer: event === "finished" ? shown(session.answer) : undefined,
    error: error && { code: error.code, message: classify(error.code).shareable ? shown(error.message) : undefined },
    isWithheld,
  };
}

/**
 * Whether the session's model can have seen only what the members of its project may. The rule is that of a GitLab
 * thread, and more, because a session that no trigger started may use a person's own files and their own token.
 */
async function mayLeave(services: Services, session: Session): Promise<boolean> {
  const { store } = services;
  if (!(await mayQuote(store, session, { confidential: false }))) return false;
  const { id, path } = session.container;
  const relatives = await relativesOf(store, session);
  if (!relatives) return false;
  for (const one of relatives) {
    if (one.directory || one.client || !isWithin(one.container.path, path)) return false;
    for (const entry of await store.journal.read(one.id, { kinds: ["result"] })) {
      const { read = [], omitted } = entry.details ?? {};
      if (omitted?.read || read.some((source) => source.path !== String(id) && !isWithin(source.path, path)))
        return false;
    }
  }
  return stayedAt(services, session.container, relatives);
}
