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

/** Each setting comes from the place itself, or else from the nearest group above it that has the setting. */
export function sharingIn({ groups, projects }: Pick<Config, "groups" | "projects">, path: string): Sharing {
  const parts = path.toLowerCase().split("/");
  const upwards = parts.map((_, index) => groups.get(parts.slice(0, parts.length - index).join("/")));
  const places = [projects.get(parts.join("/")), ...upwards];
  const nearest = <Key extends "session_readers" | "session_approvers" | "session_self_approval">(key: Key) =>
    places.find((place) => place?.[key] !== undefined)?.[key];
  const approvers = nearest("session_approvers") ?? Infinity;
  return {
    readers: Math.min(nearest("session_readers") ?? Infinity, approvers),
    approvers,
    selfApproval: nearest("session_self_approval") ?? true,
  };
}
