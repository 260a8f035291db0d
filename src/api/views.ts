import { ENDED, statusWhileAsking } from "../core/protocol.js";
import type { Rights } from "../core/rights.js";
import type { Session, Subject } from "../core/session.js";
import { type Spend, spendOf, totalSpend } from "../core/usage.js";
import { sessionUrl, traceUrl } from "../sessions/links.js";
import { type Rejection, rejectionOf } from "../sessions/rejection.js";
import { type ShownRequest, withBackground } from "./background.js";
import { type Backend, type Caller, requireRight } from "./context.js";

/** A session as every door shows it. It is plain JSON. */
export interface SessionView extends Omit<Session, "subject" | "client" | "context" | "provisional" | "recordsReads"> {
  subject: Pick<Subject, "from" | "type" | "name"> & {
    itemId?: number;
    version?: string;
    versionId?: number;
    reference?: string;
  };
  /** The open requests of this session and of its descendants. */
  requests: ShownRequest[];
  /** Set if it failed only because a person rejected a sign-off, which the flow routed to `abort`. */
  rejection?: Rejection;
  /** How many of the session's descendants have not ended. They can go on after it has ended. */
  liveDescendants: number;
  /** What the caller may do with the session. `approve` holds for all of `requests`. */
  may: Rights;
  webUrl?: string;
  /** The address of the session's workflow in Temporal's Web UI, which shows everyone's. Only admins get it. */
  traceUrl?: string;
}

export type { Spend };

export interface SessionDetail extends SessionView {
  usage: Spend & { agents: (Spend & { agent: string })[] };
  children: SessionDetail[];
}

/** Rejects if the caller may not read the session. */
export async function viewOf(caller: Caller, session: Session): Promise<SessionView> {
  const { services, temporal, user } = caller;
  const { store, config } = services;
  const { subject, client: _client, context: _context, provisional: _provisional, recordsReads: _, ...rest } = session;
  const { source: _source, ...shown } = { source: undefined, ...subject };
  const live = (await store.sessions.descendants(session)).filter(({ status }) => !ENDED.includes(status));
  // A session whose ending is not saved yet still has its requests in the store.
  const askers = ENDED.includes(session.status) ? live : [session, ...live];
  const open = askers.length > 0 ? await store.requests.list(askers.map(({ id }) => id)) : [];
  const own = open.filter(({ sessionId }) => sessionId === session.id).map(({ kind }) => kind);
  if (askers[0] === session && session.status !== "created" && session.status !== statusWhileAsking(own)) {
    // A request has opened or closed since the session was read, and a view's status must fit its requests.
    const current = await store.sessions.get(session.id);
    if (current.status !== session.status) return viewOf(caller, current);
  }
  const requests = await Promise.all(
    open.map((request) => {
      const descendant = live.find(({ id }) => id === request.sessionId);
      return descendant ? withBackground(store, request, descendant) : request;
    }),
  );
  // The rights are decided last, so that they take account of whatever the session had read when it wrote the above.
  const may = { ...(await requireRight(caller, session, "read")) };
  for (const asker of live.filter(({ id }) => requests.some(({ sessionId }) => sessionId === id))) {
    const { approve, remember } = await requireRight(caller, asker, "read");
    may.approve &&= approve;
    may.remember &&= remember;
  }
  const uiUrl = user.admin ? caller.uiUrl : undefined;
  return {
    ...rest,
    subject: shown,
    requests,
    rejection: await rejectionOf(store, session),
    liveDescendants: live.length,
    may,
    webUrl: sessionUrl(config, session.id),
    traceUrl: uiUrl && traceUrl(uiUrl, temporal.options.namespace, session),
  };
}

export async function detailOf(
  caller: Caller,
  session: Session,
  descendants: readonly Session[],
): Promise<SessionDetail> {
  const children = descendants.filter(({ parentId }) => parentId === session.id);
  return {
    ...(await viewOf(caller, session)),
    usage: await usageOf(caller, session),
    children: await Promise.all(children.map((child) => detailOf(caller, child, descendants))),
  };
}

async function usageOf({ services }: Backend, { id }: Session): Promise<SessionDetail["usage"]> {
  const agents = new Map<string, Spend>();
  const agentOf = new Map<string, string>();
  for (const entry of await services.store.journal.read(id, { kinds: ["entered", "reply", "compacted"] })) {
    if (entry.kind === "entered") agentOf.set(entry.thread, entry.agent);
    if (entry.kind === "entered" || !entry.usage) continue;
    const agent = agentOf.get(entry.thread) ?? entry.thread;
    agents.set(agent, totalSpend([agents.get(agent) ?? [], spendOf(entry.usage)].flat()));
  }
  return { ...totalSpend([...agents.values()]), agents: [...agents].map(([agent, spend]) => ({ agent, ...spend })) };
}
