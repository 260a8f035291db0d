import { anyOf, globSource, MAX_GLOB_LENGTH, type Matcher } from "./glob.js";

/** Linux allows no longer path. */
export const MAX_PATH_LENGTH = 4096;

/** RE2 compiles a long list of alternatives slowly, so no more rules than this share one expression. */
const RULES_AT_ONCE = 200;

/** Rules in gitignore syntax. A rule that is longer than a glob may be is passed over. */
export class IgnoreRules {
  /** Neighbouring rules that have the same verdict are matched together. The last rules come first, as they win. */
  readonly #groups: { ignores: boolean; sources: string[]; matches?: Matcher }[] = [];

  constructor(text: string) {
    for (const line of text
      .replace(/^\uFEFF/, "")
      .split(/\r?\n/)
      .reverse()) {
      if (line.startsWith("#") || line.length > MAX_GLOB_LENGTH) continue;
      const ignores = !line.startsWith("!");
      const rule = line.slice(ignores ? 0 : 1).replace(/(\\.)| +$/gs, "$1");
      if (rule === "") continue;
      const group = this.#groups.at(-1);
      if (group?.ignores === ignores && group.sources.length < RULES_AT_ONCE) group.sources.push(sourceOf(rule));
      else this.#groups.push({ ignores, sources: [sourceOf(rule)] });
    }
  }

  /**
   * Whether the last rule that names this very path ignores it, or undefined if none names it. A directory's path ends
   * in a slash.
   */
  verdict(path: string): boolean | undefined {
    // A letter in front tells a directory from a file. With its slash kept, `docs/` itself would match `docs/*`.
    const marked = path.endsWith("/") ? `d/${path.slice(0, -1)}` : `f/${path}`;
    return this.#groups.find((group) => {
      group.matches ??= anyOf(group.sources);
      return group.matches(marked);
    })?.ignores;
  }

  /** Whether the path is ignored, or a directory above it is. */
  cover(path: string): boolean {
    const above = [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index + 1));
    return [...above, path].some((one) => this.verdict(one));
  }
}

/** A rule with a slash before its end starts at the root. A slash at its end limits it to directories. */
function sourceOf(rule: string): string {
  const glob = rule.replace(/\/$/, "");
  const kind = rule.endsWith("/") ? "d" : "[df]";
  return `${kind}/${globSource(glob.includes("/") ? glob.replace(/^\//, "") : `**/${glob}`)}`;
}
