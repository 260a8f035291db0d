import type { Right } from "../core/rights.js";
import type { Session } from "../core/session.js";
import { DuetError } from "../errors.js";
import { rightsOver, standingIn } from "../sessions/rights.js";
import type { SessionFilter } from "../store/session-filter.js";
import type { Caller } from "./context.js";
import { type SessionView, viewOf } from "./views.js";

const DEFAULT_PAGE = 20;
const SCAN_PAGE = 200;

export interface ListOptions extends Partial<Omit<SessionFilter, "candidates" | "exceptUser">> {
  /** Lists only other people's sessions. */
  shared?: boolean;
  /** Lists only the sessions with which the caller may do this. */
  may?: Right;
}

/** One page of the sessions that the caller may read. `refresh` brings a session's status up to date. */
export async function listSessions(
  caller: Caller,
  { limit = DEFAULT_PAGE, shared, may = "read", ...wanted }: ListOptions,
  refresh: (session: Session) => Promise<Session>,
): Promise<SessionView[]> {
  const { services, user } = caller;
  const person = services.access.principal(user);
  // These only spare the scan rows that cannot pass. `rightsOver` decides on each row that is left.
  const closed = new Set<string>();
  const within = services.access.sharingPlaces;
  const filter = { ...wanted, exceptUser: shared ? user.username : undefined };
  const found: Session[] = [];
  for (let { before } = wanted, size = limit; found.length < limit; size = Math.max(limit, SCAN_PAGE)) {
    const candidates = user.admin ? undefined : { user: user.username, within, except: [...closed] };
    const rows = await services.store.sessions.list({ ...filter, candidates, before, limit: size });
    for (const session of rows) {
      if (found.length === limit) break;
      if ((await rightsOver(services, user, session))[may]) found.push(session);
      else if ((await standingIn(services, person, session.container)) === "outsider")
        closed.add(session.container.path.toLowerCase());
    }
    if (rows.length < size) break;
    before = rows.at(-1)?.id;
  }
  const views = found.map(async (session) => viewOf(caller, await refresh(session)).catch(unlessClosedSince));
  return (await Promise.all(views)).filter((view) => view !== undefined);
}

function unlessClosedSince(error: unknown): undefined {
  if (error instanceof DuetError && error.code === "session_not_found") return undefined;
  throw error;
}
