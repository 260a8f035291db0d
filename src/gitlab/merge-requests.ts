import { z } from "zod";
import type { GitLab } from "./client.js";
import { pathOf } from "./paths.js";

const mergeRequest = z.object({
  state: z.string(),
  source_branch: z.string(),
  source_project_id: z.number().nullable(),
  target_project_id: z.number(),
});

/**
 * What to check out for a merge request. A fork's branch is not in the project, where its name may mean other code,
 * and a merged one is often deleted. GitLab keeps a ref to the head of both.
 */
export function checkoutBranch(request: { iid: number; branch: string; forked: boolean; merged: boolean }): string {
  return request.forked || request.merged ? `merge-requests/${request.iid}/head` : request.branch;
}

export async function fetchCheckoutBranch(gitlab: GitLab, project: string, iid: number): Promise<string> {
  const found = await gitlab.get(mergeRequest, `${pathOf({ kind: "project", ref: project })}/merge_requests/${iid}`);
  const forked = found.source_project_id !== found.target_project_id;
  return checkoutBranch({ iid, branch: found.source_branch, forked, merged: found.state === "merged" });
}
