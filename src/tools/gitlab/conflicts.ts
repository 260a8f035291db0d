import { z } from "zod";
import { pathOf } from "../../gitlab/paths.js";
import { mergeRequestChange } from "./changes.js";
import { gitLabTool } from "./declare.js";
import { fileDiff } from "./diffs.js";
import { MERGE_REQUEST } from "./locators.js";
import { inBatches, readTextIfAny } from "./remote-files.js";

/** The merge takes time that grows with the square of this, on the worker's own thread. */
const MAX_LINES = 5000;

/** GitLab's API does not show conflicts, so they are found by merging each file that both branches changed. */
export const conflicts = gitLabTool({
  name: "get_merge_request_conflicts",
  catalogId: 89,
  description: "Show the files in which a merge request conflicts with its target branch, with git's conflict markers.",
  duetOnly: true,
  at: MERGE_REQUEST,
  output: { verbatim: true },
  async run(call) {
    const { gitlab } = call;
    const { target } = call.place;
    const { request, base, head, files } = await mergeRequestChange(call);
    const query = { from: base, to: request.target_branch };
    const { diffs } = await gitlab.get(z.object({ diffs: z.array(fileDiff) }), `${pathOf(target)}/repository/compare`, {
      query,
    });
    const theirs = new Map(diffs.map((file) => [file.old_path, file]));
    const both = files.flatMap((ours) => {
      const other = theirs.get(ours.old_path);
      return other && !(ours.deleted_file && other.deleted_file) ? [{ ours, other }] : [];
    });
    const found = await inBatches(both, async ({ ours, other }) => {
      const read = (ref: string, file: string): Promise<string | undefined> =>
        readTextIfAny(gitlab, { target, ref, path: file });
      const conflict =
        ours.deleted_file || other.deleted_file
          ? `(Deleted in the ${ours.deleted_file ? "source" : "target"} branch, and changed in the other.)`
          : await conflictIn(
              await read(head, ours.new_path),
              (await read(base, ours.old_path)) ?? "",
              await read(request.target_branch, other.new_path),
            );
      return conflict === undefined ? [] : [`# File: ${ours.new_path}\n${conflict}`];
    });
    const none = request.has_conflicts
      ? "GitLab reports a conflict, but none lies within a file's lines. Merge the branches in a checkout to see it."
      : "The merge request has no conflicts.";
    return found.flat().join("\n\n") || none;
  },
});

async function conflictIn(
  source: string | undefined,
  base: string,
  target: string | undefined,
): Promise<string | undefined> {
  const [ours, original = [], theirs] = [source, base, target].map((text) => text?.split("\n"));
  if (!ours || !theirs || Math.max(ours.length, original.length, theirs.length) > MAX_LINES) {
    return "(Changed in both branches, but binary or too long to merge here.)";
  }
  const { merge } = await import("node-diff3");
  const { conflict, result } = merge(ours, original, theirs, { label: { a: "source", b: "target" } });
  return conflict ? result.join("\n") : undefined;
}
