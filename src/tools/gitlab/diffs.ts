import { z } from "zod";
import { DuetError } from "../../errors.js";
import type { Query } from "../../gitlab/paths.js";

export const mergeRequest = z.looseObject({
  title: z.string(),
  description: z.string().nullish(),
  web_url: z.string(),
  target_branch: z.string(),
  has_conflicts: z.boolean().nullish(),
  diff_refs: z.object({ base_sha: z.string(), start_sha: z.string(), head_sha: z.string() }).nullish().catch(null),
});
export type MergeRequest = z.infer<typeof mergeRequest>;

export const fileDiff = z.object({
  old_path: z.string(),
  new_path: z.string(),
  diff: z.string().nullish(),
  new_file: z.boolean().nullish(),
  renamed_file: z.boolean().nullish(),
  deleted_file: z.boolean().nullish(),
  generated_file: z.boolean().nullish(),
});
export type FileDiff = z.infer<typeof fileDiff>;

export interface DiffLine {
  type: "header" | "added" | "deleted" | "context" | "nonewline";
  old_line?: number;
  new_line?: number;
  text: string;
}

export function linesOf({ diff }: FileDiff): DiffLine[] {
  const lines: DiffLine[] = [];
  let [before, after] = [0, 0];
  for (const line of (diff ?? "").replace(/\n$/, "").split("\n")) {
    const hunk = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line);
    const text = line.slice(1);
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      lines.push({ type: "header", text: line });
    } else if (lines.length === 0) continue;
    else if (line.startsWith("+")) lines.push({ type: "added", new_line: after++, text });
    else if (line.startsWith("-")) lines.push({ type: "deleted", old_line: before++, text });
    else if (line.startsWith("\\")) lines.push({ type: "nonewline", text: text.trim() });
    else lines.push({ type: "context", old_line: before++, new_line: after++, text });
  }
  return lines;
}

export function diffRefs({ diff_refs }: MergeRequest): NonNullable<MergeRequest["diff_refs"]> {
  if (diff_refs) return diff_refs;
  throw new DuetError("gitlab_refused", "GitLab has not worked out this merge request's diff yet. Try again shortly.");
}

type Numbers = Pick<DiffLine, "old_line" | "new_line">;

export function positionOf(
  request: MergeRequest,
  paths: Pick<FileDiff, "old_path" | "new_path">,
  line: Numbers,
): Query {
  const { old_path, new_path } = paths;
  return {
    position_type: "text",
    ...diffRefs(request),
    old_path,
    new_path,
    old_line: line.old_line,
    new_line: line.new_line,
  };
}

/** GitLab wants both numbers for an unchanged line and one for a changed line; models give whichever they saw. */
export function lineAt(lines: readonly DiffLine[], { old_line, new_line }: Numbers): DiffLine | undefined {
  if (new_line !== undefined) return lines.find((line) => line.new_line === new_line);
  return old_line === undefined ? undefined : lines.find((line) => line.old_line === old_line);
}

/** Where a review comment belongs. Models miscount lines, so the code that they quote outranks their numbers. */
export function anchor(
  lines: readonly DiffLine[],
  comment: Numbers & { target_code?: string; suggestion?: string },
): DiffLine | undefined {
  const numbered = lineAt(lines, comment);
  const code = comment.target_code?.split("\n")[0];
  if (numbered && (!code || numbered.text === code)) return numbered;
  const distance = ({ new_line = 0 }: DiffLine): number => Math.abs(new_line - (comment.new_line ?? 0));
  const kept = lines.filter(({ new_line }) => new_line !== undefined);
  const nearest = kept.toSorted((a, b) => distance(a) - distance(b));
  const quoted =
    code && (nearest.find(({ text }) => text === code) ?? nearest.find(({ text }) => text.trim() === code.trim()));
  if (quoted) return quoted;
  const suggested = comment.suggestion?.split("\n") ?? [];
  const startsHere = (_: DiffLine, at: number): boolean =>
    suggested.every((text, offset) => kept[at + offset]?.text.trim() === text.trim());
  return (suggested.length >= 3 && kept.find(startsHere)) || numbered;
}

/** Whether the comment has suggestions, and each only repeats the lines that it would replace. */
export function suggestsNothing(body: string, lines: readonly DiffLine[], at: number): boolean {
  const blocks = [...body.matchAll(/^```suggestion(?::-(\d+)\+(\d+))?[ \t]*\r?\n(.*?)^```/gms)];
  return (
    blocks.length > 0 &&
    blocks.every(([, above = 0, below = 0, text]) => {
      const replaced = lines.filter(
        ({ new_line }) => new_line !== undefined && new_line >= at - Number(above) && new_line <= at + Number(below),
      );
      return (
        replaced.length === Number(above) + Number(below) + 1 &&
        replaced.map((line) => `${line.text}\n`).join("") === text
      );
    })
  );
}
