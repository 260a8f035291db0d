import { isUtf8 } from "node:buffer";
import { type Find, finderOf } from "../core/finder.js";
import { globMatcher } from "../core/glob.js";
import { counted } from "../core/text.js";
import { codeOf, DuetError, messageOf } from "../errors.js";
import { watched, watchedFilter } from "../flow/watchdog.js";
import type { Tree } from "./tree.js";
import { filesBelow } from "./walk.js";
import type { SearchOptions } from "./workspace.js";

const PATHS_PER_PAGE = 1000;
const FILES_PER_PAGE = 30;
const MATCHES_PER_FILE = 10;
/** In a search of one file. */
const MATCHES_PER_PAGE = 100;
/** A page takes no further file once it is this long. */
const PAGE_LENGTH = 40_000;
const MAX_LINE_LENGTH = 300;
const MAX_PATTERN_LENGTH = 1000;
/** JavaScript's engine finds plain words much faster than RE2, but its worst time grows with their length. */
const SHORT_WORDS_LENGTH = 200;
const CONTEXT_LINES = 2;
const READS_AT_ONCE = 32;
/** Up to this length, one look at a whole file for plain words is quick, whatever the words are. */
const SHORT_FILE_LENGTH = 100_000;
const UTF16_MARKS = ["fffe", "feff"];

export async function findFiles(tree: Tree, pattern: string, offset: number, signal: AbortSignal): Promise<string> {
  const glob = pattern.trim().replace(/^\.?\//, "");
  const matches = matcherOf(glob);
  const names = (await filesBelow(tree, tree.root, signal)).map((file) => tree.nameOf(file));
  const found = await watchedFilter(names, matches, signal);
  if (found.length === 0) {
    for (const wider of widerThan(glob)) {
      const others = await watchedFilter(names, matcherOf(wider), signal);
      if (others.length > 0) return `No file matches ${pattern}. Some match ${wider}`;
    }
    return `No file matches ${pattern}.`;
  }
  const shown = pageOf(found, offset, PATHS_PER_PAGE);
  return [...shown, ...more(found.length, offset + shown.length, "file")].join("\n");
}

function matcherOf(glob: string): (name: string) => boolean {
  return globMatcher(glob, { basename: !glob.includes("/") });
}

/** What a model may have meant: a directory, a path that starts deeper down, or a part of a name. */
function widerThan(glob: string): string[] {
  // Longer patterns are no such slips, and widening could take them past the limits of a glob.
  if (glob.length > 200 || glob.split("*").length > 3) return [];
  const name = glob.replace(/\/$/, "");
  return name.includes("/") ? [`**/${name}`, `**/${name}/**`] : [`**/${name}/**`, `*${name}*`];
}

export interface Search extends SearchOptions {
  keywords: readonly string[];
  /** A directory, or one file. */
  start: string;
  /** Search only the files that match this, as in `findFiles`. */
  glob?: string;
}

interface Hit {
  file: string;
  /** The indexes of the lines that match. */
  matching: number[];
}

export async function grep(tree: Tree, search: Search, signal: AbortSignal): Promise<string> {
  const { keywords, start, glob, regex, offset = 0 } = search;
  const find = finderFor(search);
  const isWanted = glob === undefined ? () => true : matcherOf(glob);
  const files = await watchedFilter(
    await filesBelow(tree, start, signal),
    (file) => isWanted(tree.nameOf(file)),
    signal,
  );
  if (glob !== undefined && files.length === 0) throw new DuetError("file_not_found", `No file matches ${glob}.`);
  const hits: Hit[] = [];
  const tooLarge: string[] = [];
  const notText: string[] = [];
  for (let next = 0; next < files.length; next += READS_AT_ONCE) {
    const batch = files.slice(next, next + READS_AT_ONCE);
    // Links, and files that have just vanished, are passed over.
    const read = await Promise.allSettled(batch.map((file) => tree.read(file)));
    for (const [index, file] of batch.entries()) {
      const outcome = read[index];
      if (outcome?.status === "rejected" && codeOf(outcome.reason) === "file_too_large") tooLarge.push(file);
      if (outcome?.status !== "fulfilled") continue;
      if (outcome.value.includes(0)) {
        // Nobody expects hits in an image, but a file that starts with UTF-16's mark is text to its owner.
        if (file === start || UTF16_MARKS.includes(outcome.value.toString("hex", 0, 2))) notText.push(file);
        continue;
      }
      const text = outcome.value.toString();
      // Words need no lines around them to match, so one look rules out most files.
      const isRuledOut = !regex && text.length <= SHORT_FILE_LENGTH && find(text) === -1;
      const matching = isRuledOut ? [] : await matchingLines(text, find, signal);
      if (matching.length > 0) hits.push({ file, matching });
    }
    signal.throwIfAborted();
  }
  hits.sort((a, b) => b.matching.length - a.matching.length);

  const [best] = hits;
  const parts: string[] = [];
  if (!best) {
    parts.push(noHit(keywords, regex));
  } else if (best.file === start) {
    const matching = pageOf(best.matching, offset, MATCHES_PER_PAGE);
    parts.push(await snippetsOf(tree, { file: start, matching }, find, search));
    parts.push(...more(best.matching.length, offset + matching.length, "line"));
  } else {
    let length = 0;
    for (const { file, matching } of pageOf(hits, offset, FILES_PER_PAGE)) {
      if (length > PAGE_LENGTH) break;
      const snippets = await snippetsOf(tree, { file, matching: matching.slice(0, MATCHES_PER_FILE) }, find, search);
      const rest = `\n[${matching.length} lines of this file match. To see all, give it as search_directory.]`;
      parts.push(matching.length > MATCHES_PER_FILE ? snippets + rest : snippets);
      length += snippets.length;
    }
    parts.push(...more(hits.length, offset + parts.length, "file"));
  }
  parts.push(...notSearched(tree, tooLarge, "over 10 MiB"), ...notSearched(tree, notText, "not in UTF-8"));
  return parts.join("\n\n");
}

function notSearched(tree: Tree, files: readonly string[], why: string): string[] {
  if (files.length === 0) return [];
  const names = files.slice(0, 5).map((file) => tree.nameOf(file));
  return [`[Not searched: ${counted(files.length, "file")} ${why} (${names.join(", ")}). Use a command.]`];
}

function finderFor({ keywords, regex, caseSensitive }: Search): Find {
  if (keywords.join("|").length > MAX_PATTERN_LENGTH) {
    throw new DuetError("invalid_arguments", "keywords has at most 1,000 characters.");
  }
  const pattern = keywords.map((word) => (regex ? word : word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))).join("|");
  if (!regex && pattern.length <= SHORT_WORDS_LENGTH) {
    const wanted = new RegExp(pattern, caseSensitive ? "u" : "iu");
    return (line) => line.search(wanted);
  }
  try {
    return finderOf(pattern, caseSensitive);
  } catch (error) {
    if (error instanceof DuetError) throw error;
    throw new DuetError(
      "invalid_arguments",
      `keywords is not a regular expression in RE2's syntax, which has no lookaround or backreference: ${messageOf(error)}`,
    );
  }
}

function matchingLines(text: string, find: Find, signal: AbortSignal): Promise<number[]> {
  const lines = linesOf(text);
  return watchedFilter([...lines.keys()], (index) => find(lines[index] ?? "") !== -1, signal);
}

function linesOf(text: string): string[] {
  return text === "" ? [] : text.replace(/^\uFEFF|\r?\n$/g, "").split(/\r?\n/);
}

/** The matching lines with their neighbours, each run of them under its place. */
async function snippetsOf(tree: Tree, { file, matching }: Hit, find: Find, search: Search): Promise<string> {
  const bytes = await tree.read(file);
  const lines = linesOf(search.mask?.(bytes.toString()) ?? bytes.toString());
  const ranges: { first: number; last: number }[] = [];
  for (const index of matching) {
    const first = Math.max(0, index - CONTEXT_LINES);
    const last = Math.min(lines.length - 1, index + CONTEXT_LINES);
    const previous = ranges.at(-1);
    if (previous && first <= previous.last + 1) previous.last = last;
    else ranges.push({ first, last });
  }
  const name = tree.nameOf(file);
  const notes = new Set(isUtf8(bytes) ? [] : ["[This file is not UTF-8. Its other bytes are shown as \uFFFD.]"]);
  const shown = (line: string, index: number): string => {
    if (line.length > MAX_LINE_LENGTH) notes.add("[Long lines are shortened with …. read_file shows them whole.]");
    const label = search.numbered ? `${index + 1}${matching.includes(index) ? ":" : "-"}` : "";
    return label + shortened(line, find);
  };
  const snippets = watched(() =>
    ranges.map(({ first, last }) => {
      const run = lines.slice(first, last + 1).map((line, index) => shown(line, first + index));
      return [search.numbered ? name : `${name}:${first}-${last}`, ...run].join("\n");
    }),
  );
  return [snippets.join("\n\n"), ...notes].join("\n");
}

function shortened(line: string, find: Find): string {
  if (line.length <= MAX_LINE_LENGTH) return line;
  const from = Math.max(0, find(line) - MAX_LINE_LENGTH / 2);
  const to = from + MAX_LINE_LENGTH;
  return `${from > 0 ? "…" : ""}${line.slice(from, to)}${to < line.length ? "…" : ""}`;
}

function noHit(keywords: readonly string[], regex: boolean | undefined): string {
  const quoted = keywords.map((word) => JSON.stringify(word)).join(" or ");
  if (regex) return `No line matches ${quoted}.`;
  const looksLikeRegex = keywords.some((word) => /\||\.[*+]|\\[bdsw.(]|^\^/.test(word));
  return `No file contains ${quoted}.${looksLikeRegex ? " To search with a regular expression, set regex to true." : ""}`;
}

function pageOf<Item>(items: readonly Item[], offset: number, size: number): Item[] {
  if (offset < items.length) return items.slice(offset, offset + size);
  throw new DuetError("invalid_arguments", `offset is ${offset}, but there are only ${items.length} to show.`);
}

function more(total: number, next: number, noun: string): string[] {
  return next < total ? [`[${counted(total - next, `more matching ${noun}`)}. Next offset: ${next}]`] : [];
}
