import type { SessionView, Status } from "../../client.js";
import type { AccountOptions } from "../account.js";
import { brief, printList, say, timestamp } from "../output.js";
import { titleOf } from "./outcome.js";

interface SessionListFlags extends AccountOptions {
  status?: Status[];
  waiting?: boolean;
  idleChats: boolean;
  search?: string;
  shared?: boolean;
  project?: string;
  limit: number;
  before?: number;
}

type Row = Pick<SessionView, "id" | "status" | "subject" | "user" | "container" | "createdAt" | "goal">;

export async function list(options: SessionListFlags): Promise<void> {
  const { status, waiting, idleChats, search, shared, project, limit, before, json } = options;
  const found = await find(options);
  const filtered = status || waiting || !idleChats || search || shared || project || before;
  printList(found, { json, none: filtered ? "No session matches." : "There are no sessions yet." }, (session) => ({
    ID: session.id,
    STATUS: session.status,
    FLOW: titleOf(session),
    USER: session.user,
    PROJECT: session.container.path,
    STARTED: timestamp(session.createdAt).slice(0, -":00".length),
    GOAL: brief(session.goal, 40),
  }));
  if (!json && found.length === limit) say(`For older ones, add --before ${found.at(-1)?.id}.`);
}

/** The operator's table needs no access rules and no views, so it is spared the loading of the whole client. */
async function find(options: SessionListFlags): Promise<Row[]> {
  const { status: statuses, waiting, search, shared, project: container, limit, before, config, dataDir } = options;
  // The flag's default is not sent, because an older server would refuse it.
  const idleChats = options.idleChats ? undefined : false;
  const filter = { statuses, waiting, idleChats, search, container, limit, before };
  if (!(options.server || process.env.DUET_URL || options.user || options.json || shared)) {
    const { storedSessions } = await import("../../api/stored-sessions.js");
    const stored = await storedSessions({ config, dataDir }, filter);
    if (stored) return stored;
  }
  const { withAccount } = await import("../account.js");
  return withAccount({ ...options, temporalOptional: true }, ({ sessions }) => sessions.list({ ...filter, shared }));
}
