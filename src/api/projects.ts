import { z } from "zod";
import { LOCAL_OWNER, ROLES } from "../core/directory.js";
import { createGitLab } from "../gitlab/client.js";
import type { Caller } from "./context.js";

const MAX_PROJECTS = 50;

/** These limits are short, because a person is typing while the answer is on its way. */
const LIMITS = { timeoutMs: 5000, attempts: 1 };

const listed = z.array(z.object({ path_with_namespace: z.string() }));

/**
 * Suggests projects in which the user is at least a Developer. GitLab is asked with the user's own token, so that the
 * answer names nothing that they cannot see, and puts the most recently active first.
 */
export async function projectsOf({ services, user, token }: Caller, search: string): Promise<string[]> {
  const { config, access } = services;
  const part = search.trim().toLowerCase();
  const own = user === LOCAL_OWNER ? config.gitlab?.token : token;
  if (config.gitlab && own) {
    const query = {
      ...{ min_access_level: ROLES.developer, archived: false, simple: true },
      ...{ order_by: "last_activity_at", per_page: MAX_PROJECTS },
      ...(part && { search: part, search_namespaces: true }),
    };
    const gitlab = createGitLab({ url: config.gitlab.url, token: own, limits: LIMITS });
    return (await gitlab.get(listed, "/projects", { query })).map((project) => project.path_with_namespace);
  }
  const principal = access.principal(user);
  const found: string[] = [];
  for (const path of [...config.projects.keys()].sort()) {
    if (found.length === MAX_PROJECTS) break;
    if (path.includes(part) && (await principal.roleAt(path)) >= ROLES.developer) found.push(path);
  }
  return found;
}
