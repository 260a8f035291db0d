import { z } from "zod";
import { Exclusions, excluded } from "../core/exclusions.js";
import { isMapping } from "../flow/yaml.js";
import type { GitLab, Request } from "./client.js";
import { decoded } from "./paths.js";

/** Duet reads this file for its own use, and a rule such as `*.yaml` should not switch it off. */
const REVIEW_INSTRUCTIONS = ".gitlab/duo/mr-review-instructions.yaml";

const ONE_FILE = /\/repository\/files\/(.+?)(?:\/(?:raw|blame))?$/s;
/** Replies that hold files without naming each one in JSON. */
const UNSORTED = /\/repository\/(?:blobs\/|archive)|\/merge_requests\/\d+\/raw_diffs|\/snapshot$/;
const CONTENT_FIELDS = /\b(?:rawBlob|rawTextBlob|plainData|base64EncodedBlob|blobSearch|blame|diffs)\b/;
const LISTS_FILES =
  /\/repository\/(?:tree|compare|commits\/[^/]+\/diff)|\/merge_requests\/\d+\/(?:diffs|changes|versions\/)/;

const entry = z.object({ path: z.string(), type: z.string().optional() });
const change = z.object({ old_path: z.string(), new_path: z.string() });

const settings = z.object({
  project: z
    .object({ duoContextExclusionSettings: z.object({ exclusionRules: z.array(z.string()).nullable() }).nullish() })
    .nullable(),
});

// The Community Edition and older releases have no such setting.
const QUERY = `query ExclusionRules($path: ID!) {
  project(fullPath: $path) { id duoContextExclusionSettings @optional { exclusionRules } }
}`;

export async function fetchExclusions(gitlab: GitLab, path: string): Promise<Exclusions> {
  const { project } = await gitlab.graphql(settings, { query: QUERY, variables: { path }, target: undefined });
  return new Exclusions(project?.duoContextExclusionSettings?.exclusionRules ?? []);
}

/**
 * Applies context exclusion rules to the requests of one tool call. Every tool reaches GitLab through a client that has
 * this gate, so none needs code of its own for the rules. They are fetched only for a request that can yield files.
 */
export class ExclusionGate {
  /** The changed files that were left out of diffs, which a reviewer has to be told of. */
  readonly omitted = new Set<string>();

  constructor(private readonly rules: () => Promise<Exclusions>) {}

  /** Rejects a request for an excluded file, or for content that cannot be sorted by file. */
  async admit({ path, body }: Request): Promise<void> {
    const encoded = ONE_FILE.exec(path)?.[1];
    const file = encoded && decoded(encoded);
    if (file && file !== REVIEW_INSTRUCTIONS && (await this.rules()).cover(file)) throw excluded(file);
    const isUnsorted = path === "/graphql" ? CONTENT_FIELDS.test(String(body?.query)) : UNSORTED.test(path);
    if (isUnsorted && !(await this.rules()).isEmpty) throw excluded("What this request could return");
  }

  /** The reply without the diffs, line counts, tree entries and search results of excluded files. */
  async filter({ path, query, body }: Request, reply: unknown): Promise<unknown> {
    const isSearch = path.endsWith("/search") && query?.scope === "blobs";
    const countsLines = path === "/graphql" && /\bdiffStats\b/.test(String(body?.query));
    if (!LISTS_FILES.test(path) && !isSearch && !countsLines) return reply;
    const rules = await this.rules();
    const sift = (value: unknown): unknown => {
      if (Array.isArray(value)) return value.filter((item) => !this.#isExcluded(item, rules)).map(sift);
      if (!isMapping(value)) return value;
      return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, sift(inner)]));
    };
    return rules.isEmpty ? reply : sift(reply);
  }

  #isExcluded(item: unknown, rules: Exclusions): boolean {
    const changed = change.safeParse(item).data;
    if (changed) {
      const isCovered = rules.cover(changed.old_path) || rules.cover(changed.new_path);
      if (isCovered) this.omitted.add(changed.new_path);
      return isCovered;
    }
    const listed = entry.safeParse(item).data;
    if (!listed) return false;
    // A file that was renamed from an excluded path is listed only under its new one.
    return this.omitted.has(listed.path) || rules.cover(listed.type === "tree" ? `${listed.path}/` : listed.path);
  }
}
