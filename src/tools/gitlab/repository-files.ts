import { z } from "zod";
import { globMatcher } from "../../core/glob.js";
import { codeOf } from "../../errors.js";
import { watchedFilter } from "../../flow/watchdog.js";
import { decoded, type Target } from "../../gitlab/paths.js";
import { page } from "../../workspace/paging.js";
import { integer, text } from "../parameters.js";
import { DEFAULT_LINES, PAGED, pageOptions, readMany } from "../reading.js";
import type { Tool } from "../tool.js";
import { type Call, gitLabTool } from "./declare.js";
import { between, list, optional } from "./fields.js";
import { invalid, type Locator, PROJECT, page as pageAt } from "./locators.js";
import { inBatches, readText } from "./remote-files.js";

const GLOB = /[*?[\]]/;

/** The most slashes that are tried as part of a branch's name in a file's address. */
const MAX_REF_SLASHES = 5;

/** Failures of one file, which leave the others worth reading. */
const ABOUT_ONE_FILE = ["gitlab_not_found", "not_text", "path_excluded", "invalid_arguments", "gitlab_reply_too_large"];

export const ref = text.describe("A branch, tag or commit. HEAD is the default branch");

interface FilePlace {
  target: Target;
  /** An address does not show where a branch such as `fix/login` ends, so it can mean any of several files. */
  readings: { ref: string; path: string }[];
}

const FILE: Locator<FilePlace> = {
  shape: { ...PROJECT.shape, ...optional({ file_path: text, ref }) },
  locate(input, instance) {
    const { target } = PROJECT.locate(input, instance);
    const given = input.ref ? String(input.ref) : undefined;
    const blob = input.url ? /^(?:blob|raw)\/(.+)/s.exec(decoded(pageAt(input.url, instance).rest))?.[1] : undefined;
    if (!blob) {
      if (!input.file_path) throw invalid("Give file_path, or a url that leads to a file.");
      return { target, readings: [{ ref: given ?? "HEAD", path: String(input.file_path) }] };
    }
    const parts = blob.split("/");
    const refs =
      given && blob.startsWith(`${given}/`)
        ? [given]
        : parts.slice(0, -1).map((_, index) => parts.slice(0, index + 1).join("/"));
    return {
      target,
      readings: refs.slice(0, MAX_REF_SLASHES + 1).map((ref) => ({ ref, path: blob.slice(ref.length + 1) })),
    };
  },
};

async function readFirst({ gitlab, place }: Call<unknown, FilePlace>): Promise<{ path: string; text: string }> {
  let firstMiss: unknown;
  for (const file of place.readings) {
    try {
      return { path: file.path, text: await readText(gitlab, { ...file, target: place.target }) };
    } catch (error) {
      if (codeOf(error) !== "gitlab_not_found") throw error;
      firstMiss ??= error;
    }
  }
  throw firstMiss ?? invalid("The url does not lead to a file.");
}

async function expand({ gitlab, place, signal }: Call, patterns: readonly string[], ref: string): Promise<string[]> {
  if (!patterns.some((pattern) => GLOB.test(pattern))) return [...new Set(patterns)];
  const entry = z.object({ path: z.string(), type: z.string() });
  const tree = await gitlab.all(entry, `${place.path}/repository/tree`, { query: { recursive: true, ref } });
  const paths = tree.filter(({ type }) => type === "blob").map(({ path }) => path);
  const matches = new Set<string>();
  for (const pattern of patterns) {
    const isGlob = GLOB.test(pattern) && !paths.includes(pattern);
    const found = isGlob ? await watchedFilter(paths, globMatcher(pattern, { crossing: true }), signal) : [];
    // A pattern that matches nothing stays, and is reported as not found.
    for (const path of found.length > 0 ? found : [pattern]) matches.add(path);
  }
  return [...matches];
}

export const repositoryFileTools: readonly Tool[] = [
  gitLabTool({
    name: "get_repository_file",
    catalogId: 23,
    description:
      "Read a text file from a repository in GitLab. A long file comes in parts, each ending with the next offset.",
    at: FILE,
    parameters: {
      ...optional({
        offset: integer.pipe(z.number().int().min(0)).describe("First line to read, counted from 0"),
        limit: integer.pipe(z.number().int().min(1)).describe(`Most lines to read, by default ${DEFAULT_LINES}`),
      }),
      ...pageOptions,
    },
    output: PAGED,
    async run(call) {
      const { offset = 0, limit = DEFAULT_LINES, column, line_numbers } = call.args;
      const { path, text } = await readFirst(call);
      return { content: page(text, { offset, limit, column, numbered: line_numbers, mask: call.mask }, path) };
    },
  }),
  gitLabTool({
    name: "get_repository_files",
    catalogId: 98,
    description:
      "Read several text files from a repository in GitLab. Gives each path's content, or its error. " +
      "Where a content ends with the next offset, go on with get_repository_file.",
    at: PROJECT,
    parameters: {
      file_paths: list(text.pipe(z.string().min(1)), { max: 200 }).describe(
        "Paths, or globs in which * also crosses directories",
      ),
      ref: ref.default("HEAD"),
      per_page: between(1, 50).default(20).describe("Most files to return"),
      page: integer.pipe(z.number().min(1)).default(1).describe("Counted from 1"),
    },
    output: PAGED,
    async run(call) {
      const { gitlab, place, mask } = call;
      const { file_paths, ref, per_page, page: number } = call.args;
      const matched = await expand(call, file_paths, ref);
      const paths = matched.slice((number - 1) * per_page, number * per_page);
      const texts = await inBatches(paths, (path) =>
        readText(gitlab, { target: place.target, ref, path }).catch((error: unknown) =>
          ABOUT_ONE_FILE.includes(codeOf(error)) ? { error } : Promise.reject(error),
        ),
      );
      const results = await readMany(paths, async (path, maxBytes) => {
        const found = texts[paths.indexOf(path)];
        if (typeof found !== "string") throw found?.error;
        return page(found, { offset: 0, limit: DEFAULT_LINES, maxBytes, mask }, path);
      });
      const cut = {
        total_matched: matched.length,
        returned: paths.length,
        message: `For the next files, set page to ${number + 1}.`,
      };
      return { ...results, __truncated__: matched.length > number * per_page ? cut : undefined };
    },
  }),
];
