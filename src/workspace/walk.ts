import { join, relative } from "node:path";
import { IgnoreRules } from "../core/ignore-rules.js";
import { watchedFilter } from "../flow/watchdog.js";
import { isWithin } from "./paths.js";
import type { Tree } from "./tree.js";

/** Every path is compared with every rule, so the rules after this many bytes of a file are passed over. */
const MAX_IGNORE_FILE_BYTES = 128 * 1024;

interface IgnoreFile {
  directory: string;
  rules: IgnoreRules;
}

/** The files at or below `start`, sorted, less those that a .gitignore or the deny-list names. No link is followed. */
export async function filesBelow(tree: Tree, start: string, signal: AbortSignal): Promise<string[]> {
  const files: string[] = [];
  async function visit(directory: string, inherited: readonly IgnoreFile[]): Promise<void> {
    signal.throwIfAborted();
    const entries = await tree.list(directory).catch(() => []);
    const own = entries.some(({ name }) => name === ".gitignore")
      ? await tree.read(join(directory, ".gitignore")).catch(() => undefined)
      : undefined;
    const ignoreFiles = own ? [{ directory, rules: rulesOf(own) }, ...inherited] : inherited;
    const isWanted = (entry: (typeof entries)[number]): boolean => {
      const path = join(directory, entry.name);
      // An ignored directory is still searched when it is asked for by name.
      return isWithin(path, start) || (isWithin(start, path) && !isIgnored(path, entry.isDirectory(), ignoreFiles));
    };
    for (const entry of await watchedFilter(entries, isWanted, signal)) {
      const path = join(directory, entry.name);
      if (!tree.shows(path)) continue;
      if (!entry.isDirectory()) files.push(path);
      else await visit(path, isWithin(path, start) && isIgnored(path, true, ignoreFiles) ? [] : ignoreFiles);
    }
  }
  await visit(tree.root, []);
  return files.sort();
}

function rulesOf(bytes: Buffer): IgnoreRules {
  const end = bytes.length > MAX_IGNORE_FILE_BYTES ? bytes.lastIndexOf("\n", MAX_IGNORE_FILE_BYTES) : bytes.length;
  return new IgnoreRules(bytes.toString("utf8", 0, end));
}

/** The nearest .gitignore that mentions a path decides. */
function isIgnored(path: string, isDirectory: boolean, nearestFirst: readonly IgnoreFile[]): boolean {
  for (const { directory, rules } of nearestFirst) {
    const ignored = rules.verdict(relative(directory, path) + (isDirectory ? "/" : ""));
    if (ignored !== undefined) return ignored;
  }
  return false;
}
