import { isDeepStrictEqual } from "node:util";
import { BEYOND_PROJECT } from "../access/principal.js";
import { LOCAL_OWNER, type Project, ROLES, roleName } from "../core/directory.js";
import { SHARED } from "../core/entries.js";
import { DuetError } from "../errors.js";
import { createGitLab, type GitLab, type Needs, type Target } from "../gitlab/client.js";
import type { ExclusionGate } from "../gitlab/exclusions.js";
import { requirePush } from "../gitlab/protection.js";
import type { SessionAccess } from "./session-access.js";

/**
 * The session's GitLab client. With a person's own token, GitLab checks their rights. The service token can do more
 * than the person may, so Duet checks each request.
 */
export function gitLabFor(access: SessionAccess, gate?: ExclusionGate): GitLab {
  const { gitlab } = access.services.config;
  const token = access.token ?? gitlab?.token;
  if (!gitlab || !token) {
    throw new DuetError(
      "gitlab_not_configured",
      "No GitLab is configured. The operator can set GITLAB_URL and GITLAB_TOKEN.",
    );
  }
  const guard = usesOwnToken(access)
    ? undefined
    : (target: Target | undefined, needs: Needs) => requireAccess(access, target, needs);
  const onRead = (place: Target | undefined, role: number) => recordRead(access, place, role);
  return createGitLab({ url: gitlab.url, token, guard, gate, onRead, signal: access.signal });
}

/** Journals, once, each place that the session has read from. The usual reads of its own project need no entry. */
async function recordRead(access: SessionAccess, place: Target | undefined, role: number): Promise<void> {
  const { session, services, journal } = access;
  const { kind, id, path } = session.container;
  // An id in duet.yml can be another project's in GitLab.
  const names = services.config.directory === "gitlab" ? [String(id), path.toLowerCase()] : [path.toLowerCase()];
  const isHome = place?.kind === kind && names.includes(String(place.ref).toLowerCase());
  if (isHome && role <= ROLES.reporter) return;
  if (journal.shared.reached.some((known) => known.role >= role && isDeepStrictEqual(known.place, place))) return;
  await journal.append([
    { thread: SHARED, kind: "reached", place: place && { kind: place.kind, ref: place.ref }, role },
  ]);
}

function usesOwnToken(access: SessionAccess): boolean {
  return access.token !== undefined || access.identity.user === LOCAL_OWNER;
}

/** Rejects unless both the session's user and the flow's service account have the needed role at the target. */
async function requireAccess(access: SessionAccess, target: Target | undefined, needs: Needs): Promise<void> {
  const { services, identity, session } = access;
  const { username } = identity.user;
  if (!target) {
    throw new DuetError(
      "target_unknown",
      `Duet cannot tell which project this call reaches, so it cannot check that ${username} may.`,
    );
  }
  const container = await services.access.reached(target);
  if (container?.public && needs.effect === "read" && needs.role <= ROLES.reporter) return;
  if (container && (await identity.actor.role(container)) >= needs.role) {
    if (session.door !== "trigger" || container.path === session.container.path) return;
    return access.journal.warn(
      BEYOND_PROJECT,
      `The session has reached ${container.path}, so threads and notifications get only links to it.`,
    );
  }
  const who =
    container && (await identity.human.role(container)) >= needs.role ? "The flow's service account" : username;
  throw new DuetError(
    "forbidden",
    `${who} needs the ${roleName(needs.role)} role in the ${target.kind} ${target.ref} for this (403).`,
  );
}

/**
 * Checks that the person may push to the branch. GitLab's branch protection is not enough, since the service token may
 * be a Maintainer's.
 */
export async function authorizePush(access: SessionAccess, project: Project, branch: string): Promise<void> {
  if (usesOwnToken(access)) return;
  const target = { kind: "project", ref: project.path } as const;
  const { gitlab } = access.services.config;
  if (gitlab && project.repository?.startsWith(`${gitlab.url}/`)) return requirePush(gitLabFor(access), target, branch);
  const role = branch === project.defaultBranch ? ROLES.maintainer : ROLES.developer;
  await requireAccess(access, target, { role, effect: "write" });
}
