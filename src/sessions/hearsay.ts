/** What one session's model may be told of another session. A model can post whatever it is told. */
import type { Principal } from "../access/principal.js";
import { type Container, isWithin, ROLES, type User } from "../core/directory.js";
import type { Session } from "../core/session.js";
import { isPersonal, mayReadAll, placeOf, relativesOf, seenBy, sourcesOf } from "./exposure.js";
import { rightsOver } from "./rights.js";
import type { Services } from "./services.js";

/**
 * Whether `get_session_context` may describe `other` to a session of `user`. It must be that user's, in the same place.
 * A flow writes with nobody watching, so it gets only a session that has seen nothing but what is open in that place.
 */
export async function mayRecall(services: Services, session: Session, user: User, other: Session): Promise<boolean> {
  const { store, access } = services;
  const home = session.container;
  if (!isSamePlace(other.container, home) || !(await rightsOver(services, user, other)).drive) return false;
  if (isPersonal(session) && session.door !== "trigger") return true;
  const relatives = await relativesOf(store, other);
  if (!relatives) return false;
  for (const one of relatives) {
    const sources = await sourcesOf(store, one);
    if (!isSamePlace(one.container, home) || sources.some(({ confidential }) => confidential)) return false;
    if (!(await mayReadAll(access, memberOf(home, ROLES.reporter), sources))) return false;
  }
  return true;
}

/**
 * Whether a parent may be told its child's answer, questions and error. A child has a service account of its own, so it
 * can reach projects that the parent, acting as `actor`, cannot. A parent that a trigger started is steered by people's
 * comments and writes where they read, so it hears of no other private project at all.
 */
export async function mayHear(services: Services, parent: Session, actor: Principal, child: Session): Promise<boolean> {
  const isTriggered = parent.door === "trigger";
  // Without a service account the parent acts as its user, who can do all that the child can.
  if (!isTriggered && !parent.composite) return true;
  const listener = isTriggered ? memberOf(parent.container, ROLES.owner) : actor;
  return couldReadAsWell(services, listener, [child, ...(await services.store.sessions.descendants(child))]);
}

/** Whether the sessions have read nothing from a private project or group other than `home`, as far as Duet can tell. */
export function stayedAt(services: Services, home: Container, sessions: Session[]): Promise<boolean> {
  return couldReadAsWell(services, memberOf(home, ROLES.owner), sessions);
}

async function couldReadAsWell(
  { store, access }: Services,
  listener: Pick<Principal, "role">,
  sessions: Session[],
): Promise<boolean> {
  for (const one of sessions) {
    // What an MCP server or a plugin returned has no place. The operator gave those tools to the flows that name them.
    const placed = (await seenBy(store, one)).sources.filter(({ place }) => place && !URL.canParse(String(place.ref)));
    const own = { place: placeOf(one.container), role: ROLES.reporter };
    if (!(await mayReadAll(access, listener, [own, ...placed]))) return false;
  }
  return true;
}

function isSamePlace(a: Container, b: Container): boolean {
  return a.path.toLowerCase() === b.path.toLowerCase();
}

/** Somebody who has this role in one place, and none anywhere else. */
function memberOf(home: Container, role: number): Pick<Principal, "role"> {
  return { role: async ({ path }) => (isWithin(path, home.path) ? role : ROLES.none) };
}
