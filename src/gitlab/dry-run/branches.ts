import { createHash } from "node:crypto";
import { z } from "zod";
import { GitLabError, ignoring } from "../http.js";
import { segment } from "../paths.js";
import { branchAddress, type Fields, fields, type Home, type Pretence, type Reader } from "./pretence.js";

export interface Repository {
  pretence: Pretence;
  reader: Reader;
  home: Home;
}

/** A branch that the run has made or moved. One that was pushed has no `base`, since its commits are only in a checkout. */
export interface Branch {
  name: string;
  commit: string;
  /** The real commit that the pretended ones lie on. */
  base?: string | null;
  /** What a branch that was pushed changes against the branch `target`. */
  pushed?: { target: string; diffs: readonly Fields[] } | null;
}

const commitId = z.object({ id: z.string() });

const storedFile = z.object({ content: z.string(), encoding: z.string().optional() });

const commitBody = z.object({
  branch: z.string(),
  commit_message: z.string(),
  start_branch: z.string().optional(),
  start_sha: z.string().optional(),
  actions: z.array(
    z.object({
      action: z.string(),
      file_path: z.string(),
      previous_path: z.string().optional(),
      content: z.string().optional(),
      encoding: z.string().optional(),
    }),
  ),
});

export function branchesOf({ pretence, home }: Repository): Branch[] {
  return pretence.below(`${home.address}/repository/branches/`).map(([, branch]) => branch as unknown as Branch);
}

export function findBranch(repository: Repository, ref: string | null | undefined): Branch | undefined {
  return branchesOf(repository).find(({ name, commit, base }) => ref === name || (ref === commit && commit !== base));
}

export function describeBranch({ home }: Repository, { name, commit }: Branch): Fields {
  return { name, commit: { id: commit }, protected: false, web_url: `${home.webUrl}/-/tree/${name}` };
}

/** The paths that the branch's pretended commits have touched. */
export function filesOn(repository: Repository, { name }: Branch): string[] {
  return Object.keys(repository.pretence.at(filesAddress(repository, name)) ?? {});
}

/** The file as the branch's pretended commits have left it, or `undefined` if they have not touched it. */
export function fileOn(repository: Repository, { name }: Branch, path: string): Fields | undefined {
  const files = repository.pretence.at(filesAddress(repository, name)) ?? {};
  if (!Object.hasOwn(files, path)) return undefined;
  const file = storedFile.safeParse(files[path]).data;
  if (!file) throw new GitLabError(404, `GitLab answered 404: ${name} has no file ${path}.`);
  const content = file.encoding === "base64" ? file.content : Buffer.from(file.content).toString("base64");
  return { file_path: path, ref: name, encoding: "base64", content };
}

export async function createBranch(repository: Repository, name: string, ref: string | undefined): Promise<Branch> {
  const { pretence, reader, home } = repository;
  const from = findBranch(repository, ref);
  const real = !from && ref ? await reader.get(`${home.rest}/repository/commits/${segment(ref)}`) : undefined;
  const base = real ? commitId.parse(real).id : from?.base;
  const branch = { name, commit: from?.commit ?? base ?? "", base };
  pretence.set(branchAddress(home.path, name), branch);
  if (from) pretence.set(filesAddress(repository, name), pretence.at(filesAddress(repository, from.name)) ?? {});
  return branch;
}

export async function commit(repository: Repository, body: Fields): Promise<Fields> {
  const { pretence, reader, home } = repository;
  const { branch: name, commit_message: message, start_branch, start_sha, actions } = commitBody.parse(body);
  const exists = await reader.get(`${home.rest}/repository/branches/${segment(name)}`).catch(ignoring(404));
  const branch =
    findBranch(repository, name) ?? (await createBranch(repository, name, exists ? name : (start_branch ?? start_sha)));
  const relative = (path: string): string => path.replace(/^\.?\//, "");
  const read = (path: string): Promise<unknown> =>
    reader.get(`${home.rest}/repository/files/${segment(relative(path))}?ref=${segment(name)}`);
  for (const { action, file_path, previous_path = file_path, content, encoding } of actions) {
    if (action === "chmod") continue;
    const before = action === "create" || action === "update" ? undefined : storedFile.parse(await read(previous_path));
    const after = action === "delete" ? null : content === undefined ? before : { content, encoding };
    pretence.set(filesAddress(repository, name), { [relative(previous_path)]: null, [relative(file_path)]: after });
  }
  const id = createHash("sha1")
    .update(JSON.stringify([branch.commit, actions]))
    .digest("hex");
  pretence.set(branchAddress(home.path, name), { commit: id, pushed: null });
  return fields.parse({ id, title: message.split("\n")[0], message, web_url: `${home.webUrl}/-/commit/${id}` });
}

function filesAddress({ home }: Repository, branch: string): string {
  return `${home.address}/repository/files/${segment(branch)}`;
}
