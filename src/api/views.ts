import { ENDED } from "../core/protocol.js";
import type { Session, Subject } from "../core/session.js";
import { type Spend, spendOf, totalSpend } from "../core/usage.js";
import { sessionUrl, traceUrl } from "../sessions/links.js";
import type { OpenRequest } from "../store/requests.js";
import type { Backend } from "./context.js";

/** A session as every door shows it. It is plain JSON. */
export interface SessionView extends Omit<Session, "subject" | "client" | "context" | "provisional"> {
  subject: Pick<Subject, "from" | "type" | "name"> & {
    itemId?: number;
    version?: string;
    versionId?: number;
    reference?: string;
  };
  /** The open requests of this session and of its descendants. */
  requests: OpenRequest[];
  /** How many of the session's descendants have not ended. They can go on after it has ended. */
  liveDescendants: number;
  webUrl?: string;
  /** The address of the session's workflow in Temporal's Web UI. */
  traceUrl?: string;
}

export type { Spend };

export interface SessionDetail extends SessionView {
  usage: Spend & { agents: (Spend & { agent: string })[] };
  children: SessionDetail[];
}

export async function viewOf({ services, temporal, uiUrl }: Backend, session: Session): Promise<SessionView> {
  const { store, config } = services;
  const { subject, client: _client, context: _context, provisional: _provisional, ...rest } = session;
  const { source: _source, ...shown } = { source: undefined, ...subject };
  const live = (await store.sessions.descendants(session)).filter(({ status }) => !ENDED.includes(status));
  return {
    ...rest,
    subject: shown,
    requests: await store.requests.list([session, ...live].map(({ id }) => id)),
    liveDescendants: live.length,
    webUrl: sessionUrl(config, session.id),
    traceUrl: uiUrl && traceUrl(uiUrl, temporal.options.namespace, session),
  };
}

export async function detailOf(
  backend: Backend,
  session: Session,
  descendants: readonly Session[],
): Promise<SessionDetail> {
  const children = descendants.filter(({ parentId }) => parentId === session.id);
  return {
    ...(await viewOf(backend, session)),
    usage: await usageOf(backend, session),
    children: await Promise.all(children.map((child) => detailOf(backend, child, descendants))),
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
