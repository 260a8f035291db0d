import { LOCAL_OWNER, ROLES, roleName } from "../access/directory.js";
import { DuetError } from "../errors.js";
import { createGitLab, type GitLab } from "../gitlab/client.js";
import type { Turn } from "./turn.js";

type Target = { kind: "project" | "group"; ref: string | number };

/** A person's own token needs no checks: GitLab makes them. The service token can do more than the person may. */
export function gitLabFor(turn: Turn): GitLab {
  const { gitlab } = turn.services.config;
  const token = turn.token ?? gitlab?.token;
  if (!gitlab || !token) {
    throw new DuetError(
      "gitlab_not_configured",
      "No GitLab is configured. The operator can set GITLAB_URL and GITLAB_TOKEN.",
    );
  }
  const guard = usesOwnToken(turn)
    ? undefined
    : (target: Target | undefined, needs: Needs) => requireAccess(turn, target, needs);
  return createGitLab({ url: gitlab.url, token, guard, signal: turn.signal });
}

export function usesOwnToken(turn: Turn): boolean {
  return turn.token !== undefined || turn.identity.user === LOCAL_OWNER;
}

interface Needs {
  role: number;
  effect: "read" | "write";
}

/** Holds the service token to what both the root human and the flow's account may do at the target. */
export async function requireAccess(
  { services, identity }: Turn,
  target: Target | undefined,
  needs: Needs,
): Promise<void> {
  const { username } = identity.user;
  if (!target) {
    throw new DuetError(
      "target_unknown",
      `Duet cannot tell which project this call reaches, so it cannot check that ${username} may.`,
    );
  }
  const container = await services.access.directory[target.kind](target.ref);
  if (container?.public && needs.effect === "read" && needs.role <= ROLES.reporter) return;
  if (container && (await identity.actor.role(container)) >= needs.role) return;
  const who =
    container && (await identity.human.role(container)) >= needs.role ? "The flow's service account" : username;
  throw new DuetError(
    "forbidden",
    `${who} needs the ${roleName(needs.role)} role in the ${target.kind} ${target.ref} for this (403).`,
  );
}
