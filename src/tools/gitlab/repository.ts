import picomatch from "picomatch";
import { z } from "zod";
import { DuetError } from "../../errors.js";
import { decoded } from "../../gitlab/paths.js";
import { boolean, integer, text } from "../parameters.js";
import type { Tool } from "../tool.js";
import { type Call, gitLabTool, quotedUnder, readTool, under } from "./declare.js";
import { between, list, off, oneOf, optional, pageNumber, time } from "./fields.js";
import { COMMIT, invalid, type Locator, PROJECT, page } from "./locators.js";
import { inBatches, type RemoteFile, readText } from "./remote-files.js";

const DEFAULT_LINES = 2000;
const GLOB = /[*?[\]]/;

/** Failures of one file, which leave the others worth reading. */
const ABOUT_ONE_FILE = ["gitlab_not_found", "not_text", "invalid_arguments", "gitlab_reply_too_large"];

const ref = text.describe("A branch, tag or commit. HEAD is the default branch");

const FILE: Locator<RemoteFile> = {
  shape: { ...PROJECT.shape, ...optional({ file_path: text, ref }) },
  locate(input, instance) {
    const { target } = PROJECT.locate(input, instance);
    const given = input.ref ? String(input.ref) : undefined;
    const blob = input.url ? /^(?:blob|raw)\/(.+)/.exec(decoded(page(input.url, instance).rest))?.[1] : undefined;
    if (!blob) {
      if (!input.file_path) throw invalid("Give file_path, or a url that leads to a file.");
      return { target, ref: given ?? "HEAD", path: String(input.file_path) };
    }
    // An address does not show where a branch such as `fix/login` ends, unless `ref` says so.
    const [first = ""] = blob.split("/");
    const inUrl = given && blob.startsWith(`${given}/`) ? given : first;
    return { target, ref: inUrl, path: blob.slice(inUrl.length + 1) };
  },
};

function excerpt(content: string, offset = 0, limit = DEFAULT_LINES): string {
  const lines = content.split(/(?<=\n)/);
  if (offset === 0 && lines.length <= limit) return content;
  if (offset >= lines.length) throw invalid(`offset is ${offset}, but the file has ${lines.length} lines.`);
  const end = Math.min(offset + limit, lines.length);
  const next = end < lines.length ? ` The next offset is ${end}.` : "";
  return `${lines.slice(offset, end).join("")}\n[Lines ${offset} to ${end - 1} of ${lines.length}, counted from 0.${next}]`;
}

async function expand({ gitlab, place }: Call, patterns: readonly string[], ref: string): Promise<string[]> {
  if (!patterns.some((pattern) => GLOB.test(pattern))) return [...new Set(patterns)];
  const entry = z.object({ path: z.string(), type: z.string() });
  const tree = await gitlab.all(entry, `${place.path}/repository/tree`, { query: { recursive: true, ref } });
  const paths = tree.filter(({ type }) => type === "blob").map(({ path }) => path);
  const matches = patterns.flatMap((pattern) => {
    if (!GLOB.test(pattern) || paths.includes(pattern)) return [pattern];
    const isMatch = picomatch(pattern, { bash: true, dot: true });
    const found = paths.filter((path) => isMatch(path));
    // A pattern that matches nothing stays, and is reported as not found.
    return found.length > 0 ? found : [pattern];
  });
  return [...new Set(matches)];
}

export const repositoryTools: readonly Tool[] = [
  gitLabTool({
    name: "get_repository_file",
    catalogId: 23,
    description:
      "Read a text file from a repository in GitLab. A long file comes in parts, each ending with the next offset.",
    at: FILE,
    parameters: optional({
      offset: integer.pipe(z.number().int().min(0)).describe("First line to read, counted from 0"),
      limit: integer.pipe(z.number().int().min(1)).describe(`Most lines to read, by default ${DEFAULT_LINES}`),
    }),
    output: { verbatim: true },
    run: async ({ gitlab, place, args }) => ({
      content: excerpt(await readText(gitlab, place), args.offset, args.limit),
    }),
  }),
  gitLabTool({
    name: "get_repository_files",
    catalogId: 98,
    description: "Read several text files from a repository in GitLab. Gives each path's content, or its error.",
    at: PROJECT,
    parameters: {
      file_paths: list(text.pipe(z.string().min(1)), { max: 200 }).describe(
        "Paths, or globs in which * also crosses directories",
      ),
      ref: ref.default("HEAD"),
      per_page: between(1, 50).default(20).describe("Most files to return"),
    },
    async run(call) {
      const { file_paths, ref, per_page } = call.args;
      const paths = await expand(call, file_paths, ref);
      const results = await inBatches(paths.slice(0, per_page), async (path) => {
        try {
          return [path, { content: excerpt(await readText(call.gitlab, { target: call.place.target, ref, path })) }];
        } catch (error) {
          if (!(error instanceof DuetError) || !ABOUT_ONE_FILE.includes(error.code)) throw error;
          return [path, { error: error.message }];
        }
      });
      const cut = {
        total_matched: paths.length,
        returned: per_page,
        message: "Narrow the patterns, or raise per_page.",
      };
      return { ...Object.fromEntries(results), __truncated__: paths.length > per_page ? cut : undefined };
    },
  }),
  readTool({
    name: "list_repository_tree",
    catalogId: 59,
    description: "List the files and directories of a repository in GitLab, a page at a time.",
    at: PROJECT,
    parameters: {
      ...optional({ path: text.describe("A directory, by default the root"), ref }),
      recursive: off,
      page: pageNumber,
      per_page: between(1, 100).default(20),
    },
    path: "/repository/tree",
    result: under("tree"),
  }),
  readTool({
    name: "list_commits",
    catalogId: 28,
    description: "List commits, newest first, 20 to a page.",
    at: PROJECT,
    parameters: {
      ...optional({
        ref_name: text.describe("A branch, tag or range, by default the default branch"),
        path: text.describe("Only commits that touch this path"),
        author: text,
        since: time,
        until: time,
        order: oneOf("default", "topo"),
      }),
      all: off.describe("From every branch"),
      first_parent: off,
      trailers: off,
      with_stats: off,
      page: pageNumber,
    },
    path: "/repository/commits",
    result: quotedUnder("commits"),
  }),
  readTool({
    name: "get_commit",
    catalogId: 12,
    description: "Read one commit's message, author and parents.",
    at: COMMIT,
    parameters: { stats: boolean.optional().describe("Count the changed lines") },
    result: quotedUnder("commit"),
  }),
  readTool({
    name: "get_commit_diff",
    catalogId: 14,
    description: "Read the changes of a commit, as one diff for each file.",
    at: COMMIT,
    path: "/diff",
    allPages: true,
    result: under("diff"),
  }),
  readTool({
    name: "get_commit_comments",
    catalogId: 13,
    description: "List the comments on a commit.",
    at: COMMIT,
    path: "/comments",
    allPages: true,
    result: quotedUnder("comments"),
  }),
];
