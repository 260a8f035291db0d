import { z } from "zod";
import { ROLES } from "../core/directory.js";
import { anyOf } from "../core/glob.js";
import { re2 } from "../flow/re2.js";
import type { GitLab } from "./client.js";
import { ignoring } from "./http.js";
import { pathOf, type Target } from "./paths.js";

const grant = z.object({
  access_level: z.number().nullable(),
  user_id: z.number().nullish(),
  group_id: z.number().nullish(),
  deploy_key_id: z.number().nullish(),
});

const rule = z.object({ name: z.string(), push_access_levels: z.array(grant) });

/**
 * Rejects unless the person may push to the branch, which need not exist yet.
 * The token may be allowed past a protection that the person is not, so GitLab's own check is not enough.
 */
export async function requirePush(gitlab: GitLab, project: Target, branch: string): Promise<void> {
  if (!gitlab.guarded) return;
  await gitlab.require(project, ROLES.developer);
  // If the token may not list the rules, it is below Maintainer, and GitLab's own check of the push is enough.
  const rules = await gitlab.unguarded.all(rule, `${pathOf(project)}/protected_branches`).catch(ignoring(403));
  const matching = rules?.filter(({ name }) => covers(name, branch)) ?? [];
  if (matching.length === 0) return;
  // The lowest role that any rule allows is enough. Grants to a single user, a group or a deploy key are ignored.
  const roles = matching
    .flatMap(({ push_access_levels }) => push_access_levels)
    .flatMap(({ access_level, user_id, group_id, deploy_key_id }) =>
      access_level && !(user_id || group_id || deploy_key_id) ? [access_level] : [],
    );
  await gitlab.require(project, Math.min(ROLES.owner, ...roles));
}

/** Whether a rule's pattern matches the branch. `*` is the only wildcard, and it also matches slashes. */
function covers(pattern: string, branch: string): boolean {
  return anyOf([pattern.split("*").map(re2().quote).join(".*")])(branch);
}
