import type { Client } from "@temporalio/client";
import type { User } from "../core/directory.js";
import type { Right, Rights } from "../core/rights.js";
import type { Door, Session } from "../core/session.js";
import type { Token } from "../core/token.js";
import { DuetError } from "../errors.js";
import { refusalOf, rightsOver } from "../sessions/rights.js";
import type { Services } from "../sessions/services.js";

/** The services of one installation, and the client for its Temporal namespace. */
export interface Backend {
  services: Services;
  temporal: Client;
  /** The base of Temporal's Web UI. */
  uiUrl?: string;
}

/** The user on whose behalf an API method runs, and the door that they came through. */
export interface Caller extends Backend {
  user: User;
  door: Door;
  /** The user's own GitLab token, if they signed in with one. */
  token?: Token;
}

/** Finds a session over which the caller has this right. */
export async function sessionFor(caller: Caller, id: number, right: Right): Promise<Session> {
  const session = await caller.services.store.sessions.get(id);
  await requireRight(caller, session, right);
  return session;
}

/**
 * Resolves to all of the caller's rights, if this one is among them. A session that the caller may not read gets the
 * same error as one that does not exist, so that its existence stays private.
 */
export async function requireRight({ services, user }: Caller, session: Session, right: Right): Promise<Rights> {
  const rights = await rightsOver(services, user, session);
  if (!rights.read) throw new DuetError("session_not_found", `There is no session ${session.id}.`);
  if (!rights[right]) throw new DuetError("forbidden", refusalOf(right, rights, session));
  return rights;
}

/** The caller's own GitLab token, if the session runs for them. No session ever acts with somebody else's. */
export function ownToken({ user, token }: Caller, session: Session): Token | undefined {
  return session.user === user.username ? token : undefined;
}

export function requireAdmin({ user }: Caller, toDo: string): void {
  if (!user.admin) throw new DuetError("forbidden", `Only an operator or an admin can ${toDo}.`);
}
