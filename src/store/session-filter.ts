import { type Selectable, type SelectQueryBuilder, sql } from "kysely";
import type { Status } from "../core/protocol.js";
import type { Db } from "./database.js";
import type { Tables } from "./schema.js";
import { mentions } from "./search.js";

export interface SessionFilter {
  user?: string;
  exceptUser?: string;
  /** Selects this user's sessions, and anybody's in or below the places `within`, but not in the places `except`. */
  candidates?: { user: string; within: readonly string[]; except: readonly string[] };
  container?: string;
  /** Words that must each occur somewhere in the goal, the subject's name, the place's path or the user's name. */
  search?: string;
  /** Like `search`, but only in the place's path. */
  containerHas?: string;
  /** Like `search`, but only in the user's name. */
  userHas?: string;
  statuses?: readonly Status[];
  /** Selects by whether the session, or another one in the chain that it began, has an open request. */
  waiting?: boolean;
  /** False leaves out the chats that wait for nothing but their next message. */
  idleChats?: boolean;
  rootsOnly?: boolean;
  /** Leaves out sessions of these flows and agents. */
  except?: readonly string[];
  updatedBefore?: number;
  /** Includes the sessions that `duet eval` started, which are left out otherwise. */
  withEvaluations?: boolean;
  /** Lists only the sessions that are older than the one with this id. */
  before?: number;
  limit: number;
}

/** The query for the sessions that pass a filter, newest first. */
export function selectSessions(
  db: Db,
  filter: SessionFilter,
): SelectQueryBuilder<Tables, "sessions", Selectable<Tables["sessions"]>> {
  let query = db.selectFrom("sessions").selectAll().orderBy("id", "desc").limit(filter.limit);
  if (filter.user !== undefined) query = query.where("username", "=", filter.user);
  if (filter.exceptUser !== undefined) query = query.where("username", "!=", filter.exceptUser);
  if (filter.candidates) {
    const { user, within, except } = filter.candidates;
    const below = within.map((path) => sql<boolean>`substr(container || '/', 1, ${path.length + 1}) = ${`${path}/`}`);
    query = query.where((where) => {
      const isShared = where.and([
        where.or(below),
        ...(except.length > 0 ? [where("container", "not in", except)] : []),
      ]);
      return below.length > 0 ? where("username", "=", user).or(isShared) : where("username", "=", user);
    });
  }
  if (filter.container !== undefined) query = query.where("container", "=", filter.container.toLowerCase());
  if (filter.statuses?.length) query = query.where("status", "in", filter.statuses);
  if (filter.except?.length) query = query.where("name", "not in", filter.except);
  if (!filter.withEvaluations) query = query.where("evaluation_id", "is", null);
  if (filter.rootsOnly) query = query.where("parent_id", "is", null);
  if (filter.before !== undefined) query = query.where("id", "<", filter.before);
  if (filter.updatedBefore !== undefined) query = query.where("updated_at", "<", filter.updatedBefore);
  if (filter.search)
    query = query.where(mentions(sql`words || ' ' || container || ' ' || lower(username)`, filter.search));
  if (filter.containerHas) query = query.where(mentions(sql`container`, filter.containerHas));
  if (filter.userHas) query = query.where(mentions(sql`lower(username)`, filter.userHas));
  if (filter.waiting !== undefined) query = query.where("id", filter.waiting ? "in" : "not in", waitingIds(db));
  if (filter.idleChats === false) {
    query = query.where(({ eb, or }) =>
      or([
        eb("is_chat", "=", 0),
        eb("status", "!=", "input_required"),
        eb("id", "in", waitingIds(db, { chatTurns: false })),
      ]),
    );
  }
  return query;
}

/** The ids of the sessions that have an open request, and of their roots. */
function waitingIds(db: Db, { chatTurns = true } = {}): SelectQueryBuilder<Tables, never, { id: number }> {
  let asking = db.selectFrom("requests").innerJoin("sessions as s", "s.id", "session_id").where("open", "=", 1);
  if (!chatTurns) asking = asking.where((where) => where("s.is_chat", "=", 0).or("kind", "!=", "input"));
  return asking.select("s.id").union(asking.select(sql<number>`coalesce(s.root_id, s.id)`.as("id")));
}
