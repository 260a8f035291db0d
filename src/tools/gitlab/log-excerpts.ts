import type { Find } from "../../core/finder.js";
import { counted } from "../../core/text.js";
import { watched, watchedFilter } from "../../flow/watchdog.js";
import { type JobLog, likelyFailures, NOT_FAILED } from "./job-log.js";

/** Some lines of a log. The note says what they are and how to get others. */
export interface Excerpt {
  trace: string;
  note?: string;
}

const MAX_LINE_LENGTH = 1000;
/** What the heading of one run of lines costs. */
const HEADING_TOKENS = 12;

/** Pieces of text that make one token each. Letters far into a word are probably random, and take more. */
const TOKEN = /(?<=[a-z]{10})[a-z]{1,2}|[A-Z]?[a-z]{1,4}|[A-Z]{1,2}|\d{1,3}| {2,8}| (?=\d)|([-=_*#.])\1{1,7}|[^ ]/g;

/** An estimate that errs on the high side, also for hashes and paths, which take far more tokens than words do. */
export function tokensOf(line: string): number {
  const written = JSON.stringify(line);
  const beyondAscii = Buffer.byteLength(written) - written.length;
  return (written.match(TOKEN)?.length ?? 0) + Math.ceil(beyondAscii / 2);
}

/** How many of the lines, counted from the first, fit in this many tokens. */
export function fitting(lines: readonly string[], tokens: number): number {
  let left = tokens;
  const over = lines.findIndex((line) => {
    // No line that is ten times longer than the tokens left can fit, and counting it would be slow.
    left -= line.length > left * 10 ? Infinity : tokensOf(line);
    return left < 0;
  });
  return over < 0 ? lines.length : over;
}

/** Collects lines of a log until its tokens are spent, and shows them in order. */
class Selection {
  readonly #shown = new Map<number, string>();

  constructor(
    private readonly lines: readonly string[],
    private tokens: number,
    private readonly find?: Find,
  ) {}

  /** Adds one line, or of a long one the part around its match. It returns false if there is no room for it. */
  add(index: number): boolean {
    const line = this.lines[index];
    if (line === undefined || this.#shown.has(index)) return true;
    const text = shortened(line, this.find);
    const startsRun = !this.#shown.has(index - 1) && !this.#shown.has(index + 1);
    const cost = tokensOf(text) + (startsRun ? HEADING_TOKENS : 0);
    if (cost > this.tokens) return false;
    this.tokens -= cost;
    this.#shown.set(index, text);
    return true;
  }

  /** Adds the lines from one index to the other, in that direction, until they have cost about `tokens`. */
  walk(from: number, to: number, tokens = Infinity): void {
    const [step, floor] = [to < from ? -1 : 1, this.tokens - tokens];
    let index = from;
    while (index !== to + step && this.tokens > floor && this.add(index)) index += step;
  }

  has(index: number): boolean {
    return this.#shown.has(index);
  }

  toString(): string {
    const indexes = [...this.#shown.keys()].sort((a, b) => a - b);
    const heading = (index: number): string => (this.has(index - 1) ? "" : `[from line ${index + 1}]\n`);
    return indexes.map((index) => heading(index) + this.#shown.get(index)).join("\n");
  }
}

/** Of a long line, the part around its match, or else its start and its end. */
function shortened(line: string, find?: Find): string {
  if (line.length <= MAX_LINE_LENGTH) return line;
  const half = MAX_LINE_LENGTH / 2;
  const column = find?.(line) ?? -1;
  const start = Math.max(0, column - half);
  const part =
    column < 0
      ? `${line.slice(0, half)}…${line.slice(-half)}`
      : `${start > 0 ? "…" : ""}${line.slice(start, start + MAX_LINE_LENGTH)}…`;
  return `${part.toWellFormed()} [cut from ${line.length} characters; a pattern or byte_offset shows other parts]`;
}

/** The whole log if it fits. Otherwise its end, and the lines around what look like failures. */
export function overview(log: JobLog, tokens: number): Excerpt {
  const { lines, scriptEnd, lastCommand } = log;
  if (fitting(lines, tokens) === lines.length) return { trace: lines.join("\n") };
  const failures = likelyFailures(log);
  const selection = new Selection(lines, tokens);
  selection.walk(lines.length - 1, lines.length - 6, tokens / 20);
  selection.walk(scriptEnd - 1, scriptEnd - 30, tokens / 5);
  selection.add(lastCommand);
  const surround = (index: number, before: number, after: number): void => {
    selection.walk(index, edge(lines, index, Math.min(after, scriptEnd - index)), tokens / 8);
    if (selection.has(index)) selection.walk(index, edge(lines, index, -before), tokens / 12);
  };
  // The likeliest failures get room for a stack trace or a diff, and the others a few lines each.
  for (const [rank, index] of failures.entries()) surround(index, rank < 3 ? 12 : 2, rank < 3 ? 30 : 8);
  if (failures.length === 0) selection.walk(scriptEnd - 1, scriptEnd - 150);
  const missed = failures.filter((index) => !selection.has(index)).length;
  const shown =
    failures.length === 0
      ? "None looks like a failure, so this is its end."
      : "These are the likely failures and the end.";
  const more = missed > 0 ? ` ${counted(missed, "other line")} may also be about failures.` : "";
  const how = "Search it with pattern, or read on with start_line, in get_job_logs.";
  return { trace: String(selection), note: `The log has ${counted(lines.length, "line")}. ${shown}${more} ${how}` };
}

/** The index that lies `reach` lines from a failure, or that of a nearer line about another test. */
function edge(lines: readonly string[], failure: number, reach: number): number {
  let index = failure;
  while (index !== failure + reach && !NOT_FAILED.test(lines[index] ?? "")) index += Math.sign(reach);
  return index;
}

/** Lines `first` to `last`, counted from 1, as far as they fit. */
export function lineRange({ lines }: JobLog, first: number, last: number, tokens: number): Excerpt {
  if (first > lines.length) return { trace: "", note: `The log has only ${counted(lines.length, "line")}.` };
  const wanted = lines.slice(first - 1, last);
  const count = fitting(wanted, tokens);
  // A line is shortened only if no result could hold it.
  const shown = count > 0 ? wanted.slice(0, count) : [shortened(wanted[0] ?? "")];
  const end = first + shown.length - 1;
  const more = end < lines.length ? ` The next start_line is ${end + 1}.` : "";
  return { trace: shown.join("\n"), note: `Lines ${first} to ${end} of ${lines.length}.${more}` };
}

interface Search {
  find: Find;
  first: number;
  last: number;
  contextLines: number;
}

/** The matching lines with their neighbours, from the first on, as far as they fit. */
export async function matches(log: JobLog, search: Search, tokens: number): Promise<Excerpt> {
  const indexes = [...log.lines.keys()].slice(search.first - 1, search.last);
  const matching = await watchedFilter(indexes, (index) => search.find(log.lines[index] ?? "") >= 0);
  // Long lines are searched once more, to show the part that matches.
  return watched(() => withNeighbours(log, matching, search, tokens));
}

function withNeighbours(
  { lines }: JobLog,
  matching: readonly number[],
  { find, contextLines }: Search,
  tokens: number,
): Excerpt {
  const selection = new Selection(lines, tokens, find);
  let found = 0;
  for (const index of matching) {
    if (!selection.add(index)) {
      const note = `These are the first ${found} matching lines. For more, call again with start_line ${index + 1}.`;
      return { trace: String(selection), note };
    }
    found++;
    selection.walk(index, index + contextLines);
    selection.walk(index, index - contextLines);
  }
  return { trace: String(selection), note: `${counted(found, "matching line")}, in a log of ${lines.length}.` };
}
