import { structuredPatch } from "diff";
import { z } from "zod";
import { ignoring } from "../http.js";
import { segment } from "../paths.js";
import { type Branch, filesOn, findBranch, type Repository } from "./branches.js";
import { type Fields, fields } from "./pretence.js";

/** A file with more changed lines would hold up the worker. */
const MAX_CHANGED_LINES = 2000;

const comparison = z.object({ diffs: z.array(fields) });
const storedFile = z.object({ content: z.string() });

/** The diffs of a merge request that the run has opened, or `undefined` if they cannot be worked out. */
export async function diffsOf(repository: Repository, request: Fields): Promise<readonly Fields[] | undefined> {
  const { reader, home } = repository;
  const [source, target] = [String(request.source_branch), String(request.target_branch)];
  const branch = findBranch(repository, source);
  if (findBranch(repository, target)) return undefined;
  if (branch && !branch.base) return branch.pushed?.target === target ? branch.pushed.diffs : undefined;

  const between = `from=${segment(target)}&to=${segment(branch?.base ?? source)}`;
  const { diffs } = comparison.parse(await reader.get(`${home.rest}/repository/compare?${between}`));
  if (!branch) return diffs;
  for (const path of filesOn(repository, branch)) {
    const isChangedTwice = diffs.some(({ old_path, new_path }) => path === old_path || path === new_path);
    const own = isChangedTwice ? undefined : await diffOf(repository, branch, path);
    if (!own) return undefined;
    if (own.diff || own.new_file !== own.deleted_file) diffs.push(own);
  }
  return diffs;
}

/** What the branch's pretended commits have done to one file. */
async function diffOf({ reader, home }: Repository, { name, base }: Branch, path: string): Promise<Fields | undefined> {
  const read = async (ref: string): Promise<string | undefined> => {
    const address = `${home.rest}/repository/files/${segment(path)}?ref=${segment(ref)}`;
    const file = await reader.get(address).catch(ignoring(404));
    return file === undefined ? undefined : Buffer.from(storedFile.parse(file).content, "base64").toString();
  };
  const [before, after] = [await read(base ?? ""), await read(name)];
  const file = { old_path: path, new_path: path, new_file: before === undefined, deleted_file: after === undefined };
  if (`${before}${after}`.includes("\0")) return { ...file, diff: `Binary files a/${path} and b/${path} differ\n` };
  const options = { context: 3, maxEditLength: MAX_CHANGED_LINES };
  const range = (start: number, count: number): string => `${count === 0 ? start - 1 : start},${count}`;
  const hunks = structuredPatch(path, path, before ?? "", after ?? "", "", "", options)?.hunks.map(
    ({ oldStart, oldLines, newStart, newLines, lines }) =>
      `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@\n${lines.join("\n")}\n`,
  );
  return hunks && { ...file, diff: hunks.join("") };
}
