import type { Config } from "../config/index.js";

/** How the sessions of a project or group are shared. A role of `Infinity` is one that nobody has. */
export interface Sharing {
  /** The lowest role that may read other people's sessions. Approvers are readers too. */
  readers: number;
  /** The lowest role that may answer, stop and retry them. */
  approvers: number;
  /** Whether a person may approve what their own flow asks. */
  selfApproval: boolean;
}

/**
 * Each setting comes from the place itself, or else from the nearest group above it that has the setting. A place that
 * names its readers is not opened any wider by approvers that it inherits.
 */
export function sharingIn({ groups, projects }: Pick<Config, "groups" | "projects">, path: string): Sharing {
  const parts = path.toLowerCase().split("/");
  const upwards = parts.map((_, index) => groups.get(parts.slice(0, parts.length - index).join("/")));
  const places = [projects.get(parts.join("/")), ...upwards];
  const nearest = (key: "session_readers" | "session_approvers" | "session_self_approval"): number =>
    places.findIndex((place) => place?.[key] !== undefined);
  const [readersAt, approversAt] = [nearest("session_readers"), nearest("session_approvers")];
  const readers = places[readersAt]?.session_readers ?? Infinity;
  const named = places[approversAt]?.session_approvers ?? Infinity;
  const approvers = readersAt >= 0 && readersAt < approversAt ? Math.max(named, readers) : named;
  return {
    readers: Math.min(readers, approvers),
    approvers,
    selfApproval: places[nearest("session_self_approval")]?.session_self_approval ?? true,
  };
}
