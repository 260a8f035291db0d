import { runInNewContext } from "node:vm";
import fc from "fast-check";

/** At this length, work that grows with the square of the text takes minutes, and linear work takes milliseconds. */
export const LENGTH = 300_000;

/** This only tells a hang from an answer. It measures no speed. */
export const HANG_MS = 20_000;

/** Pieces of the syntaxes that Duet reads. Repeating one, and never closing it, is what makes a pattern backtrack. */
// biome-ignore format: the pieces read best in rows
const PIECES = [
  " ", "\n", "\t", "\r", "a", "1", "é", "/", "\\", ".", ",", "-", "_", ":", "@", "#", "%", "=", "*", "?", "'", '"',
  "(", "[", "{", "<", ">", "`", "~", "*?", "**/", "../", "/-/", "%2F", "a.", "a/", "a ", " \n", "\r\n", "```\n", "~~~\n",
  "<!--", "<think>", "{{", "{%", "{#", "- ", "> ", "@a", "\x1b[", "\x1b]", "://", "eyJ", "@@ -1", "\n/a",
];

export const repeated = (piece: string, length = LENGTH) => piece.repeat(Math.ceil(length / piece.length));

/** Texts that repeat a piece, with other pieces before and after. The same seed gives the same texts. */
export function hostileTexts(seed: string, count: number, length = LENGTH): { name: string; text: string }[] {
  const piece = fc.noBias(fc.constantFrom(...PIECES));
  const edge = fc.oneof(fc.constant(""), piece);
  const numbered = [...seed].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) | 0, 0);
  return fc.sample(fc.tuple(edge, piece, edge), { seed: numbered, numRuns: count }).map(([start, middle, end]) => ({
    name: JSON.stringify([start, middle, end]),
    text: start + repeated(middle, length) + end,
  }));
}

/** Runs synchronous work, and throws if it hangs. A test's own time limit cannot interrupt such work. */
export function unlessItHangs<Result>(work: () => Result): Result {
  return runInNewContext("work()", { work }, { timeout: HANG_MS });
}
